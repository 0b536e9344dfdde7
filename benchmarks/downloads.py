"""A 2 GB file by URL: the memory that fetching it takes, and whether the next run reads it again.

A server on loopback sends the file, and cuts the first connection half way. The case takes the file as an
input of its compile, and as a raw tensor for its run.
"""

import hashlib
import os
import random
import subprocess
import sys
import tempfile
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

BLOCK = random.Random(0).randbytes(2**20)
BLOCKS = 2048
SIZE = BLOCKS * len(BLOCK)
MEMORY_TARGET_MB = 200
SUITE = """
cases:
  weights:
    files:
      weights: &file {{url: "http://127.0.0.1:{port}/weights.bin", sha256: "{sha256}"}}
    sources: [regress.yml]
    compile: wc -c < "$weights" > "$out/size"
    run:
      command: test -s "$input_0"
      inputs: [{{<<: *file, type: 1024x1024x1024xbf16}}]
"""


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_GET(self):
        start = int(self.headers.get("Range", "bytes=0-").removeprefix("bytes=").rstrip("-"))
        end = SIZE if self.server.starts else SIZE // 2
        self.server.starts.append(start)
        self.send_response(206 if start else 200)
        self.send_header("Content-Length", str(SIZE - start))
        self.send_header("Content-Range", f"bytes {start}-{SIZE - 1}/{SIZE}")
        self.end_headers()
        while start < end:
            start += self.wfile.write(BLOCK[start % len(BLOCK) :])


def regress_run(folder):
    """Seconds, peak memory in MB, and bytes read, of the command with its children."""
    environ = os.environ | {"REGRESS_CACHE": f"{folder}/cache"}
    started = time.perf_counter()
    process = subprocess.Popen(
        [sys.executable, "-m", "regress_action", "run"], cwd=folder, env=environ, stdout=subprocess.DEVNULL
    )
    os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)  # Its counters go when it is reaped.
    read = int(Path(f"/proc/{process.pid}/io").read_text().split()[1])
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit("regress run failed")
    return time.perf_counter() - started, usage.ru_maxrss * 1024 / 1e6, read


def main():
    started, digest = time.perf_counter(), hashlib.sha256()
    for _ in range(BLOCKS):
        digest.update(BLOCK)
    hashing_s = time.perf_counter() - started
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server, tempfile.TemporaryDirectory() as folder:
        server.starts = []
        threading.Thread(target=server.serve_forever, daemon=True).start()
        Path(folder, "regress.yml").write_text(
            SUITE.format(port=server.server_port, sha256=digest.hexdigest())
        )
        first_s, memory_mb, first_read = regress_run(folder)
        starts = list(server.starts)
        second_s, _, read = regress_run(folder)
    results = [
        (f"peak memory: {memory_mb:.0f} MB", f"under {MEMORY_TARGET_MB} MB", memory_mb < MEMORY_TARGET_MB),
        (f"requests began at bytes {starts}", "resumed at the cut", starts == [0, SIZE // 2]),
        (
            f"first run: read {first_read / SIZE:.2f} of its size",
            "only the resumed half",
            first_read < SIZE * 0.6,
        ),
        (f"second run: {len(server.starts) - len(starts)} requests", "none", server.starts == starts),
        (f"second run: read {read / 1e6:.0f} MB", "not the file, so under 10% of it", read < SIZE / 10),
    ]
    times = f"first run {first_s / hashing_s:.2f}, second {second_s / hashing_s:.2f}"
    print(f"{SIZE / 1e9:.2f} GB, in times what its sha256 alone takes ({hashing_s:.1f} s): {times}")
    for figure, target, met in results:
        print(f"{figure} (target: {target}): {'met' if met else 'MISSED'}")
    return 0 if all(met for _, _, met in results) else 1


if __name__ == "__main__":
    sys.exit(main())

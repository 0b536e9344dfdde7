"""The watcher itself, and the slow way where it cannot see or must not look."""

import json
import os
import re
import shutil
import socket
import struct
import subprocess
import sys
from pathlib import Path

import pytest
from support import REGRESS, need

from regress_action.model.steps import Use
from regress_action.process import watcher
from regress_action.process.children import Launch, run

SUITE = {"regress.yml": 'cases: {m: {compile: sh make.sh > "$out/o"}}', "size": "10"}


def uses_in(folder, *argv):
    output = run(Launch(argv, os.environ, str(folder), watched=True))
    assert output.status == 0 and not output.trace.gap, output
    seen = ((os.path.normpath(os.fsdecode(path)), use) for path, use in output.trace.uses.items())
    found = {}
    for path, use in (item for item in seen if item[0].startswith(f"{folder}/")):
        found[os.path.relpath(path, folder)] = found.get(os.path.relpath(path, folder), 0) | use
    return found


def test_each_use_of_a_path_is_told_apart(tmp_path):
    (tmp_path / "folder").mkdir()
    (tmp_path / "folder/read").touch()
    script = "cd folder; cat read; test -e absent; ls; echo > new; echo >> log; mkdir made; mv new moved"
    found = uses_in(tmp_path, "sh", "-c", script)
    assert found["folder/read"] & Use.OPENED and found["folder"] & Use.LISTED
    assert (found["folder/absent"], found["folder/log"]) == (Use.LOOKED_UP, Use.APPENDED)
    assert all(found[f"folder/{name}"] & Use.CREATED for name in ("made", "moved"))
    assert all(getattr(watcher, use.name) == use for use in Use)


@pytest.mark.heavy
@pytest.mark.parametrize("flag", ["-static", "-fsanitize=address"])
def test_static_and_sanitized_programs_are_seen(tmp_path, flag):
    need("cc")
    (tmp_path / "a.c").write_text('#include <stdio.h>\nint main() { fopen("wanted", "r"); }')
    subprocess.run(["cc", flag, "a.c"], cwd=tmp_path, check=True)
    assert uses_in(tmp_path, "./a.out")["wanted"] == Use.OPENED


@pytest.mark.heavy
@pytest.mark.parametrize(("machine", "compiler"), [("x86_64", "cc"), ("aarch64", "aarch64-linux-gnu-g++")])
def test_the_calls_numbers_are_those_of_the_kernels_headers(machine, compiler):
    need(compiler)
    if compiler == "cc" and os.uname().machine != machine:
        pytest.skip("needs the headers of x86-64")
    names = [*watcher.CALLS, "seccomp"]
    source = "#include <sys/syscall.h>\n" + "".join(f"is_{name} __NR_{name}\n" for name in names)
    text = subprocess.run(
        [compiler, "-E", "-P", "-x", "c", "-"], input=source, capture_output=True, text=True
    ).stdout
    numbers = {name: int(number) for name, number in re.findall(r"^is_(\w+) (\d+)$", text, re.M)}
    column, _, seccomp = watcher.ARCHITECTURES[machine]
    ours = {name: row[column] for name, row in watcher.CALLS.items() if row[column] is not None}
    assert ours | {"seccomp": seccomp} == numbers


@pytest.mark.parametrize("machine", watcher.ARCHITECTURES)
def test_the_filter_stops_just_the_chosen_calls(machine):
    column, architecture, _ = watcher.ARCHITECTURES[machine]
    program = list(struct.iter_unpack("=HBBI", watcher.filter_program(machine)))

    def stops(call, architecture=architecture, flags=0):
        at, value = 0, 0
        while (row := program[at])[0] != 0x06:
            code, yes, no, operand = row
            holds = {0x15: value == operand, 0x35: value >= operand, 0x45: value & operand}.get(code)
            value = {0: call, 4: architecture, 40: flags}[operand] if code == 0x20 else value
            at += 1 + (yes if holds else no)
        return row[3] == 0x7FC00000

    assert set(filter(stops, range(500))) == {row[column] for row in watcher.CALLS.values()} - {None}
    assert stops(0, architecture=3) and stops(0x40000000)
    assert not stops(watcher.CALLS["newfstatat"][column], flags=0x1000)


def test_a_server_counts_unless_the_step_itself_listens(tmp_path):
    own = "import socket as s; a = s.create_server(('127.0.0.1', 0)); s.create_connection(a.getsockname())"
    other = (
        "import socket as s; a = s.socket(); a.bind(('127.0.0.1', 0)); s.socket().connect_ex(a.getsockname())"
    )
    traces = [
        run(Launch([sys.executable, "-c", code], os.environ, watched=True)).trace for code in (own, other)
    ]
    assert [len(trace.servers) for trace in traces] == [0, 1]


def test_a_socket_counts_whatever_its_name(tmp_path):
    with socket.socket(socket.AF_UNIX) as server:
        server.bind(name := f"\0nvidia-bus-{os.getpid()}")
        code = f"import socket as s; s.socket(s.AF_UNIX).connect_ex({name!r})"
        assert run(Launch([sys.executable, "-c", code], os.environ, watched=True)).trace.servers == [
            f"@{name[1:]}"
        ]


def grows_unwatched(job, script, regress=REGRESS):
    """The case passes, its growth is found, and the report says once why it was not watched."""
    job.commit(SUITE | {"make.sh": f"{script} && seq $(cat size)"})
    subprocess.run([*regress, "record"], cwd=job.path, check=True, capture_output=True)
    job.branch({"size": "90"})
    done = subprocess.run([*regress, "check", "--format=json"], cwd=job.path, capture_output=True, text=True)
    report = json.loads(done.stdout)
    assert (report["verdict"], report["cases"][0]["flaky"]) == ("regressed", None)
    (reason,) = [line for line in report["runners"] if line.startswith("Not watched")]
    return reason


@pytest.mark.heavy
def test_an_old_kernel(job):
    need("setarch")
    assert "needs Linux 5.5" in grows_unwatched(job, "true", ["setarch", "--uname-2.6", *REGRESS])


@pytest.mark.heavy
def test_a_listener_that_is_already_there(job):
    code = (
        "import os, sys; from regress_action.process.children import *;"
        "done = run(Launch(sys.argv[1:], os.environ, os.getcwd(), watched=True)); print(done.stdout)"
    )
    assert "already watches" in grows_unwatched(job, "true", [sys.executable, "-c", code, *REGRESS])


@pytest.mark.heavy
def test_a_program_that_gains_privileges_still_gets_them(job):
    groups = {*os.getgroups(), *[1] * (os.getuid() == 0)} - {os.getgid()}
    if not groups:
        pytest.skip("needs a second group")
    program = Path(shutil.copy(shutil.which("id"), job.outside.path / "like-sudo"))
    os.chown(program, -1, group := min(groups))
    program.chmod(0o2755)
    assert "like-sudo, which needs privileges" in grows_unwatched(job, f"test $(like-sudo -g) = {group}")


@pytest.mark.heavy
def test_a_step_in_a_container(job):
    need("unshare")
    assert "mount" in grows_unwatched(job, "unshare -rm mount -t tmpfs none /mnt")


@pytest.mark.heavy
def test_a_program_that_fails_only_while_it_is_watched(job):
    filters = re.search(r"Seccomp_filters:.*", Path("/proc/self/status").read_text())[0]
    assert "fails while it is watched" in grows_unwatched(job, f"grep -qx '{filters}' /proc/self/status")


def test_only_one_run_is_watched_and_it_is_no_sample(job):
    run = "grep Seccomp_filters /proc/self/status | cut -f2 | tee -a $OUTSIDE/log | sed 's/^/RESULT n_us=/'"
    results = job.record({"regress.yml": json.dumps({"cases": {"m": {"run": run, "read": "result-line"}}})})
    first, *rest = map(int, (job.outside.path / "log").read_text().split())
    assert results["cases"][0]["metrics"][0]["samples"] == rest == [first - 1] * 5


def test_no_time_is_taken_from_a_compile_that_made_many_calls(job):
    many = 'for n in $(seq 5000); do test -e $n || true; done; touch "$out/o"'
    job.write({"regress.yml": json.dumps({"cases": {"few": {"compile": "true"}, "many": {"compile": many}}})})
    assert ["compile_s" in str(case["metrics"]) for case in job.json("run")["cases"]] == [True, False]

"""What a job builds, installs or starts for the head is shared by the base, and must excuse nothing."""

import json
import os
import socketserver
import sqlite3
import struct
import subprocess
import sys
import threading
import time

import pytest
from support import Project, named, need

pytestmark = [pytest.mark.heavy, pytest.mark.usefixtures("watched")]

SIZED = {"regress.yml": 'cases: {m: {compile: mycc > "$out/o"}}'}
NOTE = {"README.md": "A note.\n"}


def timed(command):
    return {"regress.yml": json.dumps({"cases": {"m": {"run": command, "read": "result-line"}}})}


def zeros(count):
    return f"head -c {count} /dev/zero"


def python_with(job, monkeypatch):
    """Gives the site-packages of an environment that is first on PATH."""
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", job.outside.path / "venv"], check=True)
    monkeypatch.setenv("PATH", f"{job.outside.path}/venv/bin:{os.environ['PATH']}")
    return Project(next(job.outside.path.glob("venv/lib/*/site-packages")))


@pytest.mark.parametrize("recorded", [True, False])
def test_a_compiler_that_the_job_installs_at_a_pinned_version(job, recorded):
    job.install("mycc", zeros(1000))
    (job.record if recorded else job.commit)(SIZED | {"version.txt": "1000"})
    job.branch({"version.txt": "9000"})
    job.install("mycc", zeros(9000))
    job.on_a_new_runner()
    if recorded:
        case = job.check(1)
        assert "mycc" in str(case["changed_inputs"]) and "regress record" in str(case["advice"])
    else:
        assert "mycc" in job.refusal()


@pytest.mark.parametrize("recorded", [True, False])
@pytest.mark.parametrize("way", ["needs", "build"])
def test_a_pinned_compiler_that_reaches_the_case_another_way(job, way, recorded):
    case = (
        {"needs": ["b"], "run": 'sh "$out_b/a"'} if way == "needs" else {"toolchain": "t", "run": "sh bin/a"}
    )
    suite = {
        "toolchains": {"t": {"build": "mkdir -p bin; mycc > bin/a", "path": ["bin"]}},
        "cases": {"b": {"compile": 'mycc > "$out/a"'}, "m": case | {"read": "result-line"}},
    }
    job.install("mycc", "echo echo RESULT p50_us=100")
    (job.record if recorded else job.commit)(
        {"regress.yml": json.dumps(suite), "version": "1", ".gitignore": "bin"}
    )
    job.branch({"version": "2"})
    job.install("mycc", "echo echo RESULT p50_us=200")
    assert (
        "mycc" in (done := job.regress("check", "-k", "m", status=1 if recorded else 3)).stdout + done.stderr
    )


def test_a_reference_that_shares_the_heads_runtime_is_held_against_the_baseline(job):
    run = {"command": 'runtime > "$out/y"', "outputs": ["1xi8=@${out}/y"], "expect": "base"}
    job.install("runtime", "printf A")
    job.record({"regress.yml": json.dumps({"cases": {"m": {"run": run, "metrics": {"*": {"gate": False}}}}})})
    job.branch({"version": "2"})
    job.install("runtime", "printf A # The same numbers.")
    job.check(0)
    job.install("runtime", "printf Z")
    assert job.check(1)["failure"]["message"] == "output 0 has 90 where its baseline has 65"


def test_a_change_to_the_suite_alone_that_reaches_the_run_through_the_tree(job):
    def suite(cost):
        case = {
            "compile": f"mkdir -p b; echo echo RESULT p50_us={cost} > b/a",
            "run": "cd b; sh a",
            "read": "result-line",
        }
        return {"regress.yml": json.dumps({"cases": {"m": case}}), ".gitignore": "b"}

    job.record(suite(100))
    job.branch(suite(200))
    job.check(1)


def test_a_database_that_the_run_reads_and_logs_to(job, watched):
    def tune(cost):
        with sqlite3.connect(job.outside.path / "db") as db:
            db.executescript(f"drop table if exists t; create table t as select {cost} as us")

    bench = """
        import os, sqlite3
        db = sqlite3.connect(os.environ["OUTSIDE"] + "/db")
        print("RESULT p50_us=%d" % db.execute("select us from t").fetchone())
        db.executescript("create table if not exists log (a); insert into log values (1)")
    """
    tune(100)
    job.record(timed(f"{sys.executable} -I bench.py") | {"bench.py": bench, "tune.sh": "100"})
    job.branch({"tune.sh": "200"})
    tune(200)
    job.check(1)


def test_a_virtual_environment_that_the_job_makes_is_no_obstacle(job, monkeypatch):
    job.commit(timed("python3 -B bench.py") | {"bench.py": "print('RESULT p50_us=100')"})
    job.branch({"bench.py": "print('RESULT p50_us=100')  # A comment."})
    python_with(job, monkeypatch)
    job.check(0)


def test_a_copy_of_the_pull_requests_number_is_no_input(job, monkeypatch):
    job.record(timed("echo RESULT p50_us=100"))
    job.branch(NOTE)
    monkeypatch.setenv("GITHUB_REF_NAME", "12/merge")
    monkeypatch.setenv("PR_NUMBER", "12")
    assert job.check(0)["metrics"][0]["method"] == "identical"


def test_a_tool_that_an_earlier_push_installed_is_the_changes_own(job):
    job.install("mycc", zeros(1000))
    job.record(SIZED | {"mycc.in": "1000"})
    job.branch({"mycc.in": "9000"})
    job.install("mycc", zeros(9000))
    time.sleep(2)
    os.utime(job.path / "mycc.in")  # The next job checks it out anew.
    job.commit(NOTE)
    job.check(1)


def test_a_new_link_to_an_old_tool_is_the_changes_own(job):
    for size in (1000, 9000):
        job.install(f"sdk-{size}/mycc", zeros(size))
    for link, target in {"mycc": "sdk/mycc", "sdk": "chosen", "chosen": "sdk-1000"}.items():
        (job.outside.path / link).symlink_to(target)
    job.record(SIZED | {"version.txt": "1000"})
    job.branch({"version.txt": "9000"})
    (job.outside.path / "chosen").unlink()
    (job.outside.path / "chosen").symlink_to("sdk-9000")
    job.check(1)


def test_an_old_tool_that_the_change_puts_first_on_path(job, monkeypatch):
    job.install("mycc", zeros(1000))
    job.install("other/mycc", zeros(9000))
    job.record(SIZED | {"setup.sh": ""})
    job.branch({"setup.sh": "PATH=other:$PATH"})
    monkeypatch.setenv("PATH", f"{job.outside.path}/other:{os.environ['PATH']}")
    job.check(1)


@pytest.mark.parametrize("change", [{"sdk-version": "2.1\n"}, {"setup.sh": "export MODE=slow\n"}])
def test_with_no_baseline_a_variable_that_a_changed_line_chose(job, monkeypatch, change):
    job.install("sdk-2.1/mycc", zeros(9000))
    job.commit(SIZED)
    job.branch(change)
    monkeypatch.setenv("PATH", f"{job.outside.path}/sdk-2.1:{os.environ['PATH']}")
    monkeypatch.setenv("MODE", "slow")
    assert ("$MODE" if "setup.sh" in change else "$PATH") in job.refusal()


def test_a_library_that_the_change_no_longer_installs(job):
    job.commit(timed('echo RESULT p50_us=$(cat "$OUTSIDE/fast" || echo 900)') | {"setup.sh": "install fast"})
    job.outside.write({"fast": "100"})
    job.record()
    job.branch({"setup.sh": ""})
    (job.outside.path / "fast").unlink()
    job.check(1)


@pytest.mark.parametrize("name", [".github/workflows/regress.yml", "setup.sh"])
def test_a_variable_that_the_change_sets(job, monkeypatch, name):
    monkeypatch.setenv("THREADS", "9")
    job.record(timed("sh bench.sh") | {"bench.sh": "echo RESULT p50_us=$((900 / THREADS))", name: "9"})
    monkeypatch.setenv("THREADS", "1")
    job.branch({name: "1"})
    assert "$THREADS" in job.check(1)["changed_inputs"]


@pytest.mark.parametrize("recorded", [True, False])
def test_a_program_that_an_earlier_step_built_in_the_tree(job, recorded):
    def build(cost):
        return {"cost.txt": str(cost), "build/bench": f"#!/bin/sh\necho RESULT p50_us={cost}\n"}

    files = timed("sh bench.sh") | {"bench.sh": "cd build && ./bench", ".gitignore": "build"} | build(100)
    (job.record if recorded else job.commit)(files)
    job.branch(build(900))
    assert job.check(1)["verdict"] == "regressed" if recorded else "which is not in git" in job.refusal()


@pytest.mark.parametrize("recorded", [True, False])
def test_a_package_that_is_installed_as_editable(job, monkeypatch, recorded):
    origin = json.dumps({"dir_info": {"editable": True}, "url": job.path.as_uri()})
    python_with(job, monkeypatch).write(
        {
            "kern.pth": f"{job.path}/src",
            "kern-1.dist-info/RECORD": "kern.pth,,",
            "kern-1.dist-info/direct_url.json": origin,
        }
    )
    files = {"bench.py": 'import kern; print(f"RESULT p50_us={kern.COST}")', "src/kern.py": "COST = 100"}
    (job.record if recorded else job.commit)(timed("python3 -B bench.py") | files)
    job.branch({"src/kern.py": "COST = 900"})
    assert "src/kern.py" in (job.check(1)["changed_inputs"] if recorded else job.refusal())


def test_a_package_from_an_index_is_trusted_with_no_baseline_unless_the_change_pins_it(job, monkeypatch):
    site = python_with(job, monkeypatch)
    files = {"bench.py": 'import myrt; print(f"RESULT p50_us={myrt.US}")', "requirements.txt": "myrt==1.0\n"}
    job.commit(timed("python3 -B bench.py") | files)
    job.branch({"other.c": ""})
    site.write({"myrt.py": "US = 100", "myrt-1.0.dist-info/RECORD": "myrt.py,,"})
    assert "myrt 1.0" in str(job.check(0)["notes"])
    job.commit({"requirements.txt": "myrt>=1\n"})
    assert "myrt 1.0" in job.refusal()


@pytest.mark.parametrize("recorded", [True, False])
def test_a_server_that_an_earlier_step_started(job, watched, recorded):
    class Answer(socketserver.BaseRequestHandler):
        def handle(self):
            self.request.sendall(b"RESULT p50_us=" + (job.path / "server.txt").read_bytes())

    with socketserver.TCPServer(("127.0.0.1", 0), Answer) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        files = timed(f"cat < /dev/tcp/127.0.0.1/{server.server_address[1]}") | {"server.txt": "100"}
        (job.record if recorded else job.commit)(files)
        job.branch({"server.txt": "900"})
        if recorded:
            job.check(1)
        elif watched:
            assert "the server at port" in job.refusal()
        else:
            assert "Not watched" in job.regress("check").stdout
        server.shutdown()


def test_two_sides_that_compile_to_one_path_are_no_pair(job):
    case = {"compile": 'cp bench.sh "$OUTSIDE/bench"', "run": 'sh "$OUTSIDE/bench"', "read": "result-line"}
    job.record({"regress.yml": json.dumps({"cases": {"m": case}}), "bench.sh": "echo RESULT p50_us=100"})
    job.branch({"bench.sh": "echo RESULT p50_us=900"})
    assert named(job.check(1)["metrics"], "p50_us")["head"] == 900


def test_outputs_at_one_path_are_not_compared_with_themselves(job):
    run = {"command": 'cp values.bin "$OUTSIDE/y"', "outputs": ["2xf32=@${OUTSIDE}/y"], "expect": "base"}
    (job.path / "values.bin").write_bytes(struct.pack("<2f", 1, 2))
    job.record({"regress.yml": json.dumps({"cases": {"m": {"run": run, "metrics": {"*": {"gate": False}}}}})})
    (job.path / "values.bin").write_bytes(struct.pack("<2f", 700, 800))
    job.branch()
    assert job.check(1)["failure"]["stage"] == "check"


def test_a_base_that_lacks_what_the_change_dropped_is_not_fixed(job):
    job.outside.write({"runtime": "100"})
    job.record(timed("sh bench.sh") | {"bench.sh": 'us=$(cat "$OUTSIDE/runtime") && echo RESULT p50_us=$us'})
    job.branch({"bench.sh": "echo RESULT p50_us=900"})
    (job.outside.path / "runtime").unlink()
    assert job.check(1)["verdict"] == "regressed"


def test_a_baseline_that_failed_in_an_outage_hides_no_growth(job):
    job.install("mycc", f'test ! -e "$OUTSIDE/outage" && {zeros("$(cat size)")}')
    job.install("outage", "")
    job.record(SIZED | {"size": "1000"})
    (job.outside.path / "outage").unlink()
    job.branch({"size": "9000"})
    assert job.check(1)["verdict"] == "regressed"


def test_a_gain_of_the_machine_hides_no_growth(job):
    job.install("mycc", zeros("$(cat size)"))
    job.record(SIZED | {"size": "10000"})
    job.install("mycc", zeros("$(($(cat size) / 2))"))
    job.branch({"size": "18000"})
    assert job.check(1)["metrics"][0]["base"] == 5000


def test_a_case_that_only_the_head_skips_is_broken(job):
    job.record(timed("sh bench.sh") | {"bench.sh": "echo RESULT p50_us=100"})
    job.branch({"bench.sh": "echo no device; exit 77"})
    assert job.check(1)["verdict"] == "broken"


def test_a_tool_that_was_updated_before_the_change_is_named_and_excuses(job, watched):
    job.install("mycc", zeros(1000))
    job.record(SIZED)
    job.install("mycc", zeros(9000))
    job.branch(NOTE)
    assert "The machine has changed" in str(advice := job.check(0)["advice"]) and "mycc" in str(advice)
    job.commit({"release.sh": ""})
    job.check(0 if watched else 1)  # Unwatched, that script may have installed something that nobody saw.


def test_a_new_driver_is_named_and_excuses(job, watched):
    def card(driver, spills):
        job.outside.write(
            {"card": json.dumps({"identity": "1", "driver": driver, "env": {"SPILLS": spills}})}
        )

    case = {
        "run": "sh bench.sh",
        "read": "result-line",
        "metrics": {"spills": {"exact": True, "better": "lower"}},
    }
    suite = {"targets": {"acme": {"device": "acme", "detect": 'cat "$OUTSIDE/card"'}}, "cases": {"m": case}}
    card("2.4", "2")
    job.record({"regress.yml": json.dumps(suite), "bench.sh": "echo RESULT p50_us=1 spills=$SPILLS\n"})
    card("2.5", "8")
    job.branch({"other.c": ""} if watched else NOTE)
    assert "driver 2.4 → 2.5" in str(job.check(0)["advice"])


def test_a_cache_at_a_longer_path_is_no_growth(job, monkeypatch):
    need("cc")
    job.record({"regress.yml": 'cases: {m: {compile: cc -g -c k.c -o "$out/k.o"}}', "k.c": "int a;"})
    job.branch(NOTE)
    monkeypatch.setenv("REGRESS_CACHE", str(job.outside.path / ("deep" * 20)))
    assert job.check(0)["verdict"] == "unchanged"


def test_bytecode_from_earlier_work_neither_favours_nor_hides_the_head(job):
    bench = """
        import os, kernels
        print(f"RESULT p50_us={kernels.US * (1 if os.path.exists(kernels.__cached__) else 9)}")
    """
    files = {"bench.py": bench, "kernels.py": "US = 100", ".gitignore": "__pycache__"}
    job.commit(timed(f"{sys.executable} -B bench.py") | files)
    job.branch({"bench.py": f"{bench}    # A comment.\n"})
    subprocess.run([sys.executable, "-m", "compileall", "-q", "kernels.py"], cwd=job.path, check=True)
    assert job.check(0)["verdict"] == "unchanged"
    before = (job.path / "kernels.py").stat()
    job.write({"kernels.py": "US = 900"})
    os.utime(job.path / "kernels.py", ns=(before.st_atime_ns, before.st_mtime_ns))
    job.check(1)


def test_a_compile_time_behind_the_tools_own_cache_is_not_unchanged(job):
    job.install("mycc", "kept=$OUTSIDE/kept-$(cat cost); [ -e $kept ] || { sleep $(cat cost); touch $kept; }")
    job.record(SIZED | {"cost": "0"})
    job.branch({"cost": "2"})
    assert job.check(0)["verdict"] == "inconclusive"


def test_each_side_has_its_own_folders_for_tools_caches(job):
    log = 'echo "$TRITON_CACHE_DIR $CCACHE_DIR" >> "$OUTSIDE/log"; echo RESULT p50_us=$(cat cost)'
    job.commit(timed(log) | {"cost": "100"})
    job.branch({"cost": "101"})
    job.check(0)
    assert len(set((job.outside.path / "log").read_text().split())) == 4

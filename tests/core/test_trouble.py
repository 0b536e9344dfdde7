"""Cases that misbehave, and machines and users that get in the way."""

import json
import os
import signal
import subprocess
import time
from pathlib import Path

import pytest
from suites import change, counting
from support import REGRESS, Project, named, need


def is_alive(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@pytest.mark.heavy
def test_a_crash_a_hang_and_a_flood_stop_no_other_case_and_leave_no_process(tmp_path):
    suite = """
        cases:
          crash: {compile: kill -SEGV $$}
          hang: {compile: "setsid sleep 600 & echo $! > hang.pid; wait", timeout: 2s}
          stray: {compile: "setsid sleep 600 & echo $! > stray.pid"}
          flood:
            compile: |
              head -c 30000000 < <(yes)
              echo "model.c:7:1: error: the real one"
              head -c 30000000 < <(yes)
              echo the end; exit 1
          fine: {compile: touch "$out/a"}
    """
    cases = Project(tmp_path, {"regress.yml": suite, "model.c": ""}).json("run", status=1)["cases"]
    assert "SIGSEGV" in named(cases, "crash")["failure"]["message"]
    assert named(cases, "hang")["failure"]["cause"] == "timeout"
    assert [named(cases, name)["status"] for name in ("fine", "stray")] == ["passed"] * 2
    flood = named(cases, "flood")["failure"]
    assert (flood["message"], flood["file"], flood["line"]) == ("the real one", "model.c", 7)
    log = Path(flood["log"]).read_text()
    assert len(log) < 6e6 and "the real one" in log and "the end" in log
    assert not any(is_alive(file.read_text().strip()) for file in tmp_path.glob("*.pid"))


@pytest.mark.heavy
@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_cancel_during_a_compile_leaves_no_child_and_keeps_what_was_measured(tmp_path, how):
    suite = """
        cases:
          first: {compile: touch "$out/a"}
          slow: {compile: "test -e again || { setsid sleep 600 & echo $! > new; mv new pid; wait; }"}
    """
    project = Project(tmp_path, {"regress.yml": suite})
    with subprocess.Popen([*REGRESS, "run", "-j1"], cwd=tmp_path, stderr=subprocess.PIPE, text=True) as job:
        wait_until((tmp_path / "pid").exists)
        job.send_signal(how)
        said = job.communicate(timeout=60)[1]
    wait_until(lambda: not is_alive((tmp_path / "pid").read_text().strip()), 5)
    assert how == signal.SIGKILL or (job.returncode == 130 and said.startswith("Interrupted"))
    (measured,) = Path(os.environ["REGRESS_CACHE"]).glob("runs/*/measured.jsonl")
    assert json.loads(measured.read_text())["id"] == "first"
    project.write({"again": ""})
    project.regress("run")


def test_values_arrive_as_variables_and_the_token_does_not(tmp_path):
    suite = """
        cases:
          echo:
            matrix: {word: ["$(touch pasted); 'x'"]}
            flags: ["-DA=b c", -O2]
            compile: printf '%s\\n' "$word" "$flags" "$@" > seen; env >> seen
    """
    secrets = {"GITHUB_TOKEN": "ghs_very_secret", "COPY": "x ghs_very_secret"}
    Project(tmp_path, {"regress.yml": suite}).regress("run", env=secrets)
    seen = (tmp_path / "seen").read_text()
    assert seen.splitlines()[:4] == ["$(touch pasted); 'x'", "-DA=b c -O2", "-DA=b c", "-O2"]
    assert "very_secret" not in seen and not (tmp_path / "pasted").exists()


@pytest.mark.parametrize(
    ("arguments", "env", "status", "words"),
    [
        (["check", "--base", "mian"], {}, 2, "`mian` is not a commit"),
        (["check", "-k", "alpah"], {}, 2, "did you mean `alpha`"),
        (["run", "-c", "absent.yml"], {}, 2, "regress init"),
        (["run"], {"REGRESS_CACHE": "/proc/cache"}, 3, "Set REGRESS_CACHE"),
        (["record"], {"GITHUB_EVENT_NAME": "pull_request"}, 2, "never writes a baseline"),
    ],
)
def test_one_clear_message(tmp_path, arguments, env, status, words):
    done = counting(tmp_path).regress(*arguments, env=env, status=status)
    assert words in done.stderr and len(done.stderr.splitlines()) <= 2 and not done.stdout


def test_a_folder_that_is_no_repository(tmp_path):
    project = Project(tmp_path, {"regress.yml": "cases: {a: {compile: 'true'}}"})
    assert "not in a git repository" in project.regress("check", status=2).stderr


def test_a_tool_that_is_missing_on_both_sides_is_no_pass(tmp_path):
    project = counting(tmp_path, {"regress.yml": "cases: {a: {compile: [no-such-compiler]}}"})
    change(project)
    assert "no-such-compiler" in project.regress("check", status=3).stderr


@pytest.mark.heavy
@pytest.mark.parametrize("writer", ["regress", "the compiler"])
def test_a_full_disk_is_not_the_changes_fault(tmp_path, writer):
    project = counting(tmp_path / "p", {"regress.yml": 'cases: {a: {compile: touch "$out/a"}}'})
    size = {"regress": "1500k", "the compiler": "9M"}[writer]
    big = f'head -c {size} /dev/zero > "$out/a"'
    change(project, {"regress.yml": f"cases: {{a: {{sources: [alpha.src], compile: {big}}}}}"})
    done = on_a_small_disk(project, "2M", 'REGRESS_CACHE=$disk "$@" check')
    assert done.returncode == 3 and "No space left" in done.stderr and "Errno" not in done.stderr, done


def on_a_small_disk(project, size, script):
    """In the script, `$disk` is that disk and `"$@"` is regress."""
    need("unshare")
    (disk := project.path.parent / "small").mkdir()
    script = f"disk={disk}; mount -t tmpfs -o size={size} none $disk && {{ {script}; }}"
    command = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, "-", *REGRESS]
    done = subprocess.run(command, cwd=project.path, capture_output=True, text=True)
    assert "Traceback" not in done.stderr, done
    return done


@pytest.mark.heavy
@pytest.mark.parametrize("verb", ["check", "record"])
def test_a_full_temporary_disk_is_no_pass_and_no_baseline(tmp_path, verb):
    need("cc")
    suite = 'cases: {a: {compile: cc a.c -o "$out/a"}}'
    project = counting(tmp_path / "p", {"regress.yml": suite, "a.c": "int main() {}"})
    done = on_a_small_disk(project, "8k", f'cat /dev/zero > $disk/full; TMPDIR=$disk "$@" {verb}')
    assert done.returncode == 3 and "a ran out of disk space" in done.stderr, done
    assert not list(project.path.glob(".git/regress-baselines/*"))


@pytest.mark.heavy
def test_init_on_a_full_disk_can_be_done_again(tmp_path):
    script = 'cd $disk; cat /dev/zero > full; "$@" init; rm full; "$@" init && "$@" list && ls probes'
    done = on_a_small_disk(Project(tmp_path / "p"), "64k", script)
    assert done.returncode == 0 and "probes/dot.c.\nFree some space" in done.stderr, done


def test_a_program_that_only_speaks_of_a_full_disk_fails_as_any_other(tmp_path):
    run = "echo 'test (No space left on device) ok'; echo 'error: 1 test failed'; exit 1"
    project = Project(tmp_path, {"regress.yml": json.dumps({"cases": {"a": {"run": run}}})})
    assert project.json("run", status=1)["cases"][0]["failure"]["message"] == "1 test failed"

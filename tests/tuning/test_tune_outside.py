"""An outside tuner. llvm-autotune is a stand-in, written from its documentation."""

import os

import pytest
from support import ROOT, Project, named, need
from tuning.tunable import journal, toy

pytestmark = pytest.mark.heavy

FILES = {
    "space": "2\n0\n8\n4\n",
    "main.c": """
        #include <stdio.h>
        #ifndef UNROLL
        #define UNROLL 1
        #endif
        _Static_assert(UNROLL > 0, "no such count");
        int main(void) { printf("answer 42\\nRESULT time_us=%d\\n", 800 / UNROLL); }
    """,
    "regress.yml": """
        cases:
          kernel:
            sources: main.c
            compile: autotune-cc $flags main.c -o "$out/main"
            run: ["${out}/main"]
            read: result-line
            tune:
              tuner: {preset: llvm-autotune, search-space: space}
    """,
}


def test_the_protocol_of_llvm_autotune(tmp_path, monkeypatch):
    need("cc")
    monkeypatch.setenv("PATH", f"{ROOT}/tests/standins/llvm_autotune:{os.environ['PATH']}")
    project = Project(tmp_path / "suite", FILES)
    outside = Project(tmp_path)
    tune = "tune", "kernel", "-c", "suite/regress.yml", "--out", "data"
    assert outside.json(*tune, "--trials", 2)["speedup"] == pytest.approx(2)
    answer = outside.json(*tune, "--trials", 4, "--apply")
    assert (answer["speedup"], answer["flags"]) == (pytest.approx(8), ["-fautotune"])
    costs = ["0.500000", "1000.000000", "0.125000", "0.250000"]
    calls = ["minimize --search-space=space", *(f"feedback {cost}" for cost in costs), "finalize"]
    assert (tmp_path / "data/tuner/state/calls").read_text().splitlines() == calls

    def cost():
        return named(project.json("run")["cases"][0]["metrics"], "time_us")["value"]

    assert cost() == 100
    project.write({"space": "16\n"})
    assert outside.json(*tune, "--trials", 1, "--restart", "--apply")["speedup"] == pytest.approx(2)
    assert cost() == 50
    base = project.commit()
    project.write({"tuned/kernel/config.yaml": "UnrollCount: 1\n"})
    (case,) = project.json("check", "--base", base, "--explain-budget", 0, status=1)["cases"]
    assert named(case["metrics"], "time_us")["change"] == pytest.approx(15)


def test_a_tuner_by_its_commands_which_fails_once_and_then_runs_out(tmp_path):
    project = toy(tmp_path, tune="{tuner: {start: ./start, feedback: ./next, config: flags}}")
    project.replace("regress.yml", "$flags", '$flags $(cat "${tuner_proposal:-/dev/null}")')
    feedback = """
        #!/bin/bash
        [[ -e mended ]] || { echo -wrong > "$tuner_dir/flags"; echo "error: no licence" >&2; exit 1; }
        if [[ $cost == 0.8* ]]; then echo -fast > "$tuner_dir/flags"; else rm "$tuner_dir/flags"; fi
    """
    project.write({"start": '#!/bin/sh\necho -quick > "$tuner_dir/flags"\n', "next": feedback})
    error = project.regress("tune", "toy", "--out", "data", status=3).stderr
    assert "The tuner's `feedback` failed" in error and "no licence" in error
    project.write({"mended": ""})
    assert project.json("tune", "toy", "--out", "data")["speedup"] == pytest.approx(2)
    assert [trial["configuration"]["proposal"] for trial in journal(project)] == [None, "-quick\n", "-fast\n"]

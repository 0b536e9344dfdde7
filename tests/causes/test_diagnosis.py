"""Each red row comes with its cause: the settings to blame, the part, and a few lines that say so."""

import random
import subprocess
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from suites import change
from support import Project, named, need

from regress_action.diagnose.lines import moved_lines
from regress_action.model.verdicts import CaseVerdict, Explanation, MetricVerdict, Report
from regress_action.report import markdown
from regress_action.search import parts

# A "compiler" whose flags and variables set the time that its output reports, its size, and its result.
COMPILER = """
    #!/bin/sh
    time=100 size=1000 result=42
    case " $* " in *" -O2 "*) ;; *) time=300 ;; esac
    case " $* " in *" --no-fuse "*) time=300 ;; esac
    case " $* " in *" -g "*) size=9000 ;; esac
    case " $* " in *" --exact "*) ;; *) result=41 ;; esac
    [ "$TILE" != 1 ] || time=300
    head -c $size /dev/zero > "$out/code"; echo $result > "$out/y"; echo "RESULT t_us=$time" > "$out/time"
"""


def suite(flags="-O2 --exact", env="TILE: '8'"):
    steps = "compile: ./cc $flags, run: cat $out/time, check: grep -qx 42 $out/y, read: result-line"
    return {"regress.yml": f"cases: {{m: {{flags: {flags}, env: {{{env}}}, {steps}}}}}"}


@pytest.mark.parametrize(
    ("after", "flags", "variables", "said"),
    [
        (suite("-O2 -Wall --no-fuse --exact"), ["--no-fuse"], [], "Cured without `--no-fuse`."),
        (suite("-O0 --exact -Wall"), ["-O0"], [], "Cured with `-O2` in place of `-O0`."),
        (suite("--exact"), ["-O2"], [], "Cured with `-O2` again."),
        (suite("-O2 --exact -g -Wall"), ["-g"], [], "Cured without `-g`."),
        (suite("-O2 -Wall"), ["--exact"], [], "Passes with `--exact` again."),
        (suite(env="TILE: '1', COLOUR: red"), [], ["TILE"], "Cured with `TILE=8` again."),
        (
            suite("-O0 --no-fuse --exact"),
            [],
            [],
            "Cured without `--no-fuse` and with `-O2` in place of `-O0`.",
        ),
    ],
    ids=["added", "changed", "removed", "growth", "wrong result", "variable", "two together"],
)
@pytest.mark.heavy
def test_the_settings_to_blame_for_any_symptom(tmp_path, after, flags, variables, said):
    project = Project(tmp_path)
    project.commit({"cc": COMPILER} | suite())
    change(project, after)
    done = project.regress("check", "--format=json", status=1)
    report = Report.model_validate_json(done.stdout)
    found = report.cases[0].explanation
    assert (found.culprit_flags, found.culprit_variables) == (flags, variables) and said in markdown.render(
        report
    )


def test_explain_gives_the_same_for_whatever_is_worse_since_a_base(tmp_path):
    project = Project(tmp_path)
    project.commit({"cc": COMPILER} | suite())
    change(project, suite("-O2 --exact --no-fuse"))
    found = project.json("explain", "m", "--base=main")
    assert (found["metric"], found["culprit_flags"], found["pass"], found["reduced"]) == (
        "t_us",
        ["--no-fuse"],
        "",
        None,
    )
    assert named(found["cases"][0]["metrics"], "t_us")["method"] == "paired"


def test_a_variable_is_blamed_for_a_failure_whose_line_and_frame_are_in_sight(tmp_path):
    compiler = """
        [ -n "$FUSE" ] || exit 0
        printf 'model.mlir:2:1: error: no fit\\nStack dump:\\n #0 0x1 tiler::pick(Op*) (/cc.so+0x3)\\n' >&2
        [ -z "$1" ] || kill -SEGV $$; exit 1
    """
    text = "cases: {m: {env: {FUSE: '1', COLOUR: '0'}, matrix: {how: ['', crash]}, compile: sh cc $how}}"
    project = Project(tmp_path, {"regress.yml": text, "cc": compiler, "model.mlir": "a\nb\n"})
    assert project.json("explain", "m[how=]")["locations"] == ["model.mlir:2"]
    said = project.regress("explain", "m[how=crash]").stdout
    assert "in tiler::pick(Op*)" in said and "Compiles without FUSE." in said


def test_a_check_with_no_time_left_shows_what_it_has(tmp_path):
    project = Project(tmp_path)
    project.commit({"cc": COMPILER} | suite())
    change(project, suite("-O2 --exact -g"))
    said = project.regress("check", "--explain-budget=0.001s", status=1).stdout
    assert "Changed: flags in regress.yml." in said and "The time for explaining ran out" in said


@pytest.mark.heavy
def test_the_function_that_does_more_work_is_named(tmp_path):
    need("cc", "perf")
    if subprocess.run(["perf", "record", "-Nqe", "cpu-clock", "-o", tmp_path / "data", "true"]).returncode:
        pytest.skip("perf is not permitted here")

    def program(rounds):
        loop = 'for (long i = 0; i < {}; i++) {{ x = x * 77 + __LINE__; asm("" : "+r"(x)); }} return x;'
        names = "load", "pack", "gemm", "relu", "store"
        bodies = {name: loop.format(rounds if name == "gemm" else 3_000_000) for name in names}
        text = "".join(
            f"__attribute__((noinline)) unsigned {name}(unsigned x) {{ {body} }}\n"
            for name, body in bodies.items()
        )
        return {"p.c": text + "int main(void) { return store(relu(gemm(pack(load(1))))) == 1; }\n"}

    project = Project(
        tmp_path / "p", {"regress.yml": 'cases: {m: {compile: cc -O2 p.c -o "$out/p", run: ["${out}/p"]}}'}
    )
    project.commit(program(3_000_000))
    change(project, program(12_000_000))
    assert project.json("check", status=1)["cases"][0]["explanation"]["parts"][0] == "gemm"


def profiles(slow, pairs, rng):
    def profile(slow):
        load = rng.choice([1, 1, 1, 2])  # A neighbour slows all the parts of some runs.
        return {str(at): load * rng.uniform(0.9, 1.1) * (4 if at == slow else 1) for at in range(20)}

    return [(profile(None), profile(slow)) for _ in range(pairs)]


def test_noise_in_the_profiles_blames_no_part_and_hides_none():
    rng = random.Random(0)
    found = [parts.grown(profiles(7, parts.MOST_PAIRS, rng), parts.Whole(40, 46)) for _ in range(40)]
    assert all([part.key for part in some] == ["7"] and some[0].share > 0.8 for some in found)
    assert (
        sum(
            bool(parts.grown(profiles(None, parts.FEWEST_PAIRS, rng), parts.Whole(40, 46))) for _ in range(40)
        )
        <= 2
    )


@pytest.mark.parametrize(("extra", "blamed"), [(0, []), (12, ["7"])])
def test_among_hundreds_of_sampled_functions_none_is_blamed_by_luck(extra, blamed):
    """The program is no slower as a whole, as where only the time that it prints has grown."""
    rng = np.random.default_rng(0)

    def profile(extra):
        samples = rng.poisson([3 / (1 + at / 20) + extra * (at == 7) for at in range(150)])
        return {str(at): count / 4000 for at, count in enumerate(samples.tolist()) if count}

    def search():
        pairs = []
        while not parts.is_settled(pairs, parts.Whole()):
            pairs.append((profile(0), profile(extra)))
        return [part.key for part in parts.grown(pairs, parts.Whole())]

    assert sum(search() == blamed for _ in range(20)) >= 19


def slowed(name, inputs, **found):
    metrics = [
        MetricVerdict(
            name="latency", unit="ms", better="lower", base=1, head=18, change=17, verdict="regressed"
        ),
        MetricVerdict(
            name="dispatch_count", better="lower", base=4, head=1, change=-0.75, verdict="improved"
        ),
        MetricVerdict(
            name="other/latency", unit="ms", better="lower", base=2, head=1, change=-0.5, verdict="improved"
        ),
    ]
    explanation = Explanation(metric="latency", notes=["A note."], **found) if found else None
    return CaseVerdict(
        id=name,
        verdict="regressed",
        outcome="unchanged",
        metrics=metrics,
        changed_inputs=inputs,
        explanation=explanation,
    )


def test_red_rows_with_one_cause_read_as_one_and_what_moved_with_them_is_evidence():
    bump = ["iree 3.7.1 → 3.8.0"]
    cases = [slowed(f"m{at}", bump) for at in range(9)] + [
        slowed("m9", bump, remedy_flags=["--tile"], remedy_gain=17.5)
    ]
    in_sight = markdown.render(Report(cases=[*cases, slowed("apart", ["kernel.c"])])).partition("<details>")[
        0
    ]
    together, apart = [block for block in in_sight.split("\n\n") if block.startswith("**")]
    assert "and 5 more" in together and len(together.splitlines()) <= 5 and "kernel.c" in apart
    assert in_sight.count("--tile") == 1 and "17.5× better. That was tried for `m9`." in together
    assert "With it: `dispatch_count` 4 → 1." in together and "| dispatch_count |" not in in_sight
    assert "| other/latency |" in in_sight


def test_a_line_of_the_base_is_found_where_the_change_has_moved_it(tmp_path):
    def side(name, text):
        Project(tmp_path / name, {"m.mlir": text})
        cache = SimpleNamespace(digests=SimpleNamespace(of=Path.read_bytes))
        return SimpleNamespace(
            job=SimpleNamespace(folder=tmp_path / name, workspace=SimpleNamespace(cache=cache))
        )

    moved = moved_lines(side("base", "a\ngone\nb\nc\nd\n"), side("head", "new\nnewer\na\nb\nedited\nd\n"))
    places = [moved(f"m.mlir:{line}") for line in (1, 2, 4, 5)]
    assert (
        places == ["m.mlir:3", "m.mlir:2 of the base", "m.mlir:5", "m.mlir:6"]
        and moved("net.onnx:Add#2") == "net.onnx:Add#2"
    )


@pytest.mark.heavy
def test_a_flag_is_blamed_for_a_new_failing_row_behind_an_old_one(tmp_path):
    script = """
        row() { echo "<testcase name='$1'>$2</testcase>"; }
        case " $* " in *" --fuse "*) new='<failure message="no fit"/>' ;; esac
        echo "<testsuite>$(row old '<failure message="lost"/>')$(row new "$new")</testsuite>"
    """
    text = "cases: {m: {flags: [%s], run: sh tests $flags, read: junit, timing: {mode: none}}}"
    project = Project(tmp_path)
    project.commit({"regress.yml": text % "-g", "tests": script})
    change(project, {"regress.yml": text % "-g, --fuse"})
    found = project.json("check", status=1)["cases"][0]["explanation"]
    assert found["culprit_flags"] == ["--fuse"] and subprocess.run([found["reproducer"]]).returncode
    Path(found["reproducer"]).with_name("files").joinpath("tests").write_text(
        script.replace("--fuse", "--none")
    )
    assert subprocess.run([found["reproducer"]]).returncode == 0


def test_a_failure_is_explained_where_the_base_cannot_run(tmp_path):
    text = "toolchains: {own: {path: [build]}}\n"
    text += "cases: {m: {toolchain: own, flags: [--fuse], compile: mycc $flags}}"
    project = Project(tmp_path)
    project.commit({"regress.yml": text, ".gitignore": "build\n", "build/mycc": '#!/bin/sh\n[ -z "$1" ]\n'})
    assert project.json("explain", "m", "--base=HEAD")["culprit_flags"] == ["--fuse"]

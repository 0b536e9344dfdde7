"""`regress bisect` over real git histories."""

import signal
import subprocess

import pytest
from suites import BROKEN, counting, spills, timed
from support import REGRESS, Project

pytestmark = pytest.mark.heavy

BUILT = """
toolchains:
  mine:
    build: echo "$commit" >> "$BUILDS"; sh -n tool.sh; mkdir -p bin; install tool.sh bin/tool
    path: [bin]
cases:
  model: {toolchain: mine, compile: [tool]}
"""
WORKS, FAILS, DOES_NOT_BUILD = "#!/bin/sh\n", "#!/bin/sh\necho 'error: no tiling' >&2; exit 1\n", "if\n"


def history(project, contents, name="alpha.src"):
    """One commit on main for each content, by fast-import. Gives their ids."""
    stream = "".join(
        f"commit refs/heads/main\ncommitter t <t@example.invalid> {1700000000 + n} +0000\n"
        + f"data <<END\nStep {n}\nEND\n"
        + "from refs/heads/main^0\n" * (n == 0)
        + f"M 644 inline {name}\ndata {len(text)}\n{text}\n"
        for n, text in enumerate(contents)
    )
    subprocess.run(["git", "fast-import", "--quiet"], input=stream.encode(), cwd=project.path, check=True)
    project.git("reset", "-q", "--hard")
    return project.git("rev-list", "--reverse", f"-{len(contents)}", "main").split()


@pytest.fixture
def built(tmp_path, monkeypatch):
    monkeypatch.setenv("BUILDS", str(tmp_path / "builds"))
    project = Project(tmp_path / "p")
    project.commit({"regress.yml": BUILT, "tool.sh": WORKS, ".gitignore": "bin\n"})
    return project


def test_a_break_among_a_thousand_commits_takes_twelve_builds(built, tmp_path):
    commits = history(built, [WORKS] * 617 + [FAILS] * 383, "tool.sh")
    found = built.json("bisect", "model", "--good", commits[0], "--bad", "HEAD")
    assert (found["last_good"], found["first_bad"]) == (commits[616], commits[617])
    assert len((tmp_path / "builds").read_text().split()) <= 12
    assert not built.git("status", "--porcelain") and built.git("branch", "--show-current") == "main"


def test_commits_that_do_not_build_are_stepped_around_or_named_as_a_range(built):
    commits = history(built, [WORKS] * 3 + [DOES_NOT_BUILD] * 3 + [WORKS] + [FAILS] * 2, "tool.sh")
    assert built.json("bisect", "model", "--good", commits[0])["first_bad"] == commits[7]
    commits = history(built, [WORKS, DOES_NOT_BUILD, DOES_NOT_BUILD, FAILS, FAILS], "tool.sh")
    found = built.json("bisect", "model", "--good", commits[0])
    assert found["first_bad"] is None and found["candidates"] == commits[1:4]


def test_it_resumes_after_a_cancel(built, tmp_path):
    commits = history(built, [WORKS] * 40 + [FAILS] * 24, "tool.sh")
    arguments = "bisect", "model", "--good", commits[0]
    with subprocess.Popen([*REGRESS, *arguments], cwd=built.path, stderr=subprocess.PIPE, text=True) as job:
        next(line for line in job.stderr if "(about 4 more)" in line)
        job.send_signal(signal.SIGINT)
    done = built.regress(*arguments)
    assert "Resuming" in done.stderr and f"first bad one is {commits[40][:10]}" in done.stdout
    assert len((tmp_path / "builds").read_text().split()) <= 9


def test_another_failure_is_not_taken_for_the_bug_and_the_ends_are_verified(tmp_path):
    project = counting(tmp_path)
    other = "error: unknown flag\n"
    commits = history(project, [spills(1), other, other, other, spills(1), BROKEN, BROKEN])
    assert project.json("bisect", "alpha")["first_bad"] == commits[5]
    assert project.json("bisect", "alpha", "--good", commits[0])["first_bad"] == commits[5]
    assert "--good is bad too" in project.regress("bisect", "alpha", "--good", commits[5], status=3).stderr
    assert "passes at --bad" in project.regress("bisect", "beta", "--good", commits[0], status=3).stderr


def test_a_fix_and_an_exact_metric(tmp_path):
    project = counting(tmp_path)
    commits = history(project, [BROKEN] * 3 + [spills(5)] * 3 + [spills(9)] * 2)
    assert project.json("bisect", "alpha", "--good", "HEAD", "--bad", commits[0])["fixed_by"] == commits[3]
    assert (
        project.json("bisect", "alpha", "--good", commits[3], "--metric", "spills")["first_bad"] == commits[6]
    )


def test_it_goes_into_a_merged_branch_from_a_shallow_clone(tmp_path):
    origin = counting(tmp_path / "origin")
    good = origin.git("rev-parse", "HEAD")
    origin.git("switch", "-qc", "topic")
    culprit = [origin.commit({"alpha.src": text}) for text in (spills(1), BROKEN, BROKEN + "more")][1]
    origin.git("switch", "-q", "main")
    origin.commit({"other": "1"})
    origin.git("merge", "-q", "--no-ff", "-m", "Merge", "topic")
    origin.commit({"other": "2"})
    clone = Project(tmp_path / "clone")
    clone.git("clone", "-q", "--depth=1", origin.path.as_uri(), ".")
    assert clone.json("bisect", "alpha", "--good", good)["first_bad"] == culprit


def test_a_case_added_today_is_bisected_into_the_past_through_a_submodule(tmp_path):
    library = Project(tmp_path / "library")
    pins = [library.commit({"limit": f"{limit}\n"}) for limit in (9, 8, 2)]
    project = Project(tmp_path / "p")
    project.commit({"compiler": '#!/bin/sh\ntest "$(cat "$1")" -lt "$(cat library/limit)"\n'})
    project.git("-c", "protocol.file.allow=always", "submodule", "-q", "add", str(library.path), "library")
    commits = []
    for pin in [pins[0], pins[1], pins[2], pins[2]]:
        Project(project.path / "library").git("checkout", "-q", pin)
        commits.append(project.commit())
    project.write({"regress.yml": "cases: {new: {compile: [./compiler, new.src]}}", "new.src": "5"})
    assert project.json("bisect", "new", "--good", commits[0])["first_bad"] == commits[2]


def test_stored_baselines_save_builds(built, tmp_path):
    commits = []
    for text in [WORKS] * 3 + [FAILS] * 3:
        commits.append(built.commit({"tool.sh": text}))
        built.regress("record")

    (tmp_path / "builds").write_text("")
    env = {"REGRESS_CACHE": str(tmp_path / "another")}
    found = built.json("bisect", "model", "--good", commits[0], "--explain-budget", "0", env=env)
    assert found["first_bad"] == commits[3] and not (tmp_path / "builds").read_text()


@pytest.mark.parametrize(
    ("costs", "culprits", "words"),
    [
        ([100] * 11 + [110] * 5, [11], "Confirmed against the one before it"),
        ([100] * 4 + [112] * 6 + [130] * 6, [4, 10], "several steps"),
        ([100] * 16, [], "no slowdown"),
    ],
)
def test_timings(tmp_path, costs, culprits, words):
    project = timed(tmp_path)
    commits = history(project, [f"{cost}\n" for cost in costs], "cost")
    done = project.regress(
        "bisect", "probe", "--good", commits[0], "--metric", "p50_us", status=0 if culprits else 3
    )
    assert words in done.stdout + done.stderr
    assert not culprits or any(f"first bad one is {commits[n][:10]}" in done.stdout for n in culprits)


@pytest.mark.parametrize("sources", ["k", "'k/*'"])
def test_a_new_cases_folder_is_lent_whole(tmp_path, sources):
    project = counting(tmp_path)
    commits = history(project, ["1", "1", "0", "0"], "works")
    suite = f"cases: {{new: {{sources: [{sources}], compile: sh k/a.sh}}}}"
    project.write({"regress.yml": suite, "k/a.sh": ". k/b", "k/b": "test $(cat works) = 1"})
    assert project.json("bisect", "new", "--good", commits[0])["first_bad"] == commits[2]

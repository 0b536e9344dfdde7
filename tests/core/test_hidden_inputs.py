"""Tools and files that a case reaches indirectly: they give neither a silent pass nor false blame."""

import os
import sys

import pytest
from suites import PROBE, change, verdicts
from support import Project, need

pytestmark = pytest.mark.heavy

WORKS, FAILS = "#!/bin/sh\necho 1234 > $out/binary\n", "#!/bin/sh\necho 'error: boom' >&2; exit 1\n"


def on_path(folder):
    return {"PATH": f"{folder}:{os.environ['PATH']}"}


@pytest.mark.parametrize("place", ["p/build", "prefix"])
def test_the_heads_compiler_is_caught_where_no_script_names_it(tmp_path, place):
    project = Project(tmp_path / "p", {".gitignore": "build\n", "tool.name": "mycc"})
    project.commit({"regress.yml": "cases: {a: {compile: $(cat tool.name)}}", "cc.in": WORKS})
    change(project, {"cc.in": FAILS})
    Project(tmp_path / place, {"mycc": FAILS})
    assert "built from the head" in project.regress("check", status=3, env=on_path(tmp_path / place)).stderr


def test_the_bases_toolchain_is_built_with_its_own_scripts(tmp_path):
    suite = """
        toolchains: {t: {build: mkdir -p build; generate, path: [build]}}
        cases: {a: {toolchain: t, compile: mycc}}
    """
    project = Project(tmp_path, {"regress.yml": suite, ".gitignore": "build\n", "good": WORKS, "bad": FAILS})
    project.commit({"scripts/generate": "#!/bin/sh\ncp good build/mycc\n"})
    change(project, {"scripts/generate": "#!/bin/sh\ncp bad build/mycc\n"})
    assert verdicts(project.json("check", status=1, env=on_path(tmp_path / "scripts"))) == {"a": "broken"}


@pytest.mark.parametrize(
    ("command", "files"),
    [
        ("bin/mycc", {"bin/mycc": '#!/bin/sh\nexec "$(dirname "$0")/../libexec/real"\n'}),
        ("python3 drive.py", {"drive.py": "import os; os.execv('libexec/real', ['real'])"}),
        ("sh outer.sh", {"outer.sh": "sh inner.sh", "inner.sh": "libexec/real"}),
        ("cat src/link/real | sh", {}),
    ],
)
def test_the_cache_sees_through_wrappers_and_links(tmp_path, command, files):
    suite = f"cases: {{a: {{sources: [src], compile: {command}}}}}"
    project = Project(tmp_path, {"regress.yml": suite, "src/a": "", "libexec/real": WORKS, **files})
    if not files:
        (tmp_path / "src/link").symlink_to("../libexec")
        (tmp_path / "libexec/loop").symlink_to("../src")
    project.regress("run")
    project.write({"libexec/real": FAILS})
    project.regress("run", status=1)


def test_a_new_build_flag_of_the_runtime_is_not_taken_for_identical_bytes(tmp_path):
    suite = """
        toolchains: {t: {build: mkdir -p build; cp probe build; echo 100 > build/cost, path: [build]}}
        cases: {a: {toolchain: t, run: $(cat name) build/cost, read: result-line}}
    """
    project = Project(tmp_path)
    project.commit({"regress.yml": suite, "probe": PROBE, "name": "probe", ".gitignore": "build\n"})
    change(project, {"regress.yml": suite.replace("100", "200")})
    assert verdicts(project.json("check", status=1)) == {"a": "regressed"}


def test_a_base_that_lacks_an_ignored_header_is_not_called_fixed(tmp_path):
    need("cc")
    project = Project(tmp_path, {".gitignore": "gen\n", "gen/cfg.h": "", "a.c": '#include "cfg.h"\nint a;\n'})
    project.commit({"regress.yml": "cases: {a: {compile: cc -Igen -c a.c -o $out/a.o}}"})
    assert "gen/cfg.h, which is not in git" in project.regress("check", status=3).stderr


@pytest.mark.parametrize("symptom", ["size", "time"])
def test_an_upgraded_tool_is_not_the_fault_of_a_change_to_the_docs(tmp_path, symptom):
    def tool(cost):
        output = (
            f"echo {cost} > $out/cost" if symptom == "time" else f"seq {cost} > $out/code; echo 5 > $out/cost"
        )
        return on_path(Project(tmp_path / "tools", {"mycc": f"#!/bin/sh\n{output}\n"}).path)

    suite = "cases: {a: {sources: [probe], compile: mycc, run: ./probe $out/cost, read: result-line}}"
    project = Project(tmp_path / "p")
    good = project.commit({"regress.yml": suite, "probe": PROBE})
    project.regress("record", env=tool(100))
    change(project, {"README.md": "words"})
    report = project.json("check", env=tool(300))
    assert verdicts(report) == {"a": "unchanged"} and "mycc" in str(report["cases"][0]["advice"])
    assert "first bad" not in project.regress("bisect", "a", "--good", good, env=tool(300), status=3).stdout


def test_what_a_deleted_source_left_in_the_build_tree_does_not_hide_the_culprit(tmp_path):
    suite = """
        toolchains: {t: {build: mkdir -p build; cp passes/* build, path: [build]}}
        cases: {a: {toolchain: t, compile: ls build/tile.txt}}
    """
    project = Project(tmp_path, {"regress.yml": suite, ".gitignore": "build\n"})
    good = project.commit({"passes/tile.txt": "", "passes/fuse.txt": ""})
    project.commit()
    project.git("rm", "-q", "passes/tile.txt")
    culprit, *_ = [project.commit() for _ in range(3)]
    assert project.json("bisect", "a", "--good", good)["first_bad"] == culprit


@pytest.mark.parametrize("recorded", [False, True])
def test_a_compiler_whose_source_is_also_a_cases_input_excuses_nothing(tmp_path, recorded):
    project = Project(tmp_path / "p")
    project.commit({"regress.yml": "cases: {a: {sources: [src], compile: mycc}}", "src/cc.in": WORKS})
    env = on_path(Project(tmp_path / "prefix", {"mycc": WORKS}).path)
    if recorded:
        project.regress("record", env=env)
    change(project, {"src/cc.in": FAILS})
    Project(tmp_path / "prefix", {"mycc": FAILS})
    os.utime(tmp_path / "prefix/mycc", (0, 0))  # As when it is unpacked.
    project.regress("check", env=env, status=1 if recorded else 3)


@pytest.mark.parametrize(
    "record",
    [
        {"conda-meta/mycc.json": '{"files": ["bin/mycc"]}'},
        {"pyvenv.cfg": "", "lib/python3/site-packages/mycc-1.dist-info/RECORD": "../../../bin/mycc,,\n"},
    ],
    ids=["conda", "pip"],
)
def test_a_packaged_tool_in_the_working_tree_and_an_unused_target_are_no_obstacle(tmp_path, record):
    need("make")
    makefile = f"all:\n\tmycc\nformat:\n\tmyformat\ndocs:\n\t{os.path.basename(sys.executable)} docs.py\n"
    project = Project(tmp_path, {".gitignore": "env\n", "regress.yml": "cases: {a: {compile: make}}"})
    (tmp_path / "Makefile").write_text(makefile)
    project.commit()
    change(project, {"other.c": ""})
    Project(tmp_path / "env", {"bin/mycc": WORKS, "bin/myformat": WORKS, **record})
    assert verdicts(project.json("check", env=on_path(tmp_path / "env/bin"))) == {"a": "unchanged"}


def test_a_log_that_the_compile_writes_is_no_input(tmp_path):
    suite = """cases: {a: {sources: [a], compile: 'echo x >> "$LOG"; echo $$ | tee -a b.log; cp a $out'}}"""
    project = Project(tmp_path, {"regress.yml": suite, "a": ""})
    for _ in range(2):
        project.regress("run", env={"LOG": str(tmp_path / "my log")})
    assert (tmp_path / "my log").read_text() == "x\n"


def test_a_package_that_an_earlier_step_installed_from_the_heads_pins_excuses_nothing(tmp_path):
    project = Project(tmp_path / "p")
    project.commit({"regress.yml": "cases: {a: {compile: mycc-compile}}", "requirements.txt": "mycc==1\n"})
    change(project, {"requirements.txt": "mycc==2\n"})
    record = {"lib/python3/site-packages/mycc-2.dist-info/RECORD": "../../../bin/mycc-compile,,\n"}
    Project(tmp_path / "env", {"bin/mycc-compile": FAILS, **record})
    assert "mycc 2" in project.regress("check", status=3, env=on_path(tmp_path / "env/bin")).stderr

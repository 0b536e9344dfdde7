"""A repository that builds its own compiler: a driver over a shared library."""

import os
import subprocess

import pytest
from suites import change, verdicts
from support import Project, named, need

pytestmark = [pytest.mark.heavy, pytest.mark.usefixtures("watched")]

FILES = {
    ".gitignore": "build/\n",
    "model.src": "model\n",
    "passes.c": "int spills(void) { return 4; }\n",
    "driver.c": r"""
        #include <stdio.h>
        int spills(void);
        int main(int argc, char **argv) {
          if (spills() < 0) return fputs("error: lowering failed\n", stderr), 1;
          printf("RESULT spills=%d\n", spills());
          return fclose(fopen(argv[argc - 1], "w"));
        }
    """,
    "build.sh": """
        #!/bin/sh -e
        echo "$(cat passes.c)" >> "$BUILDS"
        mkdir -p build/bin build/lib
        cc -shared -fPIC passes.c -o build/lib/libpasses.so
        cc driver.c -o build/bin/minicc -Lbuild/lib -lpasses -Wl,-rpath,"$PWD/build/lib"
    """,
}
CASES = """
cases:
  model:
    sources: [model.src]
    compile: minicc model.src "$out/binary"
    read: result-line
    metrics: {spills: {exact: true, better: lower}}
"""
BUILT = "toolchains: {mine: {build: ./build.sh, path: [build/bin], outputs: [build/bin, build/lib]}}"
WORSE, BREAKS = ({"passes.c": f"int spills(void) {{ return {count}; }}\n"} for count in (6, -1))


@pytest.fixture
def builds(tmp_path, monkeypatch):
    need("cc")
    monkeypatch.setenv("BUILDS", str(tmp_path / "builds"))

    def since_last_asked():
        (log := tmp_path / "builds").touch()
        lines = log.read_text().splitlines()
        log.write_text("")
        return len(lines)

    return since_last_asked


@pytest.fixture
def project(tmp_path):
    project = Project(tmp_path / "p", FILES)
    project.commit({"regress.yml": f"{BUILT}{CASES}    toolchain: mine\n"})
    return project


def test_a_change_to_the_library_alone_is_seen_and_the_base_is_built_once(project, builds):
    change(project, WORSE)
    row = named(project.json("check", status=1)["cases"][0]["metrics"], "spills")
    assert (row["base"], row["head"], builds()) == (4, 6, 2)
    project.commit(BREAKS)
    assert verdicts(project.json("check", status=1)) == {"model": "broken"}
    assert builds() == 1


def test_with_a_stored_baseline_only_the_head_is_built(project, builds, tmp_path):
    project.regress("record")
    change(project, WORSE)
    builds()
    report = project.json("check", status=1, env={"REGRESS_CACHE": str(tmp_path / "another runner")})
    assert verdicts(report) == {"model": "regressed"} and builds() == 1


def test_a_head_that_does_not_build_is_the_changes_fault(project, builds):
    change(project, {"passes.c": "int spills(void) { return }\n"})
    (case,) = project.json("check", status=1)["cases"]
    assert case["verdict"] == "broken" and "does not build" in case["failure"]["message"]


@pytest.mark.parametrize("installed", [False, True], ids=["in the tree", "installed elsewhere"])
def test_a_compiler_from_an_earlier_step_never_excuses_itself(tmp_path, builds, installed):
    project = Project(tmp_path / "p", FILES)
    project.commit({"regress.yml": CASES})
    change(project, BREAKS)
    subprocess.run(["./build.sh"], cwd=project.path, check=True)
    build = project.path / "build"
    if installed:
        build = build.rename(tmp_path / "prefix")
    env = {"PATH": f"{build}/bin:{os.environ['PATH']}", "LD_LIBRARY_PATH": f"{build}/lib"}
    done = project.regress("check", status=3, env=env)
    assert "built from the head" in done.stderr and "regress record" in done.stderr


def test_the_compile_cache_follows_the_librarys_bytes_and_the_sources(tmp_path, builds):
    project = Project(tmp_path / "p", FILES | {"regress.yml": CASES})
    project.commit()
    env = {"PATH": f"{project.path}/build/bin:{os.environ['PATH']}"}

    def run():
        subprocess.run(["./build.sh"], cwd=project.path, check=True)
        metrics = {
            metric["name"]: metric["value"] for metric in project.json("run", env=env)["cases"][0]["metrics"]
        }
        return metrics["spills"], "compile_s" in metrics

    assert [run(), run()] == [(4, True), (4, False)]
    project.write(WORSE)
    assert run() == (6, True)
    project.write({"model.src": "another\n"})
    assert run() == (6, True)

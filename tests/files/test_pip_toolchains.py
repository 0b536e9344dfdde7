"""A `pip` toolchain, from a wheel that the test makes."""

import sys
import zipfile

import pytest
from support import Project, need_python

pytestmark = pytest.mark.heavy


def project_with(path, tag, keys=""):
    project = Project(path / "suite")
    files = {
        "mycc.py": "def main():\n    pass\n",
        "mycc-1.dist-info/METADATA": "Metadata-Version: 2.1\nName: mycc\nVersion: 1\n",
        "mycc-1.dist-info/WHEEL": f"Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: {tag}-none-any\n",
        "mycc-1.dist-info/entry_points.txt": "[console_scripts]\nmycc = mycc:main\n",
        "mycc-1.dist-info/RECORD": "",
    }
    with zipfile.ZipFile(project.path / f"mycc-1-{tag}-none-any.whl", "w") as wheel:
        for name, text in files.items():
            wheel.writestr(name, text)
    toolchain = f"{{pip: [--no-index, --find-links=., mycc], {keys}}}"
    case = "{toolchain: cc, run: mycc, timing: {mode: none}}"
    project.write({"regress.yml": f"toolchains: {{cc: {toolchain}}}\ncases: {{m: {case}}}"})
    return project


def test_it_works_wherever_the_cache_is_mounted_and_is_installed_once_for_each_place(tmp_path):
    project, cache, installs = project_with(tmp_path, "py3"), tmp_path / "host", []
    cache.mkdir()
    for place in ("host", "container", "host"):
        cache = cache.rename(tmp_path / place)
        installs.append("Installing" in project.regress("run", env={"REGRESS_CACHE": str(cache)}).stderr)
    assert installs == [True, True, False]


def test_another_python_is_used_where_ours_has_no_wheel_unless_the_suite_names_one(tmp_path):
    own, other = sys.version_info.minor, 11 if sys.version_info.minor == 10 else 10
    need_python(f"3.{other}")
    assert f"so it uses Python 3.{other}" in project_with(tmp_path, f"cp3{other}").regress("run").stderr
    named = project_with(tmp_path, f"cp3{other}", f"python: '3.{own}'")
    assert f"no wheel for Python 3.{own}" in named.regress("run", status=3).stderr


def test_an_older_python_has_setuptools_as_in_an_environment_made_by_hand(tmp_path):
    need_python("3.11")
    project = project_with(tmp_path, "py3", "python: '3.11'")
    project.replace("regress.yml", "run: mycc", "run: python -c 'import setuptools'")
    assert project.json("run")["cases"][0]["status"] == "passed"


def test_the_repositorys_own_package_is_installed_from_each_commit_and_its_change_is_named(tmp_path):
    suite = """
        toolchains: {own: {pip: [./kern]}}
        cases:
          a: {toolchain: own, read: result-line, run: python -m kern}
    """
    metadata = """
        project = {name = "kern", version = "1", description = "A kernel."}
        build-system = {requires = ["flit_core"], build-backend = "flit_core.buildapi"}
    """
    project = Project(tmp_path, {"regress.yml": suite, "kern/pyproject.toml": metadata})
    project.commit({"kern/kern.py": "print('RESULT p50_us=100')"})
    project.write({"kern/kern.py": "print('RESULT p50_us=200')", "other.py": ""})
    (case,) = project.json("check", "--explain-budget=0", status=1)["cases"]
    assert (case["verdict"], case["changed_inputs"]) == ("regressed", ["kern/kern.py"])

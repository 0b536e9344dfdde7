"""Linters on the action, the workflows and the scripts; and the script that moves the major tag."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from ruamel.yaml import YAML
from support import ROOT, Project, need

FILES = sorted([*ROOT.glob("workflows/*.yml"), *ROOT.glob(".github/workflows/*.yml")])
ACTION = YAML(typ="safe").load(ROOT / "action.yml")


def passes(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.heavy
def test_actionlint_and_shellcheck():
    need("actionlint", "shellcheck")
    passes("actionlint", *FILES)
    passes("shellcheck", ROOT / ".ci/run", ROOT / ".ci/move-major-tag", ROOT / "examples/demo/demo.sh")
    passes("shellcheck", "--shell=bash", "-", input=ACTION["runs"]["steps"][0]["run"])


def test_zizmor_with_only_the_two_exceptions():
    passes(Path(sys.executable).with_name("zizmor"), "--offline", ROOT / "action.yml", *FILES)
    lines = {
        line.strip("- ") for file in FILES for line in file.read_text().splitlines() if "zizmor:" in line
    }
    assert lines == {
        "uses: org/regress-action@v1 # zizmor: ignore[unpinned-uses]",
        "on: # zizmor: ignore[dangerous-triggers]",
    }


def test_workflows_use_only_inputs_that_the_action_has():
    jobs = [job for file in FILES for job in YAML(typ="safe").load(file)["jobs"].values()]
    ours = [step for job in jobs for step in job["steps"] if "regress-action@" in step.get("uses", "")]
    used = {name for step in ours for name in step.get("with", {})}
    assert used and used <= set(ACTION["inputs"])
    assert set(re.findall(r"inputs\.([\w-]+)", str(ACTION["runs"]))) == set(ACTION["inputs"])


def test_the_major_tag_follows_only_the_newest_release(tmp_path):
    origin, project = Project(tmp_path / "origin"), Project(tmp_path / "project")
    origin.git("init", "-q", "--bare")

    def release(version):
        commit = project.commit({"src/regress_action/__init__.py": f'__version__ = "{version}"\n'})
        project.git("config", "remote.origin.url", str(origin.path))
        project.git("push", "-q", "origin", f"HEAD:refs/tags/v{version}")
        passes(
            ROOT / ".ci/move-major-tag", cwd=project.path, env=os.environ | {"GITHUB_REF_NAME": f"v{version}"}
        )
        return origin.git("rev-parse", "v1") == commit

    assert [release(version) for version in ("1.9.0", "1.10.0", "1.9.1")] == [True, True, False]

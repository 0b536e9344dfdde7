"""What an earlier release wrote still opens, whole. The samples are never edited."""

import json
from pathlib import Path

import pytest
from standins.github import GitHub
from standins.github.state import BOT
from suites import verdicts
from support import Project

from regress_action.action import tracking
from regress_action.github.api import Api
from regress_action.model import results
from regress_action.model.verdicts import Report

FROZEN = Path(__file__).with_name("frozen")


def holds(read, stored):
    if isinstance(stored, dict):
        return all(holds(read[key], value) for key, value in stored.items())
    if isinstance(stored, list):
        return all(holds(*pair) for pair in zip(read, stored, strict=True))
    return read == stored


@pytest.mark.parametrize(("model", "name"), [(results.Results, "results-1.json"), (Report, "report-1.json")])
def test_no_field_is_lost(model, name):
    read = results.read(model, FROZEN / name)
    assert holds(json.loads(read.model_dump_json()), json.loads((FROZEN / name).read_text()))


def test_the_commands_take_them_and_a_newer_format_asks_for_an_upgrade(tmp_path):
    project, saved = Project(tmp_path), FROZEN / "results-1.json"
    assert verdicts(project.json("report", FROZEN / "report-1.json", status=1))["probe"] == "regressed"
    assert project.json("compare", saved, saved)["verdict"] == "unchanged"
    project.write({"new.json": '{"format": 2, "cases": "another shape"}'})
    assert "upgrade" in project.regress("compare", saved, "new.json", status=3).stderr


def test_a_tracking_issue():
    with GitHub() as github:
        body = (FROZEN / "tracking-issue-1.md").read_text()
        for author in (BOT, "a stranger"):
            github.repository.open_issue("alpha: broken", body, author, ["regression"])
        ((_, tracked),) = tracking.open_issues(Api(github.url, github.token(), "octo/project"), "regress.yml")
    symptoms = [(one.id, one.target, one.metrics) for one in tracked.symptoms]
    assert tracked.good == "a" * 40 and symptoms == [("alpha", "host", []), ("beta", "h100", ["spills"])]

"""What nightly runs and `record A..B` have stored still opens, whole. The samples are never edited."""

from pathlib import Path

from standins.github import GitHub
from standins.github.state import BOT

from regress_action.action import tracking
from regress_action.baselines.folder import FolderStore
from regress_action.baselines.stored import FILLED, Baselines
from regress_action.github.api import Api

FROZEN = Path(__file__).with_name("frozen")


def test_an_issue_about_creep():
    with GitHub() as github:
        github.repository.open_issue("crept", (FROZEN / "creep-issue.md").read_text(), BOT, ["regression"])
        ((_, tracked),) = tracking.open_issues(Api(github.url, github.token(), "octo/project"), "regress.yml")
    assert (tracked.creep, tracked.good[:7], tracked.bad[:7]) == (True, "be376c2", "dd8195d")
    assert [(one.id, one.metrics, one.slowdown) for one in tracked.symptoms] == [
        ("matmul", ["time_us"], 0.1045)
    ]


def test_a_filled_commit_and_a_nights_ratios(tmp_path):
    baselines = Baselines(FolderStore(FROZEN / "store"), Path("regress.yml"), tmp_path)
    assert not baselines.load("a" * 40, ["host"], None)
    (filled,) = baselines.load("a" * 40, ["host"], None, [FILLED]).values()
    (night,) = baselines.load("b" * 40, ["host"], None, ["nightly"]).values()
    (ratio,) = night.result.anchored
    assert filled.result.metric("time_us").value == 100
    assert (ratio.change, ratio.allowed) == (0.2, 0.22)
    (pull,) = night.result.accepted_by
    assert (pull.newest, pull.texts) == ("b" * 40, ["Regress-Accept: matmul time_us +22% exact"])

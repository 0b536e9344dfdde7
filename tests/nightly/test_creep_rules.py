"""The choice of an anchor, what counts as accepted, and the search for creep, with no process."""

import math
from types import SimpleNamespace

import pytest

from regress_action.action import tracking
from regress_action.judge import creep
from regress_action.judge.accepting import read_acceptances
from regress_action.judge.sequential import PairedTest
from regress_action.model.results import Commit, Metric
from regress_action.model.verdicts import CaseVerdict, MetricVerdict, Report
from regress_action.report import creep as creep_report
from regress_action.search.anchors import DAY, DEFAULT_AGE, age_in, commits_back
from regress_action.search.creep import survey


@pytest.mark.parametrize(
    ("text", "days"), [("4w", 28), (" 4 Weeks ", 28), ("30D", 30), ("2mo", 60), ("v4w", 0), ("12345d", 0)]
)
def test_an_age_is_told_from_a_name(text, days):
    assert (age_in(text).seconds // DAY if age_in(text) else 0) == days


@pytest.mark.parametrize("apart", [DAY // 40, DAY, 5 * DAY])
def test_the_default_anchor_is_four_weeks_and_fifty_commits_back_at_any_pace(apart):
    times = [10**9 - apart * back for back in range(3000)]
    anchors = set()
    for head in range(0, 14 * DAY // apart, max(DAY // apart, 1)):
        back = commits_back(times[head:], DEFAULT_AGE)
        assert back >= 50 and 28 * DAY <= back * apart < max(28 * DAY, 50 * apart) + 7 * DAY + apart
        anchors.add(head + back)
    assert len(anchors) <= 3
    assert commits_back(times[:50], DEFAULT_AGE) is None


def test_only_news_is_timed_again_and_the_second_series_decides():
    asked = []

    def take(timings, is_second):
        asked.append(list(timings))
        verdicts = {"level": "unchanged", "fluke": "unchanged" if is_second else "regressed"}
        kept = [name for name in timings if not (is_second and name == "lost")]
        return {name: SimpleNamespace(verdict=verdicts.get(name, "regressed")) for name in kept}

    found = creep.confirmed(take, ["level", "fluke", "real", "lost"], creep.is_creep)
    assert [name for name, paired in found.items() if creep.is_creep(paired)] == ["real"]
    assert asked[1:] == [["fluke", "real", "lost"]]


@pytest.mark.parametrize(
    ("lines", "better", "ratio"),
    [
        (["a time +10% one", "A gemm/* +10% two"], "lower", 1.21),
        (["old gemm +2ms renamed"], "lower", 1.2),
        (["a time +10ms one", "a time +10ms two"], "lower", 3),
        (["a time -20% a rate"], "higher", 1.25),
        (["a time -4ms one", "a time -4ms two"], "higher", 5),
        (["a time -10% no rise", "b time +9% other", "a size +9% other", "a broken yes"], "lower", 1),
    ],
)
def test_the_accept_lines_of_different_changes_add_up(lines, better, ratio):
    metric = Metric(name="gemm/time", unit="us", better=better, value=10_000)
    changes = [read_acceptances([f"Regress-Accept: {line}"], change=line) for line in lines]
    read, warnings = [one for (one,), _ in changes], [one for _, some in changes for one in some]
    named = creep.accepting(read, [("a", "host"), ("old", "host")], [metric])
    assert not warnings and math.exp(creep.allowed_by(named[metric.name], metric)) == pytest.approx(ratio)


@pytest.mark.parametrize(("better", "head", "rest"), [("lower", 150, 0.25), ("higher", 60, 0.25)])
def test_closing_an_issue_accepts_just_what_a_fifth_accepted_before_leaves(better, head, rest):
    fields = {"better": better, "change": head / 100 - 1, "method": "paired", "verdict": "regressed"}
    row = creep.beyond(MetricVerdict(name="time", base=100, head=head, **fields), 0.2)
    assert tracking.symptom_of(CaseVerdict(id="a", verdict="regressed", metrics=[row])).slowdown == rest


def test_many_long_names_leave_an_issue_room_for_its_text():
    rows = [MetricVerdict(name="m" * 90 + str(at), base=1, head=2, verdict="regressed") for at in range(5)]
    cases = [CaseVerdict(id="c" * 90 + str(at), verdict="regressed", metrics=rows) for at in range(100)]
    report = Report(base=Commit(id="a" * 40), head=Commit(id="b" * 40), cases=cases)
    assert 29_000 < len(tracking.tracked_of(report, "regress.yml").marker) <= 30_000


def said_of(levels, noise=0.0, unbuilt=()):
    def compare(base, head, threshold):
        if {int(base), int(head)} & set(unbuilt):
            return None
        test = PairedTest(threshold, 2500, 600)
        while not test.decision:
            test.add(levels[int(head)] - levels[int(base)] + noise * (-1) ** test.pairs)
        return test

    found = survey(list(map(str, range(len(levels)))), compare, levels[-1], math.log(1.05), "lower")
    row = MetricVerdict(name="time", base=1, head=1.1, verdict="regressed")
    return creep_report.survey(found, "case", row, "c{}".format)


def test_gradual_creep_blames_no_commit():
    levels = [0.002 * commit for commit in range(51)]
    said = said_of(levels)
    assert "crossed its threshold at `c25`" in said and "No commit was proved to be a large step" in said
    said = said_of(levels, noise=0.01)
    assert "Noise hides just where" in said and "a proved step" not in said
    assert "after `c23`, and by `c26`. Some commits there cannot be" in said_of(levels, unbuilt=[24, 25])


def test_large_steps_are_named_though_the_crossing_is_elsewhere():
    said = said_of([0.001 * at + 0.035 * (at >= 5) + 0.045 * (at >= 29) for at in range(31)])
    steps = [line.split()[1] for line in said.splitlines() if "a proved step" in line]
    assert steps == ["c29", "c5"] and "threshold at `c14`" in said

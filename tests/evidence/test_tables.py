"""What a check does next, and what it concludes, for each state of the evidence. No process runs."""

from dataclasses import replace

import pytest

from regress_action.judge.evidence import BaseRun, Evidence, Need
from regress_action.judge.needs import needs
from regress_action.judge.paired import paired_from
from regress_action.judge.sequential import PairedTest, worsening
from regress_action.judge.weighing import judge
from regress_action.model.errors import RegressError
from regress_action.model.results import CaseResult, Device, Failure, Metric
from regress_action.suite.schema import Timing


def size(value):
    return CaseResult(id="a", status="passed", metrics=[Metric(name="size", better="lower", value=value)])


def timing(value, fingerprint, samples=5):
    metric = Metric(name="p50_us", unit="us", better="lower", value=value, samples=[value] * samples)
    return CaseResult(id="a", status="passed", metrics=[metric], fingerprint=fingerprint)


def failed(message="boom", stage="compile"):
    return CaseResult(id="a", status="failed", failure=Failure(stage=stage, message=message))


def pairs(base, head):
    test = PairedTest(0.05, 100, 600)
    while not test.decision:
        test.add(worsening(base, head, "lower"))
    return {"p50_us": paired_from(test, timing(head, "").metrics[0], [base], [head])}


def timed(head, **more):
    return Evidence(timing(head, "head"), timing(100, "baseline"), timed=frozenset({"p50_us"}), **more)


OTHER = {"other_surroundings": ("mycc",)}
DRIFT, DOUBT, BLIND = {"drift": ("mycc",)}, {"doubts": ("mycc",)}, {"unwatched": "watching is turned off"}
NO_DEVICE = CaseResult(id="a", status="skipped", skip_reason="no device", device=Device(kind="cpu"))
RAN = size(100).changed(device=Device(kind="cpu"))


@pytest.mark.parametrize(
    ("evidence", "need"),
    [
        (Evidence(size(100), size(100)), None),
        (Evidence(size(900), size(100)), None),
        (Evidence(size(100), size(100), **OTHER), Need.BASE),
        (Evidence(size(100), size(100), **OTHER, recording=True), None),
        (Evidence(size(900), size(100), **OTHER, recording=True), Need.BASE),
        (Evidence(size(900), size(100), lost_surroundings=True), Need.BASE),
        (Evidence(size(900), size(100), only_documents=True), Need.BASE),
        (Evidence(size(100), failed()), Need.BASE),
        (Evidence(failed(), failed()), None),
        (Evidence(size(100)), Need.BASE),
        (Evidence(size(100), in_base=False), None),
        (Evidence(NO_DEVICE, RAN), Need.BASE),
        (Evidence(failed(stage="run"), size(100)), Need.HEAD_AGAIN),
        (Evidence(failed(stage="run"), size(100), supplied=(Need.HEAD_AGAIN,)), None),
        (Evidence(size(1), base=BaseRun(failed(stage="run")), supplied=(Need.BASE,)), Need.BASE_AGAIN),
        (replace(timed(100), stored=timing(100, "head")), None),
        (timed(100), Need.KEPT_BASE),
        (timed(100, supplied=(Need.KEPT_BASE,)), Need.BASE),
        (timed(100, kept_base=BaseRun(timing(100, "base")), supplied=(Need.KEPT_BASE,)), Need.PAIRS),
        (timed(100, base=BaseRun(timing(100, "base")), paired=pairs(100, 100)), None),
        (timed(900, base=BaseRun(timing(900, "base"), **DOUBT), paired=pairs(900, 900)), Need.SAMPLES),
        (timed(200, base=BaseRun(timing(200, "head"), **DOUBT), supplied=(Need.KEPT_BASE,)), Need.SAMPLES),
        (replace(timed(900), stored=timing(100, "head")), Need.KEPT_BASE),
        (timed(100, base=BaseRun(timing(100, "base"), shares=True)), Need.SAMPLES),
        (timed(100, timing=Timing(mode="stored")), Need.SAMPLES),
    ],
)
def test_needs(evidence, need):
    assert needs(evidence) is need


ROWS = {
    "no worse, in the same surroundings": (Evidence(size(100), size(100)), "unchanged", ""),
    "no worse than either": (Evidence(size(50), size(100), base=BaseRun(size(50), **DRIFT)), "unchanged", ""),
    "worse than the base here": (
        Evidence(size(90), size(100), base=BaseRun(size(50), **DRIFT)),
        "regressed",
        "",
    ),
    "worse, and the base is like the baseline": (
        Evidence(size(900), size(100), base=BaseRun(size(100), **DRIFT)),
        "regressed",
        "",
    ),
    "worse, and only the machine differs": (
        Evidence(size(900), size(100), base=BaseRun(size(900), **DRIFT)),
        "unchanged",
        "The machine has changed: mycc",
    ),
    "broken, and only the machine differs": (
        Evidence(failed(), size(100), base=BaseRun(failed(), **DRIFT)),
        "still-broken",
        "The machine has changed: mycc",
    ),
    "worse, and the base is like the head for another reason": (
        Evidence(size(900), size(100), base=BaseRun(size(900), **DOUBT, drift=("driver",))),
        "regressed",
        "differ: mycc. Either the change chose them, or they float. If they float, record the base again",
    ),
    "worse, and nothing is seen to differ": (
        Evidence(size(900), size(100), base=BaseRun(size(900))),
        "regressed",
        "record the base again",
    ),
    "worse, and the base is not watched": (
        Evidence(size(900), size(100), base=BaseRun(size(900), **DRIFT, **BLIND)),
        "regressed",
        "record the base again",
    ),
    "broken, like a base that is not clean": (
        Evidence(failed(), size(100), base=BaseRun(failed(), **DOUBT)),
        "broken",
        "differ: mycc",
    ),
    "worse, and the base fails": (
        Evidence(size(900), size(100), **OTHER, base=BaseRun(failed())),
        "regressed",
        "differ: mycc",
    ),
    "worse, and the base cannot run": (
        Evidence(size(900), size(100), **OTHER, base=BaseRun(problem="No toolchain.")),
        "regressed",
        "differ: mycc",
    ),
    "no worse, and the base fails": (Evidence(size(100), size(100), base=BaseRun(failed())), "unchanged", ""),
    "the baseline failed, and still does": (
        Evidence(size(100), failed(), base=BaseRun(failed())),
        "fixed",
        "",
    ),
    "the baseline failed, and passes now": (
        Evidence(size(900), failed(), base=BaseRun(size(100))),
        "regressed",
        "",
    ),
    "the baseline failed as the head does": (
        Evidence(failed(), failed(), base=BaseRun(size(1))),
        "broken",
        "",
    ),
    "no baseline, and a clean base": (Evidence(size(900), base=BaseRun(size(100))), "regressed", ""),
    "no baseline, and a base that is vouched for": (
        Evidence(size(100), base=BaseRun(size(100), **DOUBT), vouched=True),
        "unchanged",
        "",
    ),
    "only the head finds no device": (Evidence(NO_DEVICE, RAN, base=BaseRun(RAN)), "broken", ""),
    "slower, and so is a clean base": (
        timed(900, base=BaseRun(timing(900, "base")), paired=pairs(900, 900)),
        "unchanged",
        "its load",
    ),
    "slower, and so is a base that is not clean": (
        timed(900, base=BaseRun(timing(900, "base"), **DOUBT), paired=pairs(900, 900)),
        "regressed",
        "For true pairs",
    ),
    "slower by too little for stored samples": (
        timed(110, base=BaseRun(timing(110, "base"), **DOUBT), paired=pairs(110, 110)),
        "inconclusive",
        "For true pairs",
    ),
    "slower in pairs with a base that is not clean": (
        timed(110, base=BaseRun(timing(100, "base"), **DOUBT), paired=pairs(100, 110)),
        "regressed",
        "",
    ),
    "far slower on other hardware, which the change may have chosen": (
        timed(900, same_hardware=False, base=BaseRun(timing(900, "head"), **DOUBT)),
        "regressed",
        "For true pairs",
    ),
}


@pytest.mark.parametrize(("evidence", "verdict", "advice"), ROWS.values(), ids=ROWS)
def test_judge(evidence, verdict, advice):
    judged = judge(evidence)
    assert judged.verdict == verdict
    assert advice in " ".join(judged.advice) if advice else not judged.advice


@pytest.mark.parametrize(
    "evidence",
    [
        Evidence(size(100), base=BaseRun(size(100), **DOUBT)),
        Evidence(size(100), base=BaseRun(failed(), **DOUBT)),
        Evidence(failed(), base=BaseRun(failed(), **DOUBT)),
    ],
    ids=["not unchanged", "not fixed", "not still-broken"],
)
def test_no_baseline_and_a_base_that_is_not_clean_give_no_verdict(evidence):
    assert needs(replace(evidence, supplied=(Need.BASE,))) is None
    with pytest.raises(RegressError, match=r"(?s)mycc.*regress record") as refusal:
        judge(evidence)
    assert refusal.value.exit_status == 3

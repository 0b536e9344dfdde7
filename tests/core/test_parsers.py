"""The small parsers: what they are given comes back, and anything else is refused cleanly."""

import contextlib
import io
import json
import tarfile

import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from support import Project

from regress_action.action.inputs import Inputs
from regress_action.cache import archives
from regress_action.commands.compare import compare
from regress_action.judge import accepting
from regress_action.judge.signatures import same_failure
from regress_action.model import results
from regress_action.model.errors import RegressError
from regress_action.model.results import Failure
from regress_action.model.steps import Output
from regress_action.model.verdicts import CaseVerdict, MetricVerdict
from regress_action.process.failures import failure_of
from regress_action.report import markdown
from regress_action.suite.model import Selection
from regress_action.suite.sharding import Shard
from regress_action.suite.values import parse_seconds, parse_share

NAMES = st.text("abcXYZ019[]=,/-_. é", min_size=1, max_size=12).filter(lambda name: name == name.strip())


def slower(base=100.0, head=112.0, id="matmul[size=64]", target="h100", metric="p50_us"):
    change = head / base - 1 if base else None
    row = MetricVerdict(name=metric, unit="us", base=base, head=head, change=change, verdict="regressed")
    return CaseVerdict(id=id, target=target, verdict="regressed", metrics=[row])


def verdict_after(case, text):
    accepting.accept([case], accepting.read_acceptances([text])[0], [case.key])
    return case.verdict


@pytest.mark.parametrize(
    ("line", "verdict"),
    [
        ("Regress-Accept: matmul p50_us +12% new tiles", "accepted"),
        ("Hello\r\n  - regress-accept :  MATMUL[size=64]  on h100  p50_us 12 %\r\n", "accepted"),
        ("Regress-Accept: matmul p50_us +0.012ms why", "accepted"),
        ("Regress-Accept: mat* p50_us +12 us why", "accepted"),
        ("Regress-Accept: matmul p50_us +11% too little", "regressed"),
        ("Regress-Accept: matmul p50_us +11 too little", "regressed"),
        ("Regress-Accept: matmul on a100 p50_us +12% another target", "regressed"),
        ("Regress-Accept: mat p50_us +12% another case", "regressed"),
        ("Regress-Accept: matmul broken another symptom", "regressed"),
        ("<!--\nRegress-Accept: matmul p50_us +12% a template's example\n-->", "regressed"),
    ],
)
def test_accept_lines(line, verdict):
    assert verdict_after(slower(), line) == verdict


def test_an_accept_line_that_cannot_be_read_is_pointed_out():
    assert "Cannot read" in accepting.read_acceptances(["Regress-Accept: matmul is slower"])[1][0]


@given(NAMES, NAMES, NAMES, st.integers(0, 10**6), st.integers(1, 10**9))
def test_the_line_to_paste_accepts_its_row(id, target, metric, base, more):
    case = slower(base, base + more, id, target, metric)
    assert verdict_after(case, accepting.lines_to_paste(case)[0].removesuffix("REASON") + "why") == "accepted"


@given(st.integers(0, 99), st.integers(0, 59), st.sampled_from(["", " "]))
def test_durations_and_shares(first, second, gap):
    assert parse_seconds(f"{first}{gap}h{gap}{second}{gap}M") == first * 3600 + second * 60
    assert parse_share(f"{first}{gap}%") == parse_share(first / 100) == first / 100


@given(st.integers(1, 9), st.sets(st.integers(0, 200)))
def test_a_planned_shard_comes_back(number, positions):
    shard = Shard(number, 9, sorted(positions), 201, {"é": 9})
    assert Shard.parse(str(shard)) == shard


@given(st.text(max_size=30) | st.text("0123456789/:%.e+-hms \"'\\", max_size=12))
@example("1/2:eJw=")
@example("1/2:eJyLVjJQ0lGIVlKpVoqNBQATmgMU")
def test_any_text_is_read_or_refused(text):
    for parse in (parse_share, parse_seconds):
        with contextlib.suppress(ValueError):
            assert parse(text) >= 0
    inputs = Inputs(args=text, cases=text, comment=text)
    for parse in (Shard.parse, lambda _: inputs.arguments([], {}), lambda _: inputs.comment_place):
        with contextlib.suppress(RegressError):
            assert parse(text) is not None
    assert (
        failure_of("run", Output(1, text, f"{text}:1: error: {text}", 0, 0, False, False), 1).message
        is not None
    )


@given(st.recursive(st.none() | st.floats() | st.text(max_size=3), lambda some: st.lists(some, max_size=2)))
def test_a_results_file_with_any_value_is_read_or_refused(value):
    case = {"id": "a", "status": "passed", "metrics": [{"name": "t", "value": value}]}
    try:
        found = results.parse(results.Results, json.dumps({"format": 1, "cases": [case]}).encode(), "r.json")
    except RegressError as error:
        assert str(error).startswith("r.json")
    else:
        assert abs(found.cases[0].metrics[0].value) < float("inf")


@given(
    *[st.floats(allow_nan=False, allow_infinity=False)] * 2, st.sampled_from(["GB", "ns", ""]), st.booleans()
)
@example(1e308, 5e-324, "GB", True)
def test_any_two_values_are_judged_and_shown(base, head, unit, noisy):
    def side(value):
        metric = results.Metric(name="m", unit=unit, better="lower", value=value, samples=[value] * 2 * noisy)
        return results.Results(cases=[results.CaseResult(id="a", status="passed", metrics=[metric])])

    assert "| a | host | m |" in markdown.render(compare(side(base), side(head), Selection()))


@pytest.mark.parametrize(
    ("first", "second", "same"),
    [
        (
            "'f_dispatch_0' uses 131072 bytes of shared memory",
            "'f_dispatch_0' uses 98304 bytes of shared memory",
            True,
        ),
        ("cannot open /tmp/a1/x.o at 0x7ffe", "cannot open /home/b/x.o at 0x10", True),
        ("Unknown command line argument '--a'", "Unknown command line argument '--b'", False),
        ("exit status 1", "exit status 2", False),
    ],
)
def test_signatures(first, second, same):
    assert same_failure(*(Failure(stage="compile", message=text) for text in (first, second))) == same
    assert not same_failure(Failure(stage="run", message=first), Failure(stage="compile", message=first))


@pytest.mark.parametrize("names", [["../outside"], ["link", "link/outside"]])
def test_an_archive_writes_nothing_outside_its_folder(tmp_path, names):
    with tarfile.open(tmp_path / "a.tar.gz", "w:gz") as archive:
        for name in names:
            member = tarfile.TarInfo(name)
            member.type, member.linkname = (
                (tarfile.SYMTYPE, "..") if name == "link" else (tarfile.REGTYPE, "")
            )
            archive.addfile(member, io.BytesIO())
    with pytest.raises(RegressError):
        archives.unpack(tmp_path / "a.tar.gz", tmp_path / "inside", "the archive")
    assert not (tmp_path / "outside").exists()


@pytest.mark.parametrize(("limit", "most"), [("MAX_MEMBERS", 2), ("MAX_BYTES", 25)])
def test_an_archive_past_a_limit_is_unpacked_no_further(tmp_path, monkeypatch, limit, most):
    Project(tmp_path / "out", dict.fromkeys("abc", "ten bytes\n"))
    archives.pack(tmp_path / "out", tmp_path / "a.tar.gz")
    monkeypatch.setattr(archives, limit, most)
    with pytest.raises(RegressError, match="limit"):
        archives.unpack(tmp_path / "a.tar.gz", tmp_path / "again", "the archive")
    assert not (tmp_path / "again/c").exists()


def test_an_empty_archive_is_read_back(tmp_path):
    (tmp_path / "out").mkdir()
    archives.pack(tmp_path / "out", tmp_path / "a.tar.gz")
    archives.unpack(tmp_path / "a.tar.gz", tmp_path / "again", "the archive")
    assert not any((tmp_path / "again").iterdir())


def test_an_accept_lines_reason_may_start_like_a_unit():
    case = slower(4, 6, metric="spills")
    case.metrics[0].unit = ""
    assert verdict_after(case, "Regress-Accept: matmul spills +2 second loop is unrolled") == "accepted"


def test_a_comma_inside_a_cases_id_does_not_split_the_actions_list():
    inputs = Inputs(cases="n[a=1,f=x[1]], !big\r\nm[a=1,b=2],")
    assert inputs.arguments([], {}) == ["-kn[a=1,f=x[1]]", "-k!big", "-km[a=1,b=2]"]

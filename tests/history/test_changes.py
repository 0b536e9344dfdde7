import numpy as np
import pytest
from history.recordings import failed, noise, passed, results, size, story, timing
from hypothesis import given
from hypothesis import strategies as st

from regress_action import history
from regress_action.model.errors import UsageError
from regress_action.model.results import CaseResult, Results


def series_of(metrics, cpus=None):
    recorded = (
        results(index, passed("case", metric), cpu=cpus[index] if cpus else "one")
        for index, metric in enumerate(metrics)
    )
    (series,) = history.build(recorded).series
    return series


def found(metrics, cpus=None):
    return [(change.kind, change.commit) for change in series_of(metrics, cpus).changes]


def stepped(count, at, factor):
    return np.where(np.arange(count) < at, 1, factor)


@pytest.mark.parametrize(("seed", "at"), [(0, 500), (1, 40), (2, 960), (3, 333)])
def test_a_step_of_5_percent_under_2_percent_noise_is_placed_within_2_commits(seed, at):
    (step,) = series_of(map(timing, noise(1000, seed) * stepped(1000, at, 1.05))).changes
    assert step.kind == "step"
    assert abs(step.commit - at) <= 2
    assert step.first <= at <= step.last
    assert step.share == pytest.approx(0.05, abs=0.015)


@pytest.mark.parametrize("seed", range(3))
def test_noise_and_outliers_are_no_change(seed):
    outliers = np.where(np.random.default_rng(seed).random(300) < 0.05, 1.8, 1)
    assert found(map(timing, noise(300, seed) * outliers)) == []


def test_a_regression_and_its_revert_are_two_steps():
    series = series_of(map(timing, noise(100) * stepped(100, 50, 1.3) / stepped(100, 56, 1.3)))
    assert [(step.commit, series.verdict(step)) for step in series.changes] == [(50, "worse"), (56, "better")]


@pytest.mark.parametrize(("better", "power"), [("lower", 1), ("higher", -1)])
@pytest.mark.parametrize(("spared", "changes"), [(True, []), (False, [("step", 50)])])
def test_a_busy_spell_that_spares_some_runs_is_no_step(better, power, spared, changes):
    quiet, slowed = noise(100) ** power, (noise(100) * stepped(100, 50, 1.5)) ** power
    metrics = [
        timing(value, better=better, samples=[value, value, best if spared else value])
        for value, best in zip(slowed, quiet, strict=True)
    ]
    assert found(metrics) == changes


def test_slow_drift_is_creep_only_for_the_worse():
    drift = noise(400) * np.linspace(1, 1.12, 400)
    (creep,) = series_of(map(timing, drift)).changes
    assert creep.kind == "creep"
    assert 0.07 < creep.share < 0.13
    assert found(timing(value, better="higher") for value in drift) == []


def test_exact_values_step_past_their_threshold_and_creep_under_it():
    assert found(map(size, [1000, 1010, 1010])) == []
    assert found(map(size, [1000, 1000, 1011, 1011])) == [("step", 2)]
    (creep,) = series_of(map(size, [1000, 1000, 1006, 1012, 1012])).changes
    assert (creep.kind, creep.first, creep.last, creep.before, creep.after) == ("creep", 2, 3, 1000, 1012)


def test_a_compile_time_must_move_by_a_second_as_in_a_check():
    doubled = noise(40) * stepped(40, 20, 2)
    assert found(timing(value / 10, name="compile_s", unit="s") for value in doubled) == []
    assert found(timing(value * 10, name="compile_s", unit="s") for value in doubled) == [("step", 20)]


def test_new_hardware_is_marked_and_is_no_step():
    series = series_of(map(timing, noise(60) * stepped(60, 30, 2)), ["old"] * 30 + ["new"] * 30)
    assert (series.changes, series.hardware_changes) == ([], [30])


def test_an_exact_value_is_followed_across_hardware_that_does_not_move_it():
    cpus = ["old", "old", "new", "new"]
    assert found(map(size, [1000, 1006, 1006, 1012]), cpus) == [("creep", 3)]
    assert found(map(size, [1000, 1006, 2000, 2006]), cpus) == []
    assert found(map(size, [1000, 1000, 1000, 2000, 1000, 2000]), ["old", "new"] * 3) == [("step", 3)]


def test_a_step_in_a_mixed_pool_is_found_once():
    values = noise(120) * stepped(120, 61, 1.2) * np.tile([1, 2], 60)
    assert found(map(timing, values), ["fast", "slow"] * 60) == [("step", 61)]


def test_commits_with_no_value_share_the_blame():
    cases = [passed("case", size(100)), failed("case"), failed("case"), passed("case", size(200))]
    (series,) = history.build(results(index, case) for index, case in enumerate(cases)).series
    assert [(step.first, step.last) for step in series.changes] == [(1, 3)]


def test_copies_of_a_cached_measurement_are_no_evidence():
    def changes(fingerprint):
        metrics = [timing(value, samples=[value, value + 0.1]) for value in [1.0] * 20 + [1.04] * 20]
        cases = [passed("case", metric, fingerprint=fingerprint) for metric in metrics]
        return history.build(results(index, case) for index, case in enumerate(cases)).series[0].changes

    assert changes("known") == []
    assert len(changes("")) == 1


def test_a_change_of_unit_is_converted():
    series = series_of([timing(2.0), timing(2000.0, unit="us")])
    assert (series.unit, series.values) == ("us", [2000, 2000])


def test_the_order_of_arrival_does_not_matter_and_the_newest_recording_counts():
    assert history.build(reversed(list(story()))) == history.build(story())
    again = results(0, passed("case")).model_copy(update={"recorded_at": 1.0})
    (row,) = history.build([again, results(0, failed("case"))]).outcomes
    assert [span.status for span in row.spans] == ["passed"]


def test_a_skip_neither_starts_nor_ends_a_failure():
    cases = [failed("case"), passed("case"), failed("case"), CaseResult(id="case", status="skipped")]
    (row,) = history.build(results(index, case) for index, case in enumerate(cases)).outcomes
    assert row.failing_since == 2


def test_results_need_a_commit():
    with pytest.raises(UsageError, match="without a commit"):
        history.build([Results(cases=[])])


@pytest.mark.filterwarnings("error")
@given(st.lists(st.tuples(st.floats(-1e30, 1e30), st.integers(1, 12)), min_size=1, max_size=6), st.booleans())
def test_any_values_give_changes_in_order_and_every_format(levels, exact):
    values = [value for value, count in levels for _ in range(count)]
    built = history.build(
        results(index, passed("case", (size if exact else timing)(value)))
        for index, value in enumerate(values)
    )
    assert all(0 < c.first <= c.commit <= c.last < len(values) for c in built.series[0].changes)
    assert "1 metric" in history.as_text(built)
    assert len(history.as_csv(built).splitlines()) == len(values) + 1
    assert "Infinity" not in history.as_json(built)

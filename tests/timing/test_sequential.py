"""The decision rule on seeded noise. benchmarks/timing.py has it on real noise."""

import math
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from regress_action.judge.sequential import PairedTest, worsening
from regress_action.judge.stakes import Noise


def decide(noise, shift, odds=100, max_pairs=600):
    test = PairedTest(0.03, odds, max_pairs)
    while test.decision is None:
        test.add(noise() + shift)
    return test


@given(st.lists(st.floats(-2, 2), max_size=80), st.floats(-3, 3), st.floats(0.03, 1))
def test_every_bet_is_fair_and_none_can_ruin(history, value, seen):
    noise = Noise(history, 0.0, 0.03)
    wins, losses = noise.stakes(value, seen, 0.03), noise.stakes(-value, seen, 0.03)
    assert wins == pytest.approx([-loss for loss in losses]) and all(abs(win) < 1 for win in wins)


@given(st.floats(-1e9, 1e9, allow_subnormal=False).map(round), st.floats(-1e9, 1e9).map(round))
def test_swapping_the_sides_only_changes_the_sign(base, head):
    assert worsening(base, head, "lower") == pytest.approx(-worsening(head, base, "lower"))
    assert worsening(base, head, "lower") == -worsening(base, head, "higher")


def test_wild_noise_raises_no_more_alarms_than_the_bound():
    rng = random.Random(1)

    def skewed_runs_in_random_order():
        return rng.choice([-1, 1]) * (rng.expovariate(5) + 0.04)

    alarms = sum(decide(skewed_runs_in_random_order, 0, 20, 80).decision == "regressed" for _ in range(200))
    assert alarms <= 200 / 20


@pytest.mark.parametrize(("change", "verdict"), [(0.1, "regressed"), (-0.1, "improved"), (0, "unchanged")])
def test_a_clear_answer_comes_early(change, verdict):
    rng = random.Random(2)
    tests = [decide(lambda: rng.gauss(0, 0.02), math.log1p(change)) for _ in range(20)]
    assert {test.decision for test in tests} == {verdict} and max(test.pairs for test in tests) < 40


def test_noise_too_great_for_the_budget_is_inconclusive_not_unchanged():
    rng = random.Random(3)
    tests = [decide(lambda: rng.gauss(0, 1), 0.05, max_pairs=40) for _ in range(20)]
    assert sum(test.decision == "inconclusive" for test in tests) >= 18

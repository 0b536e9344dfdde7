"""The pure searches, against answers that are known."""

import math

from hypothesis import given
from hypothesis import strategies as st

from regress_action.search.bisection import bisect, search_back
from regress_action.search.flags import blame, grouped


@st.composite
def histories(draw):
    length = draw(st.integers(2, 300))
    return (
        length,
        draw(st.integers(1, length - 1)),
        draw(st.sets(st.integers(1, max(1, length - 2)), max_size=40)),
    )


def asking(first_bad, unbuildable, asked):
    def ask(point):
        asked.append(point)
        return "unknown" if int(point) in unbuildable else "bad" if int(point) >= first_bad else "good"

    return ask


@given(histories())
def test_a_clean_break_is_found_in_logarithmic_steps(history):
    length, first_bad, _ = history
    asked = []
    found = bisect(list(map(str, range(length))), asking(first_bad, (), asked))
    assert (found.good, found.bad, found.between) == (str(first_bad - 1), str(first_bad), ())
    assert len(asked) <= math.ceil(math.log2(length - 1))


@given(histories())
def test_a_range_holds_the_culprit_and_only_what_could_not_be_tested(history):
    length, first_bad, unbuildable = history
    asked = []
    found = bisect(list(map(str, range(length))), asking(first_bad, unbuildable, asked))
    assert int(found.good) < first_bad <= int(found.bad) and len(set(asked)) == len(asked)
    assert [int(point) for point in found.between] == list(range(int(found.good) + 1, int(found.bad)))
    assert {int(point) for point in found.between} <= unbuildable


@given(histories())
def test_searching_backwards_brackets_the_culprit(history):
    length, first_bad, unbuildable = history
    found = search_back(list(map(str, reversed(range(length)))), asking(first_bad, unbuildable, []))
    assert int(found.good) < first_bad <= int(found.bad)


FLAGS = st.sets(st.integers(0, 11), max_size=3)


@given(FLAGS, FLAGS)
def test_flags_needed_together_are_culprits_and_another_failure_is_no_cure(causes, required):
    def answer(subset):
        return "unknown" if required - set(subset) else "bad" if causes <= set(subset) else "good"

    found = blame(12, lambda subsets: list(map(answer, subsets)))
    assert set(found.culprits) == causes - required and set(found.minimal) == causes | required


@given(st.sets(st.integers(0, 11), min_size=2, max_size=3))
def test_flags_that_each_suffice_are_named_as_a_set(causes):
    found = blame(12, lambda subsets: ["bad" if causes & set(subset) else "good" for subset in subsets])
    assert not found.culprits and [set(one) for one in found.sets] == [causes]
    assert len(found.minimal) == 1 and found.minimal[0] in causes


def test_a_flag_keeps_its_value():
    words = ["-O2", "-I", "inc", "-mllvm", "-x", "--a=1"]
    assert grouped(words) == [["-O2"], ["-I", "inc"], ["-mllvm", "-x"], ["--a=1"]]

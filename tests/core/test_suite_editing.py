"""`add` and `tune --apply` change a suite, and lose nothing of it."""

import pytest

from regress_action.kinds import KINDS
from regress_action.model.errors import UsageError
from regress_action.suite import editing, loader


@pytest.fixture
def path(tmp_path):
    return tmp_path / "regress.yml"


@pytest.mark.parametrize(
    "suite",
    [
        "cases: { # first\n  a: {run: 'x # y'}, # second\n  # third\n  }\n",
        "cases:\n  a:\n    run: |\n      x\n      # first\n\n# second\n# third\n",
        "cases:\n  # first\u2028\n  a:\n    run: x # second\ntiming:\n  budget: 5s # third\n",
    ],
)
def test_adding_a_case_keeps_the_others_and_each_comment(path, suite):
    path.write_text(suite, "utf-8")
    (before,) = loader.load(path, KINDS).cases
    editing.add_cases(path, KINDS, {"b": {"run": "z"}})
    first, second = loader.load(path, KINDS).cases
    assert (first.spec, second.id) == (before.spec, "b")
    assert [path.read_text("utf-8").count(f"# {word}") for word in ("first", "second", "third")] == [1] * 3


def test_new_flags_keep_the_comments_of_the_old(path):
    path.write_text("cases:\n  a:\n    flags:\n      - -O2 # as shipped\n      - '-D#'\n    run: x\n")
    editing.set_keys(path, KINDS, "a", {"flags": ["-O3"]})
    assert path.read_text() == "cases:\n  a:\n    # as shipped\n    flags: [-O3]\n    run: x\n"


def test_a_value_that_another_case_uses_is_left_to_the_user(path):
    path.write_text(suite := "cases:\n  a:\n    flags: &f [x]\n    run: x\n  b: {flags: *f, run: x}\n")
    with pytest.raises(UsageError, match="holds the anchor `f`"):
        editing.set_keys(path, KINDS, "a", {"flags": ["y"]})
    assert path.read_text() == suite

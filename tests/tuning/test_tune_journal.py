"""The journal's stored format. The files in frozen/ were written by real searches, and never change."""

from pathlib import Path

import pytest
from tuning.tunable import journal, toy

from regress_action.model.errors import RegressError
from regress_action.tuning.journal import Journal

FROZEN = Path(__file__).parent / "frozen"
LOOPS_SEARCH = "f4f83a6e0afeb40863e3122fd2ff2bae"


def test_a_search_of_the_first_release_is_resumed(tmp_path):
    project = toy(tmp_path, [["-fast", "-fast -idle", "-wrong", "-broken", "-quick"]])
    project.write({"data/journal.jsonl": (FROZEN / "flags.jsonl").read_text()})
    before = journal(project)
    answer = project.json("tune", "toy", "--out", "data", "--trials", 4)
    assert journal(project)[:-1] == before
    assert (answer["trial"], answer["speedup"]) == (2, pytest.approx(2))
    assert "-wrong" not in (tmp_path / "builds.log").read_text()


def opened(tmp_path, old=b"", new=b""):
    path = tmp_path / "journal.jsonl"
    path.write_bytes((FROZEN / "loops.jsonl").read_bytes().replace(old, new))
    return Journal(path, LOOPS_SEARCH)


@pytest.mark.parametrize("newline", [b"\n", b"\r\n"])
def test_the_loop_choices_of_the_first_release_are_read(tmp_path, newline):
    _, first, second = opened(tmp_path, b"\n", newline).trials
    assert first.configuration.loops["kernels.c:strided_axpy:+1:3"] == {"vectorize": 16}
    assert second.speedup == pytest.approx(0.7549, abs=1e-4)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (b'"format":1', b'"format":2', "has format 2, and this release reads up to 1"),
        (b'"number":1', b'"number":7', "journal.jsonl:3: the search's journal is damaged"),
        (b'{"number":2', b"\0\xff", "journal.jsonl:4: the search's journal is damaged"),
    ],
)
def test_a_journal_that_cannot_be_trusted_is_refused(tmp_path, old, new, message):
    with pytest.raises(RegressError, match=message) as error:
        opened(tmp_path, old, new)
    assert "--restart" in error.value.remedy

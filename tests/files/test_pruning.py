import os

import pytest

from regress_action.cache.entries import COMPLETE, Cache
from regress_action.cache.pruning import parse_size, prune, prune_if_due
from regress_action.model.errors import UsageError
from regress_action.model.keys import key_of


def filled(root, *names, trusted=True):
    """Entries of 1000 bytes, the first used longest ago."""
    cache = Cache(root, trusted)
    with cache.in_use:
        entries = [
            cache.ensure("downloads", key_of(name), lambda entry: (entry / "f").write_bytes(bytes(1000)))
            for name in names
        ]
    for age, entry in enumerate(entries):
        os.utime(entry / COMPLETE, (age, age))
    return entries


def test_what_was_used_longest_ago_goes_first(tmp_path):
    entries = filled(tmp_path, "a", "b", "c")
    cache = Cache(tmp_path)
    with cache.in_use:
        cache.find("downloads", key_of("a"))
    assert prune(tmp_path, 2500) == 1000
    assert [entry.exists() for entry in entries] == [True, False, True]


def test_only_the_caches_own_entries_go(tmp_path):
    (from_pull_request,) = filled(tmp_path, "a", trusted=False)
    (tmp_path / "notes/drafts").mkdir(parents=True)
    (tmp_path / "notes/drafts/mine.txt").write_text("keep")
    assert prune(tmp_path, 0) == 1000
    assert not from_pull_request.exists()
    assert (tmp_path / "notes/drafts/mine.txt").read_text() == "keep"


def test_the_limit_is_kept_but_never_under_a_running_command(tmp_path):
    old, new = filled(tmp_path, "a", "b")
    with Cache(tmp_path).in_use:
        prune_if_due(tmp_path, {"REGRESS_CACHE_LIMIT": "1 kB"})
        assert old.exists()
    prune_if_due(tmp_path, {"REGRESS_CACHE_LIMIT": "1 kB"})
    assert (old.exists(), new.exists()) == (False, True)


def test_a_mistyped_limit_removes_nothing(tmp_path, capsys):
    (entry,) = filled(tmp_path, "a")
    prune_if_due(tmp_path, {"REGRESS_CACHE_LIMIT": "0 bananas"})
    assert entry.exists()
    assert "REGRESS_CACHE_LIMIT: `0 bananas` is not a size" in capsys.readouterr().err


def test_sizes_as_people_type_them():
    assert list(map(parse_size, ["0", "500mb", " 20 G ", "1.5GiB"])) == [0, 5e8, 2e10, 1.5 * 2**30]
    with pytest.raises(UsageError):
        parse_size("-1GB")

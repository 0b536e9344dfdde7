"""One suite's baselines in a store: results by commit and target, and the files kept beside them."""

import gzip
import re
import tempfile
import zlib
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from regress_action import progress, results
from regress_action.baselines.store import DamagedError, Entry, Store, entry_name
from regress_action.errors import UsageError
from regress_action.judge.hardware import differences
from regress_action.results import CaseKey, CaseResult, Environment, Results
from regress_action.runner import archives
from regress_action.runner.cache import key_of


@dataclass(frozen=True)
class Stored:
    result: CaseResult
    environment: Environment | None


class Shelf:
    """A job stores one file for each target. They are merged by case, so the sharding may change."""

    def __init__(self, store: Store, config: Path, scratch: Path) -> None:
        self.store, self._scratch = store, scratch
        self._suite = key_of(config.as_posix())[:8]
        self.warnings: list[str] = []

    def _label(self, sort: str, target: str) -> str:
        readable = re.sub(r"[^a-z0-9]+", "-", target.lower())[:40]
        return f"{sort}-{self._suite}-{readable}-{key_of(target)[:6]}"

    def save(self, recorded: Results, sort: str = "results") -> None:
        """Only `results` are baselines. `imported` ones are history, and `nightly` ones mark a night's commit."""
        assert recorded.commit
        for target in dict.fromkeys(case.target for case in recorded.cases):
            part = recorded.model_copy(update={"cases": [c for c in recorded.cases if c.target == target]})
            data = gzip.compress(part.model_dump_json().encode(), mtime=0)
            self._put(
                recorded.commit.id, self._label(sort, target), "json.gz", partial(Path.write_bytes, data=data)
            )

    def has(self, commit: str, targets: Collection[str], sort: str = "results") -> bool:
        return bool(self._entries(commit, targets, sort))

    def commits(self, target: str) -> set[str]:
        label = self._label("results", target)
        return {entry.commit for entry in self.store.all_entries() if entry.label == label}

    def load(self, commit: str, targets: Collection[str], here: Environment | None) -> dict[CaseKey, Stored]:
        """For each case the newest result, preferring one that ran, from a machine like this one."""
        found = [found for entry in self._entries(commit, targets) if (found := self._read(entry))]
        ranked = [
            (
                (
                    case.status != "skipped",
                    not differences((one.environment, None), (here, None)),
                    one.recorded_at,
                ),
                Stored(case, one.environment),
            )
            for one in found
            for case in one.cases
        ]
        return {stored.result.key: stored for _, stored in sorted(ranked, key=lambda pair: pair[0])}

    def history(
        self, targets: Collection[str], last: int | None, order: Mapping[str, int]
    ) -> Iterator[Results]:
        """Imported results too. Commits that `order` lacks come first, as they were stored."""
        labels = {self._label(sort, target) for sort in ("results", "imported") for target in targets}
        mine = re.compile(rf"(results|imported)-{self._suite}-.*")
        entries = [
            e
            for e in self.store.all_entries()
            if mine.fullmatch(e.label) and e.label in (labels or {e.label})
        ]
        entries.sort(key=lambda entry: order.get(entry.commit, -1))
        commits = set(list(dict.fromkeys(entry.commit for entry in entries))[-(last or 0) :])
        entries = [entry for entry in entries if entry.commit in commits]
        with progress.bar("Reading baselines", len(entries)) as advance:
            for entry in entries:
                if found := self._read(entry):
                    yield found
                advance(1)

    def output_label(self, key: CaseKey) -> str:
        return f"out-{self._suite}-{key_of(key)[:16]}"

    def keep(self, commit: str, label: str, folder: Path) -> None:
        self._put(commit, label, "tar.gz", lambda file: archives.pack(folder, file))

    def restore(self, commit: str, label: str, folder: Path) -> bool:
        for entry in reversed([entry for entry in self.store.entries(commit) if entry.label == label]):
            with tempfile.TemporaryDirectory(dir=self._scratch) as scratch:
                try:
                    self.store.get(entry, Path(scratch, entry.name))
                except DamagedError as error:
                    self._warn(error.message)
                    continue
                archives.unpack(Path(scratch, entry.name), folder, entry.name)
                return True
        return False

    def _entries(self, commit: str, targets: Collection[str], sort: str = "results") -> list[Entry]:
        labels = {self._label(sort, target) for target in targets}
        return [entry for entry in self.store.entries(commit) if entry.label in labels]

    def _put(self, commit: str, label: str, suffix: str, write: Callable[[Path], object]) -> None:
        with tempfile.TemporaryDirectory(dir=self._scratch) as scratch:
            file = Path(scratch, "upload")
            write(file)
            self.store.put(entry_name(commit, label, file, suffix), file)

    def _read(self, entry: Entry) -> Results | None:
        file = self._scratch / entry.name
        try:
            self.store.get(entry, file)
            with gzip.open(file) as stream:
                return results.parse(
                    Results, stream.read(results.MAX_BYTES + 1), f"The baseline {entry.name}"
                )
        except (DamagedError, UsageError, gzip.BadGzipFile, EOFError, zlib.error):
            self._warn(DamagedError(entry, self.store.describe()).message)
            return None
        finally:
            file.unlink(missing_ok=True)

    def _warn(self, message: str) -> None:
        self.warnings.append(f"{message} It is not used.")
        progress.warn(self.warnings[-1])

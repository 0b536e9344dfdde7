"""A search's lasting record: a header line, then a line of JSON for each trial that has ended."""

import os
from pathlib import Path

from pydantic import ValidationError

from regress_action.model.errors import RegressError, UsageError
from regress_action.model.results import Document, NewerFormatError, Record
from regress_action.tuning.trials import Trial

FORMAT = 1
_REMEDY = "Add --restart to discard it and search anew."


class Header(Document):
    search: str = ""
    """A digest of the case, its sources, the sampler and the seed."""


class Journal:
    def __init__(self, path: Path, search: str) -> None:
        self.path, self._search = path, search
        content = path.read_bytes() if path.exists() else b""
        # A line counts once it has its end, which a kill or a full disk may have kept it from getting.
        whole = content[: content.rfind(b"\n") + 1]
        self._size = len(whole)
        self.trials = self._parse(whole.split(b"\n")[:-1])
        if not self.trials:
            self._size = 0
            self._append(Header(format=FORMAT, search=search))

    def add(self, trial: Trial) -> None:
        self._append(trial)
        self.trials.append(trial)

    def _append(self, record: Record) -> None:
        line = record.model_dump_json().encode() + b"\n"
        with self.path.open("ab") as file:
            file.truncate(self._size)
            file.write(line)
            file.flush()
            os.fsync(file.fileno())
        self._size += len(line)

    def _parse(self, lines: list[bytes]) -> list[Trial]:
        trials: list[Trial] = []
        for index, line in enumerate(lines):
            damaged = RegressError(f"{self.path}:{index + 1}: the search's journal is damaged.", _REMEDY)
            try:
                if index:
                    trials.append(Trial.model_validate_json(line))
                elif (header := Header.model_validate_json(line)).format > FORMAT:
                    raise NewerFormatError(
                        f"{self.path} has format {header.format}, and this release reads up to {FORMAT}.",
                        f"Please upgrade regress-action. Or: {_REMEDY}",
                    )
            except ValidationError:
                raise damaged from None
            if trials and trials[-1].number != index - 1:
                raise damaged
        if trials and header.search != self._search:
            raise UsageError(
                f"{self.path.parent} holds another search: its case, sources, sampler or seed differ.",
                "Give another --out, or add --restart to discard it.",
            )
        return trials

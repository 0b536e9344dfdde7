"""What a search found, as JSON, text and Markdown."""

import shlex

from tabulate import tabulate

from regress_action.kinds.command.loops import PASSES
from regress_action.model import units
from regress_action.model.results import FORMAT, Document, label_of
from regress_action.model.text import inert
from regress_action.report import escaping
from regress_action.tuning.trials import LoopChoices, Status


class Answer(Document):
    format: int = FORMAT
    case: str
    target: str
    flags: list[str]
    """All of them. Where no gain held up, the original ones."""
    speedup: float | None = 1.0
    """Over the case as it is written. None where an exact metric goes to or from 0."""
    confirmed: bool = False
    interval: tuple[float, float] | None = None
    pairs: int = 0
    metric: str
    unit: str
    untuned_value: float
    value: float
    added_flags: list[str] = []
    loops: LoopChoices = {}
    trial: int | None = None
    dropped_choices: int = 0
    speedup_over_clang: float | None = None
    """Where tuning loops puts clang in the place of the case's own compiler."""
    trials: dict[Status, int]
    new_binaries: int
    data: str
    applied: bool = False
    not_applied: str = ""
    """Why `--apply` left the suite alone."""

    def rendered(self, format_: str) -> str:
        if format_ == "json":
            return self.model_dump_json(indent=2)
        is_markdown = format_ == "markdown"
        text, code = (escaping.plain, escaping.code) if is_markdown else (inert, inert)
        parts = [("### " if is_markdown else "") + text(self._headline())]
        if self.confirmed:
            parts.append(text(self._evidence()))
        if self.added_flags:
            parts.append(f"Add: {code(shlex.join(self.added_flags))}")
        if self.loops:
            name = escaping.cell if is_markdown else inert
            rows = [[name(loop), *map(amounts.get, PASSES)] for loop, amounts in sorted(self.loops.items())]
            parts.append(tabulate(rows, ["loop", *PASSES], "pipe" if is_markdown else "simple"))
        parts.append(f"{self._tally()} Data: {code(self.data)}")
        if self.not_applied:
            parts.append(text(f"It was not applied: {self.not_applied}"))
        elif self.confirmed:
            parts.append("It is now in the suite." if self.applied else "Repeat with --apply to keep it.")
        return "\n\n".join(parts)

    def _headline(self) -> str:
        label = label_of(self.case, self.target)
        if not self.confirmed:
            return f"{label}: no gain held up"
        if self.speedup is None:
            return f"{label}: better, confirmed"
        word = "faster" if units.is_timing(self.unit) else "better"
        spread = (
            f" ({self.interval[0]:.2f} to {self.interval[1]:.2f})" if self.interval and self.pairs else ""
        )
        return f"{label}: {self.speedup:.2f}× {word}{spread}, confirmed"

    def _evidence(self) -> str:
        before, after = (units.display(value, self.unit) for value in (self.untuned_value, self.value))
        words = f"{self.metric} goes from {before} to {after}"
        words += f", in {self.pairs} fresh pairs." if self.pairs else "."
        words += f" This is trial {self.trial}"
        words += f", less {self.dropped_choices} of its choices." if self.dropped_choices else "."
        if self.speedup_over_clang:
            words += " It is built by clang, in the place of the case's own compiler;"
            words += f" over untuned clang it gains {self.speedup_over_clang:.2f}×."
        return words

    def _tally(self) -> str:
        counts = ", ".join(f"{count} {status}" for status, count in self.trials.items())
        total = sum(self.trials.values())
        return f"Trials: {total}{f' ({counts})' if counts else ''}. New binaries: {self.new_binaries}."

"""What every command takes and gives."""

import os
import shlex
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from regress_action import progress
from regress_action.model.changes import Descriptions

if TYPE_CHECKING:
    from regress_action.model.results import Results
    from regress_action.model.verdicts import Report


@dataclass
class Options:
    config: Path = Path("regress.yml")
    format: str = "text"
    patterns: Sequence[str] = ()
    targets: Sequence[str] = ()
    tags: Sequence[str] = ()
    shard: str | None = None
    store: str | None = None
    jobs: int | None = None
    environ: Mapping[str, str] = field(default_factory=lambda: dict(os.environ))
    descriptions: Descriptions = field(default=lambda _commits: [])
    """More text that may hold `Regress-Accept` lines: that of the pull requests behind these commits."""

    @property
    def target(self) -> str | None:
        """For a command that works on one case."""
        if len(set(self.targets)) > 1:
            progress.warn(f"This command takes one target, so only {self.targets[0]} is used.")
        return self.targets[0] if self.targets else None

    def command_line(self, verb: str, *arguments: str) -> str:
        """A command for the same suite, to paste."""
        suite = [] if self.config == Options.config else ["-c", str(self.config)]
        return shlex.join(["regress", verb, *suite, *arguments])


@dataclass
class Outcome:
    """Each format is made only where it is asked for."""

    text: Callable[[], str]
    markdown: Callable[[], str] | None = None
    json: Callable[[], str] | None = None
    status: int = 0
    report: "Report | None" = None
    results: "Results | None" = None
    outputs: dict[str, str] = field(default_factory=dict)
    """For the action."""

    def shown(self, format: str) -> str:
        return ({"markdown": self.markdown, "json": self.json}.get(format) or self.text)()


def write_junit(report: "Report", file: Path | None) -> None:
    if file:
        from regress_action.report import junit

        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(junit.render(report), "utf-8")


def of_report(report: "Report", junit: Path | None = None) -> Outcome:
    from regress_action.report import markdown, text

    write_junit(report, junit)
    return Outcome(
        lambda: text.render(report),
        lambda: markdown.render(report),
        report.model_dump_json,
        status=int(report.fails()),
        report=report,
    )


def of_results(results: "Results", status: int) -> Outcome:
    from regress_action.report.text import render_results

    return Outcome(
        lambda: render_results(results),
        lambda: render_results(results, markdown=True),
        results.model_dump_json,
        status,
        results=results,
    )

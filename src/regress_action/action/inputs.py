"""The action's inputs, to a command line. No I/O."""

import json
import re
import shlex
from collections.abc import Collection, Mapping
from dataclasses import dataclass, fields

from regress_action.model.errors import UsageError
from regress_action.model.verdicts import VERDICTS
from regress_action.suite.values import SWITCHES, did_you_mean

PREFIX = "REGRESS_INPUT_"
_FOLDERS = ("RUNNER_TEMP", "RUNNER_TOOL_CACHE", "GITHUB_WORKSPACE")
_SWITCHES = SWITCHES | {"": False}


@dataclass(frozen=True)
class Inputs:
    command: str = ""
    config: str = ""
    target: str = ""
    cases: str = ""
    tags: str = ""
    anchor: str = ""
    shard: str = ""
    args: str = ""
    fail_on: str = ""
    comment: str = ""
    baseline_repository: str = ""
    matrix: str = ""
    """The job's `matrix` context, as JSON."""
    folders: str = ""
    """The runner's folders as a workflow's expressions give them, by their variables' names, as JSON."""

    @classmethod
    def read(cls, environ: Mapping[str, str]) -> "Inputs":
        return cls(*(environ.get(PREFIX + field.name.upper(), "").strip() for field in fields(cls)))

    @property
    def targets(self) -> list[str]:
        return _items(self.target)

    @property
    def failing(self) -> list[str]:
        words = (self.fail_on or "broken,regressed").lower().replace(",", " ").split()
        for word in words:
            if word not in (*VERDICTS, "none"):
                hint = did_you_mean(word, (*VERDICTS, "none"))
                raise UsageError(f"The input `fail-on` has `{word}`, which is no verdict; {hint}")
        return words

    @property
    def comment_place(self) -> bool | int:
        """Whether to comment on the event's pull request, or the number to comment on."""
        if self.comment.lower() in _SWITCHES:
            return _SWITCHES[self.comment.lower()]
        if number := re.fullmatch(r"(?:#|\S+/(?:issues|pull)/)?([1-9]\d{0,9})/?", self.comment):
            return int(number[1])
        raise UsageError(
            f"The input `comment` is `{self.comment}`.", "Write true, false, or an issue's number."
        )

    @property
    def title(self) -> str:
        """Tells this job's comment from those of the other jobs of a matrix."""
        point = json.loads(self.matrix or "null") or {}
        values = [str(v) for v in point.values() if isinstance(v, str | int | float) and v != self.shard]
        shard = self.shard.partition(":")[0]
        config = "" if self.config == "regress.yml" else self.config
        words = [config, *self.targets, *_items(self.cases), *_items(self.tags), shard, *values]
        return ", ".join(dict.fromkeys(filter(None, words)))

    def arguments(self, parameters: Collection[str], environ: Mapping[str, str]) -> list[str]:
        """`parameters` are those that the command has."""
        try:
            own = [self._with_folders(word, environ) for word in shlex.split(self.args)]
        except ValueError as error:
            raise UsageError(
                f"The input `args` cannot be split: {error}.", "Quote it as in a shell."
            ) from None
        store = self.baseline_repository and f"github:{self.baseline_repository}"
        config = "" if self.config == "regress.yml" else self.config  # `args` may name the suite instead.
        words = [f"--config={config}", f"--store={store}" if "store" in parameters else ""]
        words += [f"--target={target}" for target in self.targets] + [f"--shard={self.shard}"]
        if "case" in parameters:
            own += ["--", self.cases] if self.cases else []
        else:
            words += [f"-k{pattern}" for pattern in _items(self.cases)]
            words += [f"--tag={tag}" for tag in _items(self.tags)]
        words += [f"--anchor={self.anchor}"] * ("anchor" in parameters)
        # A workflow passes on an optional input as `--name=`.
        return [word for word in [*words, *own] if word and not re.fullmatch(r"--[\w-]+=", word)]

    def _with_folders(self, word: str, environ: Mapping[str, str]) -> str:
        """In a container job an expression gives the host's path, and only the variable gives this step's."""
        on_host = json.loads(self.folders or "{}")
        for name in filter(environ.get, _FOLDERS):
            forms = filter(None, [f"${name}", f"${{{name}}}", on_host.get(name)])
            if found := re.fullmatch(rf"(--[\w-]+=)?(?:{'|'.join(map(re.escape, forms))})(/.*)?", word):
                return (found[1] or "") + environ[name] + (found[2] or "")
        return word


def _items(text: str) -> list[str]:
    """A comma inside brackets is part of a case's id."""
    items: list[str] = []
    for line in text.splitlines():
        depth = 0
        for piece in line.split(","):
            items.append(f"{items.pop()},{piece}" if depth > 0 else piece)
            depth += piece.count("[") - piece.count("]")
    return [item.strip() for item in items if item.strip()]

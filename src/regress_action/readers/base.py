"""What a reader is: text in, readings out."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from typing import Literal

from regress_action.model.units import Better


@dataclass(frozen=True, slots=True)
class Reading:
    """One value from one process. Where a tool prints several rows, the name is `ROW/METRIC`."""

    name: str
    value: float
    unit: str = ""
    better: Better | None = None
    """None where neither the format nor the unit says; the user is then asked."""
    exact: bool = False
    gate: bool = True
    alias: str = field(default="", compare=False)
    """Finds it on the other side where its name has changed, as a lone row's does when another is added."""


class ReadError(Exception):
    """The output reports an error, or holds no metrics. The case fails with this message."""


@dataclass(frozen=True)
class Reader:
    read: Callable[[str, Collection[str]], list[Reading]]
    """Takes the text, and the keys under the case's `metrics`. Never returns an empty list."""
    stage: Literal["compile", "run"] = "run"
    """Whose output it reads."""

"""Reads and validates one JSON file of another suite."""

import json
import os
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError

from regress_action.model.errors import UsageError
from regress_action.model.results import first_problem

MAX_BYTES = 2**20
_NOTHING_LOST = "Nothing was imported."


class Source(BaseModel):
    """Keeps the keys that it does not know, so that they can be named."""

    model_config = ConfigDict(extra="allow", defer_build=True)

    def unknown_keys(self) -> list[str]:
        items = [item for _, value in self if isinstance(value, list) for item in value]
        inner = [key for item in items if isinstance(item, Source) for key in item.unknown_keys()]
        return [*(self.model_extra or {}), *inner]


AnySource = TypeVar("AnySource", bound=Source)


def shown(path: Path) -> str:
    return os.path.relpath(path) if path.is_relative_to(Path.cwd()) else str(path)


def read_json(path: Path) -> Any:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
        if len(content) > MAX_BYTES:
            raise UsageError(
                f"{shown(path)} is larger than the limit of 1 MiB.", "Name only the tests' files."
            )
        return json.loads(content)
    except OSError as error:
        raise UsageError(f"Cannot read {shown(path)}: {error.strerror}.", "Check the path.") from None
    except json.JSONDecodeError as error:
        problem = f"{shown(path)}:{error.lineno}: not valid JSON: {error.msg}."
    except (ValueError, RecursionError):
        problem = f"{shown(path)} is not JSON text."
    raise UsageError(problem, f"Correct it, or leave it out. {_NOTHING_LOST}")


def read(path: Path, model: type[AnySource]) -> AnySource:
    try:
        return model.model_validate(read_json(path))
    except ValidationError as error:
        raise UsageError(f"{shown(path)}: {first_problem(error)}.", f"Correct it. {_NOTHING_LOST}") from None


def nearby(path: Path, relative: str) -> Path | None:
    """These suites name files from a folder that a command-line option gives: in practice, one above."""
    return next((found for folder in path.parents if os.path.isfile(found := folder / relative)), None)

"""YAML text to plain data, with the line of every key.

Scalars stay text and the schema gives them their types, so `3.10` and `on` mean what was typed.
"""

import re
from dataclasses import dataclass
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.composer import MaxDepthExceededError
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode, SequenceNode

from regress_action.errors import UsageError

_NO_CHARACTER = re.compile("[\0\ud800-\udfff]")
MAX_BYTES = 2**20
MAX_DEPTH = 40
MAX_VALUES = 200_000

Place = tuple[str | int, ...]


@dataclass
class Document:
    name: str
    data: Any
    lines: dict[Place, int]

    def where(self, place: Place) -> str:
        """`FILE:LINE` of a place, or of the nearest thing around it."""
        found: Place = ()
        for part in place:
            if (*found, part) in self.lines:
                found = (*found, part)
        return f"{self.name}:{self.lines.get(found, 1)}"

    def error(self, place: Place, message: str, remedy: str = "") -> UsageError:
        return UsageError(f"{self.where(place)}: {message}", remedy)


def parse(data: bytes, name: str) -> Document:
    if len(data) > MAX_BYTES:
        raise UsageError(f"{name} is larger than the limit of 1 MiB.", "Use a `matrix`, or several suites.")
    if (
        data.count(b",") + data.count(b"\n") > MAX_VALUES
    ):  # Before the parser, which takes seconds for so many.
        raise UsageError(
            f"{name} has more than the limit of {MAX_VALUES:,} values.", "Put large data in files."
        )
    if found := re.search(rb"(?m)^ *(?:[\w-]+:|-)?\xc2\xa0", data):
        line = data.count(b"\n", 0, found.end()) + 1
        raise UsageError(f"{name}:{line}: there is a non-breaking space here.", "Type a plain space instead.")
    yaml = YAML(typ="safe", pure=True)
    yaml.max_depth = MAX_DEPTH
    try:
        root = yaml.compose(data)
    except MaxDepthExceededError as error:
        raise _too_deep(name, error.problem_mark.line + 1) from None
    except MarkedYAMLError as error:
        mark = error.problem_mark or error.context_mark
        start = f" ({error.context}, from line {error.context_mark.line + 1})" if error.context_mark else ""
        raise UsageError(
            f"{name}:{mark.line + 1}: not valid YAML: {error.problem}{start}",
            "Indent with spaces, not tabs, and quote a value that holds `: `, or `${...}` inside [ ] or { }.",
        ) from None
    except (YAMLError, AssertionError, ValueError, OverflowError) as error:
        problem = " ".join(str(error).split())
        raise UsageError(f"{name}: not valid YAML: {problem}", "Save it as plain UTF-8 text.") from None
    document = Document(name, None, {})
    if root is not None:
        _Sizes(name).of(root, 0)
        document.data = _plain(root, (), document)
    return document


def _too_deep(name: str, line: int) -> UsageError:
    return UsageError(f"{name}:{line}: nested deeper than the limit of {MAX_DEPTH}.", "Flatten it.")


class _Sizes:
    """Counts what aliases would expand to, without expanding them."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._known: dict[int, tuple[int, int]] = {}

    def of(self, node: Node, depth: int) -> tuple[int, int]:
        if isinstance(node, ScalarNode):
            return 1 + len(node.value) // 100, 0
        if id(node) not in self._known and depth <= MAX_DEPTH:
            children = [value for _, value in node.value] if isinstance(node, MappingNode) else node.value
            sizes = [self.of(child, depth + 1) for child in children]
            self._known[id(node)] = 1 + sum(s for s, _ in sizes), 1 + max((h for _, h in sizes), default=0)
        size, height = self._known.get(id(node), (0, 0))
        if depth + height > MAX_DEPTH:
            raise _too_deep(self._name, node.start_mark.line + 1)
        if size > MAX_VALUES:
            raise UsageError(
                f"{self._name}:{node.start_mark.line + 1}: more than the limit of {MAX_VALUES:,} values, "
                "with aliases expanded.",
                "Use a `matrix` instead.",
            )
        return size, height


def plain(node: Node) -> Any:
    return _plain(node, (), Document("", None, {}))


def _plain(node: Node, place: Place, document: Document) -> Any:
    if isinstance(node, ScalarNode):
        if _NO_CHARACTER.search(node.value):
            raise document.error(place, "a value holds a NUL or half a surrogate pair.", "Remove it.")
        return None if str(node.tag).endswith(":null") else node.value
    if isinstance(node, SequenceNode):
        document.lines |= {(*place, index): item.start_mark.line + 1 for index, item in enumerate(node.value)}
        return [_plain(item, (*place, index), document) for index, item in enumerate(node.value)]
    mapping = {}
    for key, (line, value) in _entries(node, document.name).items():
        inner = *place, key
        document.lines[inner] = line
        mapping[key] = _plain(value, inner, document)
    return mapping


def _entries(node: Node, name: str) -> dict[str, tuple[int, Node]]:
    own: dict[str, tuple[int, Node]] = {}
    merged: dict[str, tuple[int, Node]] = {}
    for key, value in node.value:
        line = key.start_mark.line + 1
        if not isinstance(key, ScalarNode) or _NO_CHARACTER.search(key.value):
            raise UsageError(f"{name}:{line}: a key must be plain text.", "Quote a value that starts with {.")
        if str(key.tag).endswith(":merge"):
            for source in value.value if isinstance(value, SequenceNode) else [value]:
                if not isinstance(source, MappingNode):
                    raise UsageError(f"{name}:{line}: `<<` takes the alias of a mapping.")
                merged = _entries(source, name) | merged
        elif key.value in own:
            raise UsageError(
                f"{name}:{line}: duplicate key `{key.value}`; it is also on line {own[key.value][0]}.",
                "Remove or rename one of them.",
            )
        else:
            own[key.value] = line, value
    return merged | own

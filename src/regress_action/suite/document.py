"""YAML text to plain data, with the line of every key.

Scalars stay text and the schema gives them their types, so `3.10` and `on` mean what was typed.
"""

import re
from dataclasses import dataclass
from typing import Any

from ruamel.yaml.nodes import MappingNode, Node, ScalarNode, SequenceNode

from regress_action.model.errors import UsageError
from regress_action.suite.syntax import compose

_NO_CHARACTER = re.compile("[\0\ud800-\udfff]")
_TAG = re.compile("!(?![!<])")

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
    document = Document(name, None, {})
    if root := compose(data, name):
        document.data = _plain(root, (), document)
    return document


def plain(node: Node) -> Any:
    return _plain(node, (), Document("", None, {}))


def _plain(node: Node, place: Place, document: Document) -> Any:
    if isinstance(node, ScalarNode):
        if _NO_CHARACTER.search(node.value):
            raise document.error(place, "a value holds a NUL or half a surrogate pair.", "Remove it.")
        if _TAG.match(node.start_mark.buffer, node.start_mark.pointer):
            raise document.error(place, "YAML drops a `!` at the start of a value.", "Quote the value.")
        return None if node.tag == "tag:yaml.org,2002:null" else node.value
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
    """A mapping's keys, each with its line and value, and with `<<` merged in."""
    own: dict[str, tuple[int, Node]] = {}
    merged: dict[str, tuple[int, Node]] = {}
    for key, value in node.value:
        line = key.start_mark.line + 1
        if not isinstance(key, ScalarNode) or _NO_CHARACTER.search(key.value):
            raise UsageError(f"{name}:{line}: a key must be plain text.", "Quote a value that starts with {.")
        if key.tag == "tag:yaml.org,2002:merge":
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

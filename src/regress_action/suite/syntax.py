"""YAML bytes to a tree of nodes, or a quick refusal where they are past a limit."""

import re
from typing import Any, Protocol

from yaml import CBaseLoader, MarkedYAMLError, YAMLError

from regress_action.model.errors import UsageError

MAX_BYTES = 2**20
MAX_DEPTH = 40
MAX_VALUES = 200_000

# To YAML 1.1, three more characters end a line, and `:` ends an anchor.
_OTHER_IN_YAML_1_1 = re.compile(rb"\xc2\x85|\xe2\x80[\xa8\xa9]|[\s\[{,]&[\w-]+[:?%@`]")
_PLAIN_TAGS = dict.fromkeys(("", "~", "null", "Null", "NULL"), "tag:yaml.org,2002:null")
_PLAIN_TAGS["<<"] = "tag:yaml.org,2002:merge"


class Node(Protocol):
    """What the nodes of both parsers have."""

    id: str
    """`scalar`, `sequence` or `mapping`."""
    tag: str
    value: Any
    flow_style: bool
    start_mark: Any
    end_mark: Any


def compose(data: bytes, name: str) -> Node | None:
    if len(data) > MAX_BYTES:
        raise UsageError(f"{name} is larger than the limit of 1 MiB.", "Use a `matrix`, or several suites.")
    if found := re.search(rb"(?m)^ *(?:[\w-]+:|-)?\xc2\xa0", data):
        line = data.count(b"\n", 0, found.end()) + 1
        raise UsageError(f"{name}:{line}: there is a non-breaking space here.", "Type a plain space instead.")
    root: Node | None = _either_parser(data, name)
    if root is not None:
        _Sizes(name).of(root, 0)
    return root


def _either_parser(data: bytes, name: str) -> Any:
    """libyaml is many times faster, but knows only YAML 1.1, which has no anchor such as `&iree-3.8`."""
    if _OTHER_IN_YAML_1_1.search(data):
        return _compose_yaml_1_2(data, name, None)
    try:
        return _Libyaml(data, name).get_single_node()
    except MarkedYAMLError as fault:
        # Its scanner looks ahead, so it may meet its own limit before we see a node.
        if "nesting depth" in str(fault.problem):
            raise _too_deep(name, fault.problem_mark) from None
        return _compose_yaml_1_2(data, name, fault)
    except (YAMLError, UnicodeError):
        return _compose_yaml_1_2(data, name, None)


class _Libyaml(CBaseLoader):
    """Stops at the first node past a limit. libyaml itself recurses until its stack overflows."""

    def __init__(self, data: bytes, name: str) -> None:
        super().__init__(data)
        self._name, self._depth, self._values = name, 0, 0

    def descend_resolver(self, parent: Any, index: Any) -> None:
        self._depth += 1
        self._values += index is not None
        if self._depth > MAX_DEPTH:
            raise _too_deep(self._name, parent.start_mark)
        if self._values > MAX_VALUES:
            raise _too_many(f"{self._name}:{parent.start_mark.line + 1}")

    def ascend_resolver(self) -> None:
        self._depth -= 1

    def resolve(self, kind: Any, value: str | None, implicit: Any) -> str:
        return _PLAIN_TAGS.get(value, "") if value is not None and implicit[0] else ""


def _compose_yaml_1_2(data: bytes, name: str, libyaml_fault: MarkedYAMLError | None) -> Any:
    from ruamel.yaml import YAML, error
    from ruamel.yaml.composer import MaxDepthExceededError

    if data.count(b",") + data.count(b"\n") > MAX_VALUES:
        raise _too_many(name)
    yaml = YAML(typ="safe", pure=True)
    yaml.max_depth = MAX_DEPTH
    try:
        return yaml.compose(data)
    except MaxDepthExceededError as deep:
        raise _too_deep(name, deep.problem_mark) from None
    except error.MarkedYAMLError as own_fault:
        # ruamel stops at any tab between words, which libyaml rightly passes.
        fault: Any = libyaml_fault if libyaml_fault and r"'\t'" in str(own_fault.problem) else own_fault
        mark = fault.problem_mark or fault.context_mark
        start = f" ({fault.context}, from line {fault.context_mark.line + 1})" if fault.context_mark else ""
        raise UsageError(
            f"{name}:{mark.line + 1}: not valid YAML: {fault.problem}{start}",
            "Indent with spaces, not tabs, and quote a value that holds `: `, or `${...}` inside [ ] or { }.",
        ) from None
    except (error.YAMLError, AssertionError, ValueError, OverflowError) as other:
        problem = " ".join(str(other).split())
        raise UsageError(f"{name}: not valid YAML: {problem}", "Save it as plain UTF-8 text.") from None


class _Sizes:
    """Counts what aliases would expand to, without expanding them."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._known: dict[int, tuple[int, int]] = {}

    def of(self, node: Node, depth: int) -> tuple[int, int]:
        if node.id == "scalar":
            return 1 + len(node.value) // 100, 0
        if id(node) not in self._known and depth <= MAX_DEPTH:
            children = [value for _, value in node.value] if node.id == "mapping" else node.value
            sizes = [self.of(child, depth + 1) for child in children]
            self._known[id(node)] = 1 + sum(s for s, _ in sizes), 1 + max((h for _, h in sizes), default=0)
        size, height = self._known.get(id(node), (0, 0))
        if depth + height > MAX_DEPTH:
            raise _too_deep(self._name, node.start_mark)
        if size > MAX_VALUES:
            raise _too_many(f"{self._name}:{node.start_mark.line + 1}")
        return size, height


def _too_deep(name: str, mark: Any) -> UsageError:
    return UsageError(f"{name}:{mark.line + 1}: nested deeper than the limit of {MAX_DEPTH}.", "Flatten it.")


def _too_many(place: str) -> UsageError:
    return UsageError(
        f"{place}: more than the limit of {MAX_VALUES:,} values, with aliases expanded.",
        "Use a `matrix`, and put large data in files.",
    )

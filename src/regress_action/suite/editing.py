"""Changes a suite's file. Only the lines that change are rewritten, so its comments and layout stay."""

import io
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap, CommentedSeq

from regress_action.baselines.store import staged
from regress_action.errors import UsageError
from regress_action.suite import document, loader
from regress_action.suite.syntax import Node, compose

_BYTE_ORDER_MARK = "\ufeff"
_SHORT = 60

Specs = Mapping[str, Mapping[str, Any]]


def add_cases(
    path: Path, cases: Specs, toolchains: Specs | None = None, targets: Specs | None = None
) -> None:
    """Makes the file where there is none. Toolchains and targets that it already has are left as they are."""
    original = loader.read(path) if path.exists() else b"version: 1\n"
    data = document.parse(original, str(path)).data or {}
    before = loader.parse(original, str(path))
    for name in cases.keys() & (data.get("cases") or {}):
        raise UsageError(f"{path} already has a case `{name}`.", "Choose another name.")
    if targets and data.get("cases") and not data.get("targets"):
        targets = {"host": {}, **targets}
    changes = [
        ((section, name), spec)
        for section, specs in (("toolchains", toolchains), ("targets", targets), ("cases", cases))
        for name, spec in (specs or {}).items()
        if name not in (data.get(section) or {})
    ]
    changed = _changed(path, original, changes)
    kept = {case.id: case.spec for case in reversed(loader.parse(changed, str(path)).cases)}
    if any(
        kept.get(id) != spec for id, spec in {case.id: case.spec for case in reversed(before.cases)}.items()
    ):
        raise UsageError(f"Adding to {path} would change its other cases.", "Add the case by hand.")
    _save(path, changed)


def set_keys(path: Path, case_name: str, values: Mapping[str, Any], target: str | None = None) -> None:
    """With a target, the keys go under the case's `targets`, where `flags` add to the case's own."""
    original = loader.read(path)
    before = loader.parse(original, str(path))
    place: tuple[str, ...] = ("cases", case_name)
    changes: list[tuple[Sequence[str], Any]] = []
    if target:
        if not isinstance(document.parse(original, str(path)).data["cases"][case_name].get("targets"), dict):
            changes.append(((*place, "targets"), {c.target: {} for c in before.cases if c.name == case_name}))
        place = (*place, "targets", target)
    changed = _changed(path, original, changes + [((*place, key), value) for key, value in values.items()])
    after = loader.parse(changed, str(path))
    if any(case.spec != after.by_key[case.key].spec for case in before.cases if case.name != case_name):
        raise UsageError(
            f"`{case_name}` shares an anchor with other cases in {path}.", "Make the change by hand."
        )
    _save(path, changed)


def _changed(path: Path, original: bytes, changes: Sequence[tuple[Sequence[str], Any]]) -> bytes:
    try:
        text = original.decode()
    except UnicodeDecodeError:
        raise UsageError("The suite is not UTF-8, so it cannot be changed.", "Save it as UTF-8.") from None
    mark, newline = _BYTE_ORDER_MARK * text.startswith(_BYTE_ORDER_MARK), "\r\n" if "\r\n" in text else "\n"
    lines = text.removeprefix(mark).replace("\r\n", "\n").removesuffix("\n").split("\n")
    for place, value in changes:
        root = compose("\n".join([*lines, ""]).encode(), str(path))
        if root is None:
            lines += _dumped(_nested(place, value), 0)
        elif root.id == "mapping" and not root.flow_style:
            _put(
                lines,
                root,
                next((n for n, line in enumerate(lines) if line == "..."), len(lines)),
                place,
                value,
            )
        else:
            raise UsageError(
                "The suite is written as one `{...}`, so it cannot be changed.", "Change it by hand."
            )
    return (mark + newline.join(lines) + newline).encode()


def _put(lines: list[str], mapping: Node, end: int, place: Sequence[str], value: Any) -> None:
    """`mapping` is in block style, and ends before the line `end`."""
    starts = [key.start_mark.line for key, _ in mapping.value]
    indent = mapping.value[0][0].start_mark.column
    for (key, inner), start, stop in zip(mapping.value, starts, [*starts[1:], end], strict=True):
        stop = _before_comments(lines, stop, inner)
        if key.value != place[0]:
            continue
        is_alias = inner.start_mark.line < start
        if place[1:] and inner.id == "mapping" and not inner.flow_style and not is_alias:
            _put(lines, inner, stop, place[1:], value)
            return
        was = document.plain(inner)
        comment = lines[stop - 1][inner.end_mark.column :] if inner.end_mark.line == start == stop - 1 else ""
        lines[start:stop] = _dumped({key.value: _with(was, place[1:], value)}, indent)
        lines[start] += comment if comment.lstrip().startswith("#") and comment[:1] == " " else ""
        return
    is_spaced = len(starts) > 1 and not lines[starts[-1] - 1].strip()
    lines[stop:stop] = [""] * is_spaced + _dumped(_nested(place, value), indent)


def _before_comments(lines: list[str], stop: int, node: Node) -> int:
    while stop - 1 > node.start_mark.line and lines[stop - 1].strip()[:1] in ("", "#"):
        stop -= 1
    return stop


def _nested(place: Sequence[str], value: Any) -> Any:
    return _with(None, place, value)


def _with(data: Any, place: Sequence[str], value: Any) -> Any:
    data = data if isinstance(data, dict) else {}
    return data | {place[0]: _with(data.get(place[0]), place[1:], value)} if place else value


def _dumped(value: Any, indent: int) -> list[str]:
    yaml, stream = YAML(), io.StringIO()
    yaml.width = 10_000
    yaml.indent(mapping=2, sequence=4, offset=2)
    yaml.dump(_styled(value), stream)
    return [" " * indent + line for line in stream.getvalue().splitlines()]


def _styled(value: Any) -> Any:
    if isinstance(value, Mapping):
        return CommentedMap({key: _styled(item) for key, item in value.items()})
    if not isinstance(value, list | tuple):
        return value
    items = CommentedSeq(map(_styled, value))
    if len(str(value)) < _SHORT:
        items.fa.set_flow_style()
    return items


def _save(path: Path, content: bytes) -> None:
    loader.parse(content, str(path))
    with staged(path.resolve()) as scratch:
        scratch.write_bytes(content)
        if path.exists():
            shutil.copymode(path, scratch)

"""Finds the loops in clang's textual IR, measures them and adds hints. Starts no process."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Mapping

_NAME = r'(?:[-\w.$]+|"[^"]*")'
_NODE = re.compile(r"^!(\d+) = (.*)$", re.M)
_FUNCTION = re.compile(rf"^define [^@\n]*@({_NAME})\(.*\{{\n((?:.*\n)*?)\}}$", re.M)
_LABEL = re.compile(rf"({_NAME}):")
_TARGET = re.compile(rf"label %({_NAME})")
_LOOP = re.compile(r"!llvm\.loop !(\d+)")
_OPCODE = re.compile(rf"  (?:%{_NAME} = )?(?:(?:tail|musttail|notail) )?([a-z]\w*)")
_BOOKKEEPING = re.compile(r"@llvm\.(?:lifetime|dbg)\.")
_FLOAT_OPCODES = ("fadd", "fsub", "fmul", "fdiv", "frem", "fcmp")
_USER_HINT = re.compile(r'!"llvm\.loop\.(?:unroll|vectorize|interleave|distribute|isvectorized)')
_USER_VECTORISES = re.compile(r'!"llvm\.loop\.vectorize\.(?:enable", i1 true|width", i32 (?!1\}))')


class Loop:
    """One loop of one function. Instances of a template each have their own, at the same place."""

    def __init__(self, node: str, symbol: str, header: str) -> None:
        self.node = node
        self.symbol = symbol
        self.header = header
        self.latches: list[str] = []
        self.tests_last = False
        self.depth = 1
        self.innermost = True
        self.opcodes: list[str] = []
        self.directory = self.filename = self.function = ""
        self.line = self.column = self.function_line = 0
        self.pragma = False

    def count(self, *opcodes: str) -> int:
        return sum(opcode in opcodes for opcode in self.opcodes)

    @property
    def may_use_floats(self) -> bool:
        return self.count(*_FLOAT_OPCODES, "call", "invoke") > 0


class Module:
    def __init__(self, text: str) -> None:
        self.text = text
        self.nodes: dict[str, str] = dict(_NODE.findall(text))
        self.loops = [
            loop
            for symbol, body in _FUNCTION.findall(text)
            if "!llvm.loop" in body
            for loop in _function_loops(symbol, body)
            if self._locate(loop)
        ]

    @property
    def has_vector_pragmas(self) -> bool:
        return any(_USER_VECTORISES.search(node) for node in self.nodes.values())

    def _locate(self, loop: Loop) -> bool:
        """Fills in the loop's place in the source. Loops that the compiler made up have none."""
        operands = [self.nodes.get(node, "") for node in re.findall(r"!(\d+)", self.nodes[loop.node])]
        start = next((operand for operand in operands if "!DILocation(" in operand), None)
        if start is None:
            return False
        loop.pragma = any(_USER_HINT.search(operand) for operand in operands)
        loop.line, loop.column = int(_field(start, "line") or 0), int(_field(start, "column") or 0)
        scope = self.nodes[_field(start, "scope")]
        file = self.nodes.get(_field(scope, "file"), "")
        loop.directory, loop.filename = _field(file, "directory"), _field(file, "filename")
        while "!DISubprogram(" not in scope:
            scope = self.nodes[_field(scope, "scope")]
        loop.function = without_template_arguments(_field(scope, "name")) or loop.symbol
        loop.function_line = int(_field(scope, "line") or 0)
        return loop.line > 0

    def with_hints(self, choices: Mapping[str, Mapping[str, int]]) -> str:
        """The IR, with hints added to the loops whose metadata nodes are the keys of `choices`."""

        def extend(match: re.Match[str]) -> str:
            hints = "".join(f", !{{{hint}}}" for hint in _hints(choices.get(match[1], {})))
            return f"{match[0][:-1]}{hints}}}" if hints else match[0]

        return _NODE.sub(extend, self.text)


def _hints(choice: Mapping[str, int]) -> Iterator[str]:
    if unroll := choice.get("unroll"):
        yield '!"llvm.loop.unroll.disable"' if unroll == 1 else f'!"llvm.loop.unroll.count", i32 {unroll}'
    if width := choice.get("vectorize"):
        yield f'!"llvm.loop.vectorize.width", i32 {width}'
        if width > 1:
            yield '!"llvm.loop.vectorize.enable", i1 true'
    if interleave := choice.get("interleave"):
        yield f'!"llvm.loop.interleave.count", i32 {interleave}'


def _unescape(text: str) -> str:
    def byte(match: re.Match[bytes]) -> bytes:
        return b"\\" if match[1] == b"\\" else bytes([int(match[1], 16)])

    return os.fsdecode(re.sub(rb"\\(\\|[0-9A-F]{2})", byte, os.fsencode(text)))


def _field(node: str, name: str) -> str:
    """A string, number or node number from `!DIThing(name: value, ...)`; empty where there is none."""
    for key, string, other in re.findall(r'(\w+): (?:"([^"]*)"|!?(\w+))', node):
        if key == name:
            return str(other) or _unescape(string)
    return ""


def without_template_arguments(name: str) -> str:
    """Arguments can hold a lambda's absolute path, which has no place in an id."""
    operator = re.match(r"operator(?:<=>|<<=|<=|<<(?=<|$)|<)", name)
    kept = operator.end() if operator else 0
    return name[:kept] + name[kept:].partition("<")[0]


def _function_loops(symbol: str, body: str) -> list[Loop]:
    opcodes: dict[str, list[str]] = {"": []}
    predecessors: dict[str, list[str]] = {}
    loops: dict[str, Loop] = {}
    block = ""
    for line in body.split("\n"):
        if label := _LABEL.match(line):
            block = label[1]
            opcodes[block] = []
            continue
        if (opcode := _OPCODE.match(line)) and not _BOOKKEEPING.search(line):
            opcodes[block].append(opcode[1])
        targets = _TARGET.findall(line)
        for target in targets:
            predecessors.setdefault(target, []).append(block)
        if targets and (node := _LOOP.search(line)):
            # Clang marks each branch back to the top, and names the top first.
            loop = loops.setdefault(node[1], Loop(node[1], symbol, targets[0]))
            loop.latches.append(block)
            loop.tests_last = len(targets) > 1

    for loop in loops.values():
        blocks, pending = {loop.header}, list(loop.latches)
        while pending:
            if (block := pending.pop()) not in blocks:
                blocks.add(block)
                pending += predecessors.get(block, [])
        loop.opcodes = [opcode for block in blocks for opcode in opcodes[block]]
        for inner in loops.values():
            if inner is not loop and inner.header in blocks:
                inner.depth += 1
                loop.innermost = False
    return list(loops.values())


def trip_counts(analysis: str, loops: list[Loop]) -> dict[Loop, int]:
    """The constant trip counts in the output of `opt -passes='print<scalar-evolution>'`."""
    taken = {}
    for section in analysis.split("Determining loop execution counts for: @")[1:]:
        symbol = section.partition("\n")[0]
        pattern = rf"^Loop %({_NAME}): backedge-taken count is (?:i\d+ )?(\d+)$"
        for header, count in re.findall(pattern, section, re.M):
            taken[symbol, header] = int(count)
    return {
        loop: taken[loop.symbol, loop.header] + loop.tests_last
        for loop in loops
        if (loop.symbol, loop.header) in taken
    }

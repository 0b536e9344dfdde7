"""Runs one compiler command in two steps, source to IR and IR to code, with loop hints added between."""

from __future__ import annotations

import hashlib
import json
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

TYPE_CHECKING = False
if TYPE_CHECKING or __package__:
    from regress_action.kinds.command.clang_ir import Loop, Module, trip_counts
    from regress_action.kinds.command.clang_jobs import Job, plan, quote
    from regress_action.kinds.command.clang_remarks import Remarks
else:
    from clang_ir import Loop, Module, trip_counts
    from clang_jobs import Job, plan, quote
    from clang_remarks import Remarks

Choices = dict[str, dict[str, int]]
PASSES = ("unroll", "vectorize", "interleave")


def build(command: list[str]) -> int | None:
    """The exit status; or None where no loop has a hint, and clang should run the command itself."""
    choices = _read_choices(os.environ.get("REGRESS_LOOPS") or "{}")
    root = Path(os.environ.get("REGRESS_LOOPS_ROOT", ".")).resolve()
    data = os.environ.get("REGRESS_LOOPS_DATA")
    with tempfile.TemporaryDirectory(prefix="regress-clang-") as scratch:
        jobs, messages = plan(command, scratch)
        hinted: dict[Job, Unit] = {}
        for index, job in enumerate(jobs):
            if not job.compiles:
                continue
            for earlier in jobs[:index]:
                if job.source in earlier.values("-o"):  # As with -save-temps.
                    earlier.run(scratch, capture=True)
            if job.source == "-" or job.source.startswith("/dev/") or not os.path.isfile(job.source):
                continue  # A stream can be read only once.
            unit = Unit(job, root, Path(scratch, str(index)))
            if not unit.read():
                return _explain_failure(command, unit)
            if unit.hint(choices):
                hinted[job] = unit
            if found := os.environ.get("REGRESS_LOOPS_FOUND"):
                with open(found, "ab", buffering=0) as file:
                    for name in choices.keys() & set(map(unit.id, unit.module.loops)):
                        file.write(json.dumps(name).encode() + b"\n")
            if data and unit.module.loops:
                unit.record(Path(data))
        if not hinted:
            return None
        if any(word.startswith("-MJ") for word in command):  # The driver writes this file, not a job.
            subprocess.run(command, capture_output=True)
        _say(os.fsencode(messages))
        return _run(jobs, hinted, scratch, verbose="-v" in command)


def _read_choices(text: str) -> Choices:
    try:
        choices: Choices = json.loads(text)
        if all(
            name in PASSES and type(amount) is int and 0 <= amount < 2**31
            for choice in choices.values()
            for name, amount in choice.items()
        ):
            return choices
    except (ValueError, AttributeError):
        pass
    raise ValueError(
        'REGRESS_LOOPS must be JSON such as {"a.c:main:+7:3": {"unroll": 4, "vectorize": 8, "interleave": 2}}'
    )


def _say(message: bytes) -> None:
    sys.stderr.buffer.write(message)
    sys.stderr.buffer.flush()


def _explain_failure(command: list[str], unit: Unit) -> int:
    """Lets clang report the user's error. If it finds none, the hints were lost, and that is no success."""
    status = subprocess.run(command).returncode
    if status == 0:
        _say(unit.front.stderr)
        raise ValueError(f"{unit.job.source} compiles, but not to IR, so its loops cannot be tuned")
    return status


def _run(jobs: list[Job], hinted: dict[Job, Unit], scratch: str, verbose: bool) -> int:
    for job in jobs:
        if verbose:
            _say(os.fsencode(" " + " ".join(map(quote, job.words)) + "\n"))
        if unit := hinted.get(job):
            sys.stdout.buffer.write(unit.front.stdout)
            sys.stdout.buffer.flush()
            _say(unit.front.stderr)
        status = (unit.back_end if unit else job).run(scratch).returncode
        if status < 0:
            raise ValueError(f"{job.words[0]} was ended by signal {-status}")
        if status:
            return status
    return 0


class Unit:
    """A translation unit."""

    def __init__(self, job: Job, root: Path, scratch: Path) -> None:
        self.job = job
        self.root = root
        self.scratch = scratch
        self.before = scratch / "before.ll"
        self.remarks = scratch / "remarks.yaml"
        self.back_end = job.reading_ir(str(self.before))
        self.files: dict[tuple[str, str], tuple[Path, str]] = {}
        scratch.mkdir()

    def read(self) -> bool:
        """Runs the front end, which also gives the warnings and writes the dependency file."""
        job = self.job.writing_ir(str(self.before), str(self.remarks)).adding("-disable-llvm-passes")
        self.front = job.run(str(self.scratch), capture=True)
        if self.front.returncode == 0:
            self.module = Module(_read(self.before))
        return self.front.returncode == 0

    def hint(self, choices: Choices) -> bool:
        # A width lets LLVM reorder float arithmetic, unless an option forbids it. That option would also
        # overrule the user's own pragmas, and does not reach a later process: there, withhold the width.
        can_forbid = not (self.job.optimises_later or self.module.has_vector_pragmas)
        by_node = {}
        for loop in self.module.loops:
            choice = {name: amount for name, amount in choices.get(self.id(loop), {}).items() if amount}
            if not can_forbid and loop.may_use_floats and choice.get("vectorize", 1) > 1:
                del choice["vectorize"]
            if choice and not loop.pragma:
                by_node[loop.node] = choice
        if by_node:
            self.before.write_bytes(os.fsencode(self.module.with_hints(by_node)))
            self.back_end = self.back_end.adding("-Wno-pass-failed")
            if not self.job.joined("-Rpass-analysis"):
                self.back_end = self.back_end.adding("-Rno-pass-analysis")
            if can_forbid:
                self.back_end = self.back_end.adding("-mllvm", "-hints-allow-reordering=false")
        return bool(by_node)

    def id(self, loop: Loop) -> str:
        """Its line counts from its function's, so that edits elsewhere in the file leave it alone."""
        return f"{self._file(loop)[1]}:{loop.function}:{loop.line - loop.function_line:+}:{loop.column}"

    def _file(self, loop: Loop) -> tuple[Path, str]:
        """Where the loop's file is, and its name in ids."""
        key = (loop.directory, loop.filename)
        if key not in self.files:
            recorded = [os.path.join(*key), loop.filename]
            unmapped = [
                old + "/" + path[len(new) :]
                for old, _, new in (pair.partition("=") for pair in self.job.joined("-fdebug-prefix-map="))
                for path in recorded
                if path.startswith(new)
            ]
            path = Path(next(filter(os.path.isfile, unmapped + recorded), recorded[0])).resolve()
            self.files[key] = path, portable_name(path, self.root)
        return self.files[key]

    def record(self, data: Path) -> None:
        after = self.scratch / "after.ll"
        done = self.back_end.writing_ir(str(after), str(self.remarks)).run(str(self.scratch), capture=True)
        if done.returncode:
            _say(done.stderr)
            raise ValueError(f"could not optimise the IR of {self.job.source}")
        remarks = Remarks(_read(self.remarks))
        source = portable_name(Path(self.job.source).resolve(), self.root)
        applied: Choices = {}
        for loop in self.module.loops:
            if amounts := remarks.applied.get((loop.filename, loop.line, loop.column)):
                applied[self.id(loop)] = amounts
        record = {"source": source, "loops": self._features(remarks), "applied": applied}

        # One source may be compiled twice, with different options.
        code = re.sub(r"(?m)^(?:; ModuleID|source_filename|!).*", "", self.module.text)
        digest = hashlib.sha256(os.fsencode(source + self.job.level + code)).hexdigest()[:10]
        stem = re.sub(r"[^\w.-]", "_", Path(source).name)[:100] + "-" + digest
        data.mkdir(parents=True, exist_ok=True)
        _publish(data / f"{stem}.before.ll", self.before.read_bytes())
        _publish(data / f"{stem}.after.ll", after.read_bytes())
        _publish(data / f"{stem}.loops.json", json.dumps(record).encode())

    def _features(self, remarks: Remarks) -> list[dict[str, object]]:
        simplified, trips = self._simplify()
        options = ("-isystem", "-internal-isystem", "-internal-externc-isystem")
        system = [Path(folder).resolve() for folder in self.job.values(*options)]
        system = [folder for folder in system if not self.root.is_relative_to(folder)]
        # At other levels the vectoriser also gives up for reasons that a hint overrules.
        tried_hard = self.job.level in ("2", "3", "fast") and "-vectorize-loops" in self.job.words
        rows: list[dict[str, object]] = []
        for loop in simplified:
            path, name = self._file(loop)
            place = (loop.filename, loop.line, loop.column)
            refused = tried_hard and place in remarks.gave_up
            rows.append(
                {
                    "id": self.id(loop),
                    "file": name,
                    "function": loop.function,
                    "line": loop.line,
                    "column": loop.column,
                    "depth": loop.depth,
                    "trip_count": trips.get(loop),
                    "instructions": len(loop.opcodes),
                    "loads": loop.count("load"),
                    "stores": loop.count("store"),
                    "innermost": loop.innermost,
                    "calls": loop.count("call", "invoke"),
                    "vectorizable": place in remarks.weighed or (loop.innermost and not refused),
                    "system": any(path.is_relative_to(folder) for folder in system),
                    "pragma": loop.pragma,
                    "optimized": self.job.level != "0",
                }
            )
        return rows

    def _simplify(self) -> tuple[list[Loop], dict[Loop, int]]:
        """The loops with local variables in registers, so that loads and stores are those of real memory."""
        opt = Path(self.job.words[0]).resolve().with_name("opt")
        if not opt.exists():
            return self.module.loops, {}
        done = subprocess.run(
            [opt, "-S", "-passes=function(sroa,early-cse,print<scalar-evolution>)"],
            input=os.fsencode(self.module.text),
            capture_output=True,
        )
        if done.returncode:
            _say(done.stderr)
            raise ValueError(f"{opt} could not read the IR of {self.job.source}")
        loops = Module(os.fsdecode(done.stdout)).loops
        return loops, trip_counts(os.fsdecode(done.stderr), loops)


def portable_name(path: Path, root: Path) -> str:
    """A name that stays the same when the checkout, or the case's output folder, is somewhere else."""
    out = Path(os.environ["out"]).resolve() if os.environ.get("out") else None  # noqa: SIM112
    if out and path.is_relative_to(out) and not root.is_relative_to(out):
        return f"$out/{path.relative_to(out)}"
    above_root = root if root.parent == root.parent.parent else root.parent
    checkout = next((folder for folder in (root, *root.parents) if (folder / ".git").exists()), above_root)
    return os.path.relpath(path, root) if path.is_relative_to(checkout) else str(path)


def _read(path: Path) -> str:
    return os.fsdecode(path.read_bytes())


def _publish(path: Path, content: bytes) -> None:
    """Parallel compiles may write the same file."""
    partial = path.with_name(f".{os.getpid()}.partial")
    partial.write_bytes(content)
    partial.replace(path)

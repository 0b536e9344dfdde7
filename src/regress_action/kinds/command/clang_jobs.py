"""The jobs that clang's driver would run for a command, as `-###` prints them.

Asking the driver means that its hundreds of options, response files and output names need no second parser.
"""

from __future__ import annotations

import errno
import os
import re
import subprocess

_WORD = r'"(?:[^"\\]|\\.)*"'
_JOB = re.compile(rf"^(?: {_WORD})+$\n?", re.M | re.S)
_BANNER = re.compile(
    r"^(?:.*clang version |Target: |Thread model: |InstalledDir: |Build config: "
    r"|(?:System |User )?[Cc]onfiguration file| \(in-process\)).*\n",
    re.M,
)
_ACTIONS = ("-emit-obj", "-S", "-emit-llvm", "-emit-llvm-bc")
_LANGUAGES = ("c", "c++", "cpp-output", "c++-cpp-output", "objective-c", "objective-c++")
_SIDE_OUTPUTS = ("-split-dwarf-output", "-stack-usage-file", "-serialize-diagnostic-file")


class Job:
    def __init__(self, words: list[str]) -> None:
        self.words = words
        self.source = words[-1]

    def values(self, *options: str) -> list[str]:
        """What follows each use of these options."""
        return [value for word, value in zip(self.words, self.words[1:], strict=False) if word in options]

    def joined(self, prefix: str) -> list[str]:
        return [word[len(prefix) :] for word in self.words if word.startswith(prefix)]

    @property
    def compiles(self) -> bool:
        """Whether it turns a source file into code."""
        return (
            self.words[1:2] == ["-cc1"]
            and self.words[-3] == "-x"
            and self.words[-2] in _LANGUAGES
            and any(action in self.words for action in _ACTIONS)
        )

    @property
    def level(self) -> str:
        return ["0", *self.joined("-O")][-1]

    @property
    def optimises_later(self) -> bool:
        """Whether loops are transformed by another process: the linker, or a later step of -save-temps."""
        return bool(self.joined("-flto")) or "-disable-llvm-passes" in self.words

    def reading_ir(self, path: str) -> Job:
        return Job([*self.words[:-3], "-x", "ir", path])

    def adding(self, *options: str) -> Job:
        return Job([*self.words[:-3], *options, *self.words[-3:]])

    def writing_ir(self, path: str, remarks: str) -> Job:
        """The same compile, to textual IR. Asking for remarks also tracks source locations without -g."""
        dropped = (*_ACTIONS, "-emit-llvm-uselists", "-disable-llvm-passes", "-gno-column-info")
        words, rest = [], iter(self.words)
        for word in rest:
            if word in ("-o", *_SIDE_OUTPUTS):
                next(rest)
            elif word not in dropped:
                words.append(word)
        record = ("-opt-record-file", remarks, "-opt-record-format", "yaml")
        passes = ("-opt-record-passes", "loop-unroll|loop-vectorize")
        return Job(words).adding("-emit-llvm", "-o", path, *record, *passes)

    def run(self, scratch: str, capture: bool = False) -> subprocess.CompletedProcess[bytes]:
        try:
            return subprocess.run(self.words, capture_output=capture)
        except OSError as error:
            if error.errno != errno.E2BIG:
                raise
        response = os.path.join(scratch, "arguments")
        with open(response, "wb") as file:
            file.write(os.fsencode("\n".join(map(quote, self.words[1:]))))
        return subprocess.run([self.words[0], f"@{response}"], capture_output=capture)


def quote(word: str) -> str:
    return '"' + re.sub(r'(["\\$])', r"\\\1", word) + '"'


def parse_plan(text: str) -> tuple[list[Job], str]:
    """The jobs, and the driver's own warnings."""
    jobs = [
        Job([re.sub(r"\\(.)", r"\1", word[1:-1], flags=re.S) for word in re.findall(_WORD, line, re.S)])
        for line in _JOB.findall(text)
    ]
    return jobs, _BANNER.sub("", _JOB.sub("", text))


def plan(command: list[str], scratch: str) -> tuple[list[Job], str]:
    """No jobs where the driver refuses the command. Intermediate files are named inside `scratch`."""
    done = subprocess.run(
        [command[0], "-###", *command[1:]],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        env={**os.environ, "TMPDIR": scratch},
    )
    jobs, messages = parse_plan(os.fsdecode(done.stderr))
    # Older releases exit 0 from -### after an error.
    return ([], "") if done.returncode or ": error: " in messages else (jobs, messages)

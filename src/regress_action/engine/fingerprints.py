"""A digest of all that a stage is known to depend on: commands, variables, files, and the tools' bytes."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from regress_action.cache.entries import key_of
from regress_action.engine.job import CaseJob
from regress_action.engine.tools import COMPILER_VARIABLES, variables_in, words_of, written_by
from regress_action.model.steps import Step
from regress_action.resources import PACKAGE, PROBE_HEADERS

# These differ between shells and jobs, and no compiler reads them. PATH counts through the tools it gives.
_INCIDENTAL = re.compile(
    r"(GITHUB|RUNNER|ACTIONS?|ACT|INPUT|REGRESS|SSH|XDG|DBUS|TERM|TMUX|SYSTEMD|VSCODE|GIT|PYTEST|SUDO|PYENV"
    r"|GPG|HYPERFINE)"
    r"(_.*)?|.*_(PID|SOCK|TOKEN|PROXY|proxy)|(.*_)?(INVOCATION|SESSION|JOB|RUN|TRACE|WINDOW)_ID"
    r"|PATH|PWD|OLDPWD|SHLVL|_|CI|HOSTNAME|JOURNAL_STREAM|COLUMNS|LINES"
    r"|DISPLAY|WINDOW(ID)?|STY|TMPDIR|LS_COLORS|COLORTERM|(NO|FORCE)_COLOR|MAKELEVEL|MFLAGS|MAKEFLAGS|Image\w+"
)


def tool_parts(job: CaseJob, steps: Sequence[Step], every_target: bool = True) -> list[Path]:
    tools = job.workspace.tools
    parts: list[Path] = []
    for step in steps:
        launch = job.launch(step)
        programs = job.programs(step) if every_target else tools.programs(step, launch, every_target=False)
        parts += [part for program in programs for part in tools.parts(program, launch)]
    return list(dict.fromkeys(parts))


def surroundings(job: CaseJob, steps: Sequence[Step]) -> dict[str, str]:
    """Digests of the tools and settings that come from the machine, not from the revision."""
    workspace, found = job.workspace, {}
    own = job.revision.root, (job.revision.head or job.revision).root, workspace.cache.root.resolve(), PACKAGE
    for step in steps:
        launch = job.launch(step)
        for program in job.programs(step):
            if program.name != "bash" and not any(map(program.resolve().is_relative_to, own)):
                parts = workspace.tools.parts(program, launch)
                found[program.name] = key_of([workspace.digests.of(part) for part in parts])[:8]
    if steps and job.case.spec.kind == "command":
        found["compiler variables"] = key_of([workspace.environ.get(name) for name in COMPILER_VARIABLES])[:8]
    return found


def named_files(job: CaseJob, steps: Sequence[Step]) -> dict[str, Path]:
    """Files that a command names count as its inputs, whether or not the suite lists them."""
    environs = [(step, job.launch(step).environ) for step in steps]
    words = [word for step, environ in environs for word in words_of(step, environ)]
    written = {word for step, environ in environs for word in written_by(step, environ)}
    paths = {
        word: job.folder / word
        for word in words
        if word not in written and not word.startswith(("/dev/", "/proc/", "/sys/"))
    }
    return {
        word: path
        for word, path in paths.items()
        if os.path.isfile(path)
        and not path.is_relative_to(job.workspace.work)
        and not os.access(path, os.X_OK)
    }


def fingerprint(job: CaseJob, steps: Sequence[Step], *more: object) -> str:
    digests, toolchain = job.workspace.digests, job.toolchain
    read = {name for step in steps for name in variables_in(" ".join(step.argv))}
    variables = {
        name: job.portable(value)
        for name, value in job.environ.items()
        if name in read or name in job.variables or not _INCIDENTAL.fullmatch(name)
    }
    files = job.inputs | {name: job.folder / name for step in steps if (name := step.stdin)} | job.needed
    if "regress_include" in read or any(str(PROBE_HEADERS) in " ".join(step.argv) for step in steps):
        files["regress_include"] = PROBE_HEADERS
    if not job.running:
        files |= named_files(job, steps)
    parts = tool_parts(job, steps)
    built = [part for part in parts if any(map(part.is_relative_to, toolchain.outputs))]
    return key_of(
        job.case.spec.kind,
        [job.portable(repr(step)) for step in steps],
        variables,
        {job.portable(name): _digest(job, path) for name, path in files.items()},
        sorted(digests.of(part) for part in parts if part not in built),
        toolchain.identity if built or not job.running else "",
        more,
    )


def _digest(job: CaseJob, path: Path) -> str:
    if path.parent == job.scratch and path.suffix not in (".npy", ".bin") and path.is_file():
        return job.portable(path.read_text("utf-8", "replace"))  # A worker's request, which names `$out`.
    return job.workspace.digests.of(path)

"""A folder with a failing case's inputs, and a `repro.sh` that replays its steps wherever it is copied."""

import os
import re
import shlex
import shutil
import sys
from pathlib import Path

from regress_action.cache.digests import files_under
from regress_action.engine.execution import Execution
from regress_action.engine.fingerprints import named_files, tool_parts
from regress_action.engine.steps import Taken
from regress_action.engine.tools import environment_of, variables_in
from regress_action.kinds.base import NO_RESULT
from regress_action.resources import PACKAGE, PROBE_HEADERS
from regress_action.toolchains import installing
from regress_action.toolchains.preparing import toolchain_of

_NOT_PASSED_ON = re.compile(r"TOKEN|SECRET|PASS|KEY|AUTH|CRED|URL|^(PATH|PWD|HOME|TMPDIR)$", re.IGNORECASE)
_LARGEST_COPY = 2**30
_WHOLE_TREE_BYTES = 50 * 2**20
_START = r"""#!/usr/bin/env bash
# Fails as the case did. It needs only this folder, bash, and the tools that the case takes from PATH.
set -euo pipefail
here=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
rm -rf "$here/out" "$here/scratch"
mkdir "$here/out" "$here/scratch"

installed() { # NAME KNOWN_PLACE PYTHON PIP_ARGUMENTS...: prints the environment's folder
  local own=$here/toolchains/$1 known=$2 python=$3
  shift 3
  if [[ -x $known/bin/python ]]; then echo "$known"; return; fi
  if [[ ! -e $own/ready ]]; then
    echo "Installing $*" >&2
    command -v "$python" >/dev/null && "$python" -c '' 2>/dev/null || python=python3
    { "$python" -m venv --clear "$own" && "$own/bin/python" -m pip install --quiet "$@"; } >&2 || exit 3
    touch "$own/ready"
  fi
  echo "$own"
}

limited() { # SECONDS COMMAND...
  local status=0
  timeout --kill-after=5 "$@" || status=$?
  if ((status == 124)); then echo "error: timed out after $1 s" >&2; fi
  return "$status"
}
"""


class Reproducer:
    def __init__(self, execution: Execution, folder: Path) -> None:
        self._execution, self._job, self.folder = execution, execution.job, folder
        self.script = folder / "repro.sh"
        self.notes: list[str] = []
        self._setup: list[str] = []
        job, revision = self._job, execution.revision
        self._places = {str(job.out): "$here/out", str(job.scratch): "$here/scratch"}
        self._places |= {str(root): "$here/files" for root in (revision.view, revision.root)}
        self._places[str(job.workspace.cache.own / "shared")] = "$here/scratch/shared"
        self._toolchains: dict[str | None, dict[str, str]] = {None: {}}

    def write(self) -> None:
        job, trail = self._job, self._execution.stepper.trail
        (self.folder / "files" / job.revision.config.parent).mkdir(parents=True, exist_ok=True)
        for name in dict.fromkeys(taken.toolchain for taken in trail):
            self._add_toolchain(name)
        self._copy_inputs()
        lines = [self._line(taken) for taken in trail]
        start = f"cd {self._word(str(job.folder))}"
        self.script.write_text("\n".join([_START, *self._setup, start, *lines, ""]), "utf-8")
        self.script.chmod(0o755)

    def copy_of(self, name: str) -> Path:
        """Where an input went."""
        path = re.sub(self._pattern(), lambda found: self._places[found[0]], str(self._job.folder / name))
        return Path(os.path.normpath(path.replace("$here", str(self.folder))))

    def _add_toolchain(self, name: str | None) -> None:
        if name is None:
            return
        toolchain, spec = toolchain_of(self._job.revision, name), self._job.revision.suite.toolchains[name]
        if environment := toolchain.environment:
            versions = installing.installed(environment)
            pins = [
                f"{found.name}=={versions[key]}"
                if (found := installing.requirement(word)) and (key := installing.name_of(found)) in versions
                else re.sub(r"://[^/@\s]+@", "://", word)
                for word in installing.arguments_of(spec)
            ]
            self._add_environment(environment, pins)
        for output in toolchain.outputs:
            self._copy(output)
        self._toolchains[name] = {
            variable: ":".join(map(self._word, folders)) + f'"${{{variable}:+:${variable}}}"'
            for variable, folders in (("PATH", toolchain.folders), ("LD_LIBRARY_PATH", toolchain.libraries))
            if folders
        }

    def _add_environment(self, environment: Path, pins: list[str]) -> str:
        variable = f"toolchain_{sum(line.startswith('toolchain_') for line in self._setup)}"
        packages = next(
            environment.glob("lib/python*/site-packages"), environment / "lib/python3/site-packages"
        )
        arguments = shlex.join([variable, str(environment), packages.parent.name, *pins])
        self._setup.append(f"{variable}=$(installed {arguments})")
        self._setup.append(f'packages_{variable}=$(echo "${variable}"/lib/python*/site-packages)')
        self._places |= {str(packages): f"${{packages_{variable}}}", str(environment): f"${{{variable}}}"}
        return variable

    def _copy_inputs(self) -> None:
        execution, job = self._execution, self._job
        steps = [taken.step for taken in execution.stepper.trail]
        text = repr(steps)
        paths = [*(execution.stepper.inputs | job.inputs).values(), *job.needed.values()]
        inside = [*named_files(job, steps).values(), *tool_parts(job, steps)]
        paths += [
            path
            for path in inside
            if path.resolve().is_relative_to(job.revision.root) and not environment_of(path)
        ]
        paths += [PROBE_HEADERS] * ("regress_include" in text or str(PROBE_HEADERS) in text)
        if not (
            execution.kind.knows_compile_inputs() and (not job.running or execution.kind.knows_run_inputs())
        ):
            paths += self._whole_tree() + self._include_folders()
        paths = list(dict.fromkeys(paths))
        for path in sorted(paths, key=lambda path: path.is_relative_to(job.scratch)):
            self._copy(path)

    def _whole_tree(self) -> list[Path]:
        """Where the suite does not say what a command reads."""
        revision = self._job.revision
        if revision.repository and not revision.head:
            names = revision.git.git("ls-files", "-z", "--cached", "--others", "--exclude-standard")
            files = [revision.root / name for name in names.split("\0")[:-1]]
        else:
            files = files_under(revision.root)
        own = revision.folder

        def is_hidden(file: Path) -> bool:
            """The folder goes into bug reports, and hidden files are where credentials are."""
            return "/." in f"/{file.relative_to(own if file.is_relative_to(own) else revision.root)}"

        files = [file for file in files if file.is_file() and not is_hidden(file)]
        files = [file for file in files if not file.is_relative_to(self.folder)]
        files = [
            file for file in files if revision.head or not file.is_relative_to(revision.workspace.cache.root)
        ]
        choices: list[list[Path]] = [files, [file for file in files if file.is_relative_to(own)], []]
        return next(
            some for some in choices if sum(file.stat().st_size for file in some) <= _WHOLE_TREE_BYTES
        )

    def _include_folders(self) -> list[Path]:
        job, steps = self._job, [taken.step for taken in self._execution.stepper.trail]
        text = " ".join([*job.flags, *(word for step in steps for word in step.argv)])
        folders = [(job.folder / name).resolve() for name in re.findall(r"(?:^|\s)-I\s*([\w./-]+)", text)]
        return [
            one
            for one in folders
            if job.revision.root in one.parents and not job.revision.folder.is_relative_to(one)
        ]

    def _copy(self, path: Path) -> None:
        job = self._job
        if path.is_relative_to(job.out) or not path.exists():
            return
        if path.is_relative_to(job.scratch):
            self._copy_made(path)
            return
        if path.is_relative_to(job.revision.view):
            path = Path(os.path.normpath(job.revision.root / path.relative_to(job.revision.view)))
        if (
            not path.is_relative_to(job.revision.root)
            or path.is_relative_to(PACKAGE)
            or path == PROBE_HEADERS
        ):
            self._places.setdefault(
                str(path), f"$here/inputs/{len(self._places)}/{re.sub(r'[^A-Za-z0-9.-]', '_', path.name)}"
            )
        target = self.copy_of(str(path))
        target.parent.mkdir(parents=True, exist_ok=True)
        if target.is_file():
            return
        if sum(file.stat().st_size for file in files_under(path) if file.exists()) > _LARGEST_COPY:
            target.symlink_to(path)
            self.notes.append(
                f"{path.name} is over 1 GiB, so the reproducer links to it: copy with `cp -rL`."
            )
        elif path.is_dir():
            skip = shutil.ignore_patterns("__pycache__", ".git")
            shutil.copytree(path, target, ignore=skip, dirs_exist_ok=True, ignore_dangling_symlinks=True)
        else:
            shutil.copy(path, target)
            target.chmod(target.stat().st_mode | 0o200)

    def _copy_made(self, path: Path) -> None:
        """Tensors, and workers' requests, whose paths must follow the folder."""
        made = self.folder / "made" / path.name
        made.parent.mkdir(exist_ok=True)
        if path.suffix in (".npy", ".bin"):
            shutil.copy(path, made)
            self._setup.append(f'cp "$here/made/"{shlex.quote(path.name)} "$here/scratch/"')
        else:
            self._setup.append(f"printf %s {self._word(path.read_text('utf-8'))} > {self._word(str(path))}")

    def _pattern(self) -> str:
        return "|".join(map(re.escape, sorted(self._places, key=len, reverse=True)))

    def _word(self, text: str) -> str:
        pieces = re.split(f"({self._pattern()})", text)
        shown = [f'"{self._places[p]}"' if at % 2 else shlex.quote(p) for at, p in enumerate(pieces) if p]
        return "".join(shown) or "''"

    def _line(self, taken: Taken) -> str:
        step = taken.step
        words = list(map(self._word, step.argv))
        if step.argv[0] == sys.executable:
            variable = self._add_environment(Path(sys.prefix), ["numpy"])
            words[0] = f'"${variable}/bin/python"'
        environ = self._job.workspace.environ
        read = sorted(variables_in(step.script or "") & environ.keys())
        variables = {name: environ[name] for name in read if not _NOT_PASSED_ON.search(name)}
        variables |= {**taken.variables, **step.variables}
        if "regress_include" not in repr(step):
            del variables["regress_include"]
        if not step.script and step.argv[0].startswith("/") and self._execution.case.spec.kind != "command":
            variables = {name: value for name, value in variables.items() if name not in ("out", "flags")}
        settings = self._toolchains[taken.toolchain] | {
            name: self._word(text) for name, text in variables.items()
        }
        line = "".join(f"{name}={value} \\\n  " for name, value in settings.items())
        line += f"limited {self._execution.case.spec.timeout:g} {' '.join(words)}"
        line += f" < {self._word(step.stdin)}" if step.stdin else ""
        if step.result:
            line += f"\n[[ -f {self._word(step.result)} ]] || {{ echo 'error: {NO_RESULT}' >&2; exit 1; }}"
        return f"(cd {self._word(step.cwd)} && {line})" if step.cwd else line

"""The space of an outside tuner, which is driven by its commands and proposes by writing a file."""

import shutil
from collections.abc import Callable, Mapping
from pathlib import Path

from regress_action.disk import emptied, remove
from regress_action.masking import masked
from regress_action.model.errors import RegressError
from regress_action.suite.schema import TunerSpec
from regress_action.tuning.trials import Configuration, Trial

FAILED_COST = 1000.0
MAX_PROPOSAL_BYTES = 16 * 2**20
Command = str | list[str]
RunCommand = Callable[[str, Command, Mapping[str, str]], None]
"""Takes a key's name, its command and more variables; raises where the command fails."""


def with_preset(spec: TunerSpec) -> TunerSpec:
    """Keys that the user gave win."""
    if not spec.preset:
        return spec
    search_space = [f"--search-space={spec.search_space}"] if spec.search_space else []
    preset = {
        "generate_flags": ["-fautotune-generate"],
        "flags": ["-fautotune"],
        "start": ["llvm-autotune", "minimize", *search_space],
        "feedback": ["llvm-autotune", "feedback", "${cost}"],
        "finish": ["llvm-autotune", "finalize"],
    }
    return spec.model_copy(update={key: preset[key] for key in preset.keys() - spec.model_fields_set})


def variables(spec: TunerSpec, folder: Path | str) -> dict[str, str]:
    names = ["tuner_dir", "AUTOTUNE_DATADIR"] if spec.preset else ["tuner_dir"]
    return dict.fromkeys(names, str(folder))


class OutsideTuner:
    """Its state is copied after each command, so that a kill within one can neither spoil nor repeat it."""

    def __init__(
        self, spec: TunerSpec, folder: Path, run: RunCommand, generate: Callable[[Mapping[str, str]], None]
    ) -> None:
        self._spec, self._run, self._generate = spec, run, generate
        self.state, self._copies = folder / "state", folder / "copies"
        self._variables = variables(spec, self.state)
        self._told = max((int(copy.name) for copy in self._copies.glob("[0-9]*")), default=-1)
        if self._told >= 0:
            remove(self.state)
            shutil.copytree(self._copies / str(self._told), self.state, symlinks=True)

    def tell(self, trial: Trial) -> None:
        if trial.number <= self._told:
            return
        if trial.number == 0:
            self._start()
        else:
            cost = 1 / trial.speedup if trial.speedup else FAILED_COST
            self._command("feedback", self._spec.feedback, cost=f"{cost:.6f}")
        partial = self._copies / "partial"
        remove(partial)
        shutil.copytree(self.state, partial, symlinks=True)
        partial.rename(self._copies / str(trial.number))
        remove(self._copies / str(self._told))
        self._told = trial.number

    def ask(self) -> Configuration | None:
        file = self.state / self._spec.config
        if not file.is_file():
            return None
        if file.stat().st_size > MAX_PROPOSAL_BYTES:
            raise RegressError(
                f"The tuner's {file.name} is over the limit of {MAX_PROPOSAL_BYTES >> 20} MiB."
            )
        try:
            return Configuration(proposal=masked(file.read_bytes().decode()))
        except UnicodeDecodeError:
            raise RegressError(
                f"The tuner's {file.name} is not UTF-8 text.", "Name its proposal with `tune.tuner.config`."
            ) from None

    def finish(self) -> None:
        self._command("finish", self._spec.finish)

    def _start(self) -> None:
        emptied(self.state)
        if self._spec.generate_flags:
            self._generate(self._variables)
        self._command("start", self._spec.start)
        if self.ask() is None:
            raise RegressError(
                f"The tuner's `start` wrote no {self._spec.config} into $tuner_dir.",
                "Name the file that holds its proposal with `tune.tuner.config`.",
            )

    def _command(self, key: str, command: Command | None, **more: str) -> None:
        if command:
            self._run(key, command, self._variables | more)

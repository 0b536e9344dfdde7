"""A case with a configuration in it."""

from collections.abc import Mapping
from pathlib import Path

from regress_action.masking import unmasked
from regress_action.suite.files import FileSpec
from regress_action.suite.model import Case
from regress_action.suite.schema import Flag, TunerSpec
from regress_action.tuning import tuner
from regress_action.tuning.trials import Configuration, LoopChoices

PROPOSAL_FILE = "tuner_proposal"


def tuner_of(case: Case) -> TunerSpec | None:
    tune = case.spec.tune
    return tuner.with_preset(tune.tuner) if tune and tune.tuner else None


def added_flags(case: Case, configuration: Configuration) -> list[str]:
    spec = tuner_of(case)
    present = [flag.flag for flag in case.spec.flags]
    reading = spec.flags if spec and configuration.proposal is not None else []
    return [*configuration.added_flags, *(flag for flag in reading if flag not in present)]


def all_loops(case: Case, configuration: Configuration) -> LoopChoices:
    """The case's own choices stay, but for those that are made anew."""
    own = getattr(case.spec, "loops", {})
    return {loop: own.get(loop, {}) | configuration.loops.get(loop, {}) for loop in own | configuration.loops}


def with_more(case: Case, flags: list[str], variables: Mapping[str, str]) -> Case:
    return case.changed(
        flags=[*case.spec.flags, *(Flag.model_construct(flag=flag) for flag in flags)],
        env=case.spec.env | {name: value.replace("${", "$${") for name, value in variables.items()},
    )


def variant(case: Case, configuration: Configuration, folder: Path) -> Case:
    """`folder` takes an outside tuner's proposal."""
    changed, spec = with_more(case, added_flags(case, configuration), {}), tuner_of(case)
    if configuration.loops:
        changed = changed.changed(loops=all_loops(case, configuration))
    if spec and configuration.proposal is not None:
        file = write_proposal(folder / spec.config, configuration.proposal)
        changed = with_more(changed, [], tuner.variables(spec, folder))
        files = getattr(case.spec, "files", {}) | {PROPOSAL_FILE: FileSpec.model_construct(file=str(file))}
        changed = changed.changed(files=files)
    return changed


def write_proposal(file: Path, proposal: str) -> Path:
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(unmasked(proposal).encode())
    return file

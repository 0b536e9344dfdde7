"""A loaded suite: its cases, one for each target and point of a matrix, and choosing among them."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path
from typing import Any

from regress_action.model.errors import UsageError
from regress_action.model.results import CaseKey, label_of
from regress_action.suite.schema import CaseSpec, ExpectedFailure, Flag, TargetSpec, ToolchainSpec
from regress_action.suite.values import did_you_mean


@dataclass(frozen=True)
class Case:
    id: str
    name: str
    target: str
    target_spec: TargetSpec
    spec: CaseSpec
    variables: Mapping[str, str]
    place: str
    """`regress.yml:LINE`."""
    needs: tuple["Case", ...] = ()
    run_variables: frozenset[str] = frozenset()
    """The variables that the suite names under `run`, and under no other key of the case."""
    file: str = ""
    """The file that declares it, from the suite's folder."""

    @property
    def key(self) -> CaseKey:
        return self.id, self.target

    @property
    def label(self) -> str:
        return label_of(self.id, self.target)

    @property
    def expected_failures(self) -> list[ExpectedFailure]:
        return [
            known for known in self.spec.expect_failure if self.target in (known.targets or [self.target])
        ]

    @property
    def toolchains(self) -> list[str]:
        return list(filter(None, (self.spec.toolchain, self.spec.run_toolchain)))

    @property
    def is_checked(self) -> bool:
        run = self.spec.run
        return bool(self.spec.check or (run and run.is_checked))

    def changed(self, **fields: Any) -> "Case":
        return replace(self, spec=self.spec.model_copy(update=fields))

    def with_flags(self, flags: Sequence[str]) -> "Case":
        return self.changed(flags=[Flag.model_construct(flag=flag) for flag in flags])


@dataclass(frozen=True)
class Selection:
    """A pattern or a tag that starts with `!` leaves cases out."""

    patterns: Sequence[str] = ()
    targets: Sequence[str] = ()
    tags: Sequence[str] = ()

    def takes(self, key: CaseKey, tags: Collection[str] = ()) -> bool:
        return (
            (not self.targets or key[1] in self.targets)
            and _admits(self.patterns, lambda pattern: matches(key[0], pattern))
            and _admits(self.tags, lambda tag: tag.lower() in tags)
        )

    def takes_case(self, case: Case) -> bool:
        return self.takes(case.key, case.spec.tags)

    @property
    def on_any_target(self) -> "Selection":
        return replace(self, targets=())


def _wanted(words: Sequence[str]) -> list[str]:
    return [word.strip() for word in words if not word.strip().startswith("!")]


def _admits(words: Sequence[str], holds: Callable[[str], bool]) -> bool:
    unwanted = (word.strip()[1:].strip() for word in words if word.strip().startswith("!"))
    return (not (wanted := _wanted(words)) or any(map(holds, wanted))) and not any(map(holds, unwanted))


def matches(case_id: str, pattern: str) -> bool:
    """A glob matches the whole id, and plain text any part. Brackets are themselves, as ids hold them."""
    case_id, pattern = case_id.lower(), pattern.strip().lower()
    if "*" in pattern or "?" in pattern:
        return fnmatchcase(case_id, pattern.replace("[", "[[]"))
    return pattern in case_id


@dataclass(frozen=True)
class Suite:
    name: str
    toolchains: Mapping[str, ToolchainSpec]
    targets: Mapping[str, TargetSpec]
    cases: Sequence[Case]
    secrets: Sequence[str] = ()
    was: Sequence[str] = ()
    text: str = ""
    """That of all its files."""
    is_one_file: bool = True
    """It includes no file and lists none, so the same text is the same suite at any commit."""

    @classmethod
    def empty(cls, config: Path) -> "Suite":
        """Stands for a file that is not there, or not valid."""
        return cls(str(config), {}, {}, [])

    @cached_property
    def needed(self) -> set[CaseKey]:
        """The cases whose outputs another case takes."""
        return {need.key for case in self.cases for need in case.needs}

    @cached_property
    def by_key(self) -> dict[CaseKey, Case]:
        return {case.key: case for case in self.cases}

    def select(self, selection: Selection) -> list[Case]:
        for target in selection.targets:
            if target not in self.targets:
                raise UsageError(
                    f"{self.name} has no target `{target}`; {did_you_mean(target, self.targets)}"
                )
        cases = [case for case in self.cases if Selection(targets=selection.targets).takes(case.key)]
        where = f" on {', '.join(selection.targets)}" if selection.targets else ""
        if not cases:
            raise UsageError(
                f"{self.name} has no case{where}.", "Add one under `cases`, or with `regress add`."
            )
        wanted = _wanted(selection.patterns)
        # Each job of a fleet gets all of the patterns, and some may be for another job's target.
        known = self.cases if any(matches(case.id, one) for one in wanted for case in cases) else cases
        for pattern in wanted:
            if not any(matches(case.id, pattern) for case in known):
                hint = did_you_mean(pattern, [case.id for case in cases])
                raise UsageError(f"`{pattern}` matches no case{where}; {hint}")
        tags = sorted({tag for case in self.cases for tag in case.spec.tags})
        for tag in (tag for tag in _wanted(selection.tags) if tag.lower() not in tags):
            raise UsageError(f"No case of {self.name} has the tag `{tag}`; {did_you_mean(tag, tags)}")
        if not (cases := list(filter(selection.takes_case, cases))):
            raise UsageError(f"The patterns and tags leave no case{where}.", "`regress list` shows them all.")
        return cases

    def one(self, name: str, target: str | None) -> Case:
        cases = self.select(Selection(targets=[target] if target else []))
        found = [case for case in cases if case.id == name] or [case for case in cases if case.name == name]
        if not found:
            hint = did_you_mean(name, [case.id for case in cases])
            raise UsageError(f"{self.name} has no case `{name}`; {hint}")
        if len(found) > 1:
            choices = ", ".join(f"'{case.id}' --target {case.target}" for case in found[:10])
            raise UsageError(f"`{name}` is {len(found)} cases.", f"Name one: {choices}")
        return found[0]

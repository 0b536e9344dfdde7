"""Spares a check that is run again for a new `Regress-Accept` line from measuring what the line settles.

The verdicts are kept in the runner's cache, as they were before any line was applied.
"""

import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from regress_action import __version__, progress
from regress_action.check.checking import check
from regress_action.check.recording import results_of
from regress_action.check.request import Gathered, Request
from regress_action.devices.base import NoDeviceError
from regress_action.devices.leases import CPU
from regress_action.disk import staged
from regress_action.engine.environment import is_incidental
from regress_action.engine.reads import Reads, states_now
from regress_action.engine.running import Ran
from regress_action.engine.scheduling import with_needs
from regress_action.judge import accepting
from regress_action.model.changes import Descriptions, PullTexts
from regress_action.model.errors import RegressError
from regress_action.model.keys import key_of
from regress_action.model.results import FORMAT, CaseKey, CaseResult, Document, Record, Results, read
from regress_action.model.verdicts import FAILING, CaseVerdict, Report
from regress_action.toolchains.preparing import Toolchain

_IDENTITY = "RUNNER_NAME", "GITHUB_WORKFLOW", "GITHUB_JOB", "GITHUB_REF"


class _Case(Record):
    verdict: CaseVerdict
    result: CaseResult


class _Measured(Document):
    format: int = FORMAT
    run: str = ""
    attempt: int = 0
    accepted: list[str] = []
    """The lines that the check knew of."""
    toolchains: dict[str, str] = {}
    states: dict[str, str] = {}
    """What these cases read, on either side. See `Reads` for this and `skimmed`."""
    skimmed: set[str] = set()
    runners: list[str] = []
    cases: list[_Case] = []


@dataclass(frozen=True)
class Checked:
    report: Report
    results: Results
    gathered: Gathered
    """It has only the cases that were measured now."""
    descriptions: Descriptions
    """These give the lines that the next attempt will take as known, so they are the ones to apply."""


def check_or_reuse(request: Request, descriptions: Descriptions, handed: Path | None) -> Checked:
    """`handed` is the folder of a hand-over."""
    head = request.head
    job = _Job(request, handed) if _is_pull_request(head.job_environ) else None
    reused = job.take(descriptions) if job else _Measured()
    old = {case.result.key: case for case in reused.cases}
    fresh = [case for case in request.cases if case.key not in old]
    if old:
        progress.say(f"Reusing the measurements of {len(old):,} of {len(request.cases):,} cases")
    report, gathered = check(replace(request, cases=fresh))
    results = results_of(head, [gathered.heads[case.key] for case in fresh])
    now = {
        result.key: _Case.model_construct(verdict=verdict, result=result)
        for verdict, result in zip(report.cases, results.cases, strict=True)
    }
    if job:
        texts = _texts(descriptions)  # A line may have been added while the cases ran.
        job.keep(reused, now, gathered, report.runners, texts)
    if old:
        cases = [(old.get(case.key) or now[case.key]) for case in request.cases]
        report.cases, results.cases = [case.verdict for case in cases], [case.result for case in cases]
        report.runners = list(dict.fromkeys([*report.runners, *reused.runners]))
        report.warnings.append(
            f"As a `Regress-Accept` line is new, {len(old):,} of {len(cases):,} cases reused what this "
            "runner had measured for the same commits. Run the check once more to measure them again."
        )

    def pulls(commits: Sequence[str]) -> list[PullTexts]:
        """A branch that has no pull request yet is one change too, so it gets the same verdict."""
        return [PullTexts(commits, texts)] if job else descriptions(commits) or [PullTexts(commits, ())]

    return Checked(report, results, gathered, pulls)


def _texts(descriptions: Descriptions) -> list[str]:
    return [text for pull in descriptions([]) for text in pull.texts]


def _is_pull_request(environ: Mapping[str, str]) -> bool:
    """Nowhere else can a line be added while the commits stay the same."""
    return environ.get("GITHUB_EVENT_NAME") == "pull_request"


@dataclass(frozen=True)
class _Job:
    request: Request
    handed: Path | None

    @cached_property
    def _attempt(self) -> tuple[str, int]:
        environ = self.request.head.job_environ
        return environ.get("GITHUB_RUN_ID", ""), int(environ.get("GITHUB_RUN_ATTEMPT") or 1)

    @cached_property
    def _file(self) -> Path:
        """Its name stands for all that is known before a case has run."""
        head, base = self.request.head, self.request.base
        environ, cache, suite = head.job_environ, head.workspace.cache, head.suite
        cases = [
            (one.key, one.spec, one.target_spec, one.variables) for one in with_needs(self.request.cases)
        ]
        written = repr((cases, suite.toolchains, self.request.selection))
        named = set(re.findall(r"\w+", written))
        variables = {k: v for k, v in environ.items() if k in named or k in _IDENTITY or not is_incidental(k)}
        key = key_of(
            # GitHub may make the merge commit anew, of the same parents and files.
            [head.git.git("rev-parse", "HEAD^{tree}"), head.git.parents(str(head.commit))],
            [head.root, head.config, cache.digests.of(head.root / head.config)],
            [base.commit, base.warnings, sorted((key, one.recorded_at) for key, one in base.stored.items())],
            cache.salted(key_of(written, variables)),
            # A job's container has a new host name each time.
            head.environment.model_dump(exclude={"host"} if environ.get("RUNNER_NAME") else None),
            [__version__, head.workspace.watches, head.workspace.jobs],
            self.handed and cache.digests.of(self.handed),
        )
        return cache.folder("checks", key) / "measured.json"

    def take(self, descriptions: Descriptions) -> _Measured:
        """Gives the cases that need no measuring. Only this attempt's `keep` can serve the next one."""
        try:
            last = read(_Measured, self._file)
        except RegressError:
            return _Measured()
        self._file.unlink(missing_ok=True)
        run, attempt = self._attempt
        # An attempt in between ran on another runner, and may have known these lines, or found more.
        is_the_last = attempt <= (last.attempt + 1 if run == last.run else 1)
        acceptances = accepting.read_acceptances(_texts(descriptions))[0] if is_the_last else []
        if {one.line for one in acceptances} <= set(last.accepted):
            return _Measured()
        verdicts = [case.verdict.model_copy(deep=True) for case in last.cases]
        accepting.accept(verdicts, acceptances, self.request.head.suite.by_key)
        last.cases = [case for case, one in zip(last.cases, verdicts, strict=True) if _is_settled(one)]
        if last.cases and (changed := self._first_change(last)):
            progress.say(f"Measuring again, as {changed} is not as it was in the last check")
            return _Measured()
        return last if last.cases else _Measured()

    def _first_change(self, last: _Measured) -> str | None:
        head = self.request.head
        for name, identity in last.toolchains.items():
            with suppress(RegressError):
                if _identity(head.toolchains.get(name)) == identity:
                    continue
            return f"the toolchain {name}"
        for result in (case.result for case in last.cases if case.result.device):
            target = head.suite.by_key[result.key].target_spec
            with suppress(NoDeviceError):
                here = [*head.workspace.devices.find(CPU), *head.workspace.devices.find(target, head.folder)]
                if result.device in [found.device for found in here]:
                    continue
            return f"the device of {result.target}"
        states = states_now(head, last.states, last.skimmed)
        return next((name for name, state in last.states.items() if states[name] != state), None)

    def keep(
        self,
        reused: _Measured,
        cases: Mapping[CaseKey, _Case],
        gathered: Gathered,
        runners: list[str],
        descriptions: Sequence[str],
    ) -> None:
        """Leaves out each case whose inputs are not all known, or have changed already."""
        head = self.request.head
        if any(isinstance(one, RegressError) for one in head.toolchains.ready.values()):
            return
        inputs = {key: found for key in cases if (found := _inputs(gathered, key)) is not None}
        every = [reads for found in inputs.values() for reads in found]
        names = set(reused.states).union(*(reads.states for reads in every))
        own = reused.skimmed.union(*(reads.skimmed for reads in every))
        # The next job starts without what these cases made, so a folder's listing must not count that.
        skimmed = own.union(*map(_made_in_tree, gathered.heads.values()))
        states = states_now(head, names, skimmed)
        unchanged = {*states.items(), *states_now(head, [n for n in names if n[-1] == "/"], own).items()}
        steady = [key for key, found in inputs.items() if all(r.states.items() <= unchanged for r in found)]
        reused = reused if reused.states.items() <= states.items() else _Measured()
        measured = _Measured(
            run=self._attempt[0],
            attempt=self._attempt[1],
            accepted=[one.line for one in accepting.read_acceptances(descriptions)[0]],
            toolchains={name: _identity(head.toolchains.get(name)) for name in head.toolchains.ready},
            states={name: states[name] for key in steady for reads in inputs[key] for name in reads.states}
            | reused.states,
            skimmed=skimmed,
            runners=[*runners, *reused.runners],
            cases=[*reused.cases, *(cases[key] for key in steady)],
        )
        # Keeping only saves time, so a full disk or a name that is not UTF-8 must not cost the verdict.
        with suppress(OSError, ValueError), staged(self._file) as file:
            file.write_text(measured.model_dump_json(), "utf-8")


def _is_settled(case: CaseVerdict) -> bool:
    """A case that still fails, or that chance left open, gets a new measurement."""
    is_open = Report(cases=[case]).fails((*FAILING, "inconclusive", "skipped"))
    return not (is_open or case.is_in_doubt)


def _identity(toolchain: Toolchain) -> str:
    return key_of(toolchain.description, toolchain.packages_digest, toolchain.identity)


def _inputs(gathered: Gathered, key: CaseKey) -> list[Reads] | None:
    """Gives None where a step may have read more than watching saw."""
    runs = [side[key] for side in (gathered.heads, gathered.bases, gathered.kept_bases) if key in side]
    found = [reads for ran in runs for reads in _given(ran)]
    every = [*found, *(reads for ran in runs for reads in (ran.reads, ran.compiled.reads) if reads)]
    # A name that is not UTF-8 cannot be stored.
    return None if any(one.unwatched or not "".join(one.states).isprintable() for one in every) else found


def _given(ran: Ran) -> Iterable[Reads]:
    """Leaves out what the case made itself, and the base's own tree, for which its commit stands."""
    made, is_base = ran.as_need.made, bool(ran.checkout.working_tree)
    for reads, _ in ran.stages.values():
        states = {k: v for k, v in reads.states.items() if k not in made and not (is_base and k[0] == ".")}
        yield replace(reads, states=states)


def _made_in_tree(ran: Ran) -> set[str]:
    """Gives the files, and the folders on the way to them."""
    files = [Path(name) for name in ran.as_need.made if name[0] == "."]
    return {f"./{path}" for file in files for path in (file, *list(file.parents)[:-1])}

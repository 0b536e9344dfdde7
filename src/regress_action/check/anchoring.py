"""Times the head in pairs against an anchor, which shows creep that no single change's check can."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass

from regress_action import progress
from regress_action.baselines.stored import Baselines
from regress_action.check.allowances import Allowances, Sources
from regress_action.check.anchored_case import Sides, not_timed, other_definition, timings_of
from regress_action.check.anchors import Anchor
from regress_action.check.base import Base
from regress_action.check.change import Change
from regress_action.check.machine import Machine
from regress_action.check.other_commits import run_what_builds
from regress_action.engine.checkout import Checkout
from regress_action.engine.pairing import compare_runs
from regress_action.engine.running import Ran
from regress_action.engine.scheduling import Runs, on_each_device
from regress_action.judge import creep
from regress_action.judge.accepting import Acceptance
from regress_action.judge.paired import Paired
from regress_action.judge.sequential import share_of
from regress_action.model.changes import PullTexts
from regress_action.model.errors import RegressError
from regress_action.model.results import Anchored, CaseKey, Metric
from regress_action.model.verdicts import CaseVerdict, Report

Timing = tuple[CaseKey, str]
Wanted = Mapping[CaseKey, list[Metric]]


@dataclass(frozen=True)
class Ratios:
    """What the pairs against an anchor gave. A case that could not be timed is `skipped`, with the reason."""

    report: Report
    anchored: Mapping[CaseKey, list[Anchored]]
    accepted_by: Mapping[CaseKey, list[PullTexts]]
    """It has only the cases that were timed."""

    def allowed(self, key: CaseKey, metric: str) -> float:
        return next(one.allowed for one in self.anchored[key] if one.metric == metric)


@dataclass(frozen=True)
class _Timed:
    verdict: CaseVerdict
    anchored: tuple[Anchored, ...] = ()
    cured: Collection[str] = ()
    accepted_by: Sequence[PullTexts] = ()


@dataclass(frozen=True)
class Anchoring:
    head: Checkout
    runs: Runs
    baselines: Baselines
    sources: Sources

    def find_creep(self, anchor: Anchor) -> Ratios:
        timed = self._against(anchor, {key: timings_of(ran) for key, ran in self.runs.items()}, False)
        report = Report(
            base=self.head.git.describe(anchor.commit),
            base_name=anchor.name,
            head=self.head.git.describe(str(self.head.commit)),
            cases=[one.verdict for one in timed.values()],
        )
        pulls = {key: list(one.accepted_by) for key, one in timed.items() if one.anchored}
        return Ratios(report, {key: list(one.anchored) for key, one in timed.items()}, pulls)

    def is_cured(self, good: str, names: Mapping[CaseKey, Collection[str]]) -> bool:
        """Whether these timings are all as good again as at that commit. One that is gone counts as cured."""
        if not all(self.runs[key].has_run for key in names):
            return False
        wanted = {key: [one for one in timings_of(self.runs[key]) if one.name in names[key]] for key in names}
        timed = self._against(Anchor(good), wanted, True)
        for case in (one.verdict for one in timed.values() if one.verdict.skip_reason):
            progress.warn(f"Could not tell whether {case.id} is cured, as {case.skip_reason}")
        return all(one.name in timed[key].cured for key, some in wanted.items() for one in some)

    def _against(self, anchor: Anchor, wanted: Wanted, has_issue: bool) -> dict[CaseKey, _Timed]:
        wanted = {key: metrics for key, metrics in wanted.items() if metrics}
        try:
            found = self._timed(anchor, wanted, has_issue) if wanted else {}
        except RegressError as error:  # Whatever is wrong with an old commit, tonight's results stand.
            found = dict.fromkeys(wanted, f"the comparison could not be made: {error.message}")
        return {
            key: _Timed(not_timed(key, one)) if isinstance(one := found[key], str) else one for key in wanted
        }

    def _timed(self, anchor: Anchor, wanted: Wanted, has_issue: bool) -> Mapping[CaseKey, _Timed | str]:
        """Gives the reason for a case that is not timed."""
        base = Base.load(
            self.head, self.head.git.resolve(anchor.commit), self.baselines, {t for _, t in wanted}
        )
        lacking = "the anchor has no such case" if base.suite.cases else "the anchor has no valid suite"
        problems = {key: lacking for key in wanted if key not in base.suite.by_key}
        # An edit of the case may be what cures creep that has an issue.
        for old in () if has_issue else base.cases(wanted):
            if keys := other_definition(old, self.runs[old.key].case):
                problems[old.key] = f"its definition differs at the anchor, in {keys}"
        if not (cases := base.cases(key for key in wanted if key not in problems)):
            return problems
        progress.say(f"Measuring the anchor, {base.commit[:7]}")
        allowances = Allowances(self.head, base.commit, self.sources)
        machine = Machine(Change(self.head, base.commit))
        with closing(self.head.at(base.commit, base.suite, base.restore, base.config)) as checkout:
            olds, unbuilt = run_what_builds(checkout, cases, "Anchor", 1, supplied=base.kept_compile)
            problems |= {key: f"the anchor does not build: {why}" for key, why in unbuilt.items()}
            found = {
                key: Sides.of(olds[key], self.runs[key], wanted[key], machine)
                for key in wanted
                if key not in problems
            }
            problems |= {key: one for key, one in found.items() if isinstance(one, str)}
            sides = {key: one for key, one in found.items() if isinstance(one, Sides)}
            return {**problems, **self._paired(anchor, sides, base.renamed, allowances, has_issue)}

    def _paired(
        self,
        anchor: Anchor,
        sides: Mapping[CaseKey, Sides],
        renamed: Mapping[CaseKey, CaseKey],
        allowances: Allowances,
        has_issue: bool,
    ) -> dict[CaseKey, _Timed]:
        """Pairs are judged net of what was accepted. The API is asked about that only where it can matter."""
        lines: dict[CaseKey, dict[str, list[Acceptance]]] = {key: {} for key in sides}
        # They are counted over the suite, so that the bound on false alarms holds for all shards together.
        count = sum(bool(case.spec.run) for case in self.head.suite.cases)

        def take(timings: Collection[Timing], is_second: bool) -> dict[Timing, Paired]:
            accepted, asked = allowances.all if is_second or has_issue else allowances.at_hand, set(timings)

            def paired(head: Ran) -> dict[Timing, Paired]:
                key, own = head.case.key, sides[head.case.key]
                metrics = [one for one in own.metrics if (key, one.name) in asked]
                named = creep.accepting(accepted, (key, renamed.get(key, key)), own.metrics)
                lines[key] |= {one.name: named[one.name] for one in metrics}
                if own.is_twin:
                    return {}
                allowed = {one.name: own.allowed(one.name, named[one.name]) for one in metrics}
                pairing = compare_runs(own.old, head, metrics, cases=count, allowed=allowed)
                return {(key, name): one for name, one in pairing.found.items()}

            heads = [sides[key].head for key in dict.fromkeys(key for key, _ in timings)]
            return {timing: one for some in on_each_device(paired, heads) for timing, one in some.items()}

        timings = [(key, one.name) for key, own in sides.items() for one in own.metrics]
        found = creep.confirmed(take, timings, creep.is_cured if has_issue else creep.is_creep)
        timed = {}
        for key, own in sides.items():
            pairs = {one.name: found[key, one.name] for one in own.metrics if (key, one.name) in found}
            verdict = own.verdict(pairs, lines[key])
            anchored = tuple(
                Anchored(
                    metric=row.name,
                    commit=anchor.commit,
                    name=anchor.name,
                    change=round(row.change or 0, 6),
                    interval=row.interval,
                    pairs=row.pairs,
                    verdict=row.verdict,
                    allowed=round(share_of(own.allowed(row.name, lines[key][row.name]), row.better), 6),
                )
                for row in verdict.metrics
            )
            cured = [row.name for row in verdict.metrics if own.is_twin or creep.is_cured(pairs[row.name])]
            kept = allowances.to_remember(line for some in lines[key].values() for line in some)
            timed[key] = _Timed(verdict, anchored, cured, kept)
        return timed

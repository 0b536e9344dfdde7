"""Names what a case took that differs from what its base took."""

import os
import shlex
from pathlib import Path

from regress_action.check.change import Change
from regress_action.engine.outside import in_working_tree
from regress_action.engine.running import Ran
from regress_action.judge.evidence import Evidence
from regress_action.judge.inputs import other_inputs, shown
from regress_action.masking import masked
from regress_action.model.paths import is_document
from regress_action.model.results import OURS, CaseResult
from regress_action.model.verdicts import CaseVerdict
from regress_action.suite.model import Case
from regress_action.suite.schema import NOT_INPUTS
from regress_action.toolchains.installing import projects_of

_MOST = 20


def outside_changes(base: CaseResult, evidence: Evidence, has_own_change: bool) -> list[str]:
    """A case that has changed, or fails, reads other files of the machine. Those have not changed."""
    head, others = evidence.head, other_inputs(base, evidence.head)
    installed = {name for inputs in head.inputs.values() for name in inputs.installed}
    # A folder's digest also changes with which of its files are read.
    same_files = {name for inputs in base.inputs.values() for name in inputs.digests if name[-2:] != "/*"}
    certain = [
        words
        for name, words in others.items()
        if not name.startswith(("/", OURS)) or name in installed or name in same_files
    ]
    is_explained = has_own_change or certain or head.failure or head.flaky
    return [*(certain if is_explained else others.values()), *evidence.other_surroundings]


def changed_inputs(head: Ran, before: Case | None, evidence: Evidence, change: Change) -> list[str]:
    """`before` is the base's case."""
    if before is None:
        return []
    spec, result, now = head.case.spec, evidence.stored or evidence.here, ""
    keys = [
        name for name, value in spec if name not in NOT_INPUTS and value != getattr(before.spec, name, None)
    ]
    found = [f"{name.replace('_', '-')} in {head.case.file}" for name in keys]
    if result and result.toolchain and head.result.toolchain not in ("", result.toolchain):
        name, _, version = head.result.toolchain.rpartition(" ")
        now = version if result.toolchain.startswith(f"{name} ") else head.result.toolchain
        found.append(f"{result.toolchain} → {now}")
    read = {name[2:] if name[0] == "." else in_working_tree(head.checkout, name) for name in head.states}
    files = sorted(
        name
        for name in read - {None, str(head.checkout.config)}
        if name
        and change.touches(name)
        and (name in change.files or os.path.lexists(head.checkout.root / name))
    )
    if unseen := _unseen_folders(head):
        files += sorted(
            name
            for name in change.files
            if any(map(Path(name).is_relative_to, unseen))
            and not is_document(name)
            and name != str(head.checkout.config)
        )
    outside = outside_changes(result, evidence, bool(found or files)) if result else []
    # What a step rewrites differs in every run, so it is worth naming only where nothing else has changed.
    rewritten = {
        shown(name) for reads, _ in head.stages.values() for name in reads.rewritten if found or files
    }
    outside = [words for words in outside if words != now and words not in rewritten]
    names = [
        masked(name.encode(errors="replace").decode())[:200]
        for name in dict.fromkeys([*found, *files, *outside])
    ]
    return names[:_MOST] + [f"{len(names) - _MOST} more"] * (len(names) > _MOST)


def _unseen_folders(head: Ran) -> list[Path]:
    """Any file in these may be an input: an install is never watched, and a step may not have been."""
    if head.unwatched:
        return [Path()]
    checkout = head.checkout
    specs = (checkout.suite.toolchains[name] for name in head.case.toolchains)
    folders = (folder for spec in specs for folder in projects_of(spec, checkout.folder))
    return [Path(os.path.relpath(folder, checkout.root)) for folder in folders]


def release_bisection(head: Ran, base: CaseResult, verdict: CaseVerdict) -> str:
    """Gives the command that finds the release to blame, where the toolchain is now another release."""
    case, (package, _, old) = head.case, base.toolchain.rpartition(" ")
    name, config = case.spec.toolchain, head.checkout.config
    if not (name and head.checkout.suite.toolchains[name].pip and package) or (
        verdict.failure and verdict.failure.cause == "toolchain"
    ):
        return ""
    now, _, new = head.job.toolchain.description.rpartition(" ")
    if now != package or new == old:
        return ""
    worse = [
        row for row in verdict.metrics if row.gate and row.verdict == "regressed" and not verdict.fails_anew
    ]
    words = ["regress", "bisect", case.id, "--toolchain", name, "--good", old]
    words += ["--bad", new] * bool(head.checkout.working_tree)
    words += ["--metric", max(worse, key=lambda row: abs(row.change or 0)).name] if worse else []
    words += ["--target", case.target] * verdict.has_other_targets + ["-c", str(config)] * (
        config != Path("regress.yml")
    )
    return shlex.join(words)

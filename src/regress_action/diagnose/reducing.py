"""The `reduce` hook: another tool shrinks the reproducer's model while the failure stays the same."""

import os
import shlex
import shutil
import sys
import tempfile
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from regress_action.diagnose.reproducer import Reproducer
from regress_action.disk import emptied
from regress_action.engine.running import Ran
from regress_action.judge.signatures import signature
from regress_action.model.keys import key_of
from regress_action.model.results import Failure
from regress_action.process import children
from regress_action.process.failures import failure_of

_NO_LIMIT = 1e8


def replayed(script: Path, environ: Mapping[str, str]) -> Failure | None:
    output = children.run(children.Launch([str(script)], environ, timeout=_NO_LIMIT))
    return failure_of("run", output, _NO_LIMIT) if output.status else None


def reduce(ran: Ran, reproducer: Reproducer, seconds: float) -> str:
    """Gives a sentence on how it went. The model is replaced only by one that fails in the same way."""
    job, name = ran.job, ran.kind.model()
    failure = replayed(reproducer.script, job.workspace.environ)
    if not name or not failure or not reproducer.copy_of(name).is_file():
        return "`reduce` did not run: the reproducer has no model file, or does not fail."
    model, work = reproducer.copy_of(name), emptied(job.place / "reduce")
    candidate, test = work / model.name, work / "still-fails"
    shutil.copyfile(model, candidate)
    source = str(Path(__file__).parents[2])
    code = f"import sys; sys.path.insert(0, {source!r}); import {__name__} as m; m.test()"
    argv = [sys.executable, "-c", code, str(reproducer.folder), str(model), key_of(signature(failure))]
    test.write_text(f'#!/bin/sh\nexec {shlex.join(argv)} "$@"\n')
    test.chmod(0o755)
    job = replace(
        job, case=job.case.changed(env=job.case.spec.env | {"input": str(candidate), "test": str(test)})
    )
    step = job.command(ran.case.spec.reduce or "")
    environ = job.environ | {"PWD": str(work), "suite": str(job.folder)}
    argv = [str(job.folder / step.argv[0]) if "/" in step.argv[0] else step.argv[0], *step.argv[1:]]
    output = children.run(children.Launch(argv, environ, str(work), seconds))
    before, after = model.stat().st_size, candidate.stat().st_size if candidate.is_file() else None
    if after is None or after >= before:
        problem = f": {failure_of('run', output, seconds).message}" if output.status else ""
        return f"`reduce` did not shrink {model.name}{problem}."
    if children.run(children.Launch([str(test)], environ, str(work), _NO_LIMIT)).status:
        return f"What `reduce` left does not fail in the same way, so {model.name} is kept whole."
    model.unlink()
    shutil.copyfile(candidate, model)
    return f"`reduce` shrank {model.name} from {before:,} to {after:,} bytes."


def test() -> None:
    """`$test [FILE]`: exits 0 where the file, by default the model's name in this folder, fails as before."""
    folder, model, wanted, *given = sys.argv[1:]
    with tempfile.TemporaryDirectory() as scratch:
        copy = Path(shutil.copytree(folder, Path(scratch, "copy"), symlinks=True))
        replaced = copy / os.path.relpath(model, folder)
        replaced.unlink()
        shutil.copyfile(given[0] if given else replaced.name, replaced)
        failure = replayed(copy / "repro.sh", os.environ)
    sys.exit(0 if failure and key_of(signature(failure)) == wanted else 1)

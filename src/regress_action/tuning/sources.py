"""The digest of a search's sources. Journals hold it, so it must stay what the first release made."""

import os
import re
import shlex
from collections.abc import Mapping

from regress_action.engine.running import Ran
from regress_action.kinds.workers import WorkerKind
from regress_action.model.keys import key_of
from regress_action.model.steps import Step
from regress_action.process.guessing import expanded, words_of
from regress_action.resources import PACKAGE

_WRITES = re.compile(r"""(?:>\s*|(?:\btee(?:\s+-a)?|\s-o)\s+)(?:(["'])(.+?)\1|([^\s"';|&<>()]+))""")
# That release counted its own worker among them, at another path and with these digests.
_FIRST_WORKERS = {
    "concrete": "03b26525f696898bb848460c9fe240adfae05118c595a077c52c747a33cd8dba",
    "rknn": "892cd492eff8978e84fbbc96bd85f5c9595ba381f34a2b082292620ccf0c49f4",
}


def digest_of_sources(untuned: Ran) -> str:
    job, digests = untuned.job, untuned.job.workspace.cache.digests
    words = [word for taken in untuned.trail for word in _read_by(taken.step, job.launch(taken.step).environ)]
    paths = {
        word: job.folder / word for word in words if not word.startswith(("-", "/dev/", "/proc/", "/sys/"))
    }
    named = {
        word: path
        for word, path in paths.items()
        if os.path.isfile(path)
        and not path.is_relative_to(job.workspace.work)
        and not os.access(path, os.X_OK)
    }
    files = {job.portable(name): digests.of(path) for name, path in (job.files | named).items()}
    if isinstance(kind := untuned.kind, WorkerKind) and files.pop(job.portable(str(kind.worker)), ""):
        name = kind.worker.parent.name
        files[job.portable(f"{PACKAGE}/workers/{name}_worker.py")] = _FIRST_WORKERS.get(name, "")
    return key_of(files)


def _read_by(step: Step, environ: Mapping[str, str]) -> list[str]:
    written = {
        found[2] or found[3]
        for found in _WRITES.finditer(expanded(step.script or shlex.join(step.argv), environ))
    }
    return [word for word in words_of(step, environ) if word not in written]

"""A case's compile: done, or taken from the cache or from another machine."""

import shutil
import threading
from collections.abc import Sequence
from pathlib import Path

from regress_action import __version__
from regress_action.cache.digests import files_under
from regress_action.cache.entries import emptied, key_of, remove
from regress_action.cache.relocation import mentions, relocate
from regress_action.engine import provenance
from regress_action.engine.fingerprints import fingerprint, named_files, surroundings, tool_parts
from regress_action.engine.steps import Stepper
from regress_action.model.results import FORMAT, Document, Failure, read
from regress_action.model.steps import Step
from regress_action.readers import Reading

AREA = "compiles"
_RECORD = "compile.json"
_FILES_NAMED = 50


class Compiled(Document):
    """`compile.json`, beside `out/`."""

    format: int = FORMAT
    failure: Failure | None = None
    flags: list[str] = []
    toolchain: str = ""
    readings: list[Reading] = []
    facts: dict[str, str] = {}
    breakdowns: dict[str, dict[str, float]] = {}
    costs: dict[str, float] = {}
    places: list[str] = []
    """`$out` and the root, as they were."""


class Compilation:
    def __init__(self, stepper: Stepper) -> None:
        self._stepper, self._job, self._kind = stepper, stepper.job, stepper.kind
        self.record = Compiled()
        self.key = ""
        self.is_fresh = False
        self.steps: Sequence[Step] = ()
        self.surroundings: dict[str, str] = {}
        self._entry: Path | None = None
        self._restoring = threading.Lock()  # The cases that need this one ask for it at once.

    def obtain(self, cached: bool) -> None:
        job = self._job
        emptied(job.place)
        job.out.mkdir()
        self._entry, self.is_fresh = None, False
        if cached and (entry := job.revision.supplied(job.case)) and self._adopt(entry):
            return
        job.begin(running=False)
        self.steps = self._kind.compile_steps()
        job.revision.inputs.update(path.resolve() for path in named_files(job, self.steps).values())
        if job.revision.head:
            provenance.check_tools(
                job.revision, job.toolchain, tool_parts(job, self.steps, every_target=False), failed=False
            )
        self.surroundings = surroundings(job, self.steps)
        keys = self._keys() if self.steps and self._kind.knows_compile_inputs() else []
        if not (cached and any(map(self._found, keys))):
            self._compile()
            if keys and files_under(job.out):
                self._store(*keys)

    def _keys(self) -> list[str]:
        """The second is for outputs that name the folders they were made in."""
        job, spec = self._job, self._job.case.spec
        reading = spec.model_dump(include={"read"}), sorted(spec.metrics), spec.run is None
        key = fingerprint(job, self.steps, __version__, reading, job.workspace.cpu_features)
        return [key, key_of(key, self._places)]

    @property
    def _places(self) -> list[str]:
        return [str(self._job.out), str(self._job.revision.view)]

    def _found(self, key: str) -> bool:
        entry = self._job.workspace.cache.find(AREA, key)
        record = read(Compiled, entry / _RECORD) if entry else None
        if record is None or record.costs.get("compile_s", 0) > self._job.case.spec.timeout:
            return False
        self.record, self.key, self._entry = record, key, entry
        self._stepper.note(self.steps)
        return True

    def _adopt(self, entry: Path) -> bool:
        record, job = read(Compiled, entry / _RECORD), self._job
        self._entry = entry
        self.restore()
        files = files_under(job.out)
        for old, new in zip(record.places, self._places, strict=False):
            if not relocate(files, old, new, [old] if new == str(job.out) else [], job.workspace.environ):
                emptied(job.out)
                return False
        self.record, job.flags = record, record.flags
        return True

    def _compile(self) -> None:
        job = self._job
        outputs = [self._stepper.run("compile", step) for step in self.steps]
        observed = self._kind.read_compile(outputs)
        sizes = {str(file.relative_to(job.out)): float(file.lstat().st_size) for file in files_under(job.out)}
        self.record = record = Compiled(
            flags=job.flags,
            toolchain=job.toolchain.description,
            readings=observed.readings,
            facts=observed.facts,
            breakdowns=observed.breakdowns,
            places=self._places,
        )
        self.is_fresh = True
        if outputs:
            record.readings.insert(0, Reading("size_bytes", sum(sizes.values()), "B", "lower", exact=True))
            record.breakdowns["size_bytes"] = dict(sorted(sizes.items(), key=lambda s: -s[1])[:_FILES_NAMED])
            record.costs["compile_s"] = sum(output.wall_s for output in outputs)
            record.costs["peak_rss_bytes"] = max(output.peak_rss_bytes for output in outputs)

    def _store(self, anywhere: str, here: str) -> None:
        job = self._job
        is_bound = any(mentions(file, self._places) for file in files_under(job.out))
        self.key = here if is_bound else anywhere
        job.workspace.cache.ensure(AREA, self.key, self.save)

    def save(self, entry: Path, failure: Failure | None = None) -> None:
        self.restore()
        shutil.copytree(self._job.out, entry / "out", symlinks=True)
        record = self.record.model_copy(update={"failure": failure})
        (entry / _RECORD).write_text(record.model_dump_json(), "utf-8")

    def restore(self) -> None:
        """Fills `$out`. A case that is only compiled never needs it."""
        with self._restoring:
            entry, self._entry = self._entry, None
            if entry:
                remove(self._job.out)
                shutil.copytree(entry / "out", self._job.out, symlinks=True)

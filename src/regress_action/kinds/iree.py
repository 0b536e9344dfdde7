"""The `iree` kind: compile a model, run it once for its outputs, and time it."""

import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import cast

from pydantic import Field

from regress_action.kinds.base import CaseFailedError, Kind, Observed, Output, Step, TensorFile
from regress_action.readers import Reading
from regress_action.suite.files import FileSpec, RunSpec
from regress_action.suite.schema import CaseSpec
from regress_action.suite.values import Words
from regress_action.units import factor

_DRIVERS = {"cuda": "cuda", "rocm": "hip", "vulkan": "vulkan"}
_STATISTICS = "--iree-scheduling-dump-statistics"
_SOURCES = "--iree-hal-dump-executable-sources-to"
_BINARIES = "--iree-hal-dump-executable-binaries-to"


class IreeRun(RunSpec):
    function: str = Field("main", description="The function to call.")
    device: str | None = Field(None, description="IREE's `--device`; by default it follows the target.")
    args: Words = Field([], description="More arguments for `iree-run-module` and `iree-benchmark-module`.")
    benchmark: bool = Field(True, description="Measure `latency`.")


class IreeSpec(CaseSpec):
    model: FileSpec = Field(description="The MLIR file.")
    run: IreeRun | None = Field(None, description="How to run it. Without this it is only compiled.")


def without(flags: Sequence[str], *names: str) -> list[str]:
    """Drops the flags that regress sets too, in either form: `NAME=VALUE` or `NAME VALUE`."""
    dropped = {name.lstrip("-") for name in names}
    kept, rest = [], iter(flags)
    for flag in rest:
        name, equals, _ = flag.partition("=")
        if not flag.startswith("-") or name.lstrip("-") not in dropped:
            kept.append(flag)
        elif not equals:
            next(rest, None)
    return kept


class IreeKind(Kind):
    spec_type = IreeSpec

    @property
    def spec(self) -> IreeSpec:
        return cast(IreeSpec, self.job.case.spec)

    @property
    def run(self) -> IreeRun:
        assert self.spec.run
        return self.spec.run

    def model(self) -> str:
        return self.job.file(self.spec.model)

    def compile_steps(self) -> list[Step]:
        statistics = [f"{_STATISTICS}-format=json", f"{_STATISTICS}-file={self.job.scratch}/statistics.json"]
        return [self._compile(self.model(), self.job.out / "module.vmfb", statistics)]

    def read_compile(self, outputs: Sequence[Output]) -> Observed:
        try:
            statistics = json.loads((self.job.scratch / "statistics.json").read_bytes())["stream-aggregate"]
        except (OSError, ValueError):
            return Observed()  # The user's flags stop, or start, the compile on one side of scheduling.
        count = statistics["execution"]["dispatch-count"]
        return Observed([Reading("dispatch_count", count, better="lower", exact=True)])

    def run_steps(self) -> list[Step]:
        outputs = [f"--output=@{output.path}" for output in self._outputs()]
        return [Step([self._tool("iree-run-module"), *self._run_arguments(), *outputs])]

    def read_run(self, outputs: Sequence[Output]) -> Observed:
        return Observed(outputs=self._outputs())

    def timed_step(self) -> Step | None:
        if not self.run.benchmark:
            return None
        # Many short processes say more than one long one, whose repetitions are not independent.
        options = ["--benchmark_min_time=0.05s", *self._run_arguments(), "--benchmark_format=json"]
        return Step([self._tool("iree-benchmark-module"), *options])

    def read_timed(self, output: Output) -> Observed:
        try:
            row = json.loads(output.stdout)["benchmarks"][0]
        except (ValueError, LookupError):
            raise CaseFailedError("iree-benchmark-module printed no result") from None
        milliseconds = row["real_time"] * (factor(row["time_unit"], "ms") or 1)
        return Observed([Reading("latency", milliseconds, "ms", "lower")])

    def lacks_device(self, output: Output) -> bool:
        return "UNAVAILABLE;" in output.stderr and not self._device().startswith("local")

    def diagnose(self, output: Output) -> str | None:
        status = re.search(r"^\S+:\d+: ([A-Z_]{5,}; .*)", output.stderr, re.MULTILINE)
        return status[1] if status else None

    def split_steps(self, folder: Path) -> list[Step]:
        flags = [f"{_SOURCES}={folder}", "--compile-to=executable-configurations"]
        return [self._compile(self.model(), self.job.scratch / "split.mlir", flags)]

    def part_steps(self, folder: Path) -> dict[str, Step]:
        flags = ["--compile-from=executable-sources"]
        return {
            source.stem.removeprefix("module_"): self._compile(str(source), source.with_suffix(".vmfb"), flags)
            for source in sorted(folder.glob("*.mlir"))
        }

    def size_steps(self, folder: Path) -> list[Step]:
        return [self._compile(self.model(), self.job.scratch / "sized.vmfb", [f"{_BINARIES}={folder}"])]

    def _compile(self, source: str, output: Path, own_flags: Sequence[str]) -> Step:
        flags = without(self.job.flags, "-o", *(flag.partition("=")[0] for flag in own_flags))
        # The source's path ends up in the module, so one that differs between machines must not be passed.
        piped = source if Path(source).is_absolute() else None
        argv = [self._tool("iree-compile"), "-" if piped else source, *flags, *own_flags, "-o", str(output)]
        return Step(argv, stdin=piped)

    def _tool(self, name: str) -> str:
        """The real program, as pip's wrapper around it adds start-up time and hides signals."""
        command = Path(self.job.tool(name))
        package = "compiler/_mlir_libs" if name == "iree-compile" else "_runtime_libs"
        real = command.resolve().parent.parent.glob(f"lib/python*/site-packages/iree/{package}/{name}")
        return str(next(real, command))

    def _device(self) -> str:
        return self.run.device or _DRIVERS.get(self.job.case.target_spec.device, "local-sync")

    def _run_arguments(self) -> list[str]:
        own = without([self.job.expand(word) for word in self.run.args], "--output", "--expected_output")
        arguments = [f"--module={self.job.out}/module.vmfb", f"--function={self.run.function}"]
        if not any(word.startswith("--device=") for word in own):
            arguments.append(f"--device={self._device()}")
        for tensor in map(self.job.tensor, self.run.inputs):
            arguments.append(f"--input={tensor.raw_type + '=' if tensor.is_raw else ''}@{tensor.path}")
        return arguments + own

    def _outputs(self) -> list[TensorFile]:
        files = []
        for index, expected in enumerate(self.run.expect):
            raw_type = expected.type if expected.type and expected.type.endswith("bf16") else None
            files.append(TensorFile(f"{self.job.scratch}/output_{index}.{'bin' if raw_type else 'npy'}", raw_type))
        return files

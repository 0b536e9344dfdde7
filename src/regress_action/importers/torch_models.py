"""IREE's `torch_models` format: a file for each test, which names the files of its modules."""

import re
from pathlib import Path
from typing import Any, Literal

from regress_action.importers.conversion import CPU_TARGET, Conversion, Entry, module_name
from regress_action.importers.sources import Source, nearby, shown
from regress_action.model.errors import UsageError

_DEVICES = {"hip": "rocm", "rocm": "rocm", "cuda": "cuda", "vulkan": "vulkan", "vulkan-spirv": "vulkan"}
_MACHINE = re.compile(r"mi\d+\w*|gfx\w+|w\d{4}|rdna\d|sm_\d+")


class _Module(Source):
    mlir: str
    compiler_flags: list[str] = []


class _Weights(Source):
    type: Literal["url", "random"]
    scope: str
    url: str = ""
    module: str = ""
    seed: int = 0


class _Argument(Source):
    value: str | None = None
    url: str | None = None


class _Test(Source):
    type: Literal["quality", "benchmark", "compstat"]
    markers: list[str] = []
    module: str = ""
    modules: list[str] = []
    weights: list[_Weights] = []
    inputs: list[_Argument] = []
    expected_outputs: list[_Argument] = []
    run_args: list[str] = []


def convert(file: Path, conversion: Conversion) -> set[Path]:
    """Gives the files of the modules that the test uses."""
    test = conversion.read(file, _Test)
    paths = [_module_file(file, name) for name in test.modules or [test.module]]
    first, *others = (_module(path, conversion) for path in paths)
    target, spec = _target(file, test, first["flags"], conversion)
    case: Entry = {"targets": [target], **first, "modules": {}}
    for path, module in zip(paths[1:], others, strict=True):
        case["modules"][module_name(path.stem, case["modules"])] = module
    if test.type != "compstat":
        inputs, outputs = ([(a.value, a.url) for a in side] for side in (test.inputs, test.expected_outputs))
        case |= conversion.run(file, test.run_args, inputs, outputs)
        case["run"] |= {"weights": _weights(test), "benchmark": None if test.type == "benchmark" else False}
    if any(weights.type == "random" for weights in test.weights):
        conversion.note(file, "The values of random weights: the same seed gives other numbers here")
    conversion.add(file, f"{file.parent.name}-{file.stem}", case, {target: spec})
    return set(paths)


def _module_file(test: Path, name: str) -> Path:
    found = nearby(test, f"{name.removesuffix('.json')}.json")
    if not found:
        raise UsageError(
            f"{shown(test)}: no folder above it holds its module, {name}.json.",
            "Import it from a whole copy of the suite. Nothing was imported.",
        )
    return found.resolve()


def _module(path: Path, conversion: Conversion) -> Entry:
    module = conversion.read(path, _Module)
    return {"model": module.mlir, "flags": conversion.flags(path, module.compiler_flags)}


def _target(file: Path, test: _Test, flags: list[str], conversion: Conversion) -> tuple[str, Entry]:
    """Markers choose the machine that a test runs on, as a target does."""
    backends = re.findall(r"--iree-hal-target-(?:device|backends)=([\w-]+)", " ".join(flags))
    device = next((_DEVICES[word] for word in [*backends, *test.markers] if word in _DEVICES), "cpu")
    machine = next(filter(_MACHINE.fullmatch, test.markers), device)
    for marker in test.markers:
        if marker not in (machine, "cpu", "local-task", "local-sync", *_DEVICES):
            conversion.note(file, f"The marker `{marker}`: select cases by name, with -k")
    return (CPU_TARGET, {}) if device == "cpu" else (machine, {"device": device})


def _weights(test: _Test) -> dict[str, list[Any]]:
    scopes: dict[str, list[Any]] = {}
    for weights in test.weights:
        files = scopes.setdefault(weights.scope, [])
        if weights.type == "url":
            files.append(weights.url)
        elif not any(isinstance(other, dict) for other in files):  # One seed fills every module's weights.
            files.append({"random": weights.seed})
    return scopes

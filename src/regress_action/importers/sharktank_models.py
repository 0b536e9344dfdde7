"""IREE's `sharktank_models` format: quality tests, and benchmarks that use what those compile.

A file's name ends in `_cpu` or `_rocm`. The machine and its chip come from the environment, so each
machine that the files name becomes a target.
"""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from regress_action.importers.conversion import CPU_TARGET, Conversion, Entry, module_name
from regress_action.importers.sources import Source, nearby, shown
from regress_action.model.errors import UsageError

_CHIPS = {"mi250": "gfx90a", "mi300": "gfx942", "mi308": "gfx942", "mi325": "gfx942", "mi355": "gfx950"}
_CHIPS |= {"w7900": "gfx1100"}
_DEFAULT_MACHINE = "mi300"
_CHIP_FLAG = "--iree-rocm-target=${chip}"
_TUNING_FLAG = "--iree-codegen-transform-dialect-library"


class _Argument(Source):
    source: str | None = None
    value: str | None = None


class _Quality(Source):
    mlir: str
    compiler_flags: list[str] = []
    pipeline_mlir: str | None = None
    pipeline_compiler_flags: list[str] = []
    add_pipeline_module: bool = False
    tuner_file: dict[str, str] = {}
    real_weights: str | None = None
    custom_real_weights_group: str = ""  # Only shares a download, as the cache does for every URL.
    device: str = ""
    run_function: str = ""
    inputs: list[_Argument] = []
    outputs: list[_Argument] = []
    threshold_args: list[str] = []
    compile_only: bool = False
    run_test_expecting_to_fail: bool = False
    compile_chip_expecting_to_fail: list[str] = []


class _Benchmark(Source):
    function_run: str
    device: str = ""
    inputs: list[str] = []
    benchmark_flags: list[str] = []
    specific_chip_to_ignore: list[str] = []
    modules: list[str] = []
    mlir_file_name: str = ""
    compile_flags: list[str] = []
    # These only say where the quality test, or this one, leaves its files.
    compilation_required: bool = False
    compiled_file_name: str = ""
    real_weights_file_name: str = ""


def machines_in(files: Iterable[Mapping[str, Any]]) -> list[str]:
    tables = (data.get(key) for data in files for key in ("golden_time_ms", "tuner_file"))
    return sorted({machine for table in tables if isinstance(table, dict) for machine in table} - {"cpu"})


def convert_quality(file: Path, conversion: Conversion, machines: Sequence[str]) -> None:
    test = conversion.read(file, _Quality)
    case = _compiles(file, conversion, {"": test}, sorted({_DEFAULT_MACHINE, *machines}), [])
    runs = not test.compile_only and not test.run_test_expecting_to_fail
    if test.pipeline_mlir:
        pipeline = _module(file, conversion, test.pipeline_mlir, test.pipeline_compiler_flags)
        if test.add_pipeline_module or not runs:
            case["modules"]["pipeline"] = pipeline
        else:
            conversion.note(file, "A pipeline that is compiled but never loaded")
    if test.run_test_expecting_to_fail:
        conversion.note(
            file, "A run that is expected to fail, with no message to expect: it is only compiled"
        )
    if runs:
        words = [f"--function={test.run_function}", *_device(test.device), *test.threshold_args]
        inputs, outputs = ([(a.value, a.source) for a in side] for side in (test.inputs, test.outputs))
        case |= conversion.run(file, words, inputs, outputs)
        case["run"] |= {"weights": _weights(file, conversion, [test]), "benchmark": False}
    _add(file, conversion, "quality", case)


def convert_benchmark(file: Path, conversion: Conversion, machines: Sequence[str]) -> None:
    test = conversion.read(file, _Benchmark)
    model, backend = file.parent.name, file.stem.rpartition("_")[2]
    stems = {name: f"{name.removeprefix(f'{model}_')}_{backend}" for name in test.modules} or {"": file.stem}
    parts = {name: conversion.read(_quality_file(file, stem), _Quality) for name, stem in stems.items()}
    own_machines = machines_in([test.model_extra or {}]) or machines or [_DEFAULT_MACHINE]
    case = _compiles(file, conversion, parts, own_machines, test.specific_chip_to_ignore)
    if test.modules:
        pipeline = conversion.external_file(file, test.mlir_file_name)
        if not pipeline:
            conversion.note(file, f"Not imported: `{test.mlir_file_name}` is not in test_suite_files")
            return
        name = module_name("pipeline", case["modules"])
        case["modules"][name] = _module(file, conversion, pipeline, test.compile_flags)
    words = [f"--function={test.function_run}", *_device(test.device), *test.benchmark_flags]
    case |= conversion.run(file, words, [(value, None) for value in test.inputs], [])
    case["run"]["weights"] = _weights(file, conversion, list(parts.values()))
    _add(file, conversion, "benchmark", case)


def _quality_file(benchmark: Path, stem: str) -> Path:
    relative = f"quality_tests/{benchmark.parent.name}/{stem}.json"
    found = nearby(benchmark, relative)
    if not found:
        raise UsageError(
            f"{shown(benchmark)}: no folder above it holds {relative}, which names its model.",
            "Import it from a whole copy of the suite. Nothing was imported.",
        )
    return found.resolve()


def _is_rocm(file: Path) -> bool:
    return file.stem.lower().endswith("_rocm")


def _device(device: str) -> list[str]:
    return [f"--device={device}"] if device else []


def _module(file: Path, conversion: Conversion, model: str, flags: Sequence[str]) -> Entry:
    return {"model": model, "flags": conversion.flags(file, flags) + [_CHIP_FLAG] * _is_rocm(file)}


def _compiles(
    file: Path,
    conversion: Conversion,
    parts: Mapping[str, _Quality],
    machines: Sequence[str],
    ignored_chips: Sequence[str],
) -> Entry:
    """The first part is the case's `model`, and the others are its `modules`."""
    (_, first), *others = parts.items()
    more = {module_name(name, []): part for name, part in others}
    modules = {name: _module(file, conversion, part.mlir, part.compiler_flags) for name, part in more.items()}
    failing = {chip for part in parts.values() for chip in part.compile_chip_expecting_to_fail}
    for chip in sorted(failing):
        conversion.note(
            file, f"A compile that is expected to fail, with no message to expect: left off {chip}"
        )
    targets: dict[str, Entry] = {}
    for machine in machines if _is_rocm(file) else [CPU_TARGET]:
        if _CHIPS.get(machine) in (*failing, *ignored_chips):
            continue
        tuned = {
            name: {"flags": modules[name]["flags"] + flags}
            for name, part in more.items()
            if (flags := _tuning(file, conversion, part, machine))
        }
        overrides = {"flags": _tuning(file, conversion, first, machine), "modules": tuned}
        targets[machine] = {key: value for key, value in overrides.items() if value}
    main = _module(file, conversion, first.mlir, first.compiler_flags)
    return {"targets": targets if any(targets.values()) else list(targets), **main, "modules": modules}


def _tuning(file: Path, conversion: Conversion, test: _Quality, machine: str) -> list[str]:
    name = test.tuner_file.get("cpu" if machine == CPU_TARGET else machine)
    return conversion.flags(file, [f"{_TUNING_FLAG}={name}"]) if name else []


def _weights(file: Path, conversion: Conversion, tests: Sequence[_Quality]) -> list[str]:
    if not all(test.real_weights for test in tests):
        conversion.note(file, "Filler for absent `real_weights`: if the model has any, set `run.weights`")
    return [test.real_weights for test in tests if test.real_weights]


def _add(file: Path, conversion: Conversion, sort: str, case: Entry) -> None:
    if not case["targets"]:
        conversion.note(file, "Not imported: it is left off every chip")
        return
    targets: dict[str, Entry] = {}
    for name in case["targets"]:
        targets[name] = {"device": "rocm", "vars": {"chip": _CHIPS.get(name, name)}} if _is_rocm(file) else {}
        if _is_rocm(file) and name not in _CHIPS:
            conversion.note(file, f"The chip of `{name}` is unknown; set `targets.{name}.vars.chip`")
    conversion.add(file, f"{file.parent.name}-{file.stem}-{sort}", case, targets)

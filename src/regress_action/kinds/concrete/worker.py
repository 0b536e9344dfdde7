"""Compiles, runs or times an FHE circuit with `concrete.compiler`, in the toolchain's own Python.

An action that succeeds ends by writing RESULTS/ACTION.json.
"""

import argparse
import difflib
import hashlib
import importlib
import json
import os
import re
import shutil
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

_INTERFACE = "interface.json"
_LEAST_TIMED_S = 0.05
_ARGUMENT_TYPE = re.compile(r"(?:tensor<((?:\d+x)*))?(?:!FHE\.(eint|esint)<(\d+)>|([su]?i)(\d+)|index)>?")


class RefusedError(Exception):
    """The case asks for something that the circuit or the compiler does not have."""


def _options(concrete: Any, given: dict[str, Any]) -> Any:
    options = concrete.CompilationOptions(concrete.Backend.CPU)
    setters = {name[4:]: getattr(options, name) for name in dir(options) if name.startswith("set_")}
    setters["simulation"] = options.simulation
    choices = {
        "optimizer_strategy": concrete.OptimizerStrategy,
        "optimizer_multi_parameter_strategy": concrete.OptimizerMultiParameterStrategy,
    }
    for name, value in given.items():
        if name not in setters:
            close = difflib.get_close_matches(name, setters, n=1)
            hint = f"did you mean `{close[0]}`?" if close else f"it has {', '.join(setters)}"
            raise RefusedError(f"Concrete has no option `{name}`; {hint}")
        try:
            setters[name](choices[name].__members__[_choice(value)] if name in choices else value)
        except (TypeError, KeyError):
            raise RefusedError(f"Concrete's option `{name}` does not take {json.dumps(value)}") from None
    return options


def _choice(value: Any) -> str:
    return str(value).upper().replace("-", "_")


def _argument_types(module: str) -> dict[str, list[str]]:
    """Of each function in MLIR's own printing. The compiled program keeps no clear argument's true width."""
    functions = re.findall(r'^\s*func\.func (?:\w+ )?@"?([^"(]+)"?(\(.*)', module, re.MULTILINE)
    return {name: re.findall(r"%arg\d+: ([^\s,)]+)", rest) for name, rest in functions}


def _compile(concrete: Any, arguments: argparse.Namespace) -> dict[str, Any]:
    source = arguments.model.read_text("utf-8-sig")
    options = _options(concrete, json.loads(arguments.options))
    types = _argument_types(_parsed(concrete, source, arguments.model))
    if not types:
        raise RefusedError(f"{arguments.model} has no `func.func`, so there is nothing to compile")
    library = arguments.library.resolve()
    runtime = Path(concrete.lookup_runtime_lib())
    # Concrete pastes these paths into a shell command, and the runtime's into the library, whose size
    # would then differ between machines. The runtime is loaded before the library, so it is always found.
    with tempfile.TemporaryDirectory() as work:
        os.chdir(work)
        Path("runtime").symlink_to(runtime.parent)
        compiler = concrete.Compiler("build", f"runtime/{runtime.name}", generate_static_lib=False)
        compiled = compiler.compile(source, options)
        feedback = compiled.get_program_compilation_feedback()
        library.mkdir(parents=True, exist_ok=True)
        for file in (compiled.get_shared_lib_path(), compiled.get_program_info_path()):
            shutil.copy(file, library)
    circuits = feedback.circuit_feedbacks
    interface = {"format": 1, "functions": {circuit.name: types[circuit.name] for circuit in circuits}}
    (library / _INTERFACE).write_text(json.dumps(interface))
    return {
        "program": {
            "complexity": feedback.complexity,
            "p_error": feedback.p_error,
            "global_p_error": feedback.global_p_error,
            "secret_keys_bytes": feedback.total_secret_keys_size,
            "bootstrap_keys_bytes": feedback.total_bootstrap_keys_size,
            "keyswitch_keys_bytes": feedback.total_keyswitch_keys_size,
        },
        "circuits": [
            {
                "name": circuit.name,
                "input_bytes": circuit.total_inputs_size,
                "output_bytes": circuit.total_output_size,
                "crt": circuit.crt_decompositions_of_outputs,
                "memory": circuit.memory_usage_per_location,
                "counts": [[row.operation.name, row.location, row.count] for row in circuit.statistics],
            }
            for circuit in circuits
        ],
    }


def _parsed(concrete: Any, source: str, model: Path) -> str:
    """In MLIR's own printing. The parser calls the model `-`, so its errors are given the file's name."""
    stderr = os.dup(2)
    with tempfile.TemporaryFile("w+", errors="replace") as errors:
        os.dup2(errors.fileno(), 2)
        try:
            return str(concrete.round_trip(source))
        finally:
            os.dup2(stderr, 2)
            errors.seek(0)
            sys.stderr.write(re.sub(r'loc\("-"(:\d+:\d+)\)', lambda at: f"{model}{at[1]}", errors.read()))


def _check_input(index: int, array: Any, mlir_type: str) -> None:
    """Concrete takes any integer, and silently computes with its low bits."""
    if array.dtype.kind == "f" and (array % 1 != 0).any():
        raise RefusedError(f"input {index} is not made of integers, which {mlir_type} needs")
    match = _ARGUMENT_TYPE.fullmatch(mlir_type)
    if not match:
        return
    shape = [int(size) for size in (match[1] or "").split("x")[:-1]]
    if list(array.shape) != shape:
        raise RefusedError(f"input {index} has the shape {list(array.shape)}, but {mlir_type} needs {shape}")
    sort, width = match[2] or match[4] or "si", int(match[3] or match[5] or 64)
    # A plain `i8` has no sign of its own, so either reading of its bits is fine.
    low = 0 if sort in ("eint", "ui") else -(2 ** (width - 1))
    high = 2 ** (width - 1 if sort in ("esint", "si") else width) - 1
    for value in (int(array.min()), int(array.max())) if array.size else ():
        if not low <= value <= high:
            raise RefusedError(
                f"input {index} is out of range: {mlir_type} holds {low} to {high}, not {value}"
            )


def _inputs(arguments: argparse.Namespace) -> list[Any]:
    import numpy

    functions = json.loads((arguments.library / _INTERFACE).read_text())["functions"]
    name = arguments.function
    if name not in functions:
        raise RefusedError(f"there is no function `{name}`; set `function` to one of: {', '.join(functions)}")
    types = functions[name]
    if len(types) != len(arguments.inputs):
        takes = f"{len(types)} argument{'s' * (len(types) != 1)} ({', '.join(types)})"
        raise RefusedError(f"`{name}` takes {takes}, but `inputs` has {len(arguments.inputs)}")
    values = []
    for index, (text, mlir_type) in enumerate(zip(arguments.inputs, types, strict=True)):
        dtype, _, path = text.rpartition("=@")
        array = numpy.asarray(numpy.fromfile(path, dtype)[0] if dtype else numpy.load(path))
        _check_input(index, array, mlir_type)
        values.append(numpy.ascontiguousarray(array, "int64") if array.ndim else int(array))
    return values


def _key_folder(keys: Path) -> str:
    """One for each build of Concrete, so that the base's keys cannot hide a fault in the head's."""
    bindings = Path(sys.modules["mlir._mlir_libs._concretelang"].__file__ or "").parent
    stamps = [(file.name, file.stat().st_size, file.stat().st_mtime_ns) for file in bindings.glob("*.so*")]
    return str(keys / hashlib.sha256(repr(sorted(stamps)).encode()).hexdigest()[:16])


def _prepared(concrete: Any, arguments: argparse.Namespace) -> tuple[Callable[[], Any], Callable[..., Any]]:
    """The call to make, and what turns one of its results back into a value."""
    values = _inputs(arguments)
    library = concrete.Library(str(arguments.library.resolve()))
    info, simulated = library.get_program_info(), arguments.keys is None
    if b"_dfr_" in Path(library.get_shared_lib_path()).read_bytes():
        concrete.init_dfr()  # Otherwise only a compile in the same process starts the dataflow runtime.
    program = concrete.ServerProgram(library, simulated)
    server = program.get_server_circuit(arguments.function)
    if simulated:
        client = concrete.ClientProgram.create_simulated(info).get_client_circuit(arguments.function)
        inputs = [client.simulate_prepare_input(concrete.Value(value), i) for i, value in enumerate(values)]
        return lambda: server.simulate(inputs), client.simulate_process_output
    keyset = concrete.Keyset(info, concrete.KeysetCache(_key_folder(arguments.keys)))
    client = concrete.ClientProgram.create_encrypted(info, keyset).get_client_circuit(arguments.function)
    inputs = [client.prepare_input(concrete.Value(value), i) for i, value in enumerate(values)]
    server_keys = keyset.get_server_keys()
    return lambda: server.call(inputs, server_keys), client.process_output


def _run(concrete: Any, arguments: argparse.Namespace) -> dict[str, Any]:
    import numpy

    call, decrypt = _prepared(concrete, arguments)
    results = call()
    for index, result in enumerate(results):
        value = numpy.asarray(decrypt(result, index).to_py_val()).astype("int64")
        numpy.save(arguments.results / f"output_{index}.npy", value)
    return {"outputs": len(results)}


def _time(concrete: Any, arguments: argparse.Namespace) -> dict[str, Any]:
    call, _ = _prepared(concrete, arguments)
    call()  # The first call also starts threads and plans its transforms.
    start, calls = time.perf_counter(), 0
    while (elapsed := time.perf_counter() - start) < _LEAST_TIMED_S or not calls:
        call()
        calls += 1
    return {"seconds": elapsed / calls}


def _main() -> str | None:
    actions = {"compile": _compile, "run": _run, "time": _time}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("action", choices=actions)
    parser.add_argument("--library", type=Path, required=True, help="the compiled program's folder")
    parser.add_argument("--results", type=lambda text: Path(text).resolve(), required=True)
    parser.add_argument("--model", type=Path)
    parser.add_argument("--options", default="{}", help="as JSON")
    parser.add_argument("--function", default="main")
    parser.add_argument("--keys", type=Path, help="the key cache; without it the run is simulated")
    parser.add_argument("--inputs", nargs="*", default=[], help="each FILE.npy or DTYPE=@FILE")
    arguments = parser.parse_args()
    result_file = arguments.results / f"{arguments.action}.json"
    result_file.unlink(missing_ok=True)
    warnings.filterwarnings("ignore", "pkg_resources")
    try:
        concrete = importlib.import_module("concrete.compiler")
    except ImportError as error:
        return f"cannot import Concrete ({error}); the case's `toolchain` needs concrete-python"
    if not hasattr(concrete, "Compiler"):
        return "this Concrete is too old; use concrete-python 2.9 or newer"
    try:
        result_file.write_text(json.dumps(actions[arguments.action](concrete, arguments)))
    except Exception as error:  # Concrete's errors have no class of their own.
        return " ".join(str(error).split()) or type(error).__name__
    return None


if __name__ == "__main__":
    problem = _main()
    if problem:
        print(f"error: {problem}", file=sys.stderr)
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(1 if problem else 0)  # Concrete's exit hook would turn any status into 0.

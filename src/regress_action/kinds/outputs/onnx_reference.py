"""Runs an ONNX model in onnxruntime on the CPU, and writes OUT_FOLDER/output_N.npy.

usage: onnx_reference.py [--data-dir FOLDER] MODEL OUT_FOLDER INPUT.npy...
"""

import importlib
import sys
from pathlib import Path
from typing import Any

_NUMPY_NAMES = {"float": "float32", "double": "float64"}


def _fitted(array: Any, onnx_type: str) -> Any:
    """Plain numbers in a suite have no type of their own, and IREE takes f32 where the model says f64."""
    name = onnx_type.removeprefix("tensor(").removesuffix(")")
    fitted = array.astype(_NUMPY_NAMES.get(name, name), copy=False)
    return fitted if fitted.dtype.kind == "f" or (fitted == array).all() else array


def _run(model: str, folder: Path, paths: list[str], data: str | None) -> None:
    runtime, numpy = importlib.import_module("onnxruntime"), importlib.import_module("numpy")
    options = runtime.SessionOptions()
    # A reference computes the model as written; fused forms of it are approximations.
    options.graph_optimization_level = runtime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level = 4
    if data:  # Heeded only for a model that is given as bytes.
        options.add_session_config_entry("session.model_external_initializers_file_folder_path", data)
    source = Path(model).read_bytes() if data else model
    session = runtime.InferenceSession(source, options, providers=["CPUExecutionProvider"])
    inputs = session.get_inputs()
    if len(inputs) != len(paths):
        names = ", ".join(item.name for item in inputs)
        raise ValueError(f"it takes {len(inputs)} inputs ({names}), but the case gives {len(paths)}")
    feed = {item.name: _fitted(numpy.load(path), item.type) for item, path in zip(inputs, paths, strict=True)}
    folder.mkdir(parents=True, exist_ok=True)
    for index, output in enumerate(session.run(None, feed)):
        numpy.save(folder / f"output_{index}.npy", output, allow_pickle=False)


def _main(arguments: list[str]) -> str | None:
    data = arguments[1] if arguments[0] == "--data-dir" else None
    model, folder, *paths = arguments[2:] if data else arguments
    try:
        _run(model, Path(folder), paths, data)
    except ImportError:
        return "error: `expect: onnxruntime` needs onnxruntime; add it to the toolchain's `pip`"
    except Exception as error:  # onnxruntime's errors have no common class.
        return f"error: onnxruntime cannot run {Path(model).name}: {' '.join(str(error).split())}"
    return None


if __name__ == "__main__":
    sys.exit(_main(sys.argv[1:]))

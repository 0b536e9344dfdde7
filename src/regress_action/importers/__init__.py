"""Converts the JSON files of IREE's own suites to cases."""

from collections.abc import Sequence
from pathlib import Path

from regress_action.importers import sharktank_models, torch_models
from regress_action.importers.conversion import Conversion
from regress_action.importers.sources import read_json
from regress_action.model.errors import UsageError

MAX_FILES = 5000


def convert(paths: Sequence[Path], suite_folder: Path) -> Conversion:
    files = {file: read_json(file) for file in _json_files(paths)}
    conversion = Conversion(suite_folder)
    machines = sharktank_models.machines_in(data for data in files.values() if isinstance(data, dict))
    modules, used = [], set()
    for file, data in files.items():
        keys = data.keys() if isinstance(data, dict) else set()
        if "type" in keys and keys & {"module", "modules"}:
            used |= torch_models.convert(file, conversion)
        elif "function_run" in keys:
            sharktank_models.convert_benchmark(file, conversion, machines)
        elif "mlir" in keys and keys & {"run_function", "compile_only"}:
            sharktank_models.convert_quality(file, conversion, machines)
        elif "mlir" in keys:
            modules.append(file)
        else:
            conversion.note(file, "Not imported: neither a torch_models nor a sharktank_models file")
    for file in modules:
        if file not in used:
            conversion.note(file, "Not imported: a module that none of these tests uses")
    return conversion


def _json_files(paths: Sequence[Path]) -> list[Path]:
    files: dict[Path, None] = {}
    for path in paths:
        for file in sorted(path.rglob("*.[jJ][sS][oO][nN]")) if path.is_dir() else [path]:
            files[file.resolve()] = None
    if len(files) > MAX_FILES:
        raise UsageError(
            f"That is more than the limit of {MAX_FILES:,} JSON files.", "Name a smaller folder."
        )
    return list(files)

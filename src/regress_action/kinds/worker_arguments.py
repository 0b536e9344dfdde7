"""Options and tensors, as the workers of toolchains with only a Python interface take them."""

import json
import math
import re
from collections.abc import Mapping, Sequence
from typing import Any

from regress_action.kinds.base import CaseFailedError, TensorFile
from regress_action.suite.values import SWITCHES

_JSON = re.compile(r'[\[{"]|null$')


def option_name(text: str) -> str:
    return text.strip().replace("-", "_")


def option_value(value: Any) -> Any:
    """A suite's scalars are all text; a Python interface wants numbers and switches."""
    if isinstance(value, list):
        return [option_value(item) for item in value]
    if isinstance(value, dict):
        return {key: option_value(item) for key, item in value.items()}
    if not isinstance(value, str):
        return value
    for number in (int, float):
        try:
            return number(value) if math.isfinite(float(value)) else value
        except ValueError:
            continue
    return SWITCHES.get(value.strip().lower(), value)


def options_in(flags: Sequence[str]) -> dict[str, Any]:
    """`--NAME=VALUE`, or `--NAME` for true. A list or a mapping is JSON, and the last flag of a name wins."""
    options = {}
    for flag in filter(None, flags):
        match = re.fullmatch(r"--([A-Za-z][\w-]*)(?:=(.+))?", flag, re.DOTALL)
        if not match:
            raise CaseFailedError(f"the flag `{flag}` is not of the form --OPTION=VALUE")
        text = match[2] or "true"
        try:
            options[option_name(match[1])] = option_value(json.loads(text) if _JSON.match(text) else text)
        except (ValueError, RecursionError):
            raise CaseFailedError(f"the value in `{flag}` is not valid JSON") from None
    return options


def flags_for(options: Mapping[str, Any]) -> list[str]:
    """Those from which `options_in` gives these options back."""

    def written(value: Any) -> str:
        if isinstance(value, str) and value and not _JSON.match(value):
            return value
        return json.dumps(value, separators=(",", ":"))

    return [f"--{name}={written(value)}" for name, value in options.items()]


def tensor_argument(tensor: TensorFile) -> str:
    """`FILE.npy`, or `DTYPE=@FILE` for a raw file, where numpy's DTYPE holds the shape too."""
    if not tensor.is_raw:
        return tensor.path
    from regress_action.workers.tensors import split_type, storage

    shape, element = split_type(str(tensor.raw_type))
    if element == "bf16":
        raise CaseFailedError(f"this toolchain takes no bf16 tensor, such as {tensor.raw_type}")
    return f"{str(shape).replace(' ', '')}{storage(element).str}=@{tensor.path}"

"""Writes seeded random values for every parameter that MLIR text names in a scope, as .safetensors.

usage: weights_worker.py OUT.safetensors SCOPE SEED MODEL.mlir...
"""

import json
import math
import re
import sys

import numpy as np

_PARAMETER = re.compile(
    rb'#(?:stream|flow)\.parameter\.named<(?:"([^"]*)"::)?"([^"]+)"[^>]*>\s*:\s*tensor<((?:\d+x)*)([a-z]+)(\d+)'
)
_BLOCK = 2**20  # Values repeat after this many, so that gigabytes are written at the disk's speed.
_ALIGNMENT = 64


def _values(random: np.random.Generator, family: str, bits: int, count: int) -> bytes:
    """Floats are small, so that activations stay finite."""
    if family == "bf":
        return random.normal(0, 0.01, count).astype("<f4").view("<u2")[1::2].tobytes()
    if family == "f" and bits >= 16:
        return random.normal(0, 0.01, count).astype(f"<f{bits // 8}").tobytes()
    if family == "f" and bits == 8:
        # Below 1 in every f8 format, with either sign, and never a pattern that means NaN.
        return (random.integers(1, 0x30, count) | random.integers(0, 2, count) << 7).astype("u1").tobytes()
    return random.integers(0, 2 if bits == 1 else 256, count * math.ceil(bits / 8), "u1").tobytes()


def _parameters(scope: str, models: tuple[str, ...]) -> dict[str, tuple[str, int, int]]:
    """For each name, its element's family and bits, and its size in bytes."""
    found = {}
    for model in models:
        with open(model, "rb") as text:
            for match in (match for line in text for match in _PARAMETER.finditer(line)):
                its_scope, name, shape, family, bits = (part.decode() for part in match.groups(b""))
                count = math.prod(map(int, shape.split("x")[:-1]))
                if its_scope == scope:
                    found[name] = family, int(bits), math.ceil(count * (8 if bits == "1" else int(bits)) / 8)
    return found


def _main(output: str, scope: str, seed: str, *models: str) -> str | None:
    parameters = _parameters(scope, models)
    if not parameters:
        return f"error: random weights need MLIR text that names parameters in the scope `{scope}`"
    index, offset = {}, 0
    for name, (_, _, size) in parameters.items():
        index[name] = {"dtype": "U8", "shape": [size], "data_offsets": [offset, offset + size]}
        offset += size + -size % _ALIGNMENT
    header = json.dumps(index).encode()
    header += b" " * (-(8 + len(header)) % _ALIGNMENT)
    random = np.random.default_rng(int(seed))
    with open(output, "wb") as file:
        file.write(len(header).to_bytes(8, "little") + header)
        for family, bits, size in parameters.values():
            block = _values(random, family, bits, min(max(size, 1), _BLOCK))
            for start in range(0, size, len(block)):
                file.write(block[: size - start])
            file.write(bytes(-size % _ALIGNMENT))
    return None


if __name__ == "__main__":
    sys.exit(_main(*sys.argv[1:]))

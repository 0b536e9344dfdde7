"""Writes what a real model would have at a URL: weights, four raw f16 inputs, and the output by numpy.

usage: make_data.py FOLDER
"""

import sys
from pathlib import Path

import numpy as np
from iree.runtime import ParameterIndex

folder = Path(sys.argv[1])
random = np.random.default_rng(0)


def tensor(scale, *shape):
    """Values that f16 holds exactly, as f32."""
    return random.uniform(-scale, scale, shape).astype(np.float16).astype(np.float32)


weights = {"down": tensor(0.4, 64, 4, 2, 2), "middle": tensor(0.2, 64, 64), "up": tensor(0.2, 16, 64)}
archive = ParameterIndex()
for name, weight in weights.items():
    archive.add_buffer(name, weight.astype(np.float16))
archive.create_archive_file(str(folder / "weights.irpa"))

latents, prompt, text, guidance = (
    tensor(1, 1, 4, 16, 16),
    tensor(0.3, 16, 64),
    tensor(0.5, 64),
    np.array([0.5]),
)
for index, value in enumerate([latents, prompt, text, guidance]):
    value.astype(np.float16).tofile(folder / f"input.{index}.bin")

for _ in range(3):
    patches = latents.reshape(4, 8, 2, 8, 2).transpose(0, 2, 4, 1, 3).reshape(16, 64)
    hidden = weights["down"].reshape(64, 16) @ patches + text[:, None]
    scores = np.exp(prompt @ hidden)
    attended = hidden + prompt.T @ (scores / scores.sum(axis=0))
    noise = weights["up"] @ np.tanh(weights["middle"] @ attended)
    latents = latents - guidance * noise.reshape(4, 2, 2, 8, 8).transpose(0, 3, 1, 4, 2).reshape(
        latents.shape
    )
latents.astype(np.float16).tofile(folder / "output.0.bin")

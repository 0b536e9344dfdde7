"""Writes a small image classifier with seeded weights, and samples to calibrate it with.

usage: build.py FOLDER
"""

import sys
from pathlib import Path

import numpy as np
import onnx.parser

GRAPH = """
<ir_version: 8, opset_import: ["" : 17]>
classifier (float[1,3,32,32] image) => (float[1,32] scores) {
    stem = Conv <pads = [1,1,1,1]> (image, stem_weights)
    active = Relu (stem)
    down = Conv <pads = [1,1,1,1], strides = [2,2]> (active, down_weights)
    pooled = MaxPool <kernel_shape = [4,4], strides = [4,4]> (down)
    flat = Flatten (pooled)
    scores = MatMul (flat, head_weights)
}
"""
WEIGHTS = {"stem_weights": (32, 3, 3, 3), "down_weights": (32, 32, 3, 3), "head_weights": (512, 32)}

folder, random = Path(sys.argv[1]), np.random.default_rng(0)
model = onnx.parser.parse_model(GRAPH)
for name, shape in WEIGHTS.items():
    values = random.normal(0, 0.1, shape).astype("float32")
    model.graph.initializer.append(onnx.numpy_helper.from_array(values, name))
onnx.save(model, folder / "classifier.onnx")

(folder / "samples").mkdir()
for index in range(8):
    np.save(folder / "samples" / f"{index}.npy", random.uniform(-1, 1, (1, 3, 32, 32)).astype("float32"))

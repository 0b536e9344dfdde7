"""Writes a two-layer llama decoder with random weights, as ONNX: RMSNorm, RoPE, grouped attention, SwiGLU.

usage: build.py FILE.onnx
"""

import sys

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

LAYERS, TOKENS, VOCABULARY, WIDTH, HIDDEN = 2, 16, 256, 64, 256
HEADS, KV_HEADS = 4, 2
HEAD = WIDTH // HEADS

random = np.random.default_rng(0)
nodes, constants = [], []


def constant(value, dtype=np.float32):
    constants.append(numpy_helper.from_array(np.asarray(value, dtype), f"c{len(constants)}"))
    return constants[-1].name


def integers(*values):
    return constant(values, np.int64)


def op(name, *inputs, **attributes):
    nodes.append(helper.make_node(name, inputs, [f"v{len(nodes)}"], **attributes))
    return nodes[-1].output[0]


def linear(x, rows, columns):
    return op("MatMul", x, constant(random.normal(0, rows**-0.5, (rows, columns))))


def rms_norm(x):
    mean_square = op("ReduceMean", op("Mul", x, x), axes=[-1])
    normal = op("Div", x, op("Sqrt", op("Add", mean_square, constant(1e-5))))
    return op("Mul", normal, constant(random.uniform(0.8, 1.2, WIDTH)))


def heads(x, count):
    """[group, head in the group, token, HEAD]; keys and values have one head in each group."""
    shape = integers(TOKENS, KV_HEADS, count // KV_HEADS, HEAD)
    return op("Transpose", op("Reshape", linear(x, WIDTH, count * HEAD), shape), perm=[1, 2, 0, 3])


def rope(x):
    angles = np.tile(np.outer(np.arange(TOKENS), 10000 ** (-np.arange(0, HEAD, 2) / HEAD)), 2)
    low, high = (op("Slice", x, integers(at), integers(at + HEAD // 2), integers(3)) for at in (0, HEAD // 2))
    turned = op("Concat", op("Neg", high), low, axis=3)
    return op("Add", op("Mul", x, constant(np.cos(angles))), op("Mul", turned, constant(np.sin(angles))))


def attention(x):
    queries, keys, values = rope(heads(x, HEADS)), rope(heads(x, KV_HEADS)), heads(x, KV_HEADS)
    scores = op("Mul", op("MatMul", queries, op("Transpose", keys, perm=[0, 1, 3, 2])), constant(HEAD**-0.5))
    causal = op("Add", scores, constant(np.triu(np.full((TOKENS, TOKENS), -1e9), 1)))
    mixed = op("Transpose", op("MatMul", op("Softmax", causal, axis=-1), values), perm=[2, 0, 1, 3])
    return linear(op("Reshape", mixed, integers(TOKENS, WIDTH)), WIDTH, WIDTH)


def swiglu(x):
    gate = linear(x, WIDTH, HIDDEN)
    return linear(op("Mul", op("Mul", gate, op("Sigmoid", gate)), linear(x, WIDTH, HIDDEN)), HIDDEN, WIDTH)


x = op("Gather", constant(random.normal(0, 1, (VOCABULARY, WIDTH))), "tokens")
for _ in range(LAYERS):
    x = op("Add", x, attention(rms_norm(x)))
    x = op("Add", x, swiglu(rms_norm(x)))
logits = linear(rms_norm(x), WIDTH, VOCABULARY)

graph = helper.make_graph(
    nodes,
    "prefill",
    [helper.make_tensor_value_info("tokens", TensorProto.INT64, [TOKENS])],
    [helper.make_tensor_value_info(logits, TensorProto.FLOAT, [TOKENS, VOCABULARY])],
    constants,
)
onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8), sys.argv[1])

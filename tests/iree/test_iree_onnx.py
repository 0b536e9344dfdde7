"""ONNX models whose weights are in another file, and what can go wrong on the way in."""

import pytest
from files.file_server import FileServer
from support import Project, named, share_toolchains

pytestmark = pytest.mark.heavy

EXPORT = """
import sys
import numpy, onnx

model = onnx.parser.parse_model('''
    <ir_version: 8, opset_import: ["" : 13]>
    shift (float[N] x) => (float[N] y, int64[1] size) { y = Add(x, w)  size = Shape(x) }''')
model.graph.initializer.append(onnx.numpy_helper.from_array(numpy.ones(512, "f4"), "w"))
onnx.save(model, sys.argv[1], save_as_external_data=True, location="net.data")
"""
SUITE = """
toolchains:
  iree: {pip: [iree-base-compiler==3.14.0, iree-base-runtime==3.14.0, onnx, onnxruntime]}
  bare: {pip: [iree-base-compiler==3.14.0, iree-base-runtime==3.14.0]}
x-net: &net
  kind: iree
  toolchain: iree
  model: net.onnx
  flags: [--iree-hal-target-backends=llvm-cpu, --iree-llvmcpu-target-cpu=generic]
  run: {inputs: 512xf32=2, expect: [512xf32=3, 1xi64=512], benchmark: false}
cases:
  export: {toolchain: iree, compile: python export.py net.onnx}
  on-disk: {<<: *net}
  on-disk-embedded: {<<: *net, onnx: {externalize: false}}
  by-url:
    <<: *net
    model: URL/models/net.onnx
    run: {inputs: 512xf32=2, expect: onnxruntime, benchmark: false}
  not-onnx: {<<: *net, model: pointer.onnx}
  no-onnx-package: {<<: *net, toolchain: bare}
  no-onnxruntime: {<<: *net, run-toolchain: bare, run: {inputs: 512xf32=2, expect: onnxruntime}}
"""


def test_onnx_with_external_data(tmp_path):
    share_toolchains()
    with FileServer() as server:
        files = {"export.py": EXPORT, "pointer.onnx": "version https://git-lfs.github.com/spec/v1\n"}
        project = Project(tmp_path, files | {"regress.yml": SUITE.replace("URL", server.url)})
        project.regress("run", "-k", "export")
        project.replace("regress.yml", "  export:", "# export:")
        server.files = {
            f"/models/{name}": (tmp_path / name).read_bytes() for name in ("net.onnx", "net.data")
        }
        cases = project.json("run", status=1)["cases"]
    failures = {case["id"]: case["failure"]["message"] for case in cases if case["failure"]}
    assert failures.keys() == {"not-onnx", "no-onnx-package", "no-onnxruntime"}, failures
    assert "cannot import the ONNX model" in failures["not-onnx"]
    assert "needs `onnx`; add it to the toolchain's `pip`" in failures["no-onnx-package"]
    assert "needs onnxruntime; add it to the toolchain's `pip`" in failures["no-onnxruntime"]
    assert named(named(cases, "by-url")["metrics"], "max_abs_error")["value"] == 0

    (tmp_path / "net.data").write_bytes(bytes(2048))
    for case in project.json("run", "-k", "on-disk", status=1)["cases"]:
        assert "is 2, expected 3" in case["failure"]["message"]

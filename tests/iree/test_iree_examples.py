"""The examples, on the real IREE, and a change to each that it must catch."""

import pytest
from support import Project, named, need, share_toolchains, values

pytestmark = pytest.mark.heavy


@pytest.fixture
def example(tmp_path):
    share_toolchains()
    return lambda name: Project.from_example(tmp_path, f"iree/{name}")


def test_unet(example):
    project = example("unet")

    def on_each_target(status=0):
        cases = project.json("run", status=status)["cases"]
        return [named([case for case in cases if case["target"] == on], "unet") for on in ("host", "mi300")]

    cpu, rocm = on_each_target()
    assert cpu["status"] == "passed"
    assert 0 < values(cpu)["max_abs_error"] < 0.005
    assert values(cpu)["latency"] > 0
    assert values(cpu)["module_bytes"] + values(cpu)["pipeline/module_bytes"] == values(cpu)["size_bytes"]
    assert (rocm["status"], "latency" in values(rocm)) == ("skipped", False)
    assert values(rocm)["dispatch_count"] > 0

    # Only the target whose flags name the tuning spec is compiled again, and to another module.
    project.replace("tuning_gfx942.mlir", "workgroup = [32, 32, 0]", "workgroup = [64, 64, 0]")
    cpu, retuned = on_each_target()
    assert ("compile_s" in values(cpu), "compile_s" in values(retuned)) == (False, True)
    assert values(retuned)["size_bytes"] != values(rocm)["size_bytes"]

    project.replace("pipeline.mlir", "arith.constant 3 : index", "arith.constant 2 : index")
    project.replace("tuning_gfx942.mlir", "transform.annotate", "transform.no_such_op")
    assert [case["failure"]["stage"] for case in on_each_target(status=1)] == ["check", "compile"]


def test_llama(example):
    cases = example("llama").json("run")["cases"]
    assert {case["status"] for case in cases} == {"passed"}
    gfx942 = named(cases, "llama-gfx942")
    assert values(gfx942)["dispatch_count"] > values(gfx942)["executable_count"] > 5
    assert named(gfx942["metrics"], "transient_memory_bytes")["samples"] is None
    assert 0 < values(named(cases, "llama-cpu"))["max_abs_error"] < 1e-4


def test_minilm(example):
    (case,) = example("minilm").json("run")["cases"]
    assert case["status"] == "passed"
    assert 0 < values(case)["max_abs_error"] < 1e-3
    assert values(case)["module_bytes"] < 5e6 < values(case)["size_bytes"]


def test_vulkan(example):
    need("vulkaninfo")
    project = example("vulkan")
    (case,) = project.json("run")["cases"]
    assert (case["status"], case["device"]["kind"]) == ("passed", "vulkan")
    assert values(case)["latency"] > 0

    project.replace("dense.mlir", "arith.maximumf", "arith.minimumf")
    (case,) = project.json("run", status=1)["cases"]
    assert "the worst, at [0, 0], is 0, expected 4" in case["failure"]["message"]

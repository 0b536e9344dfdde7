"""The GPU probe's host code and kernels, run on the CPU by a stand-in for the runtime."""

import re

import pytest
from native.probing import NATIVE, ROOT, build, calls, fields, run

pytestmark = pytest.mark.heavy
ONCE = ("iterations=1", "warmup=0")
CLEAN = "left: 0 buffers, 0 events"
each_kernel = pytest.mark.parametrize("kernel", ["matmul", "bandwidth"])


@pytest.fixture(scope="module")
def probe(tmp_path_factory):
    source = tmp_path_factory.mktemp("cuda") / "probe.cpp"
    cuda = (NATIVE / "cuda/probe.cu").read_text()
    source.write_text(re.sub(r"(\w+)<<<(.*?)>>>\(", r"standin::launch(\1, \2, ", cuda))
    standin = ROOT / "tests/native/cuda_standin"
    return build(source.with_suffix(""), "-Wno-unknown-pragmas", f"-I{standin}", source)


@pytest.mark.parametrize("size", [1, 7, 128, 131])
@pytest.mark.parametrize(("kernel", "rate"), [("matmul", "gflops"), ("bandwidth", "gb_per_s")])
def test_kernels_are_right_at_the_edges_and_timed_by_events(probe, kernel, rate, size):
    done = run(probe, kernel, str(size), *ONCE)
    work = 2 * size**3 if kernel == "matmul" else 2 * 4 * size**2
    assert fields(done)["p50_us"] == "250"
    assert float(fields(done)[rate]) == pytest.approx(work / 250e-6 / 1e9)
    assert CLEAN in done.stderr


@each_kernel
def test_each_failing_call_is_named_and_everything_is_freed(probe, kernel):
    names = calls(run(probe, kernel, "5", *ONCE))
    assert len(set(names)) == 10
    for number, name in enumerate(names, 1):
        status = 77 if name == "cudaGetDeviceCount" else 1
        errors = run(probe, kernel, "5", *ONCE, status=status, STANDIN_FAIL=str(number)).stderr
        assert f"{name}: injected fault (999)" in errors
        assert CLEAN in errors


@each_kernel
@pytest.mark.parametrize(
    ("fault", "status", "message"),
    [("no-device", 77, "sees no GPU"), ("idle", 1, "[0] is nan"), ("last-element", 1, "wrong result")],
)
def test_faulty_device(probe, kernel, fault, status, message):
    errors = run(probe, kernel, "9", *ONCE, status=status, STANDIN_FAULT=fault).stderr
    assert message in errors
    assert CLEAN in errors

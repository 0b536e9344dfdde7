"""The RKNN probe against a stand-in for the runtime."""

import pytest
from native.probing import NATIVE, RKNN_STANDIN, build, calls, fields, run

pytestmark = pytest.mark.heavy
SMALL = ("tokens=3", "K=96", "N=128", "iterations=2", "warmup=1")
CLEAN = "left: 0 contexts, 0 buffers"


@pytest.fixture(scope="module")
def probe(tmp_path_factory):
    sources = NATIVE / "rknn/w4_matmul.cpp", RKNN_STANDIN / "runtime.cpp"
    program = tmp_path_factory.mktemp("rknn") / "probe"
    return build(program, "-D_GLIBCXX_ASSERTIONS", f"-I{RKNN_STANDIN}/include", *sources)


@pytest.mark.parametrize(("tokens", "k", "n", "core"), [(1, 32, 64, 0), (4, 160, 192, 1), (1, 8224, 64, 2)])
def test_reports_the_shape_and_the_time_for_each_token(probe, tokens, k, n, core):
    done = run(probe, *map(str, (tokens, k, n, core, 3)), "warmup=2")
    result = fields(done)
    assert done.stdout.startswith(
        f"RESULT tokens={tokens} M={2 * tokens} K={k} N={n} core={core} iterations=3"
    )
    assert float(result["token_us"]) == pytest.approx(float(result["mean_us"]) / tokens)
    assert f"rknn_matmul_set_core_mask {(1, 2, 4)[core]}\n" in done.stderr
    assert calls(done).count("rknn_matmul_run") == 1 + 2 + 3
    assert CLEAN in done.stderr


def test_each_failing_call_is_named_and_everything_is_freed(probe):
    names = calls(run(probe, *SMALL))
    assert len(set(names)) == 8
    for number, name in enumerate(names, 1):
        errors = run(probe, *SMALL, status=1, STANDIN_FAIL=str(number)).stderr
        assert f"error: {name} " in errors
        assert CLEAN in errors


@pytest.mark.parametrize(
    ("fault", "status", "message"),
    [
        ("no-device", 77, "no device: the RKNN runtime cannot open an NPU"),
        ("idle", 1, "product of ones[0] is 32639, expected 96"),
        ("last-element", 1, "product of ones[767] is 97, expected 96"),
        ("stale", 1, "product of mixed values[0] is 32639"),
        ("swapped-rows", 1, "wrong result: product of mixed values"),
        ("other-layout", 1, "not in the INT4 native layout"),
    ],
)
def test_faulty_device(probe, fault, status, message):
    errors = run(probe, *SMALL, status=status, STANDIN_FAULT=fault).stderr
    assert message in errors
    assert CLEAN in errors


@pytest.mark.parametrize("argument", ["K=48", "K=32768", "N=96", "core=3", "tokens=0"])
def test_a_bad_shape_never_reaches_the_device(probe, argument):
    done = run(probe, argument, status=2)
    assert f"{argument.partition('=')[0]} must be" in done.stderr
    assert not calls(done)

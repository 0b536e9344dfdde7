import pytest
from hypothesis import given
from hypothesis import strategies as st
from native.probing import ROOT, build, fields, run


@pytest.fixture(scope="module")
def probe(tmp_path_factory):
    return build(tmp_path_factory.mktemp("header") / "probe", ROOT / "tests/native/header_probe.cpp")


@pytest.mark.parametrize("act", ["count", "near", "comma-locale"])
def test_statistics_leave_out_the_warm_up(probe, act):
    # Warm-up takes 49 and 36; the samples are 25, 16, 9, 4 and 1.
    line = f"RESULT size=8 do={act} iterations=5 warmup=2 mean_us=11 p50_us=9 p95_us=23.2\n"
    assert run(probe, f"do={act}").stdout == line


@pytest.mark.parametrize(("iterations", "p50", "p95"), [(1, "49", "49"), (2, "42.5", "48.35")])
def test_few_samples(probe, iterations, p50, p95):
    result = fields(run(probe, f"iterations={iterations}", "warmup=0"))
    assert (result["p50_us"], result["p95_us"]) == (p50, p95)


@given(st.integers(-80, 80), st.sampled_from(["{}", "size={}", "--size={}", "--size {}"]))
def test_every_spelling_of_an_argument_obeys_its_rule(probe, size, spelling):
    arguments = spelling.format(size).split()
    if abs(size) <= 64 and size % 4 == 0:
        assert fields(run(probe, *arguments))["size"] == str(size)
    else:
        assert "size must be a multiple of 4 from -64 to 64" in run(probe, *arguments, status=2).stderr


def test_bare_values_fill_what_was_not_named(probe):
    result = fields(run(probe, "near", "size=4", "3"))
    assert (result["size"], result["do"], result["iterations"]) == ("4", "near", "3")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("sise=4", "unknown argument 'sise'"),
        ("size=4x", "not '4x'"),
        ("size=", "not ''"),
        ("size=4294967300", "not '4294967300'"),
        ("size=4 --size 8", "size is given twice"),
        ("--size", "size needs a value"),
        ("do=dance", "do must be count or near"),
        ("iterations=0", "iterations must be a whole number from 1"),
        ("4 count 5 2 9", "one value too many: '9'"),
    ],
)
def test_wrong_usage(probe, arguments, message):
    assert message in run(probe, *arguments.split(), status=2).stderr


def test_help_lists_the_arguments_and_measures_nothing(probe):
    output = run(probe, "--help").stdout
    assert "size=8  a multiple of 4" in output
    assert "RESULT" not in output


@pytest.mark.parametrize(
    ("act", "status", "message"),
    [
        ("far", 1, "y[1] is 101.6, expected 100"),
        ("nan", 1, "y[1] is nan"),
        ("infinite", 1, "expected inf"),
        ("short", 1, "y has 1 values, expected 2"),
        ("unchecked", 1, "did not check its output"),
        ("unmeasured", 1, "measured nothing"),
        ("zero-time", 1, "gflops is inf"),
        ("two-words", 1, "must be one word"),
        ("twice", 1, "size is reported twice"),
        ("throw", 1, "error: from a library"),
        ("no-device", 77, "no device: unplugged"),
    ],
)
def test_no_result_without_a_checked_measurement(probe, act, status, message):
    assert message in run(probe, f"do={act}", status=status).stderr

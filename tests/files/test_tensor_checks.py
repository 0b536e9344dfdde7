import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from regress_action.kinds.outputs.tensors import Tensor, compare, load, save, typed
from regress_action.suite.files import FileSpec, TensorSpec

NAN, INF = float("nan"), float("inf")


def tensor(values, element="f32"):
    return typed(np.array(values), element)


@pytest.mark.parametrize(
    ("element", "got", "want", "tolerance", "problem"),
    [
        ("f32", [1.00005], [1], {}, ""),
        (
            "f32",
            [1, 1.0005],
            [1, 1],
            {},
            "differs in 1 of 2 elements; the worst, at [1], is 1.0005, expected 1",
        ),
        ("f16", [0.5005], [0.5], {}, ""),
        ("bf16", [1.008], [1], {}, ""),
        ("bf16", [1.02], [1], {}, "differs"),
        ("i32", [5], [4], {}, "is 5, expected 4"),
        ("i32", [5], [4], {"atol": 1}, ""),
        ("i64", [2**60 + 1], [2**60], {}, "differs"),
        ("ui8", [0], [255], {"atol": 1}, "differs"),
        ("f32", [1010], [1000], {"rtol": 0.02}, ""),
        ("f32", [1030], [1000], {"rtol": 0.02}, "differs"),
        ("f32", [1.00001], [1], {"equal": True}, "differs"),
        ("f32", [2, 4], [1, 2], {"cosine": 0.999}, ""),
        ("f32", [2, 1], [1, 2], {"cosine": 0.999}, "cosine similarity 0.800000"),
        ("f32", [0, 0], [1, 2], {"cosine": 0.5}, "cosine similarity 0.000000"),
        ("f32", [2, 4], [1, 2], {"cosine": 0.999, "atol": 0.1}, "differs"),
        ("f32", [8, NAN], [8, 4], {"atol": 1e30}, "is NaN, expected 4"),
        ("f32", [8, NAN], [8, 4], {"cosine": 0}, "is NaN, expected 4"),
        ("f32", [-INF], [INF], {"rtol": 1}, "differs"),
        ("f32", [NAN, INF], [NAN, INF], {}, ""),
        ("f32", [[1, 1]], [1, 1], {}, "wrong shape: 1x2xf32, expected 2xf32"),
        ("f32", 3, 4, {}, "is 3, expected 4"),
        ("f32", [], [], {}, ""),
    ],
)
def test_what_passes(element, got, want, tolerance, problem):
    found = compare(tensor(got, element), tensor(want, element), tolerance).problem
    assert problem in found if problem else not found


def test_another_element_type_is_wrong():
    assert "wrong type: 1xf16, expected 1xf32" in compare(tensor([1], "f16"), tensor([1]), {}).problem


@given(st.floats(-(2.0**100), 2.0**100, width=32, allow_subnormal=False))
def test_bf16_rounds_to_the_nearest(value):
    (rounded,) = tensor([value], "bf16").array
    assert rounded.view("<u4") & 0xFFFF == 0
    assert abs(float(rounded) - value) <= abs(value) * 2**-8


def test_bf16_is_saved_as_iree_reads_it(tmp_path):
    path, raw_type = save(tensor([1, -2.5], "bf16"), str(tmp_path / "x"))
    assert (tmp_path / "x.bin").read_bytes() == bytes.fromhex("803f20c0")
    assert load(path, raw_type).array.tolist() == [1, -2.5]


@pytest.mark.parametrize("size", [7, 10])
def test_a_raw_file_must_have_exactly_its_length(tmp_path, size):
    (tmp_path / "x.bin").write_bytes(bytes(size))
    with pytest.raises(ValueError, match=f"it has {size} bytes, but 2x2xf16 takes 8"):
        load(str(tmp_path / "x.bin"), "2x2xf16")


def test_what_is_not_a_whole_npy_file_is_refused(tmp_path):
    np.save(tmp_path / "cut.npy", np.zeros(100))
    (tmp_path / "cut.npy").write_bytes((tmp_path / "cut.npy").read_bytes()[:-8])
    np.save(tmp_path / "objects.npy", np.array([{}]))
    (tmp_path / "empty.npy").touch()
    with (tmp_path / "archive.npy").open("wb") as file:
        np.savez(file, np.zeros(1))
    for name in ("cut", "objects", "empty", "archive"):
        with pytest.raises(ValueError, match=r"not a whole \.npy file"):
            load(str(tmp_path / f"{name}.npy"))


@pytest.mark.parametrize(("want", "passes"), [(12345.678, True), (12345.68, False), (1e300, False)])
def test_a_plain_number_stands_for_the_nearest_of_the_outputs_type(want, passes):
    found = compare(tensor([12345.678]), Tensor(np.array([want]), ""), {"equal": True})
    assert (not found.problem) == passes


def test_a_tensor_with_no_elements_can_be_written_inline():
    assert TensorSpec.model_validate("0xf32=").values == ""
    with pytest.raises(ValueError, match="give one of `file` and `url`"):
        FileSpec.model_validate("")

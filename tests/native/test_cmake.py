"""The probes build with their real compilers, with warnings as errors."""

import pytest
from native.probing import NATIVE, RKNN_STANDIN, fields, run, succeed
from support import need

pytestmark = pytest.mark.heavy


def make(folder, target, *options):
    need("cmake", "make")
    succeed("cmake", "-S", NATIVE, "-B", folder, *options)
    succeed("cmake", "--build", folder, "--target", target)


def test_cpu(tmp_path):
    make(tmp_path, "cpu_matmul")
    result = fields(run(tmp_path / "cpu_matmul", "size=33"))
    assert 0 < float(result["p50_us"]) <= float(result["p95_us"])
    assert float(result["gflops"]) == pytest.approx(2 * 33**3 / float(result["p50_us"]) / 1e3)


def test_cuda_says_that_there_is_no_device(tmp_path):
    need("nvcc")
    make(tmp_path, "cuda_probe", "-DREGRESS_CUDA=ON")
    done = run(tmp_path / "cuda_probe", status=77, CUDA_VISIBLE_DEVICES="-1")
    assert "no device: cudaGetDeviceCount" in done.stderr


def test_rknn_cross_compiles_against_a_stand_in_sdk(tmp_path):
    compiler = "aarch64-linux-gnu-g++"
    need(compiler)
    sdk = tmp_path / "sdk"
    (sdk / "aarch64").mkdir(parents=True)
    (sdk / "include").symlink_to(RKNN_STANDIN / "include")
    library = sdk / "aarch64/librknnrt.so"
    succeed(compiler, "-shared", "-fPIC", f"-I{sdk}/include", RKNN_STANDIN / "runtime.cpp", "-o", library)
    make(tmp_path, "rknn_w4_matmul", f"-DRKNN_SDK={sdk}", f"-DCMAKE_CXX_COMPILER={compiler}")
    assert "AArch64" in succeed("readelf", "-h", tmp_path / "rknn_w4_matmul")

"""The probes' own suites, through `regress` and the real compilers."""

import shutil

import pytest
from native.probing import NATIVE, RKNN_STANDIN, build
from support import Project, named, need

pytestmark = pytest.mark.heavy


def committed(tmp_path, folder):
    project = Project(shutil.copytree(NATIVE / folder, tmp_path / folder))
    project.commit()
    return project


def check(project, case, **options):
    return named(project.json("check", "--base", "main", "-k", case, **options)["cases"], case)


def test_a_slower_cpu_kernel_is_caught_and_a_changed_comment_is_not(tmp_path):
    need("c++")
    project = committed(tmp_path, "cpu")
    project.replace("matmul.cpp", "so it vectorises", "which lets it vectorise")
    assert check(project, "matmul[size=128]")["verdict"] == "unchanged"

    # The same product, with the innermost loop down a column of b.
    project.replace("matmul.cpp", "k = 0; k < size; ++k", "J = 0; J < size; ++J")
    project.replace("matmul.cpp", "j = 0; j < size; ++j", "k = 0; k < size; ++k")
    project.replace("matmul.cpp", "J = 0; J < size; ++J", "j = 0; j < size; ++j")
    case = check(project, "matmul[size=128]", status=1)
    median = named(case["metrics"], "p50_us")
    assert (case["verdict"], median["verdict"]) == ("regressed", "regressed")
    assert median["head"] > median["base"] > 0


def test_a_register_limit_regresses_on_spills_named_by_kernel(tmp_path):
    need("nvcc")
    project = committed(tmp_path, "cuda")
    project.replace("regress.yml", "&flags [-O3]", "&flags [-O3, -maxrregcount=32]")
    case = check(project, "kernels", status=1)
    spills = [m for m in case["metrics"] if "spill" in m["name"] and m["verdict"] == "regressed"]
    assert case["verdict"] == "regressed" and spills
    assert all("matmul_tiled" in m["name"] and m["base"] == 0 < m["head"] for m in spills)


def test_the_rknn_suite_builds_against_the_users_sdk_and_needs_the_npu_to_run(tmp_path):
    sdk = tmp_path / "sdk"
    shutil.copytree(RKNN_STANDIN / "include", sdk / "include")
    (sdk / "aarch64").mkdir()
    build(sdk / "aarch64/librknnrt.so", "-shared", "-fPIC", f"-I{sdk}/include", RKNN_STANDIN / "runtime.cpp")
    project, one = committed(tmp_path, "rknn"), ("-k", "w4-matmul[tokens=1,k=2048,n=2048]")

    (case,) = project.json("run", *one, env={"RKNN_SDK": ""}, status=1)["cases"]
    assert "RKNN_SDK" in case["failure"]["message"]
    (case,) = project.json("run", *one, env={"RKNN_SDK": str(sdk)})["cases"]
    assert case["status"] == "skipped" and named(case["metrics"], "size_bytes")["value"] > 0

"""The `concrete` kind, with the real compiler and real encryption."""

import json
import os
from pathlib import Path

import numpy as np
import pytest
from reproducing import errors_elsewhere
from support import Project, named, need, need_python, share_toolchains, values

pytestmark = pytest.mark.heavy


def circuit(operation, arguments, result, name="main"):
    """A function of one operation."""
    values = [f"%a{index}" for index in range(len(arguments))]
    declared = ", ".join(f"{value}: {sort}" for value, sort in zip(values, arguments, strict=True))
    return f"""
        func.func @{name}({declared}) -> {result} {{
          %r = "{operation}"({", ".join(values)}) : ({", ".join(arguments)}) -> {result}
          return %r : {result}
        }}
    """


def layer(rows):
    product, at = f"tensor<{rows}x2x!FHE.eint<6>>", 'loc("layer.py":10:2)'
    return f"""
        func.func @main(%x: tensor<{rows}x4x!FHE.eint<6>>, %w: tensor<4x2xi7>) -> {product} {{
          %p = "FHELinalg.matmul_eint_int"(%x, %w)
            : (tensor<{rows}x4x!FHE.eint<6>>, tensor<4x2xi7>) -> {product} {at}
          %t = arith.constant dense<{list(range(64))}> : tensor<64xi64> {at}
          %r = "FHELinalg.apply_lookup_table"(%p, %t) : ({product}, tensor<64xi64>) -> {product} {at}
          return %r : {product} {at}
        }}
    """


SIX, SIGNED = "tensor<4x!FHE.eint<6>>", "!FHE.esint<7>"
CIRCUITS = {
    "dot": circuit("FHELinalg.dot_eint_int", ["tensor<4x!FHE.eint<7>>", "tensor<4xi8>"], "!FHE.eint<7>"),
    "sums": circuit("FHELinalg.add_eint_int", [SIX, "tensor<4xi7>"], SIX),
    "negate": circuit("FHE.neg_eint", [SIGNED], SIGNED, name="negate"),
    "negate-all": circuit("FHELinalg.neg_eint", [f"tensor<2x{SIGNED}>"], f"tensor<2x{SIGNED}>"),
    "wide": circuit("FHE.apply_lookup_table", ["!FHE.eint<16>", "tensor<65536xi64>"], "!FHE.eint<16>"),
    "layer": layer(4),
    "pair": """
        func.func @main(%x: !FHE.esint<4>) -> (!FHE.esint<4>, !FHE.esint<4>) {
          %r = "FHE.neg_eint"(%x) : (!FHE.esint<4>) -> !FHE.esint<4>
          return %r, %x : !FHE.esint<4>, !FHE.esint<4>
        }
    """,
    "typo": circuit("FHE.negate", [SIGNED], SIGNED),
    "empty": "// to come",
}


@pytest.fixture
def project(tmp_path, monkeypatch):
    need("ld")
    need_python("3.11")
    share_toolchains()
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)
    project = Project.from_example(tmp_path / "a project's folder", "concrete")
    project.write({f"circuits/{name}.mlir": text for name, text in CIRCUITS.items()})
    project.replace("regress.yml", "\ncases:", "\ntiming: {samples: 1}\ncases:")
    return project


def with_cases(project, cases):
    """Puts these in place of the example's. Each is its circuit's name and its other keys."""
    suite = (project.path / "regress.yml").read_text().partition("\ncases:")[0] + "\ncases:\n"
    for name, (model, keys) in cases.items():
        suite += f"  {name}: {{kind: concrete, toolchain: concrete, model: circuits/{model}.mlir, {keys}}}\n"
    project.write({"regress.yml": suite})
    return project


def test_the_example_gives_its_values_and_makes_its_keys_once(project):
    cases = project.json("run")["cases"]
    assert {case["id"]: values(case)["max_abs_error"] for case in cases} == dict.fromkeys(
        ["add", "square", "lookup", "matmul"], 0
    )
    add, square, lookup = (values(named(cases, name)) for name in ("add", "square", "lookup"))
    assert (add["pbs_count"], square["pbs_count"], square["key_switch_count"]) == (0, 1, 1)
    assert square["input_bytes"] == square["output_bytes"] == 16392
    assert 0 < square["secret_keys_bytes"] < square["bootstrap_keys_bytes"] < square["keyswitch_keys_bytes"]
    assert 0 < square["p_error"] == square["global_p_error"] <= 1e-9
    assert add["latency"] > 0
    assert square["latency"] > 0
    assert "latency" not in lookup

    def keys():
        files = Path(os.environ["REGRESS_CACHE"], "shared").rglob("*Key*")
        return {file: file.stat().st_mtime_ns for file in files}

    made = keys()
    assert 50e6 < sum(file.stat().st_size for file in made) < 300e6  # None for the simulated lookup.
    again = named(project.json("run", "-k", "square")["cases"], "square")
    assert again["status"] == "passed"
    assert "compile_s" not in values(again)  # So it ran from a folder that was only reloaded.
    assert keys() == made


def test_tensors_signs_and_several_results(project):
    np.array([31, 6, 12, 9], "uint8").tofile(project.path / "raw.bin")
    np.save(project.path / "clear.npy", np.array([32, 9, 2, 3], "int16"))
    runs = {
        "dot": "inputs: [[1, 2, 3, 4], [4, 3, 2, 1]], expect: [20]",
        "sums": "inputs: [4xui8=@raw.bin, clear.npy], expect: [[63, 15, 14, 12]]",
        "negate": "function: negate, inputs: [5], expect: [-5]",
        "negate-all": "inputs: [[-5, 3]], expect: [[5, -3]]",
        "pair": "inputs: [3], expect: [-3, 3]",
    }
    with_cases(project, {name: (name, f"run: {{{run}, benchmark: false}}") for name, run in runs.items()})
    cases = project.json("run")["cases"]
    assert {case["id"]: values(case)["max_abs_error"] for case in cases} == dict.fromkeys(runs, 0)


def test_options_reach_the_compiler_and_its_feedback_comes_back(project):
    matmul = "inputs: [[[1, 2, 3, 4], [4, 2, 1, 0], [2, 3, 1, 5]]], expect: [[[26, 18], [15, 16], [21, 26]]]"
    cases = {
        "wide": ("wide", ""),
        "layer": ("layer", ""),
        "plain": ("square", ""),
        "surer": ("square", "options: {p_error: 1e-12}"),
        "by-flag": ("square", "options: {p-error: 0.01}, flags: [--p-error=1e-12]"),
        "overall": ("layer", "options: {global_p_error: 1e-9}"),
        "safer": ("square", "options: {security_level: 132}"),
        "parallel": ("matmul", f"options: {{auto_parallelize: true}}, run: {{{matmul}, benchmark: false}}"),
    }
    cases = {case["id"]: case for case in with_cases(project, cases).json("run")["cases"]}
    found = {name: values(case) for name, case in cases.items()}
    assert json.loads(cases["wide"]["facts"]["crt_decomposition"]) == [[7, 8, 9, 11, 13]]
    assert found["wide"]["wop_pbs_count"] == 1
    assert cases["layer"]["breakdowns"]["memory_bytes"] == {"layer.py:10:2": 1_187_584}
    assert (found["layer"]["pbs_count"], found["layer"]["clear_multiplication_count"]) == (8, 32)
    assert cases["plain"]["breakdowns"]["pbs_count"] == {"circuits/square.mlir:4:13": 1}
    millions = [round(found[name]["complexity"] / 1e6, 1) for name in ("plain", "surer", "by-flag")]
    assert millions == [73.2, 97.9, 97.9]
    assert found["overall"]["global_p_error"] <= 1e-9 < found["layer"]["global_p_error"]
    assert found["safer"]["complexity"] > found["plain"]["complexity"]
    assert found["parallel"]["max_abs_error"] == 0


def test_each_mistake_is_a_clear_failure(project):
    mistakes = {
        "wrong": ("add", "run: {inputs: [5, 7], expect: [13]}", "check", "is 12, expected 13"),
        "count": (
            "add",
            "run: {inputs: [5]}",
            "run",
            "takes 2 arguments (!FHE.eint<7>, i8), but `inputs` has 1",
        ),
        "function": (
            "negate",
            "run: {inputs: [5]}",
            "run",
            "no function `main`; set `function` to one of: neg",
        ),
        "range": ("add", "run: {inputs: [500, 7], expect: [251]}", "run", "holds 0 to 127, not 500"),
        "clear-range": ("add", "run: {inputs: [5, 300]}", "run", "input 1 is out of range"),
        "fraction": ("add", "run: {inputs: [1.5, 7]}", "run", "input 0 is not made of integers"),
        "shape": ("negate-all", "run: {inputs: [[1, 2, 3]]}", "run", "input 0 has the shape [3]"),
        "abort": (
            "square",
            "options: {security_level: 80}",
            "compile",
            "80 bits of security is not supported",
        ),
        "flag": ("add", "flags: [--loop-paralelize]", "compile", "did you mean `loop_parallelize`?"),
        "typo": ("typo", "", "compile", "unregistered operation 'FHE.negate'"),
        "empty": ("empty", "", "compile", "circuits/empty.mlir has no `func.func`"),
    }
    cases = with_cases(project, {name: row[:2] for name, row in mistakes.items()}).json("run", status=1)
    failures = {case["id"]: case["failure"] for case in cases["cases"]}
    for name, (_, _, stage, message) in mistakes.items():
        assert failures[name]["stage"] == stage, failures[name]
        assert message in failures[name]["message"]
    assert failures["abort"]["cause"] == "crash"
    assert (failures["typo"]["file"], failures["typo"]["line"]) == ("circuits/typo.mlir", 2)


def test_a_check_names_the_location_that_grew(project):
    with_cases(project, {"layer": ("layer", ""), "add": ("add", "run: {inputs: [5, 7], expect: base}")})
    base = project.commit()
    project.commit({"circuits/layer.mlir": layer(8)})
    cases = project.json("check", "--base", base, status=1)["cases"]
    assert named(cases, "add")["verdict"] == "unchanged"
    metrics = named(cases, "layer")["metrics"]
    assert named(metrics, "memory_bytes")["verdict"] == "regressed"
    assert (named(metrics, "pbs_count")["base"], named(metrics, "pbs_count")["head"]) == (8, 16)
    assert (
        "layer.py:10:2" in project.regress("check", "--base", base, "--format", "markdown", status=1).stdout
    )


def test_explain_searches_options_and_its_scripts_fail_alike_elsewhere(project, tmp_path):
    cases = {
        "abort": ("square", "options: {p_error: 1e-9, security_level: 80}, flags: [--loop-parallelize]"),
        "wrong": ("add", "options: {loop_parallelize: true}, run: {inputs: [5, 7], expect: [13]}"),
        "count": ("pair", "run: {inputs: [3], expect: [-3], simulate: true}"),
    }
    with_cases(project, cases)
    abort, wrong, count = found = [project.json("explain", name) for name in cases]
    assert abort["culprit_flags"] == abort["minimal_flags"] == ["--security_level=80"]
    assert (wrong["flags_searched"], wrong["culprit_flags"], wrong["minimal_flags"]) == (True, [], [])
    assert abort["notes"] == wrong["notes"] == count["notes"] == []
    aborted, differs, miscounts = errors_elsewhere(project, found, tmp_path)
    assert "80 bits of security is not supported" in aborted
    assert "error: output 0 differs in 1 of 1 elements; the worst, at [], is 12, expected 13" in differs
    assert "error: the run gave 2 outputs, but 1 are expected" in miscounts


def test_a_check_names_the_option_that_broke_a_case(project):
    with_cases(project, {"square": ("square", "options: {p_error: 1e-9, security_level: 128}")})
    base = project.commit()
    project.replace("regress.yml", "security_level: 128", "security_level: 80")
    report = project.regress("check", "--base", base, status=1).stdout
    assert "Compiles without --security_level=80" in report.replace("`", "")

"""URLs, tensors, expected failures and `needs`, through the command."""

import hashlib
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from files.file_server import FileServer
from support import Project, named

COPY = 'command: cp "$input_0" "$out/y.npy", outputs: "${out}/y.npy"'
COPY_RAW = 'command: cp "$input_0" "$out/y.bin", outputs: "2xbf16=@${out}/y.bin"'


def suite_of(cases, head=""):
    lines = "".join(f"  {name}: {{{keys}}}\n" for name, keys in cases.items())
    return {"regress.yml": f"timing: {{samples: 1}}\n{head}\ncases:\n{lines}"}


def messages(results):
    return {case["id"]: case["failure"]["message"] for case in results["cases"] if case["failure"]}


def verdicts(report):
    return {case["id"]: case["verdict"] for case in report["cases"]}


def test_every_way_to_give_a_tensor(tmp_path):
    pairs = {
        "inline": ('"2x2xf16=[1 2][3 4]"', "f16.npy"),
        "commas": ('"2X2xF16= 1, 2, 3, 4"', "f16.npy"),
        "lists": ("{type: 2x2xf16, values: [[1, 2], [3, 4]]}", "[[1, 2], [3, 4]]"),
        "filled": ("3xi8=-7", '"3xi8=-7,-7,-7"'),
        "large": ("1xui64=18446744073709551615", "largest.npy"),
        "raw": ('"2x2xf16=@f16.bin"', "f16.npy"),
        "seeded": ("{random: 64xf32, seed: 3}", "{random: 64xf32, seed: 3}"),
        "other-seed": ("{random: 64xf32, seed: 3}", "{random: 64xf32, seed: 4}"),
        "other-type": ("f16.npy", '"2x2xf32=1,2,3,4"'),
    }
    cases = {
        name: f"run: {{{COPY}, inputs: [{given}], expect: [{want}]}}" for name, (given, want) in pairs.items()
    }
    cases["raw"] = cases["raw"].replace('y.npy"', 'y.bin"').replace('outputs: "', 'outputs: "2x2xf16=@')
    cases["bf16"] = f'run: {{{COPY_RAW}, inputs: "2xbf16=1,-2.5", expect: "2xbf16=@bf16.bin"}}'
    ranged = "inputs: {random: 99xi32, range: [4, 6]}, expect: 99xi32=5, tolerance: {atol: 1}"
    cases["ranged"] = f"run: {{{COPY}, {ranged}}}"
    project = Project(tmp_path, suite_of(cases))
    np.save(tmp_path / "f16.npy", np.float16([[1, 2], [3, 4]]))
    np.save(tmp_path / "largest.npy", np.uint64([2**64 - 1]))
    np.float16([1, 2, 3, 4]).tofile(tmp_path / "f16.bin")
    (tmp_path / "bf16.bin").write_bytes(bytes.fromhex("803f20c0"))
    results = project.json("run", status=1)
    assert messages(results).keys() == {"other-seed", "other-type"}
    assert "wrong type: 2x2xf16, expected 2x2xf32" in messages(results)["other-type"]
    assert named(named(results["cases"], "ranged")["metrics"], "max_abs_error")["value"] == 1


def test_a_bad_tensor_is_named(tmp_path):
    problems = {
        "2xbf16=@long.bin": "cannot read long.bin: it has 6 bytes, but 2xbf16 takes 4",
        "2xbf16=1,2,3": "2xbf16 takes 2 values or one, not 3",
        "2xbf16=1,two": "could not convert string to float: 'two'",
        "2xi8=1,300": "a value does not fit i8",
        "absent.npy": "no such file: absent.npy",
    }
    cases = {f"bad{n}": f'run: {{command: "true", inputs: ["{given}"]}}' for n, given in enumerate(problems)}
    project = Project(tmp_path, suite_of(cases))
    (tmp_path / "long.bin").write_bytes(bytes(6))
    found = messages(project.json("run", status=1))
    for name, problem in zip(cases, problems.values(), strict=True):
        assert problem in found[name]


def test_each_target_has_its_own_tolerance(tmp_path):
    targets = "targets: {loose: {run: {tolerance: {atol: 0.8}}}, tight: {}}"
    keys = f"run: {{{COPY}, inputs: 2xf32=1, expect: 2xf32=1.5}}, {targets}"
    project = Project(tmp_path, suite_of({"copy": keys}, "targets: {loose: {}, tight: {}}"))
    cases = project.json("run", status=1)["cases"]
    assert {case["target"]: case["status"] for case in cases} == {"loose": "passed", "tight": "failed"}


@pytest.mark.heavy
def test_the_base_is_the_reference_and_drift_shows_before_it_fails(tmp_path):
    keys = f"run: {{{COPY}, inputs: x.npy, expect: base, tolerance: {{atol: 0.5}}}}".replace(
        "$input_0", "y.npy"
    )
    project = Project(tmp_path, suite_of({"copy": keys}))
    for name in ("x.npy", "y.npy"):
        np.save(tmp_path / name, np.float32([1, 2]))
    base = project.commit()
    project.regress("record")

    np.save(tmp_path / "y.npy", np.float32([1, 2.25]))
    (case,) = project.json("check", "--base", base)["cases"]
    assert named(case["metrics"], "max_abs_error")["head"] == 0.25

    np.save(tmp_path / "y.npy", np.float32([1, 3]))
    (case,) = project.json("check", "--base", base, status=1)["cases"]
    assert case["verdict"] == "broken"
    assert "is 3, expected 2" in case["failure"]["message"]


def test_expected_failures(tmp_path):
    fails = 'compile: "echo error: out of registers >&2; false", expect-failure: '
    cases = {
        "known": fails + "out of registers",
        "other-message": fails + "out of memory",
        "other-stage": fails + "{message: out of registers, stage: run}",
        "one-target": fails + "{message: out of registers, targets: [a]}",
        "passes": 'compile: "true", expect-failure: out of registers',
    }
    project = Project(tmp_path, suite_of(cases, "targets: {a: {}, b: {}}"))
    results = project.json("run", status=1)["cases"]
    expected = {(case["id"], case["target"]) for case in results if (case["failure"] or {}).get("expected")}
    assert expected == {("known", "a"), ("known", "b"), ("one-target", "a")}
    done = project.regress("run", "-k", "known", "-k", "passes")
    assert "expect-failure" in done.stdout


def test_a_case_gets_what_it_needs_and_follows_its_changes(tmp_path):
    cases = {
        "make-model": 'sources: [model.txt], compile: grep . model.txt > "$out/model"',
        "use": 'needs: make-model, sources: [regress.yml], compile: cp "$out_make_model/model" "$out/"',
    }
    project = Project(tmp_path, suite_of(cases))

    def use(model, status=0):
        project.write({"model.txt": model})
        return named(project.json("run", "-k", "use", status=status)["cases"], "use")

    assert [named(use(text)["metrics"], "size_bytes")["value"] for text in ("1\n", "123\n")] == [2, 4]
    assert "make-model" in use("", status=1)["failure"]["message"]


def test_cases_that_start_together_each_get_all_of_a_cached_need(tmp_path):
    cases = {
        "make": """sources: [regress.yml], compile: 'cd "$out"; touch {1..500}'""",
        "use": """needs: make, matrix: {n: [1, 2, 3]}, compile: 'test $(ls "$out_make" | wc -l) = 500'""",
    }
    project = Project(tmp_path, suite_of(cases))
    project.regress("run", "-k", "make")
    assert [case["status"] for case in project.json("run", "-j", 3)["cases"]] == ["passed"] * 4


@pytest.mark.heavy
def test_jobs_and_cases_share_one_download_until_it_is_pruned(tmp_path):
    content = b"weights" * 10**6
    with FileServer({"/w.bin": content}) as server:
        file = f'{{url: "{server.url}/w.bin", sha256: {hashlib.sha256(content).hexdigest().upper()}}}'
        keys = f'files: {{w: {file}}}, matrix: {{n: [1, 2]}}, compile: cp "$w" "$out/"'
        project = Project(tmp_path, suite_of({"load": keys}))
        server.faults = [("cut", 2**20)]
        env = {"REGRESS_DOWNLOAD_TOKENS": f"{server.url}=the-same-token", "GITHUB_TOKEN": "the-same-token"}
        with ThreadPoolExecutor() as pool:
            runs = list(pool.map(lambda _: project.json("run", env=env), range(2)))
        sizes = [named(case["metrics"], "size_bytes")["value"] for run in runs for case in run["cases"]]
        assert sizes == [len(content)] * 4
        assert server.sent("Range") == [None, f"bytes={2**20}-"]
        assert server.sent("Authorization") == ["Bearer the-same-token"] * 2

        project.regress("cache", "--prune", "1MB")
        server.files.clear()
        assert "HTTP 404" in project.regress("run", status=3).stderr

"""Tags, exclusion, included files, and matrices of files."""

import re

import pytest
from suites import COMPILER, change, counting, spills, verdicts
from support import Project, named

from regress_action.judge.merging import merge
from regress_action.kinds import KINDS
from regress_action.model.errors import UsageError
from regress_action.model.verdicts import Report
from regress_action.report import markdown
from regress_action.suite import editing, loader
from regress_action.suite.folder import OnDisk, matching
from regress_action.suite.model import Selection

TAGGED = """
    cases:
      small: {compile: a, tags: [Smoke, cpu]}
      big-a: {compile: a, tags: smoke}
      big-b: {compile: a, tags: [slow]}
      plain: {compile: a}
"""
BY_GLOB = """
    metrics:
      spills: {exact: true, better: lower}
    include: [more/*.yml]
"""
MODELS = """
    cases:
      net:
        compile: [./compiler, "${model}"]
        read: result-line
        matrix: {model: {glob: "models/*.src"}}
"""


def suite_of(path, files):
    Project(path, files)
    return loader.load(path / "regress.yml", KINDS)


def ids(cases):
    return [case.id for case in cases]


@pytest.mark.parametrize(
    ("patterns", "tags", "taken"),
    [
        ([], ["SMOKE"], ["small", "big-a"]),
        ([], ["cpu", "slow"], ["small", "big-b"]),
        ([], ["!slow"], ["small", "big-a", "plain"]),
        (["!big*"], [], ["small", "plain"]),
        (["big", "! big-b", "!gone"], [], ["big-a"]),
        (["!big*"], ["smoke"], ["small"]),
    ],
)
def test_patterns_and_tags_take_and_leave_out(tmp_path, patterns, tags, taken):
    suite = suite_of(tmp_path, {"regress.yml": TAGGED})
    assert ids(suite.select(Selection(patterns, tags=tags))) == taken


@pytest.mark.parametrize(
    ("selection", "said"),
    [
        (Selection(tags=["smok"]), "did you mean `smoke`"),
        (Selection(["!*"]), "leave no case"),
        (Selection(["plain"], tags=["smoke"]), "leave no case"),
    ],
)
def test_a_selection_of_nothing_is_no_pass(tmp_path, selection, said):
    with pytest.raises(UsageError, match=said):
        suite_of(tmp_path, {"regress.yml": TAGGED}).select(selection)


def test_a_report_counts_what_it_left_out_and_names_a_case_that_lost_its_tag(tmp_path):
    project = counting(tmp_path)
    project.replace("regress.yml", "    read:", "    tags: smoke\n    read:")
    project.commit()
    project.replace("regress.yml", "beta.src]\n    tags: smoke", "beta.src]")
    change(project, {"beta.src": spills(999)})
    smoke = Report.model_validate(project.json("check", "--tag", "smoke"))
    assert ids(smoke.cases) == ["alpha"] and smoke.left_out == 1
    assert "1 more left out" in markdown.render(smoke) and "tags of beta" in smoke.warnings[0]
    rest = Report.model_validate(project.json("check", "--tag", "!smoke", status=1))
    assert (merge([smoke]).left_out, merge([smoke, rest]).left_out) == (1, 0)


@pytest.mark.parametrize(
    ("instead", "named"),
    [("big:", ["big (was beta)"]), ("beta:\n    matrix: {size: [small, big]}\n    was: beta", [])],
)
def test_a_report_names_a_case_that_its_new_name_leaves_out(tmp_path, instead, named):
    project = counting(tmp_path)
    project.replace("regress.yml", "beta:", instead)
    report = project.json("check", "-k", "!big")
    assert report["left_out"] == 1
    assert re.findall("name or tags of (.*), so", " ".join(report["warnings"])) == named


def test_a_job_takes_patterns_that_are_for_other_targets_too(tmp_path):
    cases = "cases: {aa: {compile: x, targets: cpu}, bb: {compile: x, targets: gpu}}"
    suite = suite_of(tmp_path, {"regress.yml": "targets: {cpu: {}, gpu: {}}\n" + cases})
    assert ids(suite.select(Selection(["aa", "bb"], ["cpu"]))) == ["aa"]
    for patterns in (["bb"], ["aa", "cc"]):
        with pytest.raises(UsageError, match=f"`{patterns[-1]}` matches no case on cpu"):
            suite.select(Selection(patterns, ["cpu"]))


def test_included_files_share_the_suites_settings_and_add_their_own(tmp_path):
    files = {
        "regress.yml": "timing: {samples: 7, warmup: 2}\ninclude: ['*.yml', ./sub/a.yml]\n"
        "cases: {top: {compile: a}}",
        "tools.yml": "toolchains: {cc: {prebuilt: true}}\ninclude: sub/a.yml",
        "sub/a.yml": "\ufefftiming: {samples: 9}\r\ncases:\r\n  deep: {compile: a, toolchain: cc}\r\n",
    }
    top, deep = suite_of(tmp_path, files).cases
    assert (top.spec.timing.samples, deep.spec.timing.samples, deep.spec.timing.warmup) == (7, 9, 2)
    assert deep.place.endswith("sub/a.yml:3")
    editing.set_keys(tmp_path / "regress.yml", KINDS, "deep", {"flags": ["-O2"]})
    assert "-O2" in (tmp_path / "sub/a.yml").read_text()


@pytest.mark.parametrize(
    ("files", "said"),
    [
        ({"regress.yml": "cases: {}\ninclude: [b.yml]"}, "regress.yml:2: include: there is no file `b.yml`"),
        ({"regress.yml": "include: x/*.yml"}, "matches no file"),
        ({"regress.yml": "include: b.yml", "b.yml": "\n#\ncases: {a: {compil: x}}"}, "b.yml:2: .*`compile`"),
        (
            {"regress.yml": "include: b.yml\ncases: {a: {compile: x}}", "b.yml": "cases: {a: {compile: x}}"},
            "b.yml:1: cases: `a` is also declared at .*regress.yml:2",
        ),
        ({"regress.yml": "cases: {a: {compile: x, matrix: {m: {glob: '*.onnx'}}}}"}, "matches no file"),
        ({"regress.yml": "cases: {a: {compile: x, matrix: {n: [1, 2], exclude: [{n: 3}]}}}"}, "no value `3`"),
        ({"regress.yml": "cases: {a: {compile: x, matrix: {n: [1], exclude: [{m: 1}]}}}"}, "no axis"),
        ({"regress.yml": "cases: {a: {compile: x, matrix: {n: [1], exclude: {n: 1}}}}"}, "leaves no point"),
        ({"regress.yml": "cases: {a: {compile: x, matrix: {n: [1, 2], exclude: [n=1]}}}"}, "is no point"),
        ({"regress.yml": "cases: {a: {compile: x, matrix: {n: [1, 2], exclude: [1]}}}"}, "is no point"),
        ({"regress.yml": "cases: {a: {compile: x, matrix: {m: {glob: '*', exclude: b}}}}"}, "beside `glob`"),
        ({"regress.yml": "cases: {a: {compile: x, matrix: {include: [{n: 3}]}}}"}, "`include` is an axis"),
        ({"regress.yml": "cases: {a: {compile: x, tags: 'a, b'}}"}, "not one word"),
    ],
)
def test_a_mistake_is_refused_with_its_place(tmp_path, files, said):
    with pytest.raises(UsageError, match=said):
        suite_of(tmp_path, files)


def test_a_matrix_leaves_out_points_by_value_file_and_target(tmp_path):
    suite = """
        targets: {cpu: {}, gpu: {device: cuda}}
        cases:
          a:
            compile: x
            matrix:
              model: {glob: ["m/**/*.onnx"]}
              size: [1, 2]
              exclude: [{model: "*big*", size: 2}, {target: gpu, size: [1, 2]}]
          b: {compile: x, targets: [cpu], matrix: {exclude: [x], opt: {glob: [-g]}}}
          c: {compile: x, targets: [cpu], matrix: {f: {glob: ./m/**}, exclude: [{f: ./m/a.onnx}]}}
          d: {compile: x, targets: [cpu], matrix: {n: [1], exclude: }}
    """
    found = suite_of(tmp_path, {"regress.yml": suite, "m/a.onnx": "", "m/x/big.onnx": ""}).cases
    assert ids(found) == [
        "a[model=m/a.onnx,size=1]",
        "a[model=m/a.onnx,size=2]",
        "a[model=m/x/big.onnx,size=1]",
        "b[exclude=x,opt=glob]",
        "c[f=m/x/big.onnx]",
        "d[n=1]",
    ]


@pytest.mark.parametrize("pattern", ["*.o", "**/*.o", "a/**", "*/?.o", "a/**/c[1].o", ".h/*", "a*/*.o"])
def test_a_glob_matches_the_same_files_at_a_commit_as_on_disk(tmp_path, pattern):
    names = ["x.o", ".y.o", "a/b.o", "a/.c.o", "a/d/c[1].o", "a/d/c1.o", ".h/z.o", "ab/e.o"]
    Project(tmp_path, dict.fromkeys(names, ""))
    assert matching(pattern, names) == OnDisk(tmp_path).glob(pattern) != []


def test_a_glob_that_leads_back_into_the_suites_folder_names_each_file_from_there(tmp_path):
    Project(tmp_path, {"ci/a.o": "", "m/b.o": ""})
    assert OnDisk(tmp_path / "ci").glob("../*/*.o") == ["../m/b.o", "a.o"]


@pytest.mark.parametrize("link", ["regress.yml", "more.yml", "more"])
def test_the_base_has_its_own_suite_behind_a_link(tmp_path, link):
    case = "cases: {a: {compile: [./compiler, few.src], read: result-line}}"
    project = Project(tmp_path, {"compiler": COMPILER, "few.src": spills(1), "many.src": spills(9)})
    top = BY_GLOB.replace("more/*.yml", "more.yml" if link == "more.yml" else "more/*.yml")
    if link == "regress.yml":
        project.write({"real/a.yml": "metrics: {spills: {exact: true, better: lower}}\n" + case})
    else:
        project.write({"real/a.yml": case, "regress.yml": top})
    (tmp_path / link).symlink_to("real" if link == "more" else "real/a.yml")
    project.commit()
    project.replace("real/a.yml", "few", "many")
    assert verdicts(project.json("check", "--explain-budget=0", status=1)) == {"a": "regressed"}


def test_a_model_that_comes_with_a_submodule_is_new(tmp_path):
    zoo, project = Project(tmp_path / "zoo"), Project(tmp_path / "project")
    zoo.commit({"a.src": spills(1)})
    project.commit({"regress.yml": BY_GLOB, "more/nets.yml": MODELS, "compiler": COMPILER})
    project.git("-c", "protocol.file.allow=always", "submodule", "add", str(zoo.path), "models")
    project.commit()
    Project(project.path / "models").commit({"b.src": spills(1)})
    change(project)
    assert list(verdicts(project.json("check")).values()) == ["unchanged", "new"]


def test_a_fleet_starts_with_the_named_cases_target_and_counts_a_target_that_has_no_job(tmp_path):
    suite = """
        targets: {cpu: {}, gpu: {}}
        cases:
          mm_cpu: {compile: 'true', targets: [cpu], tags: smoke}
          mm: {compile: 'true', targets: [gpu], tags: smoke}
    """
    project = Project(tmp_path)
    project.commit({"regress.yml": suite})
    assert project.json("plan", "-k", "mm")["include"][0]["target"] == "gpu"
    project.replace("regress.yml", "[gpu], tags: smoke", "[gpu]")
    (job,) = project.json("plan", "--tag=smoke")["include"]
    one = project.json("check", "--tag=smoke", "--target=cpu", "--shard", job["shard"])
    merged = merge([Report.model_validate(one)])
    assert merged.left_out == 1 and "tags of mm on gpu" in merged.warnings[0]


def test_the_base_has_its_own_included_files_and_its_own_models(tmp_path):
    files = {"regress.yml": BY_GLOB, "more/nets.yml": MODELS, "compiler": COMPILER}
    files |= {f"models/{name}.src": spills(10) for name in ("kept", "gone", "fetched")}
    suite = Project(tmp_path / "ci", files | {".gitignore": "fetched.src\n"})
    project = Project(tmp_path)
    project.commit()
    assert ids(loader.load(suite.path / "regress.yml", KINDS).cases)[0] == "net[model=models/fetched.src]"
    project.regress("record", "-c", "ci/regress.yml")
    project.git("rm", "-q", "ci/models/gone.src")
    change(project, {f"ci/models/{name}.src": spills(11) for name in ("kept", "added", "fetched")})
    report = project.json("check", "-c", "ci/regress.yml", status=1)
    assert {name[17:-5]: verdict for name, verdict in verdicts(report).items()} == {
        "kept": "regressed",
        "fetched": "regressed",
        "added": "new",
        "gone": "removed",
    }
    assert named(report["cases"], "net[model=models/kept.src]")["place"] == "ci/more/nets.yml:2"


def test_a_range_can_be_recorded_again_though_one_of_its_cases_never_runs(tmp_path):
    suite = """
        toolchains: {cc: {build: 'false', path: [bin]}}
        cases: {a: {compile: touch "$out/a"}, b: {compile: x, toolchain: cc}}
    """
    project = Project(tmp_path)
    project.commit({"regress.yml": suite})
    project.commit({"README.md": "words"})
    project.regress("record", "HEAD~..HEAD")
    (again,) = project.json("record", "HEAD~..HEAD")["commits"]
    assert again["outcome"] == "already stored" and again["note"].startswith("left out: b")

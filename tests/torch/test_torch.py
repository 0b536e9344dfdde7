"""The `torch` kind, with PyTorch's real compiler. A cold Inductor compile is slow, so there are few."""

import json
import os

import pytest
from support import Project, named, need, need_python, share_toolchains, values

from regress_action.action.step import Step
from regress_action.model.verdicts import Report
from regress_action.report import markdown

pytestmark = pytest.mark.heavy

RELEASE = os.environ.get("REGRESS_TEST_TORCH", "2.13.0")
UNWATCHED = {"REGRESS_WATCH": "0"}
HIDDEN = "        hidden = torch.relu(self.up(self.norm2(x)))\n"


@pytest.fixture
def project(tmp_path, monkeypatch):
    need("g++")
    need_python("3.11")
    share_toolchains()
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    project = Project.from_example(tmp_path / "project", "torch")
    project.replace("regress.yml", "\ncases:", "\ntiming: {samples: 1, budget: 5s}\ncases:")
    project.replace("regress.yml", "torch==2.13.0", f"torch=={RELEASE}")
    return project


def with_cases(project, cases, top=""):
    """Puts these in place of the example's. Each is its model and its other keys."""
    suite = (project.path / "regress.yml").read_text().partition("\ncases:")[0] + f"\n{top}\ncases:\n"
    for name, (model, keys) in cases.items():
        suite += f"  {name}: {{kind: torch, toolchain: torch, model: 'models/{model}', {keys}}}\n"
    project.write({"regress.yml": suite})


def line_of(project, file, text):
    lines = (project.path / file).read_text().splitlines()
    (number,) = [number for number, line in enumerate(lines, 1) if text in line]
    return f"{file}:{number}"


def test_the_example_is_built_once_from_cold_and_never_by_a_run(project, tmp_path):
    log = tmp_path / "compiler.log"
    tools = Project(tmp_path / "tools", {"g++": f'#!/bin/sh\necho "$*" >> "{log}"\nexec g++ "$@"\n'})
    env = {"CXX": str(tools.path / "g++")}

    def builds():
        lines = [line for line in log.read_text().splitlines() if " -o " in line]
        log.write_text("")
        return lines

    project.commit()
    store = "--store", tmp_path / "store"
    (case,) = project.json("record", *store, env=env)["cases"]
    found, made = values(case), builds()
    assert (found["graph_breaks"], found["skipped_frames"], found["graph_count"]) == (0, 0, 1)
    assert found["kernel_count"] == 9  # Four fused loops, four products and the attention.
    assert 0 < found["max_abs_error"] < 1e-5
    assert min(found["compile_s"], found["latency"]) > 0
    assert 0 < found["size_bytes"] < 2**20
    assert sum(".main.cpp" in line for line in made) == 4
    (header,) = [line for line in made if ".gch" in line]
    assert f"{os.environ['REGRESS_CACHE']}/work/" in header.rpartition(" -o ")[2]
    assert not project.git("status", "--porcelain")

    project.commit({"NOTES.txt": "A file that nothing reads.", "models/other.py": ""})
    (again,) = project.json("check", "--base", "HEAD~", *store, env=env)["cases"]
    assert (again["verdict"], named(again["metrics"], "latency")["method"]) == ("unchanged", "identical")
    assert not builds()


def test_a_new_graph_break_is_a_regression_at_its_line(project, capsys):
    block = (project.path / "models/block.py").read_text()
    plain = block.replace(HIDDEN, HIDDEN + "        print('an old break')\n")
    looped = block.replace(
        HIDDEN, HIDDEN + "        for _ in range(2):\n            hidden = hidden / hidden.max().item()\n"
    )
    project.write({"models/plain.py": plain, "models/loop.py": block, "models/mended.py": looped})
    project.write({"models/entry.py": "from plain import make"})
    models = {"plain": "entry", "loop": "loop", "mended": "mended"}
    with_cases(
        project, {name: (f"{file}.py:make", "options: {backend: eager}") for name, file in models.items()}
    )
    project.commit()
    branch = "        if x.sum() > 0:\n            x = -x\n"
    plain = plain.replace("        batch, length", f"{branch}        batch, length")
    project.write({"models/plain.py": plain, "models/loop.py": looped, "models/mended.py": block})

    report = project.json("check", "--base", "HEAD", status=1)
    plain, loop, mended = (named(report["cases"], name) for name in models)
    assert [case["verdict"] for case in (plain, loop, mended)] == ["regressed", "regressed", "improved"]
    places = line_of(project, "models/plain.py", "if x.sum()"), line_of(project, "models/loop.py", ".item()")
    assert (plain["explanation"]["locations"], loop["explanation"]["locations"]) == ([places[0]], [places[1]])
    # The old break has moved down, and is not named.
    assert plain["explanation"]["parts"] == [
        "models/plain.py:forward: if x.sum() > 0 (Data-dependent branching)"
    ]
    assert "Tensor.item()" in loop["explanation"]["parts"][0]
    graphs = named(loop["metrics"], "graph_count")
    assert (graphs["base"], graphs["head"], graphs["verdict"]) == (1, 0, "skipped")
    assert named(loop["metrics"], "skipped_frames")["verdict"] == "regressed"

    parsed = Report.model_validate(report)
    Step({}).annotate_report(parsed, "error")
    annotations, comment = capsys.readouterr().out, markdown.render(parsed)
    for place in places:
        assert place in comment
        assert "file={},line={}::".format(*place.split(":")) in annotations


def test_a_fault_in_inductor_is_found_at_its_operator(project):
    small = """
        import torch

        def layer(x):
            y = x.sin()
            return torch.relu(y)

        def make():
            return layer, torch.randn(8)
    """
    project.write({"models/small.py": small})
    with_cases(project, {"small": ("small.py:make", "options: {backend: eager}, run: {benchmark: false}")})
    project.commit()
    plant = 'torch._inductor.config.cpp.inject_relu_bug_TESTING_ONLY = "accuracy"'
    project.replace("models/small.py", "import torch\n", f"import torch\n{plant}\n")
    project.replace("regress.yml", "backend: eager", "backend: inductor")

    (case,) = project.json("check", "--base", "HEAD", "--explain-budget", "1h", status=1, env=UNWATCHED)[
        "cases"
    ]
    found = case["explanation"]
    assert case["verdict"] == "broken"
    assert case["failure"]["message"].startswith("output 0 differs in 8 of 8 elements")
    assert (found["pass"], found["parts"]) == ("inductor", ["relu"])
    assert found["locations"] == [line_of(project, "models/small.py", "torch.relu")]


def test_an_awkward_model_agrees_with_eager_and_a_wrong_buffer_does_not(project):
    awkward = """
        import os
        import torch
        from .layers import Net

        @torch._dynamo.register_backend
        def forgetful(graph, inputs):
            for node in graph.graph.nodes:
                if node.target == "add_":
                    node.target = "add"
            graph.recompile()
            return graph

        def make():
            print("error: this is only a model that talks")
            x = torch.tensor(list(os.urandom(64))).view(8, 8).bfloat16()
            torch._dynamo.mark_dynamic(x, 0)
            return Net().bfloat16(), {"scale": 3, "x": x}
    """
    layers = """
        import torch

        class Net(torch.nn.Module):
            def __init__(self):
                super().__init__()
                self.linear, self.dropout, self.table = torch.nn.Linear(8, 8), torch.nn.Dropout(), None
                self.register_buffer("calls", torch.zeros(()))

            def forward(self, *, x, scale):
                if self.table is None:
                    self.table = torch.rand(8, dtype=x.dtype)
                self.calls.add_(1)
                y = self.dropout(self.linear(x)) * scale + self.table
                return {"y": y, "more": [None, (y.argmax(), y > 0, "text", 2.5)]}
    """
    project.write({"models/__init__.py": "", "models/awkward.py": awkward, "models/layers.py": layers})
    run = "run: {benchmark: false}"
    with_cases(
        project,
        {
            "right": ("awkward.py:make", f"options: {{backend: aot_eager, fullgraph: true}}, {run}"),
            "wrong": ("awkward.py:make", f"options: {{backend: forgetful}}, {run}"),
        },
    )
    project.commit()
    (right,) = project.json("run", "-k", "right", env=UNWATCHED)["cases"]
    assert (values(right)["max_abs_error"], values(right)["graph_count"]) == (0, 2)
    (recompile,) = right["breakdowns"]["graph_count"]
    assert recompile.startswith("models/layers.py:forward (Recompiled for self.table is None")

    # With no C++ compiler, the trial that does without `--backend` ends at once.
    found = project.json("explain", "wrong", status=None, env=UNWATCHED | {"CXX": "/no/compiler"})
    (error,) = found["failure"]["errors"]
    assert error.startswith("output 4 differs in 1 of 1 elements")
    assert (found["pass"], found["notes"]) == ("forgetful", ["The first wrong tensor is `calls`."])


def test_nothing_passes_quietly_in_eager_or_on_the_cpu(project):
    stand_in = {"device": "cuda", "detect": ["echo", json.dumps({"identity": "a stand-in"})]}
    targets = "targets: " + json.dumps({"host": {}, "gpu": stand_in, "none": stand_in | {"detect": "true"}})
    cases = {
        "disabled": ("block.py:make", "targets: host, env: {TORCHDYNAMO_DISABLE: 1}"),
        "suppressed": (
            "block.py:make",
            "targets: host, env: {TORCHDYNAMO_SUPPRESS_ERRORS: 1, CXX: /no/compiler}",
        ),
        "no-cuda": ("block.py:make", "targets: gpu, run: {}"),
        "no-device": ("block.py:make", "targets: none"),
    }
    with_cases(project, cases, targets)
    project.commit()
    found = {case["id"]: case for case in project.json("run", status=1, env=UNWATCHED)["cases"]}
    assert found["disabled"]["failure"]["message"].startswith("torch.compile made no graph")
    assert found["suppressed"]["failure"]["message"].startswith("InvalidCxxCompiler")
    assert found["no-cuda"]["skip_reason"].endswith(("is not built for cuda", "finds no cuda device"))
    assert found["no-device"]["skip_reason"].startswith("no cuda device")
    assert "was asked for" in project.regress("run", "--target", "none", status=3).stderr


def test_the_worker_passes_over_no_mistake(project):
    """One process tries them all, as importing PyTorch takes seconds."""
    checks = """
        import torch
        from regress_worker import actions, compiling, models, tensors

        def refusal(**options):
            try:
                compiling.compiled(models.Model(abs, (), {}), {"backend": "eager"} | options)
            except models.RefusedError as error:
                return str(error)

        def is_close(actual, expected):
            return tensors.is_close(actual, expected, tensors.tolerance_for(expected, "f32"))

        def make():
            assert "did you mean `fullgraph`?" in refusal(fullgrap=True)
            assert "true or false" in refusal(dynamic="maybe")
            assert not refusal(dynamic="None", freezing=True)
            chances = torch.rand(2, 50_000).softmax(1)
            assert is_close(chances * 1.00001, chances) and not is_close(chances * 0, chances)
            assert is_close(torch.randn(9) * 1e-7, torch.randn(9) * 1e-7)

            layer = torch.nn.TransformerEncoderLayer(4, 2, 4, batch_first=True)
            encoder = models.made(lambda: (torch.nn.TransformerEncoder(layer, 1).eval(), ()), "cpu").function
            with torch.no_grad():
                assert encoder(torch.rand(1, 2, 4), src_key_padding_mask=torch.tensor([[False, True]])).all()

            try:
                torch.compile(lambda x: x @ x, backend="eager")(torch.ones(2, 3))
            except Exception as error:
                said = actions._described(error)
            assert "same reduction dim" in said

            hidden = torch.zeros(2)
            return lambda x: [hidden.add_(x)] and None, torch.ones(2)
    """
    project.write({"models/checks.py": checks})
    with_cases(project, {"checks": ("checks.py:make", "options: {backend: eager}, run: {expect: base}")})
    project.commit()
    (case,) = project.json("run", status=1, env=UNWATCHED)["cases"]
    assert case["failure"]["message"].startswith("the model returns no tensor")


@pytest.mark.skipif(RELEASE.startswith("2.9."), reason="There `fullgraph` does not capture `item`.")
def test_tune_tries_an_option_that_changes_no_kernel(project):
    project.write(
        {"models/item.py": "import torch\ndef make(): return lambda x: x + x.sum().item(), torch.ones(2)"}
    )
    tune = "tune: {metric: graph_breaks, flags: [[--fullgraph]]}"
    with_cases(project, {"item": ("item.py:make", f"options: {{backend: eager}}, {tune}")})
    project.commit()
    assert project.json("tune", "item", env=UNWATCHED)["confirmed"]


@pytest.mark.parametrize("keys", ["model: block.py", "model: 'a.py:make', run: {inputs: [1]}"])
def test_a_mistake_in_the_suite_names_its_place(tmp_path, keys):
    project = Project(tmp_path, {"regress.yml": f"cases:\n  a: {{kind: torch, {keys}}}"})
    said = project.regress("run", status=2).stderr
    assert "regress.yml:2" in said
    assert "FILE.py:FUNCTION" in said or "return them from the model's function" in said

"""Stores as the first release wrote them. Never change the files in frozen/: add new ones beside them."""

import gzip
import json
import shutil
from pathlib import Path

import pytest
from standins.github import READ_ONLY, GitHub
from support import Project, named

from regress_action.baselines.store import entry_name
from regress_action.cache import archives

FROZEN = Path(__file__).parent / "frozen"
FILES = {
    "regress.yml": """
        toolchains:
          own:
            build: mkdir -p tools && cp compiler.sh tools/compile && echo built >> "$STEPS"
            path: [tools]
            keep: true
        cases:
          kernel:
            toolchain: own
            keep: true
            compile: compile kernel.txt "$out/kernel"
            run: cat "$out/kernel"
            read: result-line
            timing: {max-pairs: 20}
        """,
    "compiler.sh": """
        #!/bin/sh
        cp "$1" "$2" && echo compiled >> "$STEPS"
        """,
    "kernel.txt": "RESULT p50_us=100\n",
    ".gitignore": "tools\n",
}


def recorded_project(path, monkeypatch):
    """Its one commit has the same id everywhere."""
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", "/dev/null")
    monkeypatch.setenv("STEPS", str(path / "steps"))
    for role in "AUTHOR", "COMMITTER":
        monkeypatch.setenv(f"GIT_{role}_DATE", "2025-01-01T00:00:00Z")
    project = Project(path / "project", FILES)
    return project, project.commit()


@pytest.fixture(
    params=["folder", *(pytest.param(name, marks=pytest.mark.heavy) for name in ("full", "immutable"))]
)
def store(request, tmp_path):
    """The variables that name it."""
    if request.param == "folder":
        yield {"REGRESS_STORE": str(shutil.copytree(FROZEN / "folder", tmp_path / "store"))}
        return
    with GitHub(immutable=request.param == "immutable") as github:
        for tag, names in json.loads((FROZEN / "releases.json").read_text())[request.param].items():
            release = github.repository.add_release(tag, prerelease=True)
            for name in names:
                release.add(name, (FROZEN / "folder" / name).read_bytes())
        yield github.env(github.token(READ_ONLY)) | {"REGRESS_STORE": "github:octo/project"}


def test_results_kept_outputs_and_imports_are_still_read(store, tmp_path, monkeypatch):
    project, commit = recorded_project(tmp_path, monkeypatch)
    past = project.json("history", env=store)
    assert [one["id"] for one in past["commits"]] == ["1" * 40, "2" * 40, commit]
    values = {(series["case"], series["metric"]): series["values"] for series in past["series"]}
    assert (values["Imported", "fib"], values["kernel", "p50_us"]) == ([255, 260], [100])

    project.write({"kernel.txt": "RESULT p50_us=200\n"})
    report = project.json("check", "--base", commit, "--explain-budget", "0", env=store, status=1)
    timing = named(named(report["cases"], "kernel")["metrics"], "p50_us")
    assert (timing["base"], timing["head"], timing["verdict"], timing["method"]) == (
        100,
        200,
        "regressed",
        "paired",
    )
    assert report["warnings"] == []
    assert (tmp_path / "steps").read_text().split().count("built") == 1  # The base's toolchain was kept.


def test_kept_outputs_spare_the_bases_compile_on_a_machine_like_the_recorders(tmp_path, monkeypatch):
    project, commit = recorded_project(tmp_path, monkeypatch)
    store = shutil.copytree(FROZEN / "folder", tmp_path / "store")
    (file,) = store.glob("*.results-*")
    results = json.loads(gzip.decompress(file.read_bytes())) | {
        "environment": project.json("run")["environment"]
    }
    file.write_bytes(gzip.compress(json.dumps(results).encode()))
    file.rename(file.with_name(entry_name(commit, file.name.split(".")[1], file, "json.gz")))

    project.write({"kernel.txt": "RESULT p50_us=200\n", "../steps": ""})
    report = project.json("check", "--base", commit, "--explain-budget", "0", "--store", store, status=1)
    assert named(report["cases"][0]["metrics"], "p50_us")["method"] == "paired"
    assert (tmp_path / "steps").read_text().split() == ["built", "compiled"]  # Both are the head's.


def test_an_archive_that_states_its_size(tmp_path):
    archives.unpack(FROZEN / "sized.tar.gz", tmp_path, "the sample")
    assert (tmp_path / "out/link").is_symlink() and (tmp_path / "out/link").read_text() == "kernel\n"

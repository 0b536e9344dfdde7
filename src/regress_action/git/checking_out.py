"""Work trees for other commits. They borrow the repository's objects, and leave no trace in it."""

import posixpath
import shutil
from pathlib import Path
from typing import IO

from regress_action import locks
from regress_action.cache.entries import Cache
from regress_action.disk import emptied, remove
from regress_action.git.repository import Repository
from regress_action.model.errors import RegressError
from regress_action.model.keys import key_of


def tree_folder(cache: Cache, repository: Repository, purpose: object) -> Path:
    return cache.folder("trees", key_of(repository.common_dir, purpose)).resolve() / "tree"


def lease_tree(cache: Cache, repository: Repository) -> tuple[Path, IO[str]]:
    """Gives a tree that nobody else uses until the file is closed. Reuse keeps checking out quick."""
    number, lock = locks.first_free(lambda number: tree_folder(cache, repository, number).with_name("lock"))
    return tree_folder(cache, repository, number), lock


def check_out(source: Repository, commit: str, tree: Path, cache: Cache, *, clean: bool) -> None:
    """Files that do not change keep their times, so that a build in the tree is incremental."""
    try:
        _update(source, commit, tree, clean)
    except (RegressError, OSError):
        remove(tree)  # It may be damaged. If the fault lies elsewhere, it comes again.
        _update(source, commit, tree, clean)
    for name, path, url, pinned in _submodules(source, commit):
        module = _module_with(source, name, path, url, pinned, cache)
        check_out(module, pinned, tree / path, cache, clean=clean)


def _update(source: Repository, commit: str, tree: Path, clean: bool) -> None:
    own = tree / ".git"
    for folder in ("objects/info", "refs"):
        (own / folder).mkdir(parents=True, exist_ok=True)
    (own / "objects/info/alternates").write_text(f"{source.common_dir / 'objects'}\n")
    (own / "HEAD").write_text(f"{commit}\n")
    if len(commit) > 40:
        (own / "config").write_text("[core]\nrepositoryformatversion=1\n[extensions]\nobjectformat=sha256\n")
    (own / "packed-refs").write_text(source.call("show-ref", "--tags").stdout.decode(errors="replace"))
    for leftover in ("shallow", "index.lock"):
        remove(own / leftover)
    if source.is_shallow:
        shutil.copyfile(source.common_dir / "shallow", own / "shallow")

    # Through the user's repository, whose settings know its filters and its partial clone's remote.
    git = Repository(tree, source.environ)
    places = {
        "GIT_DIR": str(source.common_dir),
        "GIT_WORK_TREE": str(tree),
        "GIT_INDEX_FILE": str(own / "index"),
    }
    settings = [f"core.{name}=false" for name in ("sparseCheckout", "splitIndex", "fsmonitor", "bare")]
    options = [word for setting in settings for word in ("-c", setting)]
    git.git(*options, "read-tree", "--reset", "-u", "--no-recurse-submodules", commit, **places)
    if clean:
        git.git(*options, "clean", "-ffdxq", **places)


def _submodules(source: Repository, commit: str) -> list[tuple[str, str, str, str]]:
    listing = source.maybe("config", "--null", "--blob", f"{commit}:.gitmodules", "--list") or ""
    settings = dict(entry.partition("\n")[::2] for entry in listing.split("\0"))
    found = []
    for key, path in settings.items():
        prefix = key.removesuffix(".path")
        if key.endswith(".path") and settings.get(f"{prefix}.update") != "none":
            entry = (source.maybe("ls-tree", commit, "--", path) or "").split()
            if entry[:1] == ["160000"]:
                url = source.maybe("config", f"{prefix}.url") or settings.get(f"{prefix}.url", "")
                found.append((prefix.removeprefix("submodule."), path, url, entry[2]))
    return found


def _module_with(source: Repository, name: str, path: str, url: str, commit: str, cache: Cache) -> Repository:
    """The user's copy of a submodule where it has the commit, and otherwise one of our own."""
    for folder in (source.root / path / ".git", source.common_dir / "modules" / name):
        if folder.exists():
            module = Repository(
                folder.parent if folder.name == ".git" else folder, source.environ, source.token
            )
            if module.find(commit):
                return module
    if url.startswith(("./", "../")):
        origin = (source.remote and source.maybe("remote", "get-url", source.remote)) or str(source.root)
        scheme, slashes, rest = origin.rpartition("://" if "://" in origin else ":")
        url = scheme + slashes + posixpath.normpath(f"{rest}/{url}")
    module = Repository(cache.folder("trees", key_of(url)), source.environ, source.token)
    if module.maybe("--git-dir=.", "fsck", "--connectivity-only") is None:
        emptied(module.root)
    module.git("init", "--quiet", "--bare")
    module.git("config", "remote.origin.url", url)
    if not module.find(commit) and module.fetch("origin", commit, "--depth=1"):
        problem = module.fetch("origin", "+refs/heads/*:refs/heads/*")
        if not module.find(commit):
            raise RegressError(
                f"Could not get commit {commit[:7]} of the submodule {path}. {problem}",
                "Run `git submodule update --init --recursive`, and check that its remote still has it.",
            )
    return module

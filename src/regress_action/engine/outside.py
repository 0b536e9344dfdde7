"""What a stage read from outside the repository, in the short form that a baseline records."""

import os
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from functools import cache

from regress_action.engine.checkout import Checkout
from regress_action.engine.reads import PLUMBING, Reads, path_of
from regress_action.masking import masked
from regress_action.model.keys import key_of
from regress_action.model.results import OURS, Inputs
from regress_action.resources import PACKAGE, PROBE_HEADERS
from regress_action.toolchains.packages import Package, package_of

_MOST_FILES_NAMED = 4


@dataclass(frozen=True)
class Input:
    """A file, a package, or the many files of one folder."""

    digest: str
    """A package's starts with its version."""
    paths: tuple[str, ...]
    package: Package | None = None

    @property
    def is_interpreter_link(self) -> bool:
        """Each virtual environment has a new link to the Python that it was made with."""
        return any(
            os.path.islink(path) and os.path.exists(f"{os.path.dirname(path)}/../pyvenv.cfg")
            for path in self.paths
        )


@cache
def real_path(path: str) -> str:
    """A compile reads hundreds of files in a few folders, so each folder is resolved once."""
    folder, name = os.path.split(path)
    return (
        os.path.realpath(path) if not name or os.path.islink(path) else os.path.join(real_path(folder), name)
    )


def in_working_tree(checkout: Checkout, path: str) -> str | None:
    """Gives the name that a path has in the working tree, where it leads there."""
    root = str((checkout.working_tree or checkout).root)
    inside = (one for one in (path, real_path(path)) if f"{one}/".startswith(f"{root}/"))
    return next((one[len(root) + 1 :] or "." for one in inside), None)


def outside_inputs(checkout: Checkout, reads: Reads, made: Collection[str]) -> dict[str, Input]:
    """Git stands for the repository's files, and so for toolchains and for what the case itself `made`."""
    working_tree, home = checkout.working_tree or checkout, f"{os.path.expanduser('~')}/"
    toolchains = checkout.toolchains.prepared
    built = tuple(f"{output}/" for one in toolchains for output in one.outputs)
    cache_root = checkout.workspace.cache.root
    ours = tuple(f"{top}/" for top in (cache_root, cache_root.resolve(), PACKAGE, PROBE_HEADERS))

    def short(path: str) -> str:
        inside = (
            os.path.relpath(path, working_tree.root) if path.startswith(f"{working_tree.root}/") else None
        )
        name = f"./{inside}" if inside else f"~/{path[len(home) :]}" if path.startswith(home) else path
        return masked(os.fsencode(name).decode(errors="replace"))

    found: dict[str, Input] = {}
    folders: dict[str, dict[str, str]] = {}
    for name, state in reads.files.items():
        path = path_of(checkout, name)
        # Another commit's tree starts clean, so all that is in it comes from that commit.
        if (
            name in made
            or PLUMBING.fullmatch(name)
            or f"{path}/".startswith(built)
            or (name[0] == "." and checkout.working_tree)
        ):
            continue
        if installed := next((one for one in toolchains if path.startswith(f"{one.environment}/")), None):
            found[OURS + installed.description.split()[0]] = Input(
                f"{installed.version or ''} {installed.packages_digest}".strip(), ()
            )
        elif name[0] != "." and path.startswith(ours):
            found[OURS + short(os.path.basename(path))] = Input(state[:8], ())
        elif (inside := in_working_tree(checkout, path)) and working_tree.tracks(inside):
            continue
        elif package := package_of(path, state) or package_of(real_path(path), state):
            paths = found[short(package.path)].paths if short(package.path) in found else ()
            found[short(package.path)] = Input(
                f"{package.version} {package.digest[:8]}", (*paths, path), package
            )
        elif state.endswith("x"):
            found[short(path)] = Input(state[:8], (path,))
        else:
            folders.setdefault(os.path.dirname(path), {})[path] = state
    if reads.is_bound:  # It then shows in their sizes.
        found[f"{OURS}the length of the cache's path"] = Input(str(len(str(cache_root))), ())
    for folder, files in folders.items():
        if len(files) > _MOST_FILES_NAMED:
            contents = {os.path.basename(path): state for path, state in files.items()}
            found[short(f"{folder}/*")] = Input(key_of(contents)[:8], tuple(files))
        else:
            found |= {short(path): Input(state[:8], (path,)) for path, state in files.items()}
    return dict(sorted(found.items()))


def recorded(checkout: Checkout, outside: Mapping[str, Input], unwatched: str) -> Inputs:
    since = checkout.repository.checked_out_at if checkout.repository else float("inf")
    return Inputs(
        digests={name: one.digest for name, one in outside.items()},
        installed=[
            name for name, one in outside.items() if any(put_there_at(path) > since for path in one.paths[:1])
        ],
        unwatched=unwatched,
    )


@cache
def put_there_at(path: str) -> float:
    """Unpacking or installing keeps the time at which a file was written, but not this one.

    A new link on the way counts too, since it can choose among old files.
    """
    try:
        return max(os.stat(path).st_ctime, linked_at(path))
    except OSError:
        return float("inf")


def linked_at(path: str) -> float:
    """Gives the time of the newest symbolic link on the way to it."""
    return max(_times_of_links(path), default=0)


def _times_of_links(path: str) -> Iterator[float]:
    while real_path(path) != path and path != os.path.dirname(path):
        if os.path.islink(path):
            yield os.lstat(path).st_ctime
            yield from _times_of_links(
                os.path.normpath(os.path.join(real_path(os.path.dirname(path)), os.readlink(path)))
            )
        path = os.path.dirname(path)

"""The files that a reproducer may hold: what the case read or named, and never credentials."""

import os
import re
from pathlib import Path

from regress_action import masking
from regress_action.cache.digests import FOLDER
from regress_action.engine.running import Ran
from regress_action.model.credentials import IN_A_URL, TOKEN, looks_secret, names_a_secret
from regress_action.resources import PACKAGE

_CREDENTIALS = re.compile(
    r"\.(env(\..*|rc)?|netrc|npmrc|pypirc|pgpass|git-credentials)|id_(rsa|ed25519|ecdsa)|.*\.(pem|p12|pfx)"
)
# In git these are sources, such as `token.h`. Outside it they are what a step that logs in leaves.
_UNTRACKED_CREDENTIALS = re.compile(
    r".*\.(key|lic|env)|\.?(secrets?|token|kubeconfig)(\.(json|ya?ml|toml|ini|txt))?"
    r"|(.*[-_.])?(creds|credentials?|service[-_]account)([-_.].*)?",
    re.IGNORECASE,
)
_SETTING = re.compile(r"""([\w-]{1,80})["']?\s*[=:]\s*["']?([^\s"'$(][^\s"',]*)""")
_SOURCE = re.compile(r"\.(c|cc|cpp|cu|h|hpp|hip|ll|mlir|py|rs|td)")
_LARGEST_KEY_FILE = 2**16


def read_in_tree(ran: Ran) -> list[Path]:
    """A tracked file counts even if it was only looked at, since `make` and Python depend on those."""
    checkout, index, found = ran.checkout, ran.checkout.index or {}, []
    for reads, _ in ran.stages.values():
        names = [name[2:] for name in reads.files if name[0] == "." and name not in ran.compiled.made]
        opened = set(reads.opened)
        found += [name for name in names if f"./{name}" in opened or name in index or name.endswith(".py")]
        # Unwatched, a folder that a step names, such as one of headers, stands for its tracked files.
        folders = [
            f"{name[2:]}/"
            for name in opened
            if reads.unwatched and name[:2] == "./" and reads.states.get(name) == FOLDER
        ]
        found += [name for name in index if name.startswith(tuple(folders))]
    paths = (checkout.root / name for name in dict.fromkeys(found) if ".git" not in Path(name).parts)
    return [path for path in paths if not any((folder / "pyvenv.cfg").exists() for folder in path.parents)]


def holds_credentials(file: Path, ran: Ran) -> bool:
    checkout, environ = ran.checkout, ran.checkout.environ
    if _CREDENTIALS.fullmatch(file.name) or masking.secret_in(file):
        return True
    text = file.read_text(errors="replace") if file.stat().st_size <= _LARGEST_KEY_FILE else ""
    if TOKEN.search(text) or any(
        value == str(file) and names_a_secret(name) for name, value in environ.items()
    ):
        return True
    if (
        os.path.relpath(file, checkout.root) in (checkout.index or ())
        or file.is_relative_to(PACKAGE)
        or _SOURCE.fullmatch(file.suffix)
    ):
        return False
    settings = any(looks_secret(name, value) for name, value in _SETTING.findall(text))
    return bool(settings or _UNTRACKED_CREDENTIALS.fullmatch(file.name) or IN_A_URL.search(text))

"""The files that a reproducer may hold: what the case read or named, and never credentials."""

import re
from pathlib import Path

from regress_action import masking
from regress_action.cache.digests import FOLDER
from regress_action.engine.running import Ran

_CREDENTIALS = re.compile(
    r"\.(env(\..*)?|netrc|npmrc|pypirc|git-credentials)|id_(rsa|ed25519|ecdsa)|.*\.(pem|key|p12|pfx|lic|env)"
    r"|\.?(secrets?|token|kubeconfig)(\.\w+)?|(.*[-_.])?(creds|credentials?|service[-_]account)([-_.].*)?",
    re.IGNORECASE,
)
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
    if _CREDENTIALS.fullmatch(file.name) or masking.secret_in(file):
        return True
    if any(
        value == str(file) and masking.names_a_secret(name) for name, value in ran.checkout.environ.items()
    ):
        return True
    text = file.read_text(errors="replace") if file.stat().st_size <= _LARGEST_KEY_FILE else ""
    return bool(
        masking.TOKEN.search(text) or re.search(r'"(private_key|client_secret|refresh_token)"\s*:', text)
    )

"""What a credential looks like: by its name, by its form, or by how it is used."""

import os
import re

_SECRET_NAME = re.compile(
    r"(^|_)([A-Z]*(TOKEN|SECRET|PASSWORD|PASSWD|APIKEY)|SECRETS|PASSPHRASE|CREDENTIALS?|CREDS|AUTHORIZATION)(_|\d*$)"
)
# A key may be a cache's and a pass a compiler's, so under these names the value must look the part too.
_MAYBE_SECRET_NAME = re.compile(
    r"(^|_)(KEY|PASS|PWD|PAT|AUTH|COOKIE|LICEN[CS]E|WEBHOOK|DSN|JWT|TOKENS)(_|\d*$)"
)
_NAME_OF_A_SETTING = re.compile(r"_(FILE|PATH|DIR|SOCK|NAME|TYPE|SIZE|COUNT|LENGTH)$|_PER_")
_SETTING = re.compile(r"true|false|none|null|\d{1,6}|.{0,3}", re.IGNORECASE)
_PLAIN = re.compile(r".{0,7}|[a-z]{1,15}([-_,. ][a-z]{1,15})*")
_USE = re.compile(
    r"(?:(?P<key>[\w-]{1,80})[\"']?(?:\s*[=:]\s*|,?\s+)[\"']?(?:Bearer |[\w-]{0,20})|://[^\s/@:]*:)\$\{?(?P<variable>\w+)"
)

TOKEN = re.compile(
    r"\b(?:gh[pousr]_[A-Za-z0-9]{20,}|github_pat_\w{20,}|hf_[A-Za-z0-9]{30,}|(?:AKIA|ASIA)[A-Z0-9]{16}\b|AIza[\w-]{35}"
    r"|(?:glpat|xox[abprs]|sk|nvapi|pypi)-(?=[\w-]*[A-Z])(?=[\w-]*\d)(?=[\w-]*[A-Za-z0-9]{16})[\w-]{20,}"
    r"|eyJ[\w-]{10,}\.eyJ[\w-]{10,}\.[\w-]{10,})"
    r"|-----BEGIN [A-Z ]*PRIVATE KEY-----[^-]*(?:-----END [A-Z ]*-----)?"
)
"""The forms that the best-known services give their tokens."""
IN_A_URL = re.compile(
    r"(://[^\s/@:]*:)(?!\$)([^\s/@]+)(?=@)|(s?://)(?!\$)([^\s/@:]{16,})(?=@)"
    r"|([?&][\w-]{0,30}(?:token|sig|signature|secret|password|key|credential)=)(?!\$)([^\s&#\"']{8,})",
    re.IGNORECASE,
)
"""Its last group is a password or a signature, and the group before it is what leads up to that."""


def is_plain(value: str) -> bool:
    """Whether it is short, or ordinary words."""
    return bool(_PLAIN.fullmatch(value))


def names_a_secret(name: str) -> bool:
    name = name.upper().replace("-", "_")
    return bool(_SECRET_NAME.search(name) or _MAYBE_SECRET_NAME.search(name))


def looks_secret(name: str, value: str) -> bool:
    name = name.upper().replace("-", "_")
    if TOKEN.search(value):
        return True
    if not names_a_secret(name) or _NAME_OF_A_SETTING.search(name) or _SETTING.fullmatch(value):
        return False
    is_path = value.startswith("/") and os.path.exists(value)
    return not is_path and (bool(_SECRET_NAME.search(name)) or not is_plain(value))


def used_as_secrets(text: str) -> dict[str, list[str]]:
    """Gives, for each variable, the names that it is passed under, as in `--password=${X}` or `KEY: $X`."""
    found: dict[str, list[str]] = {}
    for line in (line for line in text.splitlines() if "$" in line and len(line) < 10_000):
        for use in _USE.finditer(line):
            found.setdefault(use["variable"], []).append(use["key"] or "password")
    return found

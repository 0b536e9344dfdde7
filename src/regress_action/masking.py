"""Secrets, known by their values, and text with each value replaced by its variable's name.

The secrets are the process's, not a caller's: once one is known, no part of regress may print it.
"""

import base64
import json
import mmap
import os
import re
import shlex
from collections.abc import Collection, Iterator, Mapping
from functools import lru_cache
from pathlib import Path
from urllib.parse import quote, unquote

HIDDEN = "***"
_SECRET_NAME = re.compile(
    r"(^|_)([A-Z]*(TOKEN|SECRET|PASSWORD|PASSWD|APIKEY)|SECRETS|PASSPHRASE|CREDENTIALS?|CREDS|AUTHORIZATION)(_|\d*$)"
)
# A key may be a cache's and a pass a compiler's, so under these names the value must look the part too.
_MAYBE_SECRET_NAME = re.compile(
    r"(^|_)(KEY|PASS|PWD|PAT|AUTH|COOKIE|LICEN[CS]E|WEBHOOK|DSN|JWT|TOKENS)(_|\d*$)"
)
_NAME_OF_A_SETTING = re.compile(r"_(FILE|PATH|DIR|SOCK|NAME|TYPE|SIZE|COUNT|LENGTH)$")
_SETTING = re.compile(r"true|false|none|null|\d{1,6}|.{0,3}", re.IGNORECASE)
_PLAIN_WORDS = re.compile(r".{0,7}|[a-z]{1,15}([-_,. ][a-z]{1,15})*")
TOKEN = re.compile(
    r"\b(?:gh[pousr]_\w{20,}|github_pat_\w{20,}|hf_[A-Za-z0-9]{30,}|(?:glpat|xox[abprs]|sk|nvapi|pypi)-[\w-]{20,}"
    r"|(?:AKIA|ASIA)[A-Z0-9]{16}\b|AIza[\w-]{35}|eyJ[\w-]{10,}\.eyJ[\w-]{10,}\.[\w-]{10,})"
    r"|-----BEGIN [A-Z ]*PRIVATE KEY-----[^-]*(?:-----END [A-Z ]*-----)?"
)
_IN_A_URL = re.compile(
    r"(://[^\s/@:]*:)([^\s/@]+)(?=@)|(s?://)([^\s/@:]{16,})(?=@)"
    r"|([?&][\w-]{0,30}(?:token|sig|signature|secret|password|key|credential)=)([^\s&#\"']{8,})",
    re.IGNORECASE,
)
_LONG = 8

_names: dict[str, str] = {}
"""What stands in for each form of each secret. It is replaced, never changed, as threads read it."""
_variables: dict[str, str] = {}


def names_a_secret(name: str) -> bool:
    return bool(_SECRET_NAME.search(name.upper()) or _MAYBE_SECRET_NAME.search(name.upper()))


def looks_secret(name: str, value: str) -> bool:
    if TOKEN.search(value):
        return True
    name = name.upper().replace("-", "_")
    if (
        _NAME_OF_A_SETTING.search(name)
        or _SETTING.fullmatch(value)
        or (value.startswith("/") and os.path.exists(value))
    ):
        return False
    return bool(
        _SECRET_NAME.search(name) or (_MAYBE_SECRET_NAME.search(name) and not _PLAIN_WORDS.fullmatch(value))
    )


def learn(environ: Mapping[str, str], listed: Collection[str] = ()) -> None:
    """Remembers the variables that look like credentials or are listed, and passwords in their URLs."""
    global _names
    found: dict[str, str] = {}
    for name, value in ((name, value.strip()) for name, value in environ.items()):
        if value and value not in _names and (name in listed or looks_secret(name, value)):
            _variables[name] = value
            # A tool may print one line of a key, or the token alone from `Bearer TOKEN` or `HOST=TOKEN`.
            pieces = [piece for piece in re.split(r"[\s,=:\"]+", value) if len(piece) >= 2 * _LONG]
            pieces += [line for line in value.splitlines() if len(line.strip()) >= _LONG]
            found = dict.fromkeys([*pieces, *_encoded(value)], HIDDEN) | {value: f"${{{name}}}"} | found
        for password in (match[match.lastindex or 0] for match in _IN_A_URL.finditer(value)):
            found = dict.fromkeys([password, unquote(password)], HIDDEN) | found
    _names = found | _names


def _encoded(value: str) -> Iterator[str]:
    if len(value) >= _LONG:
        raw = os.fsencode(value)
        yield from (quote(raw, safe=""), json.dumps(value)[1:-1], base64.b64encode(raw).decode().rstrip("="))


@lru_cache(maxsize=64)
def _pattern(values: tuple[str, ...]) -> re.Pattern[str]:
    """A short secret, such as `test`, counts only as a whole word."""
    longest_first = sorted(values, key=len, reverse=True)
    return re.compile(
        "|".join(re.escape(v) if len(v) >= _LONG else rf"(?<!\w){re.escape(v)}(?!\w)" for v in longest_first)
    )


def masked(text: str) -> str:
    if not text:
        return text
    names = _names
    if present := tuple(value for value in names if value in text):
        text = _pattern(present).sub(lambda found: names[found[0]], text)
    text = TOKEN.sub(HIDDEN, text)
    return _IN_A_URL.sub(_without_password, text) if "://" in text else text


def _without_password(found: re.Match[str]) -> str:
    last = found.lastindex or 0
    return found[0] if found[last].startswith("$") else found[last - 1] + HIDDEN


def unmasked(text: str) -> str:
    """Puts this job's secrets back into a stored command, in order to run it."""
    return re.sub(r"\$\{(\w+)\}", lambda found: _variables.get(found[1], found[0]), text)


def quoted(word: str) -> str:
    """Quotes a word for a shell, which then takes any secret in it from its variable."""
    shown = masked(word)
    if shown == word:
        return shlex.quote(word)
    pieces = re.split(r"(\$\{\w+\})", shown)
    return "".join(f'"{one}"' if one[2:-1] in _variables else shlex.quote(one) for one in pieces if one)


def secret_in(file: Path) -> str | None:
    """Names a known secret that a file holds. Short ones are passed over, as any large file holds them."""
    wanted = {os.fsencode(value): name for value, name in _names.items() if len(value) >= _LONG}
    if not wanted or not file.is_file() or not file.stat().st_size:
        return None
    with file.open("rb") as stream, mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ) as content:
        return next((name for value, name in wanted.items() if content.find(value) >= 0), None)

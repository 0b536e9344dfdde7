"""Secrets, known by their values, and text with each value replaced by its variable's name.

The secrets are the process's, not a caller's: once one is known, no part of regress may print it.
"""

import base64
import html
import json
import mmap
import os
import re
import shlex
from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import lru_cache
from pathlib import Path
from urllib.parse import quote, quote_plus, unquote

from regress_action.model.credentials import IN_A_URL, TOKEN, is_plain, looks_secret, used_as_secrets

HIDDEN = "***"
_LONG = 8
_IN_GO_JSON = {ord(mark): f"\\u{ord(mark):04x}" for mark in "&<>"}

# These two are replaced and never changed, as threads read them.
_stand_ins: dict[str, str] = {}
"""What stands in for each form of each secret."""
_unmistakable: dict[str, str] = {}
"""The part of that which no name or file would hold by chance, as it would `test` or `postgres`."""
_variables: dict[str, str] = {}


def learn(environ: Mapping[str, str], listed: Collection[str] = (), suite: str = "") -> None:
    """Remembers the variables that are listed, look like credentials, or are used as such in the suite."""
    global _stand_ins, _unmistakable
    passed_as = used_as_secrets(suite)
    for name, value in ((name, value.strip()) for name, value in environ.items()):
        passwords = [match[match.lastindex or 0] for match in IN_A_URL.finditer(value)]
        forms = dict.fromkeys(
            (form for word in passwords if len(word) > 3 for form in _forms(unquote(word))), HIDDEN
        )
        if value and (
            passwords
            or name in listed
            or any(looks_secret(one, value) for one in (name, *passed_as.get(name, ())))
        ):
            _variables.setdefault(name, value)
            forms |= {} if passwords else dict.fromkeys(_forms(value), HIDDEN)
            forms[value] = f"${{{name}}}"
        _stand_ins = forms | _stand_ins
        _unmistakable = {
            form: _stand_ins[form] for form in forms if name in listed or not is_plain(form)
        } | _unmistakable


def _forms(value: str) -> Iterator[str]:
    """A tool may print a secret encoded, or only a line of a key, or the token of `Bearer TOKEN`."""
    yield value
    yield from (piece for piece in re.split(r"[\s,=:\"'\\\ud800-\udfff]+", value) if not is_plain(piece))
    if len(value) >= _LONG:
        raw = os.fsencode(value)
        yield from (raw.decode(errors="replace"), quote(raw), quote(raw, safe=""), quote_plus(raw))
        yield from (json.dumps(value)[1:-1], repr(value)[1:-1], value.replace("'", r"'\''"))
        yield json.dumps(value, ensure_ascii=False)[1:-1].translate(_IN_GO_JSON)
        in_xml = html.escape(value, quote=False)
        in_quotes = in_xml.replace('"', "&quot;")
        yield from (in_xml, in_quotes, *(in_quotes.replace("'", mark) for mark in ("&apos;", "&#39;")))
        # A reader evens out spaces, and drops the mark that ends a field.
        yield from (form for form in (" ".join(value.split()), value.rstrip(";")) if len(form) >= _LONG)
        # In base64 it takes one of three forms, by what comes before it. Its neighbours change both ends.
        yield from (
            base64.b64encode(bytes(shift) + raw).decode()[shift and shift + 1 : (shift + len(raw)) * 4 // 3]
            for shift in range(3)
        )


@lru_cache(maxsize=64)
def _pattern(forms: tuple[str, ...]) -> re.Pattern[str]:
    """A short secret, such as `test`, counts only as a whole word."""
    escaped = (
        re.escape(form) if len(form) >= _LONG else rf"(?<!\w){re.escape(form)}(?!\w)"
        for form in sorted(forms, key=len, reverse=True)
    )
    return re.compile("|".join(escaped))


def _replaced(text: str, stand_ins: Mapping[str, str]) -> str:
    if present := tuple(form for form in stand_ins if form in text):
        text = _pattern(present).sub(lambda found: stand_ins[found[0]], text)
    text = TOKEN.sub(HIDDEN, text)
    return (
        IN_A_URL.sub(lambda found: found[(found.lastindex or 0) - 1] + HIDDEN, text)
        if "://" in text
        else text
    )


def masked(text: str) -> str:
    return text and _replaced(text, _stand_ins)


def shortened(text: str, limit: int) -> str:
    """Drops the middle, as a long error often gives its reason last.

    It masks first, since a secret that is cut in two would no longer be known.
    """
    text = text if len(text) <= limit else masked(text)
    return text if len(text) <= limit else f"{text[: limit // 2 - 2]} … {text[-(limit // 2 - 1) :]}"


def masked_name(name: str) -> str:
    """A metric's name must match its baseline's, so a password that is a common word leaves it alone."""
    return _replaced(name, _unmistakable)


def unmasked(text: str) -> str:
    """Puts this job's secrets back into stored text, in order to use it."""
    return re.sub(r"\$\{(\w+)\}", lambda found: _variables.get(found[1], found[0]), text)


def quoted(word: str) -> str:
    """Quotes a word for a shell, which then takes any secret in it from its variable."""
    if (shown := masked(word)) == word:
        return shlex.quote(word)
    pieces = re.split(r"(\$\{\w+\})", shown)
    return "".join(f'"{one}"' if one[2:-1] in _variables else shlex.quote(one) for one in pieces if one)


def secret_in(file: Path) -> str | None:
    """Names a known secret that a file holds: in its content, its name, or where it links to."""
    wanted, names = _unmistakable, f"{file.name} {os.readlink(file) if file.is_symlink() else ''}"
    found = next((name for form, name in wanted.items() if form in names), None)
    if found or not wanted or not file.is_file() or not file.stat().st_size:
        return found
    with file.open("rb") as stream, mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ) as content:
        held = {name for form, name in wanted.items() if content.find(os.fsencode(form)) >= 0}
    return min(held, default=None)  # A variable's name sorts before the stand-in that has none.


def secret_among(files: Iterable[Path]) -> str | None:
    return next(filter(None, map(secret_in, files)), None)

"""Users' text and tools' output, as Markdown that stays text: no mention, link, HTML or broken table."""

import re

from regress_action.model.text import inert
from regress_action.report.words import Code, Sentence

_LONGEST = 600
_MARKUP = re.compile(
    r"[\\`*|~$]|^\[|\](?=\()|(?<![A-Za-z0-9])_|_(?![A-Za-z0-9])|^[-+=#](?=[-+=#]*$)|(?<=^\d)[.)]$"
)
# GitHub makes mentions and links after it has undone escapes, so only a code span stops them.
_LIVE = re.compile(r"[@<>&]|#\w|://|www\.|\bGH-\d|:\w+:", re.IGNORECASE)
# Most cells of a large table: a simple name, or a number with its unit.
_HARMLESS = re.compile(r"|[a-zA-Z][a-zA-Z\d]*(_[a-zA-Z\d]+)*|[-+]?\d[\d,]*(\.\d+)?(%| [a-zA-Z]+)?", re.ASCII)


def _line(text: str) -> str:
    line = " ".join(inert(text[: _LONGEST + 1]).split())
    return line if len(text) <= _LONGEST else f"{line[:_LONGEST]}…"


def code(text: str) -> str:
    line = _line(text) or " "
    ticks = "`" * (max(map(len, re.findall("`+", line)), default=0) + 1)
    return f"{ticks} {line} {ticks}" if "`" in line else f"`{line}`"


def plain(text: str) -> str:
    """Our own `spans` in it stay spans."""
    pieces = re.split(r"(`[^`]+`|\s+)", _line(text))
    return "".join(
        code(piece.strip("`"))
        if _LIVE.search(piece) or re.fullmatch(r"`[^`]+`", piece)
        else _MARKUP.sub(r"\\\g<0>", piece)
        for piece in _joined_spans(pieces)
    )


def _joined_spans(pieces: list[str]) -> list[str]:
    """Two spans that touch would read as one with a longer fence, so a word is one piece."""
    words: list[str] = []
    for piece in filter(None, pieces):
        is_span = piece.startswith("`") or bool(_LIVE.search(piece))
        if (
            words
            and is_span
            and not words[-1].isspace()
            and (words[-1].endswith("`") or _LIVE.search(words[-1]))
        ):
            words.append(" ")
        words.append(piece)
    return words


def cell(text: str) -> str:
    """A bar ends a cell even inside a code span."""
    if len(text) <= _LONGEST and _HARMLESS.fullmatch(text):
        return text
    return re.sub(r"\\*\|", r"\\|", plain(text))


def block(text: str, language: str = "", limit: int = 4000) -> str:
    shown = inert(text[:limit]).strip("\n") + ("\n…" if len(text) > limit else "")
    fence = "`" * max(3, max(map(len, re.findall("`+", shown)), default=0) + 1)
    return f"{fence}{language}\n{shown}\n{fence}"


def sentence(words: Sentence) -> str:
    def shown(word: str) -> str:
        if isinstance(word, Code):
            return code(word)
        return " " * word.startswith(" ") + plain(word) + " " * (word.endswith(" ") and not word.isspace())

    return "".join(map(shown, words))


def link(text: str, url: str) -> str:
    return f"[{text}]({url})" if re.fullmatch(r"https?://[\w.:-]+(/[\w./%#?=&-]*)?", url, re.ASCII) else text


def folded(summary: str, body: str) -> str:
    return f"<details><summary>{summary}</summary>\n\n{body}\n\n</details>"

"""The `/regress` commands in a comment's text. No I/O."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from markdown_it import MarkdownIt

from regress_action.suite.values import did_you_mean

FORMS = "/regress rerun\n/regress bisect CASE [on TARGET] [METRIC]"
_MOST_COMMANDS = 5
_LONGEST_LINE = 1000
_COMMAND = re.compile(r"\s*/regress(?![\w/.-])(.*)", re.IGNORECASE)
# A name may be pasted from the report with its backticks, and a phone curls the quotes.
_WORD = re.compile(r"""["“„]([^"”“]+)["”“]|['\u2018]([^'\u2019]+)['\u2019]|`([^`]+)`|((?:\[[^][]*\]|\S)+)""")
_NOT_PROSE = re.compile(
    r"<!--.*?(?:-->|\Z)|<(pre|code|blockquote|script|style|textarea)\b.*?(?:</\1>|\Z)",
    re.IGNORECASE | re.DOTALL,
)


@dataclass(frozen=True)
class Rerun:
    pass


@dataclass(frozen=True)
class Bisect:
    case: str
    target: str = ""
    metric: str = ""


@dataclass(frozen=True)
class Mistyped:
    problem: str


Command = Rerun | Bisect | Mistyped


def commands_in(comment: str) -> list[Command]:
    """A command starts its line, which is not quoted, code or hidden."""
    found = map(_COMMAND.match, _prose(comment))
    commands = list(dict.fromkeys(_parsed(one[1]) for one in found if one))
    if len(commands) > _MOST_COMMANDS:
        return [Mistyped(f"A comment can hold up to {_MOST_COMMANDS} commands.")]
    return commands


def _prose(comment: str) -> Iterator[str]:
    lines = re.split(r"\r\n?|\n", comment)
    for token in MarkdownIt().parse(comment):
        own = lines[slice(*token.map)] if token.map else []
        if token.type == "inline":
            yield from own
        elif token.type == "html_block":  # It takes in the lines below it, as those under a pasted image.
            yield from _NOT_PROSE.sub("<>", "\n".join(own)).split("\n")


def _parsed(text: str) -> Command:
    if len(text) > _LONGEST_LINE:
        return Mistyped("The line is too long.")
    verb, *words = ["".join(groups) for groups in _WORD.findall(text)] or [""]
    verb = verb.rstrip(".!")
    if verb.lower() == "rerun":
        return Mistyped("`rerun` takes nothing after it.") if words else Rerun()
    if verb.lower() in ("", "help"):
        return Mistyped("Name a command.")
    if verb.lower() != "bisect":
        return Mistyped(f"`{verb}` is no command; {did_you_mean(verb, ['rerun', 'bisect'])}")
    if not words:
        return Mistyped("`bisect` needs a case.")
    case, *rest = words
    target = ""
    if len(rest) > 1 and rest[0].lower() == "on":
        _, target, *rest = rest
    if any(word.startswith("-") for word in words):
        return Mistyped("`bisect` takes no options here.")
    if len(rest) > 1:
        return Mistyped("`bisect` takes one case and one metric. Put a name with blanks in quotes.")
    return Bisect(case, target, *rest)

"""A user's regular expression, whose named groups are metrics."""

import re
from collections.abc import Collection, Iterator

from regress_action.readers.base import Reader, Reading
from regress_action.readers.naming import by_name, collapse
from regress_action.readers.parsing import nothing_found, number, plain


def reader(pattern: str) -> Reader:
    """Raises ValueError where the pattern is malformed or can give no metric."""
    try:
        # Most other languages write a named group without the P.
        expression = re.compile(re.sub(r"(?<!\\)\(\?<(?=\w)", "(?P<", pattern), re.MULTILINE)
    except (re.error, OverflowError, RecursionError) as error:
        raise ValueError(f"This is not a regular expression: {error}.") from None
    if not set(expression.groupindex) - {"name", "unit"}:
        raise ValueError(r"The pattern needs a named group for each metric, such as (?P<time_ms>[\d.]+).")

    def read(text: str, declared: Collection[str]) -> list[Reading]:
        text = plain(text)
        readings = [reading for match in expression.finditer(text) for reading in _readings(match)]
        if not readings:
            raise nothing_found(f"match for `{pattern}`", text, "Check the pattern against the log.")
        return collapse(readings, declared)

    return Reader(read)


def _readings(match: re.Match[str]) -> Iterator[Reading]:
    groups = {key: text.strip() for key, text in match.groupdict().items() if text is not None}
    name, unit = groups.pop("name", ""), groups.pop("unit", "")
    for key, text in groups.items():
        row, metric = ("", name) if key == "value" and name else (name, key)
        has_unit = key == "value" or "value" not in match.re.groupindex
        yield by_name(row, metric, number(text, f"The match for {metric}"), unit if has_unit else "")

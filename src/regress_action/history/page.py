"""One HTML file that holds the data, and the script that draws it."""

import base64
import hashlib
import html
import json
from importlib.resources import files
from string import Template
from typing import Any

from regress_action.history.model import History, Series, Span, date_of
from regress_action.history.wording import Finding, extent, headline
from regress_action.model import units

# They run as one script, in this order.
_SCRIPTS = "text view track outcomes plot charts page"


def as_html(history: History, title: str) -> str:
    script = "\n".join(_part(f"{name}.js") for name in _SCRIPTS.split())
    return Template(_part("page.html")).substitute(
        title=html.escape(title),
        headline=headline(history),
        extent=extent(history),
        style=_part("page.css"),
        # With no `<`, no name can end the element that holds the data.
        data=json.dumps(_data(history), separators=(",", ":")).replace("<", r"\u003c"),
        script=script,
        allowed_script=_digest(script),
    )


def _part(name: str) -> str:
    return (files("regress_action.history") / "assets" / name).read_text(encoding="utf-8")


def _digest(script: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()}'"


def _data(history: History) -> dict[str, Any]:
    texts = dict.fromkeys(span.error for row in history.grid for span in row.spans)
    errors = {text: index for index, text in enumerate(texts)}
    return {
        "commits": [
            {"id": commit.id, "date": date_of(commit)[:10], "subject": commit.subject, "url": commit.url}
            for commit in history.commits
        ],
        "hardware": history.hardware,
        "errors": list(errors),
        "cases": [
            {"case": row.case, "target": row.target, "test": row.test, "removed": row.removed}
            | {"spans": [_span(span, errors) for span in row.spans]}
            for row in history.grid
        ],
        "series": list(map(_series, history.series)),
    }


def _span(span: Span, errors: dict[str, int]) -> dict[str, Any]:
    return {"first": span.first, "last": span.last, "status": span.status, "error": errors[span.error]}


def _series(series: Series) -> dict[str, Any]:
    unit, scale = _handy_unit(series)
    # Few digits keep the page small, but those before the point must all be true.
    whole = len(f"{max(map(abs, series.values)) * scale:.0f}")
    digits = f".{max(12 if series.exact else 5, whole)}g"
    changes = []
    for change in series.changes:
        finding = Finding(series, change)
        words = {"label": finding.label, "amount": finding.amount, "levels": finding.levels}
        changes.append(
            vars(change) | words | {"before": change.before * scale, "after": change.after * scale}
        )
    values = [float(format(value * scale, digits)) for value in series.values]
    anchored = _against_anchors(series) if series.anchored else None
    return vars(series) | {"unit": unit, "values": values, "changes": changes, "anchored": anchored}


def _against_anchors(series: Series) -> dict[str, Any]:
    """A chart of its own, in percent. An anchor whose name changes, as an age does, goes by its commit."""
    names: dict[str, str] = {}
    for _, ratio in series.anchored:
        is_lasting = ratio.name and names.get(ratio.commit, ratio.name) == ratio.name
        names[ratio.commit] = ratio.name if is_lasting else ratio.commit[:7]
    groups = {commit: index for index, commit in enumerate(names)}
    ratios = [
        {"at": at, "value": _percent(ratio.change), "group": groups[ratio.commit]}
        | {"interval": ratio.interval and list(map(_percent, ratio.interval))}
        | {"pairs": ratio.pairs, "verdict": ratio.verdict}
        for at, ratio in series.anchored
    ]
    return {name: getattr(series, name) for name in ("case", "target", "metric", "better", "threshold")} | {
        "anchors": [{"commit": commit, "name": name} for commit, name in names.items()],
        "commits": [at for at, _ in series.anchored],
        "ratios": ratios,
        "lastMeasured": series.commits[-1],
        "changes": [],
    }


def _percent(share: float) -> float:
    return round(100 * share, 3)


def _handy_unit(series: Series) -> tuple[str, float]:
    """The unit in which a table would show the typical value, and the factor that leads to it."""
    typical = sorted(series.values)[len(series.values) // 2]
    unit = units.display(typical, series.unit).partition(" ")[2]
    scale = units.factor(series.unit, unit)
    return (unit, scale) if scale else (series.unit, 1.0)

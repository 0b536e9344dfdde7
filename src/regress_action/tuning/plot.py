"""The search's progress, as one HTML file that needs no network."""

import html
import itertools
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from regress_action.tuning.trials import Trial
from regress_action.tuning.winner import Winner


def write(path: Path, label: str, trials: Sequence[Trial], winner: Winner | None) -> None:
    import plotly.io  # type: ignore[import-untyped,unused-ignore]

    numbers, speedups = [trial.number for trial in trials], [trial.speedup for trial in trials]
    best = list(itertools.accumulate((speedup or 0 for speedup in speedups), max))
    failed = [trial for trial in trials if trial.status != "passed"]
    traces: list[dict[str, Any]] = [
        {"name": "trial", "x": numbers, "y": speedups, "mode": "markers"},
        {"name": "best so far", "x": numbers, "y": best, "mode": "lines", "line": {"shape": "hv"}},
        {
            "name": "failed, hung or wrong",
            "x": [trial.number for trial in failed],
            "y": [1] * len(failed),
            "text": [html.escape(trial.message[:200], quote=False) for trial in failed],
            "mode": "markers",
            "marker": {"symbol": "x", "color": "#cf222e"},
        },
    ]
    verdict = "no gain held up"
    if winner:
        verdict = f"{winner.gain.speedup:.2f}× confirmed"
        ends, line = [0, numbers[-1]], {"dash": "dash", "color": "#1a7f37"}
        traces.append(
            {"name": "confirmed", "x": ends, "y": [winner.gain.speedup] * 2, "mode": "lines", "line": line}
        )
    layout = {
        "title": {"text": html.escape(f"{label}: {verdict}", quote=False)},
        "xaxis": {"title": {"text": "Trial"}, "zeroline": False},
        "yaxis": {"title": {"text": "Speedup over the untuned build"}, "ticksuffix": "×"},
    }
    figure = {"data": traces, "layout": layout}
    plotly.io.write_html(figure, path, validate=False, config={"displaylogo": False})

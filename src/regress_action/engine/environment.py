"""The job's variables: which ones no child gets, and which ones say nothing about a result."""

import re
from collections.abc import Mapping

from regress_action.masking import masked

UNMERGED = "REGRESS_UNMERGED"
"""The action sets it where the event's name does not show that the code is a pull request's."""
_TOKEN_VARIABLES = ("REGRESS_TOKEN", "GITHUB_TOKEN", "GH_TOKEN")
_SHORTEST_TOKEN = 8
# Runners, shells and terminals set these anew each time. One counts only where a command names it.
_INCIDENTAL = re.compile(
    r"(GITHUB|ACTIONS|REGRESS|SSH|DBUS|VSCODE|SYSTEMD|SUDO|XDG_SESSION|GIT_AUTHOR|GIT_COMMITTER|PYTEST_XDIST)_.*"
    r"|RUNNER_(NAME|TEMP|WORKSPACE|TOOL_CACHE|TRACKING_ID|PERFLOG|DEBUG|USER)|Image(OS|Version)"
    r"|.*_(PID|SOCK|SESSION_ID|WINDOW_ID)|(?i:(https?|no|all)_proxy)|INVOCATION_ID|JOURNAL_STREAM|MEMORY_PRESSURE_\w+"
    r"|PWD|OLDPWD|SHLVL|_|HOSTNAME|COLUMNS|LINES|DISPLAY|WINDOW(ID)?|STY|TMUX(_PANE)?|TMPDIR|GPG_TTY"
    r"|TERM(_PROGRAM\w*)?|LS_COLORS|COLORTERM|MAKELEVEL|PYTEST_CURRENT_TEST|HYPERFINE_RANDOMIZED_\w+"
    r"|PYTHONPYCACHEPREFIX|PYTHONDONTWRITEBYTECODE"
)
_FACTS = ("SHA", "REF", "REF_NAME", "HEAD_REF", "RUN_ID", "RUN_NUMBER", "EVENT_NAME", "ACTOR")
_SHORTEST_UNIQUE = 11
_NAMED_FOR_A_FACT = re.compile(
    r"(?i)(.*_)?(REF|BRANCH|TAG|PR|PULL_REQUEST|RUN|BUILD|EVENT|ACTOR|AUTHOR)(_(NAME|NUM|NUMBER|ID))?"
)
# Left to themselves, these tools share one cache, where one side would warm or spoil it for the other.
TOOL_CACHES = (
    "AMD_COMGR_CACHE_DIR",
    "CCACHE_DIR",
    "CUDA_CACHE_PATH",
    "CUPY_CACHE_DIR",
    "MESA_SHADER_CACHE_DIR",
    "MIOPEN_CUSTOM_CACHE_DIR",
    "NUMBA_CACHE_DIR",
    "TORCHINDUCTOR_CACHE_DIR",
    "TORCH_EXTENSIONS_DIR",
    "TRITON_CACHE_DIR",
    "__GL_SHADER_DISK_CACHE_PATH",
)


def is_incidental(name: str) -> bool:
    return name in TOOL_CACHES or bool(_INCIDENTAL.fullmatch(name))


def _copies_a_fact(name: str, value: str, environ: Mapping[str, str]) -> bool:
    """A short value may match by chance, as THREADS=8 does in the eighth run, so then the name must agree."""
    facts = {environ.get(f"GITHUB_{fact}", "") for fact in _FACTS}
    facts.add(environ.get("GITHUB_REF_NAME", "").removesuffix("/merge"))
    return value in facts and (len(value) >= _SHORTEST_UNIQUE or bool(_NAMED_FOR_A_FACT.fullmatch(name)))


def settings_in(environ: Mapping[str, str]) -> dict[str, str]:
    """Gives the variables that a baseline records: no secret, and no copy of the event's facts."""
    shown = {
        name: masked(value)
        for name, value in environ.items()
        if value and not is_incidental(name) and not _copies_a_fact(name, value, environ)
    }
    return {
        name: value for name, value in shown.items() if not re.fullmatch(r"\s*(\$\{\w+\}|\*\*\*)\s*", value)
    }


def token_in(environ: Mapping[str, str]) -> str:
    return next((environ[name].strip() for name in _TOKEN_VARIABLES if environ.get(name, "").strip()), "")


def without_token(environ: Mapping[str, str]) -> dict[str, str]:
    """Also drops the token under any other name."""
    tokens = {environ.get(name, "").strip() for name in _TOKEN_VARIABLES} - {""}
    return {
        name: value
        for name, value in environ.items()
        if name not in _TOKEN_VARIABLES
        and not any(token in value if len(token) >= _SHORTEST_TOKEN else token == value for token in tokens)
    }


def runs_unmerged_code(environ: Mapping[str, str]) -> bool:
    events = "pull_request", "merge_group", "issue_comment"
    return UNMERGED in environ or environ.get("GITHUB_EVENT_NAME", "").startswith(events)

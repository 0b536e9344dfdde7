"""Small suites whose results are set by files, so that no test depends on the clock."""

from support import Project

# A "compiler" that prints its source's RESULT line, and fails on a line that starts with `error`.
COMPILER = """
    #!/bin/sh
    if grep '^error' "$1" >&2; then exit 1; fi
    cat "$1"
    echo compiled > "$out/binary"
"""
COUNTING = """
    metrics:
      spills: {exact: true, better: lower}
    cases:
      alpha:
        compile: [./compiler, alpha.src]
        read: result-line
      beta:
        compile: [./compiler, beta.src]
        read: result-line
"""
BROKEN = "error: out of registers\n"

# Reports the time in `cost`, with up to 1% of noise.
PROBE = """
    #!/bin/bash
    read -r cost < "${1:-cost}"
    echo "RESULT p50_us=$((cost * (1000 + RANDOM % 10)))"
"""
TIMED = """
    cases:
      probe:
        run: [./probe]
        read: result-line
"""


def spills(count):
    return f"RESULT spills={count}\n"


def counting(path, files=None):
    """Two compile-only cases with an exact metric, committed on main."""
    sources = {"alpha.src": spills(100), "beta.src": spills(100)}
    project = Project(path, {"regress.yml": COUNTING, "compiler": COMPILER, **sources})
    project.commit(files, "Start")
    return project


def timed(path, files=None):
    project = Project(path, {"regress.yml": TIMED, "probe": PROBE, "cost": "100\n"})
    project.commit(files, "Start")
    return project


def change(project, files=None, message="A change", branch="change"):
    """Commits on a branch, which is made where it is not the current one."""
    if project.git("branch", "--show-current") != branch:
        project.git("switch", "-qC", branch)
    return project.commit(files, message)


def verdicts(report):
    return {case["id"]: case["verdict"] for case in report["cases"]}

"""A toy compiler whose programs print what they cost, so that no test depends on a clock."""

import json

from support import Project

COMPILER = """
    #!/bin/bash
    echo "$*" >> builds.log
    cost=1000 answer=42 pad= extra=
    for flag; do
      case $flag in
        -fast) cost=$((cost / 2)) ;;
        -quick) cost=$((cost * 4 / 5)) ;;
        -tiny) cost=$((cost * 97 / 100)) ;;
        -slow) cost=$((cost * 2)) ;;
        -cost=*) cost=${flag#*=} ;;
        -pad*) pad=$flag ;;
        -wrong) cost=1 answer=41 ;;
        -crash) extra='kill -SEGV $$' ;;
        -hang) extra='sleep 600' ;;
        -broken) echo "toycc: error: =cannot do $flag" >&2; exit 1 ;;
        -lucky) (($(grep -c lucky builds.log) > 1)) || cost=100 ;;
        -counted) extra='echo >> runs.log' ;;
        -drifting) extra='echo >> runs.log; cost=$((100000 - 20 * $(wc -l < runs.log)))' ;;
        -fragile) [[ ${size-} == 1 ]] && cost=100 || cost=5000 ;;
      esac
    done
    cat > "$out/program" <<END
    #!/bin/bash
    # $pad
    cost=$cost
    $extra
    echo "answer $answer"
    echo "RESULT time_us=\\$cost"
    END
    chmod +x "$out/program"
"""
SUITE = """\
# The toy suite
timing: {{samples: 3, max-pairs: 12}}
{top}
cases:
  toy:
    flags: [-base]  # as shipped
    compile: ./toycc $flags
    run: ["${{out}}/program"]
    read: result-line
    tune: {tune}
{keys}"""


def toy(path, flags=None, *keys, top="", tune=None):
    lines = "".join(f"    {key}\n" for key in keys)
    suite = SUITE.format(top=top, tune=tune or json.dumps({"flags": flags}), keys=lines)
    return Project(path, {"toycc": COMPILER, "regress.yml": suite, ".gitignore": "*.log\ndata\n"})


def journal(project, out="data"):
    """Its trials."""
    lines = (project.path / out / "journal.jsonl").read_text().split("\n")
    return [json.loads(line) for line in lines[1:-1]]

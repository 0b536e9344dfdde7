"""Stands in for clang as CC or CXX, and gives chosen loops their hints with no edit to the source.

    python -S clang_wrapper.py REAL_COMPILER ARGS...

REGRESS_LOOPS       JSON: {loop id: {"unroll": 4, "vectorize": 8, "interleave": 2}}; 0 or absent is no hint
REGRESS_LOOPS_ROOT  the folder that the files in loop ids are relative to
REGRESS_LOOPS_DATA  a folder for each translation unit's loops, IR and applied transformations
REGRESS_LOOPS_FOUND a file that gets a line of JSON for each id of REGRESS_LOOPS that was met

A command in which no loop gets a hint is, in the end, run by clang itself, exactly as it was given.
Standard library only: this runs once for each file of a build.
"""

import os
import sys

TYPE_CHECKING = False  # Importing `typing` would add a third to the start-up time.


def main(command: list[str]) -> int:
    if not command:
        print("usage: clang_wrapper.py REAL_COMPILER ARGS...", file=sys.stderr)
        return 2
    try:
        wanted = os.environ.get("REGRESS_LOOPS", "") not in ("", "{}") or os.environ.get("REGRESS_LOOPS_DATA")
        if wanted and "-###" not in command:
            if TYPE_CHECKING:
                from regress_action.kinds.command import clang_build
            else:
                import clang_build
            status = clang_build.build(command)
            if status is not None:
                return status
        os.execvp(command[0], command)
    except (OSError, ValueError) as error:
        print(f"regress: error: clang wrapper: {error}", file=sys.stderr)
        return 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))

"""Files that the wheel carries beside the code, and a checkout keeps at its top."""

from pathlib import Path

PACKAGE = Path(__file__).resolve().parent
_TOP = PACKAGE if (PACKAGE / "workflows").is_dir() else PACKAGE.parent.parent

WORKFLOWS = _TOP / "workflows"
PROBE_HEADERS = _TOP / "native" / "include"
STARTER = _TOP / "examples" / "starter"

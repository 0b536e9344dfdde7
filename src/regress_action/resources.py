"""Files that the wheel carries beside the code, and a checkout keeps at its top."""

from pathlib import Path

_PACKAGE = Path(__file__).resolve().parent
_TOP = _PACKAGE if (_PACKAGE / "workflows").is_dir() else _PACKAGE.parent.parent

WORKFLOWS = _TOP / "workflows"
PROBE_HEADERS = _TOP / "native" / "include"
STARTER = _TOP / "examples" / "starter"

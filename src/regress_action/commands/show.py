"""`regress show`"""

import json

from regress_action.commands.base import Options, Outcome
from regress_action.kinds import KINDS
from regress_action.resources import PROBE_HEADERS


def main(options: Options, what: str) -> Outcome:
    if what == "include-dir":
        return Outcome(lambda: str(PROBE_HEADERS))
    from regress_action.suite.json_schema import suite_schema

    return Outcome(lambda: json.dumps(suite_schema(KINDS), indent=1))

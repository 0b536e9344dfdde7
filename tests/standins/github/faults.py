"""When the stand-in for GitHub misbehaves, and how."""

import random
import time

KINDS = (
    "500",  # nothing happens
    "502-after",  # the request takes effect
    "502-starter",  # an upload leaves an empty asset; elsewhere nothing happens
    "403-limit",  # the secondary rate limit, with Retry-After
    "429-limit",  # the primary rate limit, with the time of its reset
    "cut",  # the request takes effect, and half of the reply arrives
)
_AT_THE_FILE_HOST = ("500", "cut")


class Faults:
    def __init__(self):
        self.clear()

    def clear(self):
        self.limit_seconds = 0  # how long a rate limit asks the client to wait
        self._rate, self._random, self._kinds = 0.0, random.Random(0), KINDS
        self._planned = []
        self._writes_left, self._action, self._moment = 0, None, None

    def at_random(self, seed, rate=0.3, kinds=KINDS):
        self._rate, self._random, self._kinds = rate, random.Random(seed), kinds

    def once(self, kind, operation, times=1):
        """For the next requests of an operation, named as in *routes.py, or "download" for the file host."""
        assert kind in KINDS
        self._planned += [(operation, kind)] * times

    def at_write(self, count, action, moment="after"):
        """Calls `action` at that write from now (1 is the next), which then gets no reply.

        "before": the write has no effect; "after": it has; "during": as "before", but an upload leaves a
        `starter` asset.
        """
        assert moment in ("before", "during", "after")
        self._writes_left, self._action, self._moment = count, action, moment

    def choose(self, operation):
        if planned := next((p for p in self._planned if p[0] == operation), None):
            self._planned.remove(planned)
            return planned[1]
        kinds = [kind for kind in self._kinds if operation != "download" or kind in _AT_THE_FILE_HOST]
        return self._random.choice(kinds) if kinds and self._random.random() < self._rate else None

    def interruption(self):
        """Counts a write, and gives the moment and the action if it is the chosen one."""
        self._writes_left -= 1
        return (self._moment, self._action) if self._writes_left == 0 else (None, None)

    def refusal(self, kind):
        """Status, message and headers."""
        if kind == "403-limit":
            return 403, "You have exceeded a secondary rate limit.", {"Retry-After": self.limit_seconds}
        if kind == "429-limit":
            reset = int(time.time()) + self.limit_seconds - 1
            return 429, "API rate limit exceeded", {"X-RateLimit-Remaining": 0, "X-RateLimit-Reset": reset}
        return int(kind[:3]), "Server Error", {}

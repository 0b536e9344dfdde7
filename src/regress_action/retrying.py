"""When a request that failed is sent again, for downloads and GitHub's API alike."""

import math
import random
import time
from dataclasses import dataclass

from regress_action.model.errors import RegressError
from regress_action.progress import say

_LONGEST_BACK_OFF = 15


class TryAgainError(Exception):
    """The failure may pass. `wait` is the seconds that the server asked for, if it did."""

    def __init__(self, reason: str, wait: float | None = None) -> None:
        super().__init__(reason)
        self.wait = wait


def network_fault(error: Exception, failed: str) -> TryAgainError:
    """Raises for an untrusted certificate, which no further attempt would mend."""
    if "CERTIFICATE_VERIFY_FAILED" in str(error):
        raise RegressError(
            f"{failed}: the server's certificate is not trusted.",
            "Set REQUESTS_CA_BUNDLE to the file of your organisation's certificates.",
        ) from None
    # The class alone, because the text can hold a header or a signed address.
    return TryAgainError(type(error).__name__)


def back_off(first_wait: float, failures: int) -> float:
    # Jitter, so that jobs which failed together do not come back together.
    return min(first_wait * 2.0 ** (failures - 1), _LONGEST_BACK_OFF) * random.uniform(0.7, 1.3)


@dataclass
class Attempts:
    """Counts the failures of one request, and the time that they cost."""

    most: int
    first_wait: float
    seconds_left: float = math.inf
    failures: int = 0

    def wait_for_next(self, fault: TryAgainError, failed: str) -> bool:
        """Returns False at once where the attempts or the time are used up."""
        self.failures += 1
        wait = back_off(self.first_wait, self.failures) if fault.wait is None else fault.wait
        if self.failures == self.most or wait > self.seconds_left:
            return False
        if wait >= 5:
            say(f"{failed} ({fault}); trying again in {wait:.0f} s")
        time.sleep(wait)
        self.seconds_left -= wait
        return True

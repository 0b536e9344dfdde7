"""A short digest of any plain data. Stored names are made with it, so it must never change."""

import hashlib
import json


def key_of(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=str).encode()).hexdigest()[:32]

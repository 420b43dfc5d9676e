"""The hash behind the store's keys and MLflow's. Stored keys depend on it, so it must not change."""

import hashlib
import json
from typing import Any


def digest(*parts: Any) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=str).encode()).hexdigest()[:24]

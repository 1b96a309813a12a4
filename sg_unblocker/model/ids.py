"""Ids of jobs, batches and journal entries. They sort by age, so they also order a history."""

import re
import secrets
import time


def new_id() -> str:
    return f"{time.time_ns():016x}{secrets.token_hex(2)}"


def made_at(made_id: str) -> float | None:
    """When `new_id` made an id, or None if it did not."""
    return int(made_id[:16], 16) / 1e9 if re.fullmatch("[0-9a-f]{20}", made_id) else None

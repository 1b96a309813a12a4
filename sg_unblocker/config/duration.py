"""Lengths of time as people write them."""

import re

from sg_unblocker.model.clock import DAY, HOUR, MINUTE

LONGEST = 3650 * DAY

_SECONDS = {"d": DAY, "h": HOUR, "m": MINUTE, "s": 1.0}
_NUMBER = r"[0-9]+(?:\.[0-9]+)?"
_PARTS = re.compile("".join(rf"(?:(?P<{unit}>{_NUMBER}) ?{unit} ?)?" for unit in _SECONDS))


def parse_duration(text: str) -> float:
    """Reads "15m", "1h30m" or a bare number of seconds. Raises ValueError."""
    word = text.strip().lower()
    match = _PARTS.fullmatch(f"{word}s" if re.fullmatch(_NUMBER, word) else word)
    if not word or not match:
        raise ValueError(f"{text!r} is not a duration; write it like 90s, 15m, 1h30m or 2d")
    seconds = sum(float(count) * _SECONDS[unit] for unit, count in match.groupdict("0").items())
    if seconds > LONGEST:
        raise ValueError(f"{text!r} is more than ten years")
    return seconds

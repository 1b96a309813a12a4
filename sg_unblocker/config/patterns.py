"""Wildcard matching. A rule that permits is read strictly, and one that protects generously."""

from fnmatch import fnmatchcase
from unicodedata import normalize


def matches(pattern: str, text: str) -> bool:
    """Only `*` is special, and case counts."""
    return fnmatchcase(text, pattern.replace("[", "[[]").replace("?", "[?]"))


def may_mean(pattern: str, text: str) -> bool:
    """Ignores case, Unicode form and outer spaces; also reads `?`, `[ab]` and `.*` as wildcards."""
    pattern, text = (normalize("NFKC", each).strip().casefold() for each in (pattern, text))
    return matches(pattern, text) or fnmatchcase(text, pattern.replace(".*", "*"))

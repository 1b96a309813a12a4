"""Wildcard matching. A rule that permits is read strictly, and one that protects generously."""

from fnmatch import fnmatchcase


def matches(pattern: str, text: str) -> bool:
    """Only `*` is special, and case counts."""
    return fnmatchcase(text, pattern.replace("[", "[[]").replace("?", "[?]"))


def may_mean(pattern: str, text: str) -> bool:
    """Ignores case and outer spaces, and also reads `?`, `[ab]` and `.*` as wildcards."""
    pattern, text = pattern.casefold(), text.strip().casefold()
    return matches(pattern, text) or fnmatchcase(text, pattern.replace(".*", "*"))

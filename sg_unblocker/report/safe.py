"""Names, descriptions and tags are other people's text. It stays text wherever it is shown."""

import csv
import io
import unicodedata
from collections.abc import Iterable

FORMULA_STARTS = ("=", "+", "-", "@")
# Python calls these unprintable, but people type them: wide and no-break spaces, emoji that are
# newer than its tables, and the joiners and the soft hyphen that some scripts need.
TYPED_CATEGORIES = ("Zs", "Cn", "Co")
JOINERS = "\u200c\u200d\u2060\u00ad"


def printable(text: str) -> str:
    """Spells out control characters, so that none can move the cursor or fake a line."""
    if text.isprintable():
        return text
    return "".join(char if _is_text(char) else ascii(char)[1:-1] for char in text)


def _is_text(char: str) -> bool:
    return char.isprintable() or char in JOINERS or unicodedata.category(char) in TYPED_CATEGORIES


def to_csv(rows: Iterable[Iterable[object]]) -> str:
    output = io.StringIO()
    csv.writer(output).writerows(map(_cell, row) for row in rows)
    return output.getvalue()


def _cell(value: object) -> str:
    text = printable("" if value is None else str(value))
    # The apostrophe keeps a spreadsheet from running the cell as a formula.
    return f"'{text}" if text.lstrip().startswith(FORMULA_STARTS) else text

"""Names, descriptions and tags are other people's text. It stays text wherever it is shown."""

import csv
import io
from collections.abc import Iterable

FORMULA_STARTS = ("=", "+", "-", "@")


def printable(text: str) -> str:
    """Spells out control characters, so that none can move the cursor or fake a line."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def to_csv(rows: Iterable[Iterable[object]]) -> str:
    output = io.StringIO()
    csv.writer(output).writerows(map(_cell, row) for row in rows)
    return output.getvalue()


def _cell(value: object) -> str:
    text = printable("" if value is None else str(value))
    # The apostrophe keeps a spreadsheet from running the cell as a formula.
    return f"'{text}" if text.lstrip().startswith(FORMULA_STARTS) else text

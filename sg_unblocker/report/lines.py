"""Styled lines for a terminal. The console decides whether the styles show."""

from collections.abc import Iterable, Sequence

from rich.console import Console, ConsoleOptions, RenderResult
from rich.segment import Segment
from rich.style import Style

from sg_unblocker.report.safe import printable

GOOD, BAD, NOTICE, FAINT, HEADING = "green", "red", "yellow", "dim", "bold"

Part = str | tuple[str, str]  # Text, or text and its style.


class Lines:
    """Never wraps or cuts a line, so ids and commands can be copied. Markup means nothing."""

    def __init__(self) -> None:
        self._segments: list[Segment] = []

    def add(self, *parts: Part) -> None:
        for part in parts:
            text, style = (part, "") if isinstance(part, str) else part
            self._segments.append(Segment(printable(text), Style.parse(style) if style else None))
        self._segments.append(Segment.line())

    def section(self, title: str) -> None:
        if self._segments:
            self.add()
        self.add((title, HEADING))

    def tree(self, leaves: Sequence[Iterable[Part]]) -> None:
        for number, leaf in enumerate(leaves, start=1):
            self.add(("└── " if number == len(leaves) else "├── ", FAINT), *leaf)

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        return self._segments

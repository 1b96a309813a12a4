"""Styled lines for a terminal. The console decides whether the styles show."""

import re
from collections.abc import Iterable, Iterator, Sequence

from rich.cells import cell_len
from rich.console import Console, ConsoleOptions, RenderResult
from rich.segment import Segment
from rich.style import Style

from sg_unblocker.report.safe import printable

GOOD, BAD, NOTICE, FAINT, HEADING = "green", "red", "yellow", "dim", "bold"

Part = str | tuple[str, str]  # Text, or text and its style.

# A command counts as one word, so that it can be copied.
_WORD = re.compile(r"( *)((?:`[^`]*`|\baws \S+ \w+-[^)]*|[^ ])+)")
_MARGIN = re.compile(r" *(\d+\. |[├└]── )?")


class Lines:
    """Wraps only on a terminal, and never within an id or a command. Markup means nothing."""

    def __init__(self) -> None:
        self._lines: list[tuple[list[Segment], bool]] = []

    def add(self, *parts: Part, wrap: bool = True) -> None:
        segments = []
        for part in parts:
            text, style = (part, "") if isinstance(part, str) else part
            segments.append(Segment(printable(text), Style.parse(style) if style else None))
        self._lines.append((segments, wrap))

    def section(self, title: str) -> None:
        if self._lines:
            self.add()
        self.add((title, HEADING))

    def tree(self, leaves: Sequence[Iterable[Part]]) -> None:
        for number, leaf in enumerate(leaves, start=1):
            self.add(("└── " if number == len(leaves) else "├── ", FAINT), *leaf)

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        for segments, wrap in self._lines:
            if wrap and options.is_terminal:
                yield from _wrapped(segments, options.max_width)
            else:
                yield from segments
            yield Segment.line()


def _wrapped(segments: list[Segment], width: int) -> Iterator[Segment]:
    text = "".join(segment.text for segment in segments)
    margin = match[0] if (match := _MARGIN.match(text)) else ""
    hanging = ("│" if margin.startswith("├") else "").ljust(len(margin) + 2)
    # Each row is a span of cells, and the spaces between two rows are dropped.
    cuts: list[int] = []
    end, limit = cell_len(margin), width
    for number, (gap, word) in enumerate(_WORD.findall(text, len(margin))):
        start = end + len(gap)
        if number and start + cell_len(word) > limit:
            cuts += (end, start)
            limit = start + width - len(hanging)
        end = start + cell_len(word)
    if not cuts:
        yield from segments
        return
    first, *rest = list(Segment.divide(segments, [*cuts, end]))[::2]
    yield from first
    for row in rest:
        yield from (Segment.line(), Segment(hanging, Style.parse(FAINT)), *row)

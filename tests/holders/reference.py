"""Writes the tables of docs/holders.md from the code: `python -m tests.holders.reference`."""

import re
import textwrap
from pathlib import Path

from sg_unblocker.holders.latent import SOURCES
from sg_unblocker.holders.signatures import SIGNATURES, UNDESCRIBED
from sg_unblocker.holders.table import KINDS
from sg_unblocker.report.not_searched import SERVICES

PAGE = Path(__file__).parents[2] / "docs" / "holders.md"


def table(header, rows):
    lines = [header, ["---"] * len(header), *rows]
    return "".join(f"| {' | '.join(cells)} |\n" for cells in lines)


def sentence(phrase):
    quoted = re.sub(r"\((aws [^)]+)\)", r"(`\1`)", phrase)
    return quoted[0].upper() + quoted[1:]


def tables():
    return {
        "edited": table(
            ["Kind", "Covers", "Changed with"],
            [[f"`{k.name}`", k.covers, f"`{k.write_actions[0]}`"] for k in KINDS.values()],
        ),
        "named": table(
            ["Kind", "Why it is not edited", "Way out"],
            [
                [f"`{s.kind}`", sentence(s.reason), sentence(s.way_out)]
                for s in (*SIGNATURES, *UNDESCRIBED)
            ],
        ),
        "latent": table(
            ["Source", "What is read", "After the delete"],
            [[f"`{s.name}`", s.covers, sentence(s.breaks)] for s in SOURCES],
        ),
        "not searched": textwrap.fill(", ".join(sorted(SERVICES.values())) + ".", 115) + "\n",
    }


def refreshed(page):
    for name, body in tables().items():
        start, end = f"<!-- {name}: generated -->\n", f"<!-- end {name} -->"
        before, rest = page.split(start)
        page = before + start + body + rest[rest.index(end) :]
    return page


if __name__ == "__main__":
    PAGE.write_text(refreshed(PAGE.read_text()))

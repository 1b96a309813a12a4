"""Rewrites the generated part of docs/policy.md: `python -m tests.config.reference`."""

import json
import re
from functools import reduce
from pathlib import Path

from sg_unblocker.config import HOLDER_KINDS
from sg_unblocker.config.schema import Config
from sg_unblocker.config.section import Section
from sg_unblocker.model.clock import duration

ROOT = Path(__file__).parents[2]
PAGE = ROOT / "docs" / "policy.md"


def keys():
    """Each key's dotted name, default and description."""
    for path, field in Config.walk():
        default = reduce(getattr, path, Config())
        if not isinstance(default, Section):
            yield ".".join(path), default, field.description


def as_yaml(value):
    match value:
        case float():
            return duration(value)
        case (str(host), int(port)):
            return f"{host}:{port}"
        case str(only) | (only,):
            return only
        case tuple():
            return f"[{', '.join(value)}]"
        case dict():
            return json.dumps({key: as_yaml(each) for key, each in value.items()})
    return json.dumps(value)


def regenerated(page):
    rows = [f"| `{key}` | `{as_yaml(default)}` | {meaning} |" for key, default, meaning in keys()]
    kinds = ", ".join(f"`{kind}`" for kind in HOLDER_KINDS)
    lines = ["| Key | Default | Meaning |", "|---|---|---|", *rows, "", f"Holder kinds: {kinds}."]
    generated = r"(?s)(?<=<!-- generated: start -->\n).*(?=<!-- generated: end -->)"
    return re.sub(generated, lambda _: "\n".join(["", *lines, "", ""]), page)


if __name__ == "__main__":
    PAGE.write_text(regenerated(PAGE.read_text()))

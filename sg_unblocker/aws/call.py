"""A write, as data. Anything may describe one; only the engine sends it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Call:
    service: str
    operation: str
    params: Mapping[str, Any]

"""What a place to look for latent references must provide."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from sg_unblocker.aws.reader import Reader
from sg_unblocker.model.holder import Reference
from sg_unblocker.model.network import Eni, Group


class Naming(NamedTuple):
    """A resource that names some groups."""

    id: str
    groups: Iterable[str]  # Ids or names.
    version: str = ""
    name: str = ""
    pinned_by: tuple[Reference, ...] = ()


@dataclass(frozen=True)
class Search:
    reader: Reader
    groups: Sequence[Group]
    enis: Callable[[], Sequence[Eni]]  # Blocks until the groups' ENIs have been read.


@dataclass(frozen=True, kw_only=True)
class Source:
    name: str
    covers: str  # For people: what is read.
    # May name any groups. What it yields before it fails is kept.
    references: Callable[[Search], Iterable[Naming]]
    breaks: str
    way_out: str
    actions: tuple[str, ...]

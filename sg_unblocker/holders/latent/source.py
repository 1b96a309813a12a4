"""What a place to look for latent references must provide."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from sg_unblocker.aws.reader import Reader
from sg_unblocker.holders.reads import Path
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
    paths: tuple[Path, ...] = ()  # If it is made by `row`.
    # False where the groups and ENIs already show that there is nothing to find.
    needed: Callable[[Search], bool] = lambda _search: True


def row(
    name: str,
    *paths: Path,
    covers: str,
    breaks: str,
    way_out: str,
    needed: Callable[[Search], bool] = lambda _search: True,
) -> Source:
    def references(search: Search) -> Iterator[Naming]:
        for path in paths:
            for found in path.find(search.reader):
                yield Naming(found.id, found.groups, name=found.name)

    return Source(
        name=name,
        covers=covers,
        references=references,
        breaks=breaks,
        way_out=way_out,
        actions=tuple(dict.fromkeys(action for path in paths for action in path.actions)),
        paths=paths,
        needed=needed,
    )

"""What a place to look for latent references must provide."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

from sg_unblocker.aws.reader import Reader
from sg_unblocker.holders.reads import Naming, Path
from sg_unblocker.model.network import Eni, Group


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
            yield from path.find(search.reader)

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

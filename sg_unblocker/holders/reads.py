"""Finds the groups in a service's configuration, from a table row instead of code.

    Path(
        "emr-serverless",
        Read("ListApplications", "applications"),
        get("GetApplication", "[application]", applicationId="id"),
        id="applicationId",
        groups="networkConfiguration.securityGroupIds",
    )

Each read is sent once for each item of the read before it. The strings are JMESPaths.
"""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

import jmespath

from sg_unblocker.aws.batching import in_parallel
from sg_unblocker.aws.errors import iam_action
from sg_unblocker.aws.reader import Json, Reader
from sg_unblocker.holders.calls import paged, unless_gone
from sg_unblocker.model.holder import Reference


@dataclass(frozen=True)
class Read:
    operation: str
    items: str
    # Each is taken from the item of the read before. That read's own are sent again.
    params: Mapping[str, str] = field(default_factory=dict)
    # True if botocore has a paginator for it. For one that pages without, the token's name.
    pages: bool | str = True

    def send(self, reader: Reader, service: str, params: Json) -> list[Any]:
        if isinstance(self.pages, str):
            return list(paged(reader, service, self.operation, self.items, self.pages, **params))
        if self.pages:
            return reader.every(service, self.operation, self.items, **params)
        answer = reader.get(service, self.operation, **params)
        return list(jmespath.search(self.items, answer) or ())


def get(operation: str, items: str = "[@]", **params: str) -> Read:
    """A call that describes one resource."""
    return Read(operation, items, params, pages=False)


class Naming(NamedTuple):
    """A resource that names some groups."""

    id: str
    groups: Iterable[str]  # Ids or names.
    version: str = ""
    name: str = ""
    pinned_by: tuple[Reference, ...] = ()


class Path:
    def __init__(self, service: str, *reads: Read, id: str, groups: str, name: str = "") -> None:
        self.service = service
        self.reads = reads
        self.id = id
        self.groups = groups
        self.name = name

    @property
    def actions(self) -> tuple[str, ...]:
        return tuple(iam_action(self.service, read.operation) for read in self.reads)

    def find(self, reader: Reader) -> Iterator[Naming]:
        first, *rest = self.reads
        level: list[tuple[Json, Any]] = [({}, it) for it in first.send(reader, self.service, {})]
        for read in rest:
            answers = in_parallel(partial(self._below, reader, read), level)
            level = [pair for answer in answers for pair in answer]
        for _, item in level:
            groups = jmespath.search(f"[{self.groups}][][]", item) or ()
            # DataSync names a group by its ARN.
            ids = [it.rpartition("/")[2] if it.startswith("arn:") else it for it in groups]
            name = jmespath.search(self.name, item) if self.name else ""
            yield Naming(jmespath.search(self.id, item), ids, name=name or "")

    def _below(self, reader: Reader, read: Read, above: tuple[Json, Any]) -> list[tuple[Json, Any]]:
        sent, item = above
        params = sent | {name: jmespath.search(path, item) for name, path in read.params.items()}
        found = unless_gone(lambda: read.send(reader, self.service, params)) or []
        return [(params, it) for it in found]

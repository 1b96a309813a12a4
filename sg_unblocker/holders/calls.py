"""What the calls of every service have in common."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, TypeVar

import jmespath

from sg_unblocker.aws.errors import AwsError
from sg_unblocker.aws.reader import Json, Reader

T = TypeVar("T")

# A group that EC2 has just made takes some seconds to reach the other services, and each has
# its own way of saying so.
UNSEEN_GROUP = re.compile(
    r"Invalid(Security)?Group(ID)?\.NotFound|^InvalidSecurityGroup:|^SecurityGroupNotFound:"
    r"|invalid (vpc )?security ?group"
    r"|security ?group.*(not found|not exist|not valid|invalid)",
    re.IGNORECASE,
)

# How DMS, DAX and MemoryDB say that they have nothing to list.
NOTHING_TO_LIST = ("ResourceNotFoundFault", "ServiceLinkedRoleNotFoundFault")


def busy_on(*codes: str) -> Callable[[AwsError], bool]:
    """Tells a refusal that passes: one of these codes, or a group that is too new to be seen."""

    def busy(error: AwsError) -> bool:
        unseen = UNSEEN_GROUP.search(f"{error.code}: {error.message}")
        return not error.denied and (error.code in codes or bool(unseen))

    return busy


def at_least_one(groups: Sequence[str]) -> list[str]:
    """An empty list can mean "the default group" or "leave the VPC", so none is ever sent."""
    if not groups:
        raise ValueError("a resource must keep at least one security group")
    return list(groups)


def unless_gone(read: Callable[[], T]) -> T | None:
    """For a resource that may have been deleted since it was listed."""
    try:
        return read()
    except AwsError as error:
        if error.not_found:
            return None
        raise


def whole(listing: Callable[[], Iterable[T]]) -> list[T]:
    """Any other "not found" fails the listing: an empty one would make leftovers of ENIs in use."""
    try:
        return list(listing())
    except AwsError as error:
        if error.code in NOTHING_TO_LIST:
            return []
        raise


def paged(
    reader: Reader, service: str, operation: str, path: str, token: str, **params: Any
) -> Iterator[Any]:
    """Every item of a listing for which botocore has no paginator."""
    following: Json = {}
    while True:
        page = reader.get(service, operation, **params, **following)
        yield from jmespath.search(path, page) or ()
        if not page.get(token):
            return
        following = {token: page[token]}

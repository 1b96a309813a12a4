"""What an ENI says about its owner, and how far that can be trusted."""

import re
from collections.abc import Callable

from sg_unblocker.model.network import Eni

ORDINARY_TYPES = ("interface", "efa", "efa-only")


def ordinary(eni: Eni) -> bool:
    """Anyone could have made it, so its description and tags prove nothing."""
    # Not every service marks its ENIs as managed, but only AWS has such a requester id.
    by_a_service = eni.requester_id.startswith("amazon-") and not eni.instance_id
    managed = eni.requester_managed or eni.operator or by_a_service
    return eni.type in ORDINARY_TYPES and not managed


def on_own_instance(eni: Eni) -> bool:
    """Some services attach an ordinary ENI to an instance in an account of theirs."""
    return ordinary(eni) and bool(eni.instance_id) and eni.attachment_owner in ("", eni.owner)


def described(pattern: str) -> Callable[[Eni], bool]:
    """Matches the start of a description that only an AWS service can have written."""
    compiled = re.compile(pattern)
    return lambda eni: not ordinary(eni) and bool(compiled.match(eni.description))


def on_endpoint(eni: Eni) -> bool:
    return eni.type == "vpc_endpoint"

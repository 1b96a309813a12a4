"""What the engine needs to know about one kind of holder."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from sg_unblocker.aws.call import Call
from sg_unblocker.aws.errors import AwsError
from sg_unblocker.aws.reader import Reader
from sg_unblocker.model.holder import Holder
from sg_unblocker.model.network import Eni


@dataclass(frozen=True)
class Odd:
    """A resource whose record could not be understood."""

    error: AwsError
    groups: frozenset[str]  # Every group id that occurs in the record.


Find = Callable[[Reader, Sequence[Eni], frozenset[str]], Iterable[Holder | Odd]]


def never(_eni: Eni) -> bool:
    return False


@dataclass(frozen=True, kw_only=True)
class Scan:
    """Asks one service which of its resources are behind some ENIs."""

    name: str
    # A cheap hint that an ENI may be this service's. Only `find` confirms it.
    claims: Callable[[Eni], bool]
    # A weaker hint, followed only for ENIs that no claim has explained.
    suspects: Callable[[Eni], bool] = never
    # Another service's ENIs, which this one's may look like. If this scan fails, those that
    # the other service accounts for by name are not in doubt.
    resembles: Callable[[Eni], bool] = never
    # Its resources sit behind VPC endpoints whose service name contains this.
    endpoint_service: str = ""
    # The resources behind the claimed ENIs, and any others that name one of the groups.
    find: Find
    # The service removes its detached ENIs by itself, so they are never leftovers.
    cleans_up: bool = False
    read_actions: tuple[str, ...]


@dataclass(frozen=True, kw_only=True)
class Kind(Scan):
    """A scan whose holders can be edited."""

    covers: str  # For people: the resources of this kind.
    # The holder's groups, state and settings as they are now, or None if it is gone.
    read: Callable[[Reader, Holder], Holder | None]
    # The call that gives a holder exactly these groups and changes nothing else. Pure.
    change: Callable[[Holder, Sequence[str]], Call]
    # Whether that call was turned down only for now.
    busy: Callable[[AwsError], bool]
    # The action of that call, then those that AWS checks along with it.
    write_actions: tuple[str, ...]

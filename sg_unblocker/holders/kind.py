"""What the engine needs to know about one kind of holder."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from sg_unblocker.aws.call import Call
from sg_unblocker.aws.errors import AwsError
from sg_unblocker.aws.reader import Reader
from sg_unblocker.model.holder import Holder
from sg_unblocker.model.network import Eni


@dataclass(frozen=True, kw_only=True)
class Kind:
    name: str
    # A cheap hint that an ENI may be this service's. Only `find` confirms it.
    claims: Callable[[Eni], bool]
    # The resources behind the claimed ENIs, and any others that name one of the groups.
    find: Callable[[Reader, Sequence[Eni], frozenset[str]], Iterable[Holder]]
    # The holder's groups, state and settings as they are now, or None if it is gone.
    read: Callable[[Reader, Holder], Holder | None]
    # The call that gives a holder exactly these groups and changes nothing else. Pure.
    change: Callable[[Holder, Sequence[str]], Call]
    # Whether that call was turned down only for now.
    busy: Callable[[AwsError], bool]
    read_actions: tuple[str, ...]
    write_actions: tuple[str, ...]

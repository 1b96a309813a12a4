"""What is there only because a job put it in the place of something else.

`delete app --replace-with admin` gives app's holders the group admin, and makes the rules that
named app name admin. Each of these is a grant. It lasts until that job is undone, whatever happens
to admin meanwhile. So if admin is restored after app is, those holders do not get it again.

A fact is a holder that has a group, or a rule, with groups given by their identities.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable
from dataclasses import dataclass
from typing import Generic, TypeVar

from sg_unblocker.model.index import index
from sg_unblocker.model.record import NOW, Record

Fact = TypeVar("Fact", bound=Hashable)


@dataclass(frozen=True, eq=False)
class Grant(Generic[Fact]):
    record: Record
    at: str
    original: Fact
    substitute: Fact
    added: bool  # False if the substitute was there already, and the job only relies on it.


class Grants(Generic[Fact]):
    def __init__(self, grants: Iterable[Grant[Fact]], undoing: Collection[Record]) -> None:
        self._undoing = undoing
        self._all = sorted(grants, key=lambda grant: grant.at)
        self._of = index(self._all, lambda grant: [grant.substitute])
        self._instead_of = index(self._all, lambda grant: [grant.original])
        self._granted: dict[tuple[Fact, str], bool] = {}
        # In the order of time, each answer rests only on those before it.
        for grant in self._all:
            self._is_granted(grant.substitute, grant.at)

    def belongs(self, fact: Fact, at: str = NOW, *, without: Collection[Grant[Fact]] = ()) -> bool:
        """Whether what was there at some moment should be there after this undo."""
        return self._belongs(fact, at, lambda it: it.record in self._undoing or it in without)

    def ending(self) -> dict[Fact, list[Record]]:
        """The grants that no job needs after this undo, each with the jobs that made it.

        That includes what a later job has put in the place of such a grant.
        """
        granted_by: dict[Fact, dict[Record, None]] = defaultdict(dict)
        rest = [(it.substitute, it.record) for it in self._all if it.record in self._undoing]
        while rest:
            fact, record = rest.pop()
            if record not in granted_by[fact]:
                granted_by[fact][record] = None
                rest += ((substitute, record) for substitute in self.substitutes(fact))
        return {
            fact: list(records)
            for fact, records in granted_by.items()
            if self._belongs(fact, NOW, lambda _: False) and not self.belongs(fact)
        }

    def substitutes(self, fact: Fact) -> list[Fact]:
        return [it.substitute for it in self._instead_of.get(fact, ()) if it.record.in_force()]

    def _belongs(self, fact: Fact, at: str, ended: Callable[[Grant[Fact]], bool]) -> bool:
        return not self._is_granted(fact, at) or any(
            grant.at < at
            and grant.record.in_force()
            and not ended(grant)
            and self._belongs(grant.original, grant.at, ended)
            for grant in self._of[fact]
        )

    def _is_granted(self, fact: Fact, at: str) -> bool:
        if (fact, at) not in self._granted:
            self._granted[fact, at] = any(
                grant.at < at
                and grant.record.in_force(at)
                and (grant.added or self._is_granted(fact, grant.at))
                for grant in self._of.get(fact, ())
            )
        return self._granted[fact, at]

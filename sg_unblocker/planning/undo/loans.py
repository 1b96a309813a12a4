"""What is there only because a job put it in the place of something else.

`delete app --replace-with admin` gives app's holders the group admin, and points app's rules at
it. We call each of these a loan. It lasts until that job is undone, whatever happens to admin in
between. So if admin is deleted and restored after app is back, those holders do not get it again.

A fact is a holder that has a group, or a rule, with groups given by their identities.
"""

from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable
from dataclasses import dataclass
from typing import Generic, TypeVar

from sg_unblocker.model.index import index
from sg_unblocker.planning.undo.history import NOW, Record

Fact = TypeVar("Fact", bound=Hashable)


@dataclass(frozen=True)
class Loan(Generic[Fact]):
    record: Record
    at: str
    original: Fact
    substitute: Fact
    added: bool  # False if the substitute was there already, and the job only relies on it.


class Loans(Generic[Fact]):
    def __init__(self, loans: Iterable[Loan[Fact]], undoing: Collection[Record]) -> None:
        self._undoing = undoing
        self._all = sorted(loans, key=lambda loan: loan.at)
        self._of = index(self._all, lambda loan: [loan.substitute])
        self._instead_of = index(self._all, lambda loan: [loan.original])
        self._lent: dict[tuple[Fact, str], bool] = {}
        # In the order of time, each answer rests only on those before it.
        for loan in self._all:
            self._is_lent(loan.substitute, loan.at)

    def belongs(self, fact: Fact, at: str = NOW) -> bool:
        """Whether what was there at some moment should be there after this undo."""
        return self._belongs(fact, at, self._undoing)

    def ending(self) -> dict[Fact, list[Record]]:
        """What this undo takes the last reason from, with the jobs that lent it.

        That includes what a later job has put in the place of such a loan.
        """
        lenders: dict[Fact, dict[Record, None]] = defaultdict(dict)
        rest = [(it.substitute, it.record) for it in self._all if it.record in self._undoing]
        while rest:
            fact, record = rest.pop()
            if record not in lenders[fact]:
                lenders[fact][record] = None
                rest += ((substitute, record) for substitute in self.substitutes(fact))
        return {
            fact: list(records)
            for fact, records in lenders.items()
            if self._belongs(fact, NOW, ()) and not self.belongs(fact)
        }

    def substitutes(self, fact: Fact) -> list[Fact]:
        return [it.substitute for it in self._instead_of.get(fact, ()) if it.record.in_force()]

    def _belongs(self, fact: Fact, at: str, undone: Collection[Record]) -> bool:
        return not self._is_lent(fact, at) or any(
            loan.at < at
            and loan.record.in_force()
            and loan.record not in undone
            and self._belongs(loan.original, loan.at, undone)
            for loan in self._of[fact]
        )

    def _is_lent(self, fact: Fact, at: str) -> bool:
        if (fact, at) not in self._lent:
            self._lent[fact, at] = any(
                loan.at < at
                and loan.record.in_force(at)
                and (loan.added or self._is_lent(fact, loan.at))
                for loan in self._of.get(fact, ())
            )
        return self._lent[fact, at]

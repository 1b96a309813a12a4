"""Reads again, just before a forward write, what its step takes for granted."""

from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from queue import SimpleQueue
from typing import Any

from sg_unblocker.aws import ec2
from sg_unblocker.aws.reader import Reader
from sg_unblocker.holders.services import functions
from sg_unblocker.model.network import Eni, Group
from sg_unblocker.model.steps import Step, renamed
from sg_unblocker.planning.assumptions import Assumptions, Found, Reads

NAMING_FILTERS = ("ip-permission.group-id", "egress.ip-permission.group-id")


@dataclass(frozen=True)
class _Question:
    reads: Reads
    own_read: Callable[[], Any]
    answer: Future[tuple[Found, Future[Any]]] = field(default_factory=Future)


class Rechecker:
    """All the steps that are waiting share one round of reads, which are sent together.

    So what a write relies on is never much older than one round trip, and a hundred writes do not
    cost five hundred reads.
    """

    def __init__(
        self, reader: Reader, assumptions: Assumptions, created: Mapping[str, str]
    ) -> None:
        """`created` has the real ids of the plan's new groups, as they come to exist."""
        self._reader = reader
        self._assumptions = assumptions
        self._created = created
        self._waiting: SimpleQueue[_Question] = SimpleQueue()
        self._rounds = ThreadPoolExecutor(1)
        self._calls = ThreadPoolExecutor(32)

    def run(self, steps: Sequence[Step], own_read: Callable[[], Any]) -> Any:
        """Returns what `own_read` does. Raises Changed, or what a read raised."""
        planned = [renamed(step, self._planned_ids()) for step in steps]
        question = _Question(self._assumptions.reads_for(planned), own_read)
        self._waiting.put(question)
        self._rounds.submit(self._round)
        found, own = question.answer.result()
        self._assumptions.check(planned, question.reads, found)
        return own.result()

    def close(self) -> None:
        self._rounds.shutdown()
        self._calls.shutdown()

    def _planned_ids(self) -> dict[str, str]:
        return {real: planned for planned, real in dict(self._created).items()}

    def _round(self) -> None:
        questions = [self._waiting.get() for _ in range(self._waiting.qsize())]
        if not questions:
            return
        try:
            own = [self._calls.submit(question.own_read) for question in questions]
            found = self._read([question.reads for question in questions])
        except BaseException as error:
            for question in questions:
                question.answer.set_exception(error)
        else:
            for question, read in zip(questions, own, strict=True):
                question.answer.set_result((found, read))

    def _read(self, wanted: Sequence[Reads]) -> Found:
        def ids(pick: Callable[[Reads], set[str]]) -> set[str]:
            return {self._created.get(it, it) for reads in wanted for it in pick(reads)}

        reader, submit, named = self._reader, self._calls.submit, ids(lambda it: it.rules_naming)
        listings = [submit(ec2.groups, reader, "group-id", ids(lambda it: it.groups))]
        listings += (submit(ec2.groups, reader, name, named) for name in NAMING_FILTERS)
        enis = submit(ec2.enis, reader, ids(lambda it: it.enis_of))
        versions = functions.versions(reader) if ids(lambda it: it.functions_of) else []
        groups = [group for listing in listings for group in listing.result()]
        carrying = enis.result()
        planned = self._planned_ids()
        return Found(
            {it.id: it for it in (_group_as_planned(group, planned) for group in groups)},
            [_eni_as_planned(eni, planned) for eni in carrying],
            {group for version in versions for group in version["vpc"]["SecurityGroupIds"]},
        )


def _group_as_planned(group: Group, ids: Mapping[str, str]) -> Group:
    rules = (renamed(r, ids) if r.group_id in ids or r.peer in ids else r for r in group.rules)
    return replace(group, id=ids.get(group.id, group.id), rules=tuple(rules))


def _eni_as_planned(eni: Eni, ids: Mapping[str, str]) -> Eni:
    return replace(eni, groups=renamed(eni.groups, ids))

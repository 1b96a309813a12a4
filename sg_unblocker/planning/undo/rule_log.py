"""What has happened to each rule: which jobs removed it, and whether someone has closed it since.

One rule can exist several times. While a mirror stands in for `app`, the rule "app admits 22" is
the copy in the mirror, and people edit that. So the copy that is furthest from the original has
the last word, and of two such, the later. If that is one which we added, and it is gone although
no job took it out, then someone has revoked it, and no undo may open it again.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from functools import cache, cached_property
from itertools import product
from typing import NamedTuple

from sg_unblocker.model.index import index
from sg_unblocker.model.journal import Entry, EntryStatus
from sg_unblocker.model.network import PeerKind, Rule
from sg_unblocker.model.record import NOW, Record
from sg_unblocker.model.steps import Authorize, DeleteGroup, Revoke, Swap
from sg_unblocker.planning.matching import RuleIndex
from sg_unblocker.planning.undo.grants import Grant, Grants
from sg_unblocker.planning.undo.history import History

# As a moment, this sorts after every entry's id and before NOW, so a fresh read overrules it.
_JUST_NOW = "}"


class RuleFact(NamedTuple):
    """A rule, with its groups given by their identities."""

    owner: str
    egress: bool
    protocol: str
    from_port: int
    to_port: int
    peer: str


class Seen(Enum):
    PRESENT = auto()
    REMOVED = auto()  # By a job whose undo will put it back.
    TAKEN_BACK = auto()  # By an undo, or by a job that has been undone since.
    ADDED = auto()
    CLOSED = auto()  # As an undo has found.


@dataclass(frozen=True, order=True)
class RuleEvent:
    mirrors: int  # How many lie between this copy and the original.
    at: str
    seen: Seen = field(compare=False)
    rule: Rule = field(compare=False)
    record: Record | None = field(default=None, compare=False)
    recent: bool = field(default=False, compare=False)  # A stale read may lack it.


class RuleLog:
    def __init__(self, history: History) -> None:
        self._history = history
        self._events: dict[RuleFact, list[RuleEvent]] = defaultdict(list)
        self._grants: list[Grant[RuleFact]] = []
        self._just_added: dict[RuleFact, list[Rule]] = defaultdict(list)
        self._rules_of = cache(self._index_rules)
        self.added_by: dict[Record, list[RuleFact]] = defaultdict(list)
        added = [pair for it in history.records for pair in it.journal.forward(Authorize)]
        self._copied_at = {step.rule.key: entry.id for step, entry in reversed(added)}
        written = (pair for it in history.records for pair in it.journal.writes(Authorize))
        self._untagged = {step.rule.key for step, _ in written if not step.rule.tags}
        # The original of each rule that was added only for the time in which holders move.
        self.temporary = {
            self.fact(step.rule, entry.id): self.fact(step.copy_of, entry.id)
            for step, entry in added
            if step.temporary and step.copy_of
        }
        for record in history.records:
            self._note_removals(record)
            self._note_additions(record)
            closed_at = record.undone_at or _JUST_NOW
            for rule in record.job.undo_result.closed_rules:
                self._note(Seen.CLOSED, rule, closed_at, record)
        self._grants += list(self._relied_on())
        self.grants = Grants(self._grants, history.undoing)
        self.facts_of = index(self._events, lambda fact: {fact.owner, fact.peer})

    def fact(self, rule: Rule, at: str = NOW) -> RuleFact:
        owner, peer = (self._history.identity(end, at) for end in (rule.group_id, rule.peer))
        return RuleFact(owner, rule.egress, rule.protocol, rule.from_port, rule.to_port, peer)

    def is_our_copy(self, rule: Rule, at: str) -> bool:
        return self._copied_at.get(rule.key, NOW) < at

    def with_its_tags(self, rule: Rule, fact: RuleFact) -> Rule:
        """Our copies have no tags, so they get those that the rule last had."""
        tagged = [it for it in self._events.get(fact, ()) if it.rule.tags]
        if rule.tags or rule.key not in self._untagged or not tagged:
            return rule
        return replace(rule, tags=max(tagged, key=lambda event: event.at).rule.tags)

    def removals(self, fact: RuleFact) -> list[RuleEvent]:
        return [it for it in self._events.get(fact, ()) if it.seen is Seen.REMOVED]

    def present(self, fact: RuleFact) -> list[Rule]:
        """Its copies in the snapshot."""
        places = product(self._history.current_ids(fact.owner), self._history.every_id(fact.peer))
        found = (self._rules_of(owner).get((*fact[1:5], peer)) for owner, peer in places)
        return list(filter(None, found))

    def copies(self, fact: RuleFact) -> list[Rule]:
        """Like `present`, but with those that we have only just added."""
        added = (it for it in self._just_added.get(fact, ()) if self._history.exists(it.group_id))
        return list({rule.key: rule for rule in (*added, *self.present(fact))}.values())

    def listed(self, rule: Rule) -> Rule | None:
        return self._rules_of(rule.group_id).get(rule.access)

    def closed(self, fact: RuleFact, seen: frozenset[RuleFact] = frozenset()) -> RuleEvent | None:
        """The copy, or the rule that replaced it, whose absence shows that someone closed it."""
        now = (self._event(Seen.PRESENT, rule, NOW) for rule in self.present(fact))
        events = list(filter(None, (*self._events.get(fact, ()), *now)))
        # An undo that found it closed has weighed everything before that.
        since = max((it.at for it in events if it.seen is Seen.CLOSED), default="")
        last = max((it for it in events if it.at >= since), default=None)
        if last and last.seen in (Seen.ADDED, Seen.CLOSED):
            return last
        others = (it for it in self.grants.substitutes(fact) if it not in seen)
        return next(filter(None, (self.closed(it, seen | {fact}) for it in others)), None)

    @cached_property
    def closed_originals(self) -> dict[Grant[RuleFact], bool]:
        """The twins whose originals someone has revoked. True where a stale read may be why."""
        found = {}
        for grant in self._grants:
            original, twin = grant.original, grant.substitute
            # What a move has copied into its target is that group's own rule from then on.
            if not grant.added or (twin.owner != original.owner and twin not in self.temporary):
                continue
            untouched = all(it.at < grant.at for it in self._events.get(original, ()))
            if (evidence := self.closed(original)) or (untouched and not self.present(original)):
                found[grant] = bool(evidence and evidence.recent)
        return found

    def _index_rules(self, group_id: str) -> dict[tuple[object, ...], Rule]:
        group = self._history.snapshot.groups.get(group_id)
        return {rule.access: rule for rule in group.rules} if group else {}

    def _note_removals(self, record: Record) -> None:
        pending = {rule.key for rule in record.job.undo_result.pending_rules}
        for rule, at in self._removed_by(record):
            to_come_back = record.in_force() or rule.key in pending
            self._note(Seen.REMOVED if to_come_back else Seen.TAKEN_BACK, rule, at, record)
        for step, entry in record.journal.writes(Revoke):
            # The removal of a mirror's rules says nothing of those that took their place.
            if entry.undo_round and not self._has_given_way(step.rule, entry.id):
                self._note(Seen.TAKEN_BACK, step.rule, entry.id, record)

    def _removed_by(self, record: Record) -> Iterator[tuple[Rule, str]]:
        history, journal, group = self._history, record.journal, record.group
        yield from ((step.rule, entry.id) for step, entry in journal.forward(Revoke))
        if history.last_job_on[group.id] is record and not history.exists(group.id):
            # If someone else deleted the group, our last step is the closest that we know.
            steps = [e for _, e in journal.forward(DeleteGroup)] or list(journal)
            at = max((entry.id for entry in steps if not entry.undo_round), default=record.job.id)
            yield from ((rule, at) for rule in group.rules)

    def _note_additions(self, record: Record) -> None:
        journal, replacement = record.journal, record.job.request.replace_with
        last_swap = max((entry.id for _, entry in journal.forward(Swap)), default="")
        for entry in journal:
            if not isinstance(entry.step, Authorize):
                continue
            rule = entry.step.rule
            if entry.may_have_landed and entry.is_recent(self._history.snapshot.taken_at):
                self._just_added[self.fact(rule, entry.id)].append(rule)
            # Holders move only once every rule has been read back, with or without an answer.
            confirmed = entry.status is EntryStatus.PENDING and entry.id < last_swap
            confirmed = confirmed and not self._deleted_before(rule.group_id, last_swap)
            if confirmed or entry.status in (EntryStatus.DONE, EntryStatus.SKIPPED):
                self._note_added(rule, entry, record)
            forward = entry.may_have_landed and not entry.undo_round
            if forward and (original := entry.step.copy_of):
                self._grant(record, original, entry.id, added=True, substitute=rule)
            elif forward and rule.peer == replacement:
                self._grant(record, rule.naming(record.group.id), entry.id, added=True)
            elif not entry.undo_round:
                self.added_by[record].append(self.fact(rule, entry.id))
        for step, entry in journal.forward(Revoke) if replacement else ():
            # A group that is deleted at the same time gets no twin.
            jobs = self._history.jobs_on.get(step.rule.group_id, ())
            together = any(it.job.batch == record.job.batch for it in jobs)
            if not together and self.fact(step.rule, entry.id) not in self.temporary:
                self._grant(record, step.rule, entry.id, added=False)
                self._note_added(step.rule.naming(replacement), entry, record)

    def _has_given_way(self, rule: Rule, at: str) -> bool:
        """Whether it is in a mirror that has since given way to its group, or names one."""
        return self.fact(rule, at) != self.fact(rule)

    def _deleted_before(self, group_id: str, at: str) -> bool:
        """Then its rules were no longer needed, and nobody has read them back."""
        record = self._history.last_job_on.get(group_id)
        return bool(record and any(e.id < at for _, e in record.journal.forward(DeleteGroup)))

    def _relied_on(self) -> Iterator[Grant[RuleFact]]:
        """A job adds no rule that its replacement has, although that may be another job's grant."""
        granted = index(
            (it for it in self._grants if it.added),
            lambda it: {it.substitute.owner, it.substitute.peer},
        )
        for record in self._history.records:
            at = min((entry.id for _, entry in record.journal.forward(Swap)), default="")
            if not (at and record.job.request.replace_with):
                continue
            new = self._history.identity(record.job.request.replace_with, at)
            for grant in granted.get(new, ()):
                if grant.at < at and grant.record.group.id != record.group.id:
                    for original in self._stood_in_for(record, new, grant.substitute):
                        yield Grant(record, at, original, grant.substitute, added=False)

    def _stood_in_for(self, record: Record, new: str, fact: RuleFact) -> Iterator[RuleFact]:
        """The rules whose traffic the job's holders now get through `fact`."""
        old = self._history.identity(record.group.id)
        if fact.owner != new:
            # Once the job has revoked the original, `_note_additions` knows of it.
            if self.present(original := fact._replace(peer=old)):
                yield original
            return
        for copy in self.copies(fact):
            for rule in RuleIndex(record.group.rules).overlapping(copy):
                original = self.fact(rule)
                groups = rule.peer_kind is copy.peer_kind is PeerKind.GROUP
                if not groups or fact.peer == (new if original.peer == old else original.peer):
                    yield original

    def _grant(
        self,
        record: Record,
        original: Rule,
        at: str,
        *,
        added: bool,
        substitute: Rule | None = None,
    ) -> None:
        twin = substitute or original.naming(record.job.request.replace_with)
        self._grants.append(Grant(record, at, self.fact(original, at), self.fact(twin, at), added))
        self.added_by[record].append(self.fact(original, at))

    def _note_added(self, rule: Rule, entry: Entry, record: Record) -> None:
        """Only where its absence would show that someone has revoked it."""
        history = self._history
        if self._has_given_way(rule, entry.id):
            return
        if not entry.undo_round and not (record.in_force() and record.relies_on_its_rules):
            return
        deleter = history.last_job_on.get(rule.group_id)
        if history.exists(rule.group_id) or (deleter and deleter.has_read_since(entry)):
            self._note(
                Seen.ADDED, rule, entry.id, record, entry.is_recent(history.snapshot.taken_at)
            )

    def _note(self, seen: Seen, rule: Rule, at: str, record: Record, recent: bool = False) -> None:
        if event := self._event(seen, rule, at, record, recent):
            self._events[self.fact(rule, at)].append(event)

    def _event(
        self, seen: Seen, rule: Rule, at: str, record: Record | None = None, recent: bool = False
    ) -> RuleEvent | None:
        ends = (rule.group_id, rule.peer) if rule.peer_kind is PeerKind.GROUP else (rule.group_id,)
        mirrored = [job for end in ends for job in self._history.mirrored_by(end)]
        # A mirror that no holder has been given says nothing about its group.
        if not all(job.journal.swaps for job in mirrored):
            return None
        return RuleEvent(len(mirrored), at, seen, rule, record, recent)

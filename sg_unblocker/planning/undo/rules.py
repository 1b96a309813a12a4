"""The rules that come back with one group, and those that cannot."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import product

from sg_unblocker.model import phrases
from sg_unblocker.model.journal import EntryStatus
from sg_unblocker.model.network import PeerKind, Rule
from sg_unblocker.model.record import NOW
from sg_unblocker.model.steps import Authorize, Phase, Revoke, Step, Wait
from sg_unblocker.planning.intent import has_members
from sg_unblocker.planning.undo.history import History, Return
from sg_unblocker.planning.undo.rule_log import RuleEvent, RuleFact, RuleLog

REVOKED_SINCE = "someone has revoked its copy since"


@dataclass
class RulesBack:
    steps: list[Step] = field(default_factory=list)
    differences: list[str] = field(default_factory=list)
    pending: list[Rule] = field(default_factory=list)
    closed: list[Rule] = field(default_factory=list)
    new_ids: dict[str, str] = field(default_factory=dict)


def rules_back(history: History, log: RuleLog, back: Return) -> RulesBack:
    return _Rules(history, log, back).decide()


class _Rules:
    def __init__(self, history: History, log: RuleLog, back: Return) -> None:
        self.history = history
        self.snapshot = history.snapshot
        self.log = log
        self.back = back
        self.result = RulesBack()
        self.began = min(record.job.batch or record.job.id for record in back.records)
        journals = [record.journal for record in back.records]
        self.copies = {step.rule.key for it in journals for step, _ in it.forward(Authorize)}
        self.revoked = {step.rule.key for it in journals for step, _ in it.forward(Revoke)}
        # Also in an earlier round: a rule that we put back once is never put back again.
        self.put_back = {
            entry.step.rule.key: entry
            for entry in journals[0]
            if isinstance(entry.step, Authorize)
            and entry.undo_round
            and entry.status in (EntryStatus.DONE, EntryStatus.SKIPPED)
        }
        # After a cut there is no traffic to keep, so no holder should wait for a rule.
        self.phase = Phase.ALLOW if back.has_stand_in else Phase.SWAP

    def decide(self) -> RulesBack:
        on_mirrors = {self.log.fact(rule): rule for rule in self._on_mirrors()}
        # The last run of a move is undone first, and its holders rely on an earlier run's copies.
        runs = (
            it
            for it in self.history.records
            if it.job.state.undoing and it.group.id in self.back.subjects
        )
        added = (f for it in (*self.back.records, *runs) for f in self.log.added_by.get(it, ()))
        facts = (*self.log.facts_of.get(self.back.identity, ()), *added, *on_mirrors)
        for fact in dict.fromkeys(facts):
            if self.back.identity in (fact.owner, fact.peer):
                self._decide(fact, on_mirrors.get(fact))
        return self.result

    def _on_mirrors(self) -> Iterator[Rule]:
        """People treat a mirror as the group, so what they have opened on it carries over."""
        for mirror in self.back.mirrors:
            if all(job.moved_every_holder for job in self.history.mirrored_by(mirror)):
                group = self.snapshot.groups.get(mirror)
                for rule in (*(group.rules if group else ()), *self.snapshot.rules_naming(mirror)):
                    # A group that still exists has the originals of our own copies.
                    if self.back.recreated or rule.key not in self.copies:
                        yield rule

    def _decide(self, fact: RuleFact, on_mirror: Rule | None) -> None:
        removals = [it for it in self.log.removals(fact) if self._is_ours_to_put_back(it)]
        if (original := self.log.temporary.get(fact)) and self.log.closed(original):
            return
        moments = [it.at for it in removals] + ([NOW] if on_mirror or not removals else [])
        if not any(self.log.grants.belongs(fact, at) for at in moments):
            return
        on_the_group = [rule for rule in self.log.present(fact) if self._is_on_the_group(rule)]
        added_again = any(
            r.key in self.revoked and r.key not in self.put_back for r in on_the_group
        )
        if not added_again and (evidence := self.log.closed(fact)):
            self._leave_closed(fact, evidence, removals, on_the_group)
        elif removals and not self.log.present(fact) and self._original_is_closed(fact, moments):
            self._leave_twin_out(fact, moments, removals[-1].rule)
        elif removals or on_mirror:
            found = [(it.at, it.rule) for it in self.log.removals(fact)] + (
                [(NOW, on_mirror)] if on_mirror else []
            )
            # Our copies lack the tags, and Terraform does not know their ids.
            originals = [(at, rule) for at, rule in found if not self.log.is_our_copy(rule, at)]
            at, rule = max(originals or found, key=lambda pair: pair[0])
            if new_id := self._put_back(self.log.with_its_tags(rule, fact), at, removals):
                old_ids = {rule.id for _, rule in originals} - {"", new_id}
                self.result.new_ids |= dict.fromkeys(sorted(old_ids), new_id)

    def _original_is_closed(
        self, fact: RuleFact, moments: Sequence[str], *, surely: bool = False
    ) -> bool:
        """For a twin that was not there to be revoked when someone revoked its original."""
        closed = self.log.closed_originals
        ended = {it for it, unsure in closed.items() if not unsure} if surely else closed.keys()
        return not any(self.log.grants.belongs(fact, at, without=ended) for at in moments)

    def _leave_twin_out(self, fact: RuleFact, moments: Sequence[str], twin: Rule) -> None:
        if self._original_is_closed(fact, moments, surely=True):
            self._differs(twin, "someone has revoked the rule that it stood in for")
        else:
            self._wait_for(twin)

    def _is_ours_to_put_back(self, removal: RuleEvent) -> bool:
        if removal.record in self.back.records:
            return True
        if self.log.fact(removal.rule, removal.at) in self.log.temporary:
            return False  # The move that needed it is over.
        # A group that has kept its id is due only what an earlier undo had to leave for later.
        return self.back.recreated or bool(removal.record and not removal.record.in_force())

    def _is_on_the_group(self, rule: Rule) -> bool:
        ends = {rule.group_id, rule.peer}
        return self.back.current_id in ends and ends.isdisjoint(self.back.mirrors)

    def _leave_closed(
        self,
        fact: RuleFact,
        evidence: RuleEvent,
        removals: list[RuleEvent],
        on_the_group: list[Rule],
    ) -> None:
        if not (
            on_the_group or self._since_we_began(removals) or evidence.record in self.back.records
        ):
            return
        if evidence.recent:
            self._wait_for(evidence.rule)
            return
        rule = next(iter((*on_the_group, *(it.rule for it in removals))), evidence.rule)
        if on_the_group and any(h.live for h in self.snapshot.holders_of(self.back.current_id)):
            # Some resources never left the group, and revoking the rule would cut them off.
            self._differs(rule, "someone revoked its copy, but the group still has it")
            return
        # Otherwise the holders would get, on their return, what was closed while they were away.
        self.result.steps += (
            Revoke(phase=Phase.ALLOW, subjects=self.back.subjects, rule=it) for it in on_the_group
        )
        # By identities, since a mirror no longer stands for its group once this undo is over.
        self.result.closed.append(rule.moved_to(fact.owner).naming(fact.peer))
        self._differs(rule, REVOKED_SINCE)

    def _put_back(self, rule: Rule, at: str, removals: Sequence[RuleEvent]) -> str:
        """Returns the rule's id, once it is there."""
        if rule.stale:
            if self._since_we_began(removals):
                self._differs(rule, "its peering or its other group no longer exists")
            return ""
        places = list(self._places(rule, at))
        if not places:
            self.result.pending += (it.rule for it in removals if it.record in self.back.records)
            if self._since_we_began(removals):
                self._differs(rule, "the other group is deleted")
        for placed in places:
            listed, entry = self.log.listed(placed), self.put_back.get(placed.key)
            if entry and not listed:
                if entry.is_recent(self.snapshot.taken_at):
                    self._wait_for(placed)
                else:
                    self._differs(placed, "someone has revoked it since it was put back")
            # A stale read may still show a rule that we have revoked.
            elif not entry and (not listed or placed.key in self.revoked):
                self._authorize(placed)
        listed = self.log.listed(places[0]) if places else None
        return listed.id if listed else ""

    def _places(self, rule: Rule, at: str) -> Iterator[Rule]:
        """The rule between the groups as they are now. The first place is the one that lasts."""
        history = self.history
        foreign = rule.peer_account not in ("", self.snapshot.target.account)
        peers = [rule.peer]
        if rule.peer_kind is PeerKind.GROUP and not foreign:
            # One that is on a mirror now is in no journal, so no later undo would put it back.
            peers = history.current_ids(rule.peer, at)
            peers = [it for it in peers if at == NOW or not self._on_its_way_out(it)]
        for ends in product(history.current_ids(rule.group_id, at), peers):
            # A mirror needs the rule only until its holders have moved back.
            unused = (
                end in history.giving_way and not has_members(self.snapshot, end) for end in ends
            )
            if self.back.current_id in ends and not any(unused):
                yield rule.moved_to(ends[0]).naming(ends[1])

    def _on_its_way_out(self, group_id: str) -> bool:
        """Whether another job has begun to revoke the rules that name this group."""
        record = self.history.last_job_on.get(group_id)
        deleting = record and record.job.state.forward and not record.job.request.move
        return bool(record and deleting and record.journal.forward(Revoke))

    def _authorize(self, rule: Rule) -> None:
        # It needs both of its groups to exist, and both of them need it before they swap.
        ends = self.history.returning(rule.group_id, rule.peer)
        subjects = tuple(dict.fromkeys(subject for back in ends for subject in back.subjects))
        phase = Phase.ALLOW if any(back.has_stand_in for back in ends) else Phase.SWAP
        self.result.steps.append(Authorize(phase=phase, subjects=subjects, rule=rule))

    def _since_we_began(self, removals: Sequence[RuleEvent]) -> bool:
        """What was gone before the job began is no difference from how things were then."""
        return any(it.record in self.back.records or it.at > self.began for it in removals)

    def _wait_for(self, rule: Rule) -> None:
        reason = f"to see whether {phrases.rule_in_group(rule, self.snapshot.names)} is there"
        self.result.steps.append(Wait(phase=self.phase, subjects=self.back.subjects, reason=reason))

    def _differs(self, rule: Rule, why: str) -> None:
        self.result.differences.append(f"{phrases.rule_in_group(rule, {})}: {why}")

"""Whether one group may be deleted, whichever other groups go with it."""

from collections.abc import Iterable, Iterator

from sg_unblocker.config import LATENT_SOURCES
from sg_unblocker.config.policy import Policy
from sg_unblocker.model import phrases, tags
from sg_unblocker.model.holder import PEERED_VPC, FailedScan, Holder, HolderState
from sg_unblocker.model.network import Eni, Group
from sg_unblocker.model.plan import GroupPlan
from sg_unblocker.model.refusal import Refusal, Why, refusal
from sg_unblocker.model.request import Mode, Trigger
from sg_unblocker.model.snapshot import Snapshot
from sg_unblocker.model.steps import Swap
from sg_unblocker.planning import clearing
from sg_unblocker.planning.intent import Intent, Terms, to_edit
from sg_unblocker.planning.moving import judge_move
from sg_unblocker.planning.service_groups import SHOWN_GONE_BY, controller_tag, managing_service

THE_GROUP = "the group"


def judge(snapshot: Snapshot, intent: Intent, terms: Terms) -> GroupPlan:
    verdict = _Verdict(snapshot, intent, terms).decide()
    return judge_move(snapshot, intent, terms, verdict) if intent.request.move else verdict


def protecting_rule(policy: Policy, holder: Holder | None, enis: Iterable[Eni]) -> str | None:
    """What in the policy protects a resource, or one of its ENIs."""
    tagged: list[Holder | Eni] = [*filter(None, [holder]), *enis]
    return next(filter(None, (policy.protect.covers(it.vpc_id, it.tags) for it in tagged)), None)


def scan_refusal(scan: FailedScan, *, waivable: bool) -> Refusal:
    why = Why.WAIVABLE_SCAN_FAILED if waivable else Why.SCAN_FAILED
    # Some kinds of holder share their name with a source, and their scans are never waivable.
    if scan.waivable and scan.source in LATENT_SOURCES:
        why = Why.SOURCE_FAILED
    return refusal(why, scan.source, error=scan.error, source=scan.source, denied=scan.denied)


class _Verdict:
    def __init__(self, snapshot: Snapshot, intent: Intent, terms: Terms) -> None:
        self.snapshot = snapshot
        self.intent = intent
        self.terms = terms
        self.request = intent.request
        self.policy = terms.config.policy
        self.group = snapshot.groups[intent.subject_id]
        self.holders = snapshot.holders_of(self.group.id)
        self.live = [holder for holder in self.holders if holder.live and not holder.unexplained]
        self.rules = snapshot.rules_naming(self.group.id)
        owners = dict.fromkeys(rule.group_id for rule in self.rules)
        self.referencing_groups = [snapshot.groups[owner] for owner in owners]
        self.latent = snapshot.latent_of(self.group.id)
        self.notes = [f"{h}: {h.caution}" for h in self.holders if h.caution]

    def decide(self) -> GroupPlan:
        refusals = (
            *self._group(),
            *self._other_jobs(),
            *self._consent(),
            *clearing.group_refusals(self.snapshot, self.group, self.request, self.policy),
            *(found for holder in self.holders for found in self._holder(holder)),
            *self._failed_updates(),
            *self._referencing_groups(),
            *self._replacement(),
            *self._latent(),
            *self._scans(),
        )
        return GroupPlan(
            request=self.request,
            group=self.group,
            holders=tuple(self.holders),
            rules=tuple(self.rules),
            associations=tuple(self.snapshot.associations_of(self.group.id)),
            latent=tuple(self.latent),
            refusals=refusals,
            notes=tuple(self.notes),
        )

    def _group(self) -> Iterator[Refusal]:
        group = self.group
        if group.is_default:
            yield refusal(Why.DEFAULT_GROUP, THE_GROUP)
        if group.owner != self.snapshot.target.account:
            yield refusal(Why.FOREIGN_GROUP, THE_GROUP, account=group.owner)
        if group.is_placeholder:
            # It inherits no tags, so only its VPC can put it out of scope.
            yield from self._outside(THE_GROUP, group.vpc_id)
        elif rule := self.policy.include.excludes(group):
            yield refusal(Why.OUT_OF_SCOPE, THE_GROUP, rule=rule)
        if rule := self.policy.protect.covers_group(group):
            yield refusal(Why.PROTECTED, THE_GROUP, rule=rule)
        if (service := managing_service(group)) and self._service_lives(service):
            # With the source, a later pass can see cheaply that nothing has changed.
            source = self.latent[0].source if self.latent else SHOWN_GONE_BY.get(service, "")
            yield refusal(Why.SERVICE_GROUP, THE_GROUP, service=service, source=source)
        if self.request.mode is Mode.KEEP and self.live and (tag := controller_tag(group)):
            yield refusal(Why.CONTROLLER_TAG, THE_GROUP, tag=tag)

    def _other_jobs(self) -> Iterator[Refusal]:
        group, marks = self.group, tags.marks(self.group.tags)
        if self.terms.restores(group):
            yield refusal(Why.BEING_RESTORED, THE_GROUP)
        if group.is_placeholder:
            for other in self.snapshot.open_batches.get(group.tags.get(tags.BATCH, ""), ()):
                yield refusal(Why.PLACEHOLDER_NEEDED, f"the job on {other}")
        for store in sorted(marks.keys() - {self.terms.store_id}):
            # A mark that appears after ours is that of a store which has taken over from us.
            if self.request.take_over and self.terms.store_id not in marks:
                self.notes.append(
                    f"what the job in store {store} has changed so far can no longer be undone"
                )
            else:
                yield refusal(Why.OTHER_STORE, THE_GROUP, store=store, group=group.id)
        if not marks and sum(not key.startswith("aws:") for key in group.tags) >= tags.MAX_TAGS:
            yield refusal(Why.NO_ROOM_FOR_MARK, THE_GROUP)

    def _outside(self, what: object, vpc_id: str) -> Iterator[Refusal]:
        if self.policy.include.vpcs and vpc_id not in self.policy.include.vpcs:
            yield refusal(
                Why.OUT_OF_SCOPE, what, rule=f"policy.include.vpcs does not list {vpc_id}"
            )

    def _service_lives(self, service: str) -> bool:
        if service in SHOWN_GONE_BY and SHOWN_GONE_BY[service] not in self.snapshot.checked:
            return True
        siblings = (it for it in self.referencing_groups if managing_service(it) == service)
        return bool(self.live or self.latent) or any(map(self._in_use, siblings))

    def _in_use(self, group: Group) -> bool:
        return any(eni.live for eni in self.snapshot.enis_of(group.id))

    def _consent(self) -> Iterator[Refusal]:
        request, group_id = self.request, self.group.id
        if key := request.unlisted_in:
            yield refusal(Why.CALLER_NOT_LISTED, request.asked_by, key=key, group=group_id)
        limit, held = self.policy.limits.holders_per_group, len(self.holders) + len(self.rules)
        if request.unattended and not self.intent.journal.wrote and held > limit:
            holders = phrases.count(held, "holder")
            yield refusal(Why.TOO_MANY_HOLDERS, holders, limit=limit, group=group_id)
        applying = request.trigger in (Trigger.STALL, Trigger.WRAP) and not request.rules_settled
        if applying and request.touch_live and self.live:
            for other in filter(self._in_use, self.referencing_groups):
                yield refusal(Why.BREAKS_APPLY, f"group {other}", group=group_id)

    def _holder(self, holder: Holder) -> Iterator[Refusal]:
        group_id = self.group.id
        if holder.state is HolderState.BUSY and group_id not in holder.groups:
            return  # Only an ENI that may be its own still carries the group, and that passes.
        enis = (self.snapshot.enis[eni] for eni in holder.enis if eni in self.snapshot.enis)
        if rule := protecting_rule(self.policy, holder, enis):
            yield refusal(Why.PROTECTED, holder, rule=rule)
        if holder.vpc_id != self.group.vpc_id:
            yield from self._outside(holder, holder.vpc_id)
        if holder.state is HolderState.FIXED:
            yield refusal(Why.CANNOT_EDIT, holder, reason=holder.reason, way_out=holder.way_out)
        elif holder.state is HolderState.LEFTOVER:
            if self.policy.leftover_enis == "keep":
                yield refusal(Why.KEEPS_LEFTOVERS, holder)
        elif holder.state in (HolderState.READY, HolderState.BUSY):
            yield from self._edit(holder)

    def _edit(self, holder: Holder) -> Iterator[Refusal]:
        group, request = self.group, self.request
        if request.trigger is Trigger.CLEANUP:
            yield refusal(Why.PLACEHOLDER_IN_USE, holder)
        elif holder.live and not request.touch_live:
            why = Why.LIVE_UNDER_WRAP if request.trigger is Trigger.WRAP else Why.LIVE_HOLDER
            yield refusal(Why.IN_USE if request.clears else why, holder, group=group.id)
        elif group.id in holder.groups:
            if request.unattended and holder.kind not in self.terms.config.daemon.holders:
                yield refusal(Why.KIND_NOT_ALLOWED, holder, kind=holder.kind, group=group.id)
            # Cutting would only swap one empty placeholder for another.
            empty = group.tags.get(tags.PLACEHOLDER) == "empty"
            if request.mode is Mode.CUT and empty and len(holder.groups) == 1:
                yield refusal(Why.PLACEHOLDER_IN_USE, holder)

    def _failed_updates(self) -> Iterator[Refusal]:
        for key in self.intent.journal.swaps:
            holder = self.snapshot.edited.get(key)
            if holder and holder.failure and self.group.id in holder.groups:
                yield refusal(Why.UPDATE_FAILED, holder, error=holder.failure)

    def _referencing_groups(self) -> Iterator[Refusal]:
        for other in self.referencing_groups:
            it = f"a rule in {other}"
            if other.owner != self.snapshot.target.account:
                yield refusal(Why.FOREIGN_RULE, it, account=other.owner)
            elif rule := self.policy.protect.covers_group(other):
                yield refusal(Why.PROTECTED_RULE, it, rule=rule)
            elif other.vpc_id != self.group.vpc_id:
                yield from self._outside(it, other.vpc_id)

    def _replacement(self) -> Iterator[Refusal]:
        if self.request.mode is not Mode.REPLACE or self.request.replacement_is_new:
            return
        other = self.snapshot.groups.get(self.request.replace_with)
        if other is None:
            yield refusal(Why.NO_SUCH_REPLACEMENT, self.request.replace_with)
            return
        if tags.marks(other.tags) or self.terms.config.triggers.tag.asks_for(other):
            yield refusal(Why.REPLACEMENT_GOES_TOO, f"group {other}")
        # Those rules may be in another account or region, where the plan cannot read them.
        peers = (it for it in self.snapshot.latent_of(other.id) if it.source == PEERED_VPC)
        self.notes += (
            f"rules in {it.label} name {other}, so the holders also gain whatever those allow"
            for it in peers
            if self.live
        )
        if self.terms.restores(other):
            yield refusal(Why.BEING_RESTORED, f"group {other}")
        # Its rules may be incomplete, and that job's undo would delete it.
        if (batch := other.tags.get(tags.BATCH, "")) != self.intent.batch:
            for group in self.snapshot.open_batches.get(batch, ()):
                yield refusal(Why.REPLACEMENT_UNFINISHED, f"group {other}", group=group)
        usable = {other.vpc_id} | {
            association.vpc_id
            for association in self.snapshot.associations_of(other.id)
            if association.state == "associated"
        }
        needed = {self.group.vpc_id, *(h.vpc_id for h in to_edit(self.snapshot, self.group.id))}
        # The job itself associates a group that it has created.
        for vpc_id in () if self.intent.journal.created("target") else sorted(needed - usable):
            yield refusal(Why.REPLACEMENT_ELSEWHERE, f"group {other}", vpc=vpc_id)

    def _latent(self) -> Iterator[Refusal]:
        # Nobody asked for a clean-up, so it takes no chances.
        warn = (
            self.policy.latent_references == "warn" and self.request.trigger is not Trigger.CLEANUP
        )
        warn |= bool(self.request.clears) and clearing.unusable(self.snapshot, self.group)
        swaps, now = self.intent.journal.forward(Swap), self.snapshot.taken_at
        just_edited = {swap.holder.id for swap, entry in swaps if entry.is_recent(now)}
        for latent in self.latent:
            data = {"source": latent.source, "breaks": latent.breaks, "way_out": latent.way_out}
            if latent.source == PEERED_VPC and self.request.mode is Mode.KEEP:
                yield refusal(Why.PEERED_RULE, latent, **data)
            elif warn or self.request.ignore_latent:
                self.notes.append(f"{latent}: {latent.breaks}")
            elif latent.resource.id in just_edited and not self.request.move:
                error = "its listing may not show our change yet"
                yield refusal(Why.SCAN_FAILED, latent, error=error, source=latent.source)
            else:
                yield refusal(Why.LATENT, latent, **data)

    def _scans(self) -> Iterator[Refusal]:
        for scan in self.snapshot.failed:
            if not scan.concerns(self.group.id):
                continue
            if scan.waivable and self.request.allow_unchecked:
                self.notes.append(f"{scan.source} was not checked: {scan.error}")
            else:
                yield scan_refusal(scan, waivable=scan.waivable)

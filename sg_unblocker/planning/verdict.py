"""Whether one group may be deleted. Each refusal names what is in the way, why, and what next."""

import re
from collections.abc import Iterator

from sg_unblocker.model import phrases, tags
from sg_unblocker.model.holder import PEERED_VPC, Holder, HolderState
from sg_unblocker.model.job import Mode, Refusal, Trigger
from sg_unblocker.model.network import Group
from sg_unblocker.model.plan import GroupPlan
from sg_unblocker.model.snapshot import Snapshot
from sg_unblocker.planning.intent import Intent, Terms, to_edit

# Groups that a service creates for itself, and puts back or fails without.
MANAGED_NAMES = {
    "EKS": re.compile(r"eks-cluster-sg-"),
    "EMR": re.compile(r"ElasticMapReduce-"),
    "GuardDuty": re.compile(r"GuardDutyManagedSecurityGroup-"),
    "CloudFront": re.compile(r"CloudFront-VPCOrigins-Service-SG"),
    "Directory Service": re.compile(r"d-[0-9a-f]{10}_(controllers|workspacesMembers)"),
}
CHANGE_POLICY = "change the policy file, if it really should go"


def judge(snapshot: Snapshot, intent: Intent, terms: Terms) -> GroupPlan:
    return _Case(snapshot, intent, terms).verdict()


def _manager(group: Group) -> str | None:
    return next((name for name, start in MANAGED_NAMES.items() if start.match(group.name)), None)


class _Case:
    def __init__(self, snapshot: Snapshot, intent: Intent, terms: Terms) -> None:
        self.snapshot = snapshot
        self.intent = intent
        self.terms = terms
        self.request = intent.request
        self.policy = terms.config.policy
        self.group = snapshot.groups[intent.group_id]
        self.holders = snapshot.holders_of(self.group.id)
        self.live = [holder for holder in self.holders if holder.live]
        self.rules = snapshot.rules_naming(self.group.id)
        self.namers = [snapshot.groups[g] for g in dict.fromkeys(r.group_id for r in self.rules)]
        self.latent = snapshot.latent_of(self.group.id)
        self.notes = [f"{h}: {h.caution}" for h in self.holders if h.caution]

    def verdict(self) -> GroupPlan:
        refusals = (
            *self._group(),
            *self._consent(),
            *(refusal for holder in self.holders for refusal in self._holder(holder)),
            *self._progress(),
            *self._namers(),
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
            consent=frozenset(holder.key for holder in self.live),
        )

    def _group(self) -> Iterator[Refusal]:
        group, it = self.group, "the group"
        if group.is_default:
            yield Refusal(
                it, "it is the default group of its VPC", "leave it; it goes with the VPC"
            )
        if group.owner != self.snapshot.target.account:
            yield Refusal(it, f"account {group.owner} owns it", "delete it from that account")
        if group.is_placeholder:
            # It inherits no tags, so only its VPC can put it out of scope.
            yield from self._outside(it, group.vpc_id)
            for other in self.snapshot.open_batches.get(group.tags.get(tags.BATCH, ""), ()):
                yield Refusal(f"the job on {other}", "it needs this placeholder", "let it finish")
        elif why := self.policy.include.excludes(group):
            yield Refusal(it, f"it is out of scope: {why}", CHANGE_POLICY)
        if why := self.policy.protect.covers_group(group):
            yield Refusal(it, f"it is protected: {why}", CHANGE_POLICY)
        if (service := _manager(group)) and self._manager_lives():
            reason = f"{service} manages it and still uses it"
            yield Refusal(it, reason, f"remove the {service} resource first")
        marks = tags.marks(group.tags)
        for store in sorted(marks.keys() - {self.terms.store_id}):
            lift = f"aws ec2 delete-tags --resources {group.id} --tags Key={tags.MARK}{store}"
            yield Refusal(
                it,
                "a job in another store is working on it",
                f"finish or restore that job; if its store is lost, run `{lift}`",
            )
        if not marks and sum(not key.startswith("aws:") for key in group.tags) >= tags.MAX_TAGS:
            yield Refusal(it, "it has no room for the tag that marks a job", "remove one tag")

    def _outside(self, what: str, vpc_id: str) -> Iterator[Refusal]:
        if self.policy.include.vpcs and vpc_id not in self.policy.include.vpcs:
            yield Refusal(what, f"{vpc_id} is not in policy.include.vpcs", CHANGE_POLICY)

    def _manager_lives(self) -> bool:
        siblings = [namer for namer in self.namers if _manager(namer) == _manager(self.group)]
        return bool(self.live or self.latent) or any(map(self._in_use, siblings))

    def _in_use(self, group: Group) -> bool:
        return any(eni.live for eni in self.snapshot.enis_of(group.id))

    def _consent(self) -> Iterator[Refusal]:
        request, group_id = self.request, self.group.id
        if request.veto:
            yield Refusal(
                request.asked_by,
                request.veto,
                f"if the group should go, tag it or run `sg-unblocker delete {group_id}`",
            )
        limit = self.policy.limits.holders_per_group
        held = len(self.holders) + len(self.rules)
        if self.intent.unattended and not self.intent.started and held > limit:
            yield Refusal(
                phrases.count(held, "holder"),
                f"policy.limits.holders_per_group is {limit}",
                f"run `sg-unblocker delete {group_id}` by hand, or raise the limit",
            )
        if request.trigger is Trigger.STALL and request.touch_live and self.live:
            for namer in filter(self._in_use, self.namers):
                yield Refusal(
                    f"group {namer}",
                    "it is in use and names this group, so the stalled apply would fail halfway",
                    f"run `sg-unblocker delete --keep-traffic {group_id}`, then apply again",
                )

    def _holder(self, holder: Holder) -> Iterator[Refusal]:
        it, group_id = str(holder), self.group.id
        if holder.state is HolderState.BUSY and group_id not in holder.groups:
            return  # Only an ENI that may be its own still carries the group, and that passes.
        enis = (self.snapshot.enis[eni] for eni in holder.enis if eni in self.snapshot.enis)
        tag_sets = (holder.tags, *(eni.tags for eni in enis))
        reasons = (self.policy.protect.covers(holder.vpc_id, each) for each in tag_sets)
        if why := next(filter(None, reasons), None):
            yield Refusal(it, f"it is protected: {why}", CHANGE_POLICY)
        if holder.vpc_id != self.group.vpc_id:
            yield from self._outside(it, holder.vpc_id)
        if holder.state is HolderState.FIXED:
            yield Refusal(it, holder.reason, holder.way_out)
        elif holder.state is HolderState.LEFTOVER:
            if self.policy.leftover_enis == "keep":
                yield Refusal(it, "policy.leftover_enis is keep", "delete the ENI yourself")
        elif self.request.trigger is Trigger.CLEANUP:
            if holder.state is not HolderState.DRAINING:
                yield Refusal(it, "it still uses the placeholder", "give it a group, or delete it")
        elif holder.live and not self.request.touch_live:
            yield Refusal(
                it,
                "it is live, and a failed delete is no consent to change it",
                f"run `sg-unblocker delete --keep-traffic {group_id}`; for a rename, give the "
                "group `name_prefix` and `create_before_destroy = true`",
            )
        elif holder.live and self.intent.unforeseen(holder.key):
            yield Refusal(it, "it began to use the group after the plan was agreed", "plan again")
        elif holder.state in (HolderState.READY, HolderState.BUSY) and group_id in holder.groups:
            yield from self._edit(holder)

    def _edit(self, holder: Holder) -> Iterator[Refusal]:
        it, group_id = str(holder), self.group.id
        cut = self.request.mode is Mode.CUT
        if not self.terms.may_edit(self.intent, holder.kind):
            yield Refusal(
                it,
                f"daemon.holders does not list {holder.kind}",
                f"add it there, or run `sg-unblocker delete {group_id}` by hand",
            )
        if cut and holder.deletion_protection:
            yield protected_from_deletion(holder)
        if cut and self.group.tags.get(tags.PLACEHOLDER) == "empty" and len(holder.groups) == 1:
            yield Refusal(it, "this placeholder is its only group", "give it a group, or delete it")

    def _progress(self) -> Iterator[Refusal]:
        """What has gone wrong with the job's earlier steps."""
        for vpc_id in {holder.vpc_id for holder in to_edit(self.snapshot, self.group.id)}:
            empty = self.intent.journal.created("empty", vpc_id)
            for rule in self.snapshot.rules_naming(empty):
                it = f"the rule {phrases.rule_in_group(rule, self.snapshot.names)}"
                yield Refusal(it, "it would give the placeholder access", "revoke it")
        for key in self.intent.journal.swaps:
            holder = self.snapshot.edited.get(key)
            if holder and holder.failure and self.group.id in holder.groups:
                yield Refusal(str(holder), f"its update failed: {holder.failure}", "fix that first")

    def _namers(self) -> Iterator[Refusal]:
        for namer in self.namers:
            it = f"a rule in {namer}"
            if namer.owner != self.snapshot.target.account:
                yield Refusal(it, f"account {namer.owner} owns it", "ask that account to revoke it")
            elif why := self.policy.protect.covers_group(namer):
                yield Refusal(it, f"that group is protected: {why}", "revoke the rule yourself")
            elif namer.vpc_id != self.group.vpc_id:
                yield from self._outside(it, namer.vpc_id)

    def _replacement(self) -> Iterator[Refusal]:
        if self.request.mode is not Mode.REPLACE:
            return
        other = self.snapshot.groups.get(self.request.replace_with)
        if other is None:
            yield Refusal(self.request.replace_with, "there is no such group", "name another")
            return
        if tags.marks(other.tags) or self.terms.config.triggers.tag.asks_for(other):
            yield Refusal(f"group {other}", "it is to be deleted too", "name another")
        usable = {other.vpc_id} | {
            association.vpc_id
            for association in self.snapshot.associations_of(other.id)
            if association.state == "associated"
        }
        needed = {self.group.vpc_id, *(h.vpc_id for h in to_edit(self.snapshot, self.group.id))}
        for vpc_id in sorted(needed - usable):
            yield Refusal(f"group {other}", f"it cannot be used in {vpc_id}", "name another")

    def _latent(self) -> Iterator[Refusal]:
        # Nobody asked for a clean-up, so it takes no chances.
        warn = (
            self.policy.latent_references == "warn" and self.request.trigger is not Trigger.CLEANUP
        )
        waived = warn or self.request.ignore_latent
        for latent in self.latent:
            if latent.source == PEERED_VPC and self.request.mode is Mode.KEEP:
                reason = "its rules name the group, and cannot be pointed at a mirror from here"
                yield Refusal(str(latent), reason, latent.way_out)
            elif waived:
                self.notes.append(f"{latent}: {latent.breaks}")
            else:
                yield Refusal(
                    str(latent),
                    f"it names the group; after the delete, {latent.breaks}",
                    f"{latent.way_out}, or pass --ignore-latent",
                )

    def _scans(self) -> Iterator[Refusal]:
        for scan in self.snapshot.failed:
            if not scan.concerns(self.group.id):
                continue
            if scan.waivable and self.request.allow_unchecked:
                self.notes.append(f"{scan.source} was not checked: {scan.error}")
            else:
                retry = "fix that and try again"
                next_step = f"{retry}, or pass --allow-unchecked" if scan.waivable else retry
                yield Refusal(scan.source, f"it could not be read: {scan.error}", next_step, True)


def protected_from_deletion(holder: Holder) -> Refusal:
    return Refusal(
        str(holder),
        "it has deletion protection, and this would cut its traffic",
        "use --keep-traffic, or turn the protection off",
    )

"""Checks a whole plan, with one inspection of each account and region where it deletes a group."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from sg_unblocker.aws.batching import in_parallel
from sg_unblocker.aws.session import Aws
from sg_unblocker.config.schema import Config
from sg_unblocker.engine.inspect import Inspection, inspect
from sg_unblocker.model.errors import UnblockerError, UsageError
from sg_unblocker.model.holder import FailedScan
from sg_unblocker.model.index import index
from sg_unblocker.model.network import Target
from sg_unblocker.model.plan_check import Effect, Involved, PlanFinding
from sg_unblocker.model.request import Request
from sg_unblocker.model.snapshot import Snapshot
from sg_unblocker.planning.intent import Intent, Terms
from sg_unblocker.planning.planner import Planner
from sg_unblocker.tfplan import duplicates, mirrors
from sg_unblocker.tfplan.change import GROUP, Change, group_ids, text
from sg_unblocker.tfplan.group_lists import bad_group_lists
from sg_unblocker.tfplan.holds import judge_holds
from sg_unblocker.tfplan.owners import ATTACHMENTS, Owners

DEFAULT_GROUPS_PER_ENI = 5
_USE_CREDENTIALS = (
    "check with credentials for the group's account, or that can assume `targets.role_name` there."
)


@dataclass(frozen=True)
class GroupInPlan:
    """A change that cannot be judged without inspecting a group."""

    change: Change
    group_id: str
    account: str  # Empty where the plan does not say, as is the region.
    region: str


def check(
    changes: Sequence[Change], aws: Aws, config: Config, account: str | None
) -> list[PlanFinding]:
    """Worst first. `account` and the region of `aws` apply only where the plan names none."""
    owners = Owners(changes)
    clashes = list(duplicates.name_clashes(changes))
    # A group whose name goes to another address was probably meant to move there. Advice on how
    # to free it would then do harm, so it is judged only once the names are sorted out.
    moved = {old for new, old in clashes if old is not new and not old.deposed}
    subjects = [
        _own_group(each, owners)
        for each in changes
        if _needs_inspection(each) and each not in moved
    ]
    findings = [
        *(duplicates.duplicate_name(new, other) for new, other in clashes),
        *duplicates.duplicate_rules(changes, owners),
        *bad_group_lists(changes),
        *_from_aws(aws, subjects, changes, owners, config, account),
        *_about_mirrors(aws, changes, owners, config, account),
    ]
    effects = list(Effect)
    return sorted(findings, key=lambda f: (effects.index(f.effect), f.address, f.check))


def _needs_inspection(change: Change) -> bool:
    if change.type in ATTACHMENTS:
        return change.creates_first and change.keeps(ATTACHMENTS[change.type])
    return change.type == GROUP and change.destroys


def _own_group(change: Change, owners: Owners) -> GroupInPlan:
    key = "id" if change.type == GROUP else "security_group_id"
    group_id = min(group_ids(change.before, key), default="")
    if not group_id:
        raise UsageError(f"{change.label} has no group id in the plan; plan again")
    return _located(change, group_id, owners)


def _located(change: Change, group_id: str, owners: Owners) -> GroupInPlan:
    # Attachments and rules may have no ARN, but their group has.
    known = (change, *owners.of_group(group_id))
    account = next((each.account for each in known if each.account), "")
    region = next((each.region for each in known if each.region), "")
    return GroupInPlan(change, group_id, account, region)


def _from_aws(
    aws: Aws,
    subjects: Sequence[GroupInPlan],
    changes: Sequence[Change],
    owners: Owners,
    config: Config,
    account: str | None,
) -> list[PlanFinding]:
    by_place = index(subjects, lambda it: [(it.account or account, it.region or aws.region)])

    def check_place(place: tuple[str | None, str]) -> list[PlanFinding]:
        here = by_place[place]
        try:
            target = Target(place[0] or aws.account, place[1])
            wanted = Inspection(group_ids={subject.group_id for subject in here})
            snapshot = inspect(aws, config.policy, target, wanted)
        except UsageError:
            raise
        except UnblockerError as error:
            where = " in ".join(filter(None, place))
            problem = f"AWS could not be asked about {where}: {error}."
            return [_unknown(subject, problem, _USE_CREDENTIALS) for subject in here]
        taken = duplicates.names_taken_in_aws(changes, owners, snapshot)
        return [*_judged(snapshot, here, owners, config), *taken]

    return [finding for found in in_parallel(check_place, by_place) for finding in found]


def _about_mirrors(
    aws: Aws, changes: Sequence[Change], owners: Owners, config: Config, account: str | None
) -> list[PlanFinding]:
    subjects = (
        _located(change, group_id, owners)
        for change in changes
        for group_id in sorted(mirrors.groups_to_inspect(change, owners))
    )
    by_place = index(subjects, lambda it: [(it.account or account, it.region)])

    def check_place(place: tuple[str | None, str]) -> list[PlanFinding]:
        here = by_place[place]
        ids = {subject.group_id for subject in here}
        rules = []
        try:
            target = Target(place[0] or aws.account, place[1] or aws.region)
            listing = inspect(aws, config.policy, target, Inspection(group_ids=(), sources=()))
            rules = mirrors.rules_naming_mirrors(listing, ids)
            if not rules:
                return []
            ends = {id for rule in rules for id in (rule.group_id, rule.peer)}
            snapshot = inspect(aws, config.policy, target, Inspection(group_ids=ends, sources=()))
        except UnblockerError as error:
            problem = f"AWS could not be asked whether the plan cuts a mirror's traffic: {error}."
            unknown = _unknown(here[0], problem, _USE_CREDENTIALS)
            # Most plans that get here involve no mirror, and those need no credentials.
            return [unknown if rules else replace(unknown, effect=Effect.NOTE)]
        traffic = mirrors.Flows(snapshot, changes, owners)
        found = list(traffic.findings(mirrors.rules_naming_mirrors(snapshot, ids)))
        if failed := [scan for scan in snapshot.failed if any(map(scan.concerns, ends))]:
            found.append(_unread(here[0], failed))
        return found

    return [finding for found in in_parallel(check_place, by_place) for finding in found]


def _unread(subject: GroupInPlan, failed: Sequence[FailedScan]) -> PlanFinding:
    return _unknown(
        subject,
        "Some of what may use the group could not be read:",
        "grant what `sg-unblocker iam-policy --read-only` prints, and check again.",
        *(Involved(f"{scan.source}: {scan.error}") for scan in failed),
    )


def _unknown(subject: GroupInPlan, problem: str, fix: str, *involved: Involved) -> PlanFinding:
    label = subject.change.label
    return PlanFinding(Effect.UNKNOWN, "unchecked", label, subject.group_id, problem, fix, involved)


def _judged(
    snapshot: Snapshot, subjects: Sequence[GroupInPlan], owners: Owners, config: Config
) -> Iterator[PlanFinding]:
    destroyed = dict.fromkeys(each.group_id for each in subjects if each.change.type == GROUP)
    plan = Planner(snapshot, Terms(config)).plan([Intent(Request(each)) for each in destroyed])
    verdicts = {verdict.group.id: verdict for verdict in plan.groups}
    attaching = Counter(_attached_to(e.change) for e in subjects if e.change.type in ATTACHMENTS)
    for subject in subjects:
        if subject.group_id not in snapshot.groups:
            problem = f"AWS does not show the group in {snapshot.target}."
            yield _unknown(subject, problem, f"if it is gone, plan again; else {_USE_CREDENTIALS}")
            continue
        if failed := [scan for scan in snapshot.failed if scan.concerns(subject.group_id)]:
            yield _unread(subject, failed)
        if subject.change.type == GROUP:
            verdict = verdicts[subject.group_id]
            yield from judge_holds(subject.change, verdict, snapshot.target, owners)
        else:
            yield from _full(subject, snapshot, attaching[_attached_to(subject.change)])


def _attached_to(attachment: Change) -> str:
    return text(attachment.before, ATTACHMENTS[attachment.type])


def _full(subject: GroupInPlan, snapshot: Snapshot, arriving: int) -> Iterator[PlanFinding]:
    """Only attachments add before they remove. A list of groups is replaced in one call."""
    for holder in snapshot.holders_of(subject.group_id):
        count = len(holder.groups)
        if holder.id == _attached_to(subject.change) and count + arriving > DEFAULT_GROUPS_PER_ENI:
            # An ENI with more shows that the quota was raised, but not how far.
            raised = count > DEFAULT_GROUPS_PER_ENI
            yield PlanFinding(
                Effect.NOTE if raised else Effect.FAILS,
                "eni-full",
                subject.change.label,
                subject.group_id,
                f"The new group is attached before the old one is detached, for a total of "
                f"{count + arriving}. Past the quota, {DEFAULT_GROUPS_PER_ENI} by default, AWS "
                "answers SecurityGroupsPerInterfaceLimitExceeded:",
                "list the groups on the resource itself, which swaps them in one call, or take "
                "`create_before_destroy` off the attachment.",
                (Involved(f"{holder.kind} {holder.id}"),),
            )

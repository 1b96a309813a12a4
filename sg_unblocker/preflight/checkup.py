"""What `doctor` checks. It changes no target account, and takes no message off the queue."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import Literal
from uuid import uuid4

from sg_unblocker.aws.batching import in_parallel
from sg_unblocker.aws.errors import AwsError, translated
from sg_unblocker.aws.reader import Reader
from sg_unblocker.aws.session import Aws
from sg_unblocker.config import LATENT_SOURCES
from sg_unblocker.config.schema import Config, Targets
from sg_unblocker.engine.inspect import SHARED_VPC, Inspection, inspect
from sg_unblocker.engine.targets import find_targets
from sg_unblocker.model.errors import StoreError, UnblockerError, UsageError
from sg_unblocker.model.holder import FailedScan
from sg_unblocker.model.index import index
from sg_unblocker.model.network import Target
from sg_unblocker.preflight import permissions
from sg_unblocker.preflight.probes import Permission, probe_reads, probe_writes
from sg_unblocker.state.opening import open_store
from sg_unblocker.triggers import feeds

GRANT_AT_HOME = "grant the caller what `sg-unblocker iam-policy --role ops` prints"


@dataclass(frozen=True)
class Check:
    level: Literal["ok", "note", "warn", "FAIL"]
    subject: str
    text: str
    fix: str = ""


def check_up(aws: Aws, config: Config, scope: Targets) -> Iterator[Check]:
    try:
        yield Check("ok", "credentials", f"{aws.principal}, in {aws.home_region}")
    except UsageError:
        raise
    except UnblockerError as error:
        fix = "sign in until `aws sts get-caller-identity` works with the same settings"
        if isinstance(error, AwsError) and not error.code:
            fix = "check the network, any proxy, and AWS_ENDPOINT_URL"
        yield Check("FAIL", "credentials", str(error), fix)
        return
    yield _store(aws, config)
    yield _feed(aws, config)
    if config.notify.sns_topic or config.notify.webhook_url:
        yield Check("note", "notifications", "not tested, because that would send one")
    yield from _targets(aws, config, scope)


def _store(aws: Aws, config: Config) -> Check:
    table = config.state.dynamodb_table
    try:
        with closing(open_store(config.state, aws)) as store:
            store.open_targets()
            store.first_time(f"doctor {uuid4()}", aws.clock.now(), 1)
            name = table or config.state.sqlite or "the default SQLite file"
            return Check("ok", "store", f"{name} (id {store.id}) can be read and written")
    except (StoreError, AwsError) as error:
        fix = "point state.sqlite at a folder that this user can write to, on a local disk"
        if table:
            fix = f"create the table in {aws.home_region} (AWS_REGION), and {GRANT_AT_HOME}"
        return Check("FAIL", "store", str(error), fix)


def _feed(aws: Aws, config: Config) -> Check:
    stalled = config.triggers.stalled
    if not stalled.enabled:
        return Check("ok", "stalls", "turned off")
    if not stalled.queue_url:
        fix = "for seconds, feed a queue from EventBridge and set triggers.stalled.queue_url"
        return Check("warn", "stalls", "CloudTrail is polled, which lags by minutes", fix)
    depth = "ApproximateNumberOfMessages"
    try:
        with translated("sqs", "GetQueueAttributes"):
            sqs = aws.home_client("sqs", feeds.region_of(stalled.queue_url))
            reply = sqs.get_queue_attributes(QueueUrl=stalled.queue_url, AttributeNames=[depth])
    except AwsError as error:
        fix = GRANT_AT_HOME if error.denied else "correct triggers.stalled.queue_url"
        return Check("FAIL", "queue", str(error), fix)
    waiting = reply["Attributes"][depth]
    return Check("ok", "queue", f"it exists, with {waiting} waiting; receiving is not tested")


def _targets(aws: Aws, config: Config, scope: Targets) -> Iterator[Check]:
    try:
        reached = find_targets(aws, scope)
    except AwsError as error:
        fix = (
            "check the OU ids, or list account ids in their place; only the management account "
            f"or a delegated administrator may list accounts, once you {GRANT_AT_HOME}"
        )
        yield Check("FAIL", "organization", str(error), fix)
        return
    for account, cause in sorted(reached.unreachable.items()):
        fix = "add it to targets.exclude"
        if "sts:" in cause:
            fix = f"{_role_fix(aws, config, account)}; or {fix}"
        elif "ec2:" in cause:
            fix = f"{_grant(config, writes=False)}; or {fix}"
        yield Check("FAIL", account, cause, fix)
    regions = index(reached.targets, lambda target: [target.account])
    if not regions and not reached.unreachable:
        yield Check("FAIL", "targets", "there are none", "check targets.accounts and exclude")

    def check(account: str) -> tuple[list[Check], Mapping[str, Permission]]:
        writes = account in reached.enforced and not config.daemon.dry_run
        return _account(aws, config, regions[account], writes=writes)

    untested: set[str] = set()
    for checks, answers in in_parallel(check, regions, workers=16):
        yield from checks
        untested.update(_those(answers, Permission.UNTESTED))
    if untested:
        why = "these have no dry run, or need a resource or a service that was not at hand"
        yield Check("note", "not tested", f"{why}: {', '.join(sorted(untested))}")


def _account(
    aws: Aws, config: Config, targets: Sequence[Target], *, writes: bool
) -> tuple[list[Check], Mapping[str, Permission]]:
    """Every region is inspected. A role is the same in all, so its actions are tested in one."""
    account = targets[0].account
    errors = dict(zip(targets, in_parallel(lambda it: _read_error(aws, it), targets), strict=True))
    if refused := next((e for e in errors.values() if e and e.action.startswith("sts:")), None):
        return [Check("FAIL", account, str(refused), _role_fix(aws, config, account))], {}
    fix = f"{_grant(config, writes=writes)}; if an SCP denies the region, leave it out of targets"
    checks = [Check("FAIL", str(it), str(error), fix) for it, error in errors.items() if error]
    readable = [target for target, error in errors.items() if not error]
    if not readable:
        return checks, {}

    target = next((it for it in readable if it.region == aws.region), readable[0])
    answers = probe_reads(aws, target, permissions.read_actions(config))
    if writes:
        answers |= probe_writes(aws, target, permissions.write_actions(config))
    failed = _failed_scans(aws, config, readable)
    denials = [scan for _, scan in failed if scan.denied]
    problems = list(_scan_problems([(it, scan) for it, scan in failed if not scan.denied]))
    checks += problems
    if denied := sorted({*_those(answers, Permission.DENIED), *(scan.denied for scan in denials)}):
        fix = f"{_grant(config, writes=writes)}; if it has that, look for an SCP or a boundary"
        where = ", ".join(dict.fromkeys(str(it) for it, scan in failed if scan.denied))
        text = f"denied: {', '.join(denied)}"
        checks.append(Check("FAIL", where or str(target), text, fix + _or_skip(denials)))
    elif all(problem.level != "FAIL" for problem in problems):
        mode = "enforced" if writes else "dry run"
        count = len(_those(answers, Permission.ALLOWED))
        where = ", ".join(it.region for it in readable)
        text = f"{mode} in {where}; {count} actions tested in {target.region}"
        checks.append(Check("ok", account, text))
    return checks, answers


def _failed_scans(
    aws: Aws, config: Config, targets: Sequence[Target]
) -> list[tuple[Target, FailedScan]]:
    """Inspects each region as a job would. An SCP or a setting can break a scan in just one."""

    def scan(target: Target) -> Sequence[FailedScan]:
        try:
            everything = Inspection(group_ids=None, rule_ids=False)
            return inspect(aws, config.policy, target, everything).failed
        except AwsError as error:
            return [FailedScan("ec2", str(error), denied=error.denied_action)]

    found = zip(targets, in_parallel(scan, targets, workers=2), strict=True)
    return [(target, failure) for target, failures in found for failure in failures]


def _scan_problems(failed: Sequence[tuple[Target, FailedScan]]) -> Iterator[Check]:
    for same in index(failed, lambda pair: [(pair[1].source, pair[1].error)]).values():
        scan, where = same[0][1], ", ".join(dict.fromkeys(str(target) for target, _ in same))
        text = f"{scan.source} could not be read: {scan.error}"
        if scan.source == SHARED_VPC:
            yield Check("warn", where, text, "delete its groups by hand, with --allow-unchecked")
        else:
            which = "the groups that it concerns" if scan.groups else "every group"
            yield Check(
                "FAIL", where, text, f"fix that, or {which} will be refused{_or_skip([scan])}"
            )


def _or_skip(failed: Sequence[FailedScan]) -> str:
    sources = {scan.source: None for scan in failed if scan.waivable}
    names = ", ".join(name for name in sources if name in LATENT_SOURCES)
    return f"; to do without, add to policy.skip_sources: [{names}]" if names else ""


def _read_error(aws: Aws, target: Target) -> AwsError | None:
    try:
        Reader(aws, target).get("ec2", "DescribeSecurityGroups", MaxResults=5)
    except AwsError as error:
        return error
    return None


def _those(answers: Mapping[str, Permission], wanted: Permission) -> list[str]:
    return sorted(action for action, answer in answers.items() if answer is wanted)


def _grant(config: Config, *, writes: bool) -> str:
    who = f"the role {config.targets.role_name} (in its own account, the caller)"
    flag = "" if writes else " --read-only"
    return f"grant {who} what `sg-unblocker iam-policy --role member{flag}` prints"


def _role_fix(aws: Aws, config: Config, account: str) -> str:
    role = f"arn:{aws.partition}:iam::{account}:role/{config.targets.role_name}"
    return f"create {role}, have it trust the caller, and check targets.external_id"

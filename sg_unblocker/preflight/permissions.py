"""The least IAM policy for a policy file, from the actions that each part declares."""

from collections.abc import Iterable, Iterator
from typing import Literal
from urllib.parse import urlsplit

from sg_unblocker.aws.reader import READ_VERBS, Json
from sg_unblocker.blockers import survey
from sg_unblocker.config import HOLDER_KINDS
from sg_unblocker.config.schema import Config, Targets
from sg_unblocker.daemon.notify import NOTIFY_ACTIONS
from sg_unblocker.engine.handlers import COMMAND_ACTIONS, WRITE_ACTIONS
from sg_unblocker.engine.inspect import READ_ACTIONS
from sg_unblocker.engine.targets import ORGANIZATION_ACTIONS
from sg_unblocker.holders import actions as holders
from sg_unblocker.holders import movable
from sg_unblocker.model import tags
from sg_unblocker.state import dynamodb
from sg_unblocker.triggers import feeds

Role = Literal["both", "member", "ops"]

# A role acts only within its own partition, so one wildcard serves them all.
GROUPS = "arn:*:ec2:*:*:security-group/*"
RULES = "arn:*:ec2:*:*:security-group-rule/*"

TAG_ACTIONS = ("ec2:CreateTags", "ec2:DeleteTags")
DOCTOR_QUEUE_ACTION = "sqs:GetQueueAttributes"

# IAM's limits, in characters. The member's part and the ops part each fit one managed policy,
# and together they fit the 10,240 that a role can hold inline.
MANAGED_POLICY_SIZE = 6144
ROOM_FOR_ROLES = 2500


def iam_policy(
    config: Config,
    *,
    read_only: bool = False,
    role: Role = "both",
    commands: bool = False,
    move: bool = False,
) -> Json:
    """`member` is what a target account grants, and `ops` what the daemon needs at home."""
    statements = []
    if role != "ops":
        statements.append(_allow("Inspect", read_actions(config)))
        if not read_only:
            statements.extend(_writes(config))
        if commands and not read_only:
            statements.append(_allow("OnlyCommands", COMMAND_ACTIONS))
        if move and not read_only:
            statements.append(move_statement())
    if role != "member":
        statements.extend(_ops_statements(config))
    return {"Version": "2012-10-17", "Statement": statements}


def move_statement() -> Json:
    """These let their holder launch instances with any role, so only a person ever gets them."""
    return _allow("Move", {*movable.ACTIONS, *holders.write_actions(HOLDER_KINDS)})


def read_actions(config: Config) -> set[str]:
    """All kinds of holder are read, also those that may not be edited: unknown is not clear."""
    actions = {
        *READ_ACTIONS,
        *survey.READ_ACTIONS,
        *holders.read_actions(config.policy.skip_sources),
    }
    if config.triggers.stalled.polls_trail or config.triggers.tag.enabled:
        actions.update(feeds.TRAIL_ACTIONS)
    if "all" in config.targets.regions:
        actions.add("ec2:DescribeRegions")
    return actions


def write_actions(config: Config) -> set[str]:
    return {a for a in _edit_actions(config) if not a.partition(":")[2].startswith(READ_VERBS)}


def _edit_actions(config: Config) -> set[str]:
    return {*WRITE_ACTIONS, *holders.write_actions(config.daemon.holders)}


def _writes(config: Config) -> Iterator[Json]:
    # No condition fits these. A job edits groups and resources that carry no tag of ours,
    # and undoing it puts back whatever rules and groups they had.
    yield _allow("FreeDeleteAndUndo", _edit_actions(config) - read_actions(config) - {*TAG_ACTIONS})
    # `restore` gives a group and its rules the tags that they had, whatever those were.
    on_create = {"StringEquals": {"ec2:CreateAction": "CreateSecurityGroup"}}
    yield _allow("TagNewGroups", ["ec2:CreateTags"], [GROUPS], on_create)
    yield _allow("TagRules", ["ec2:CreateTags"], [RULES])
    only_marks = {
        "ForAllValues:StringLike": {"aws:TagKeys": [tags.BATCH, f"{tags.MARK}*"]},
        # DeleteTags with no keys removes every tag, and ForAllValues would let it through.
        "Null": {"aws:TagKeys": "false"},
    }
    yield _allow("MarkGroups", TAG_ACTIONS, [GROUPS], only_marks)


def _ops_statements(config: Config) -> Iterator[Json]:
    targets = config.targets
    # AWS allows this to everyone. It is here because a policy may not be empty.
    yield _allow("Identify", ["sts:GetCallerIdentity"])
    named = (*targets.accounts, *targets.exclude, *targets.enforce)
    if any(name != "all" and not name.isdigit() for name in named):
        yield _allow("ListAccounts", ORGANIZATION_ACTIONS)
    if targets.accounts:
        yield _allow("EnterAccounts", ["sts:AssumeRole"], _roles(targets))
    if table := config.state.dynamodb_table:
        yield _allow("Store", dynamodb.ACTIONS, [f"arn:*:dynamodb:*:*:table/{table}"])
    if url := config.triggers.stalled.queue:
        actions = (*feeds.QUEUE_ACTIONS, DOCTOR_QUEUE_ACTION)
        yield _allow("Queue", actions, [_queue_arn(url)])
    if topic := config.notify.sns_topic:
        yield _allow("Notify", NOTIFY_ACTIONS, [topic])


def _roles(targets: Targets) -> list[str]:
    arns = [f"arn:*:iam::{name}:role/{targets.role_name}" for name in sorted({*targets.accounts})]
    listable = all(name.isdigit() for name in targets.accounts)
    if listable and len(repr(arns)) <= ROOM_FOR_ROLES:
        return arns
    return [f"arn:*:iam::*:role/{targets.role_name}"]


def _queue_arn(url: str) -> str:
    owner, _, name = urlsplit(url).path.strip("/").rpartition("/")
    return f"arn:*:sqs:{feeds.region_of(url) or '*'}:{owner.rpartition('/')[2] or '*'}:{name}"


def _allow(
    sid: str, actions: Iterable[str], resources: Iterable[str] = ("*",), when: Json | None = None
) -> Json:
    statement = {"Sid": sid, "Effect": "Allow", "Action": sorted(actions), "Resource": [*resources]}
    return {**statement, "Condition": when} if when else statement

"""A table for the DynamoDB store, and records to put in either store."""

import random
from dataclasses import replace

from sg_unblocker.model import steps
from sg_unblocker.model.approval import Approval
from sg_unblocker.model.holder import Holder, HolderState, Reference, Rollout
from sg_unblocker.model.job import (
    Driver,
    Job,
    JobState,
    PlanSummary,
    Schedule,
    Undo,
    UndoResult,
    Waiting,
)
from sg_unblocker.model.journal import Entry
from sg_unblocker.model.network import Group, PeerKind, Rule, Target
from sg_unblocker.model.refusal import Why, refusal
from sg_unblocker.model.request import Attempt, Mode, Request, Trigger

TABLE = "sg-unblocker"
NOW = 1_700_000_000.25
DAY = 86_400
HERE = Target("012345678901", "eu-west-1")
THERE = Target("012345678901", "eu-west-10")  # Its name starts with the other's.
LEASE = str(HERE)
WEB, MIRROR, VPC = "sg-0123456789abcdef0", "sg-0fedcba9876543210", "vpc-0123456789abcdef0"
ROLE = "arn:aws:iam::012345678901:role/deploy"

RULE = Rule(
    WEB, True, "tcp", 80, 443, PeerKind.GROUP, MIRROR, HERE.account, "it's web", "sgr-1", {"a": "b"}
)
HOLDER = Holder(
    kind="lambda",
    id="checkout",
    vpc_id=VPC,
    groups=(WEB,),
    state=HolderState.BUSY,
    live=False,
    name="Checkout",
    aliases=("arn:aws:lambda:eu-west-1:012345678901:function:checkout",),
    enis=("eni-1",),
    tags={"team": "Zürich 支付"},
    deletion_protection=True,
    reason="an update is in progress",
    way_out="wait for it",
    caution="cold starts",
    failure="subnet is full",
    settles_in=30,
    rollout=Rollout.NEW_ENIS,
    settings={"SubnetIds": ["subnet-1"], "Ipv6AllowedForDualStack": False, "Size": 2},
)
_COMMON = {"phase": steps.Phase.SWAP, "subjects": (WEB,)}
STEPS = (
    steps.Wait(**_COMMON, reason="ENIs drain", typical=1200, until=NOW),
    steps.Mark(**_COMMON, tag="sg-unblocker:store:1", batch="batch-1"),
    steps.Untag(**_COMMON, group_id=WEB, tag="sg-unblocker:delete"),
    steps.CreateGroup(
        **_COMMON, role="mirror", name="web-mirror", description="web", vpc_id=VPC, tags={"a": "b"}
    ),
    steps.Associate(**_COMMON, group_id=MIRROR, vpc_id=VPC),
    steps.Authorize(**_COMMON, rule=RULE),
    steps.Verify(**_COMMON, group_id=MIRROR, required=(RULE,), tolerated=(RULE,)),
    steps.Swap(**_COMMON, holder=HOLDER, to=(MIRROR,), stand_ins={WEB: MIRROR}),
    steps.Revoke(**_COMMON, rule=RULE),
    steps.Disassociate(**_COMMON, group_id=WEB, vpc_id=VPC),
    steps.DeleteEni(**_COMMON, holder=replace(HOLDER, kind="network-interface", id="eni-1")),
    steps.DeleteEndpoint(**_COMMON, holder=replace(HOLDER, kind="vpc-endpoint", id="vpce-1")),
    steps.DeleteGroup(**_COMMON, group_id=WEB),
    steps.CopyLatest(**_COMMON, template_id="lt-1", interrupted="entry-07"),
)


def create_table(client, name):
    client.create_table(
        TableName=name,
        KeySchema=[
            {"AttributeName": "pk", "KeyType": "HASH"},
            {"AttributeName": "sk", "KeyType": "RANGE"},
        ],
        AttributeDefinitions=[{"AttributeName": key, "AttributeType": "S"} for key in ("pk", "sk")],
        BillingMode="PAY_PER_REQUEST",
    )
    client.update_time_to_live(
        TableName=name, TimeToLiveSpecification={"Enabled": True, "AttributeName": "expires"}
    )


def job(job_id="job-1", *, group_id=WEB, name="web", **changes):
    group = Group(group_id, name, VPC, HERE.account)
    plain = Job(job_id, HERE, Request(group_id), group, JobState.WORKING, NOW, NOW)
    return replace(plain, **changes)


def full_job():
    """With every part that a job can have."""
    approval = Approval(
        (HOLDER.reference,), (RULE,), (RULE,), (Reference("eni", "eni-1"),), ("eni-2",)
    )
    result = UndoResult(MIRROR, {"sgr-1": "sgr-2"}, ("eni-1",), True, (RULE,), (RULE,), (MIRROR,))
    return job(
        request=Request(
            WEB, Trigger.TAG, ROLE, Mode.REPLACE, MIRROR, True, True, False, "callers", True
        ),
        subject=Group(WEB, "web", VPC, HERE.account, "the web tier", {"env": "prod"}, (RULE,), 80),
        plan=PlanSummary(
            approval, ("swap",), ("tcp 80",), ("lt-1",), frozenset({"lambda"}), True, "0123"
        ),
        batch="batch-1",
        started=NOW + 1,
        schedule=Schedule(NOW + 3, 4, NOW + 5, Driver.NOBODY),
        waiting=Waiting("for ENIs to drain", NOW + 6, 1200, NOW + 2, False),
        refusals=(refusal(Why.HOURLY_LIMIT, "the hourly limit", limit=3),),
        undo=Undo(1, "a step failed", ROLE, result),
        placeholders=(MIRROR,),
        mirror=MIRROR,
        vanished=True,
        tagged=True,
        tagged_by=ROLE,
        dry_run=True,
    )


def huge_job(seed=1):
    """Past DynamoDB's 400 KB, however it is compressed."""
    noise = random.Random(seed)
    rules = tuple(replace(RULE, description=noise.randbytes(120).hex()) for _ in range(1000))
    edited = tuple(Reference("lambda", noise.randbytes(16).hex()) for _ in range(20_000))
    return job(subject=replace(job().group, rules=rules), plan=PlanSummary(Approval(edited)))


def entry(entry_id="entry-1", job_ids=("job-1",), **changes):
    swap = next(step for step in STEPS if isinstance(step, steps.Swap))
    return replace(Entry(entry_id, HERE, tuple(job_ids), NOW, swap), **changes)


def entry_per_step():
    return [
        entry(f"entry-{number:02}", step=step, undo_round=1, result=MIRROR, error="throttled")
        for number, step in enumerate(STEPS)
    ]


def attempt(event_id="event-1", **changes):
    return replace(Attempt(event_id, HERE, WEB, NOW, ROLE, "terraform"), **changes)


def ids(records):
    return [record.id for record in records]

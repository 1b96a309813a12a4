"""The two ways that failed deletes reach the store: polling CloudTrail, and a queue."""

from collections.abc import Callable, Container
from datetime import UTC, datetime
from urllib.parse import urlsplit

from sg_unblocker.aws.errors import translated
from sg_unblocker.aws.reader import Reader
from sg_unblocker.aws.session import Aws
from sg_unblocker.engine.context import Engine
from sg_unblocker.model.clock import CLOCK_SKEW
from sg_unblocker.model.network import Target
from sg_unblocker.model.request import Attempt
from sg_unblocker.triggers import events

TRAIL_ACTIONS = ("cloudtrail:LookupEvents",)
QUEUE_ACTIONS = ("sqs:DeleteMessage", "sqs:ReceiveMessage")

LONG_POLL = 20


def read_trail(
    aws: Aws, target: Target, since: float, call: str = "DeleteSecurityGroup"
) -> list[Attempt]:
    records = Reader(aws, target).every(
        "cloudtrail",
        "LookupEvents",
        "Events[].CloudTrailEvent",
        LookupAttributes=[{"AttributeKey": "EventName", "AttributeValue": call}],
        StartTime=datetime.fromtimestamp(since, UTC),
    )
    return [a for a in map(events.from_record, records) if a and _counts(aws, a, [target])]


def tagger(aws: Aws, target: Target, group_id: str, key: str, value: str) -> str:
    """Who last set a tag on a group, if that is among its newest records."""
    by_group = [{"AttributeKey": "ResourceName", "AttributeValue": group_id}]
    page = Reader(aws, target).get("cloudtrail", "LookupEvents", LookupAttributes=by_group)
    records = (it.get("CloudTrailEvent", "") for it in page.get("Events", ()))
    who, set_to = next(filter(None, (events.tagging(it, key) for it in records)), ("", None))
    # If the newest change left it otherwise, the record that we want has not arrived yet.
    return who if set_to == value else ""


def poll_trail(engine: Engine, target: Target) -> None:
    """Records show up late and out of order, so each poll covers all that could still count."""
    since = engine.now() - engine.config.triggers.stalled.max_age
    # A lookup takes one name, and CloudTrail answers two lookups a second.
    for call, pause in ("DeleteSecurityGroup", 0), ("DeleteSubnet", 0), ("DeleteVpc", 0.5):
        engine.aws.clock.sleep(pause)
        attempts = read_trail(engine.aws, target, since, call)
        stored = {a.event_id for a in engine.store.attempts(target, since)} if attempts else set()
        for attempt in attempts:
            if attempt.event_id not in stored:
                engine.store.add_attempt(attempt)


def read_queue(
    engine: Engine,
    url: str,
    targets: Container[Target],
    wake: Callable[[Target], None],
    wait: int = LONG_POLL,
) -> int:
    """Handles one batch, and returns its size. A message is deleted only once it is stored."""
    with translated("sqs", "ReceiveMessage"):
        sqs = engine.aws.home_client("sqs", region_of(url))
        reply = sqs.receive_message(QueueUrl=url, MaxNumberOfMessages=10, WaitTimeSeconds=wait)
    messages = reply.get("Messages", [])
    for message in messages:
        attempt = events.from_envelope(message["Body"])
        if attempt and _counts(engine.aws, attempt, targets):
            engine.store.add_attempt(attempt)
            wake(attempt.target)
    if messages:
        # One that fails to go is delivered again, which changes nothing.
        handles = [
            {"Id": str(n), "ReceiptHandle": m["ReceiptHandle"]} for n, m in enumerate(messages)
        ]
        with translated("sqs", "DeleteMessage"):
            sqs.delete_message_batch(QueueUrl=url, Entries=handles)
    return len(messages)


def _counts(aws: Aws, attempt: Attempt, targets: Container[Target]) -> bool:
    # A record from further in the future than clocks can differ would count long after it came.
    return attempt.target in targets and attempt.at <= aws.clock.now() + CLOCK_SKEW


def region_of(url: str) -> str | None:
    labels = (urlsplit(url).hostname or "").split(".")
    return labels[1] if labels[0] == "sqs" and len(labels) > 2 else None

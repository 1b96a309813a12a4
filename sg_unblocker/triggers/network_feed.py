"""Polls CloudTrail for the failed deletes of subnets and VPCs. A lookup takes only one name."""

from datetime import UTC, datetime

from sg_unblocker.aws.reader import Reader
from sg_unblocker.engine.context import Engine
from sg_unblocker.model.clock import CLOCK_SKEW
from sg_unblocker.model.network import Target
from sg_unblocker.triggers import events


def poll_network_deletes(engine: Engine, target: Target) -> None:
    now = engine.now()
    since = now - engine.config.triggers.stalled.max_age
    # CloudTrail answers two lookups a second, and the one for groups has just been sent.
    for name, pause in ("DeleteSubnet", 0), ("DeleteVpc", 0.5):
        engine.aws.clock.sleep(pause)
        records = Reader(engine.aws, target).every(
            "cloudtrail",
            "LookupEvents",
            "Events[].CloudTrailEvent",
            LookupAttributes=[{"AttributeKey": "EventName", "AttributeValue": name}],
            StartTime=datetime.fromtimestamp(since, UTC),
        )
        found = {a for a in map(events.from_record, records) if a and a.target == target}
        for attempt in found.difference(engine.store.attempts(target, since) if found else ()):
            if attempt.at <= now + CLOCK_SKEW:
                engine.store.add_attempt(attempt)

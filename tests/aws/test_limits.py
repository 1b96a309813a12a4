"""Calls are paced, so that AWS has no cause to throttle them."""

import pytest

from sg_unblocker.aws.limits import Limiter
from sg_unblocker.aws.reader import Reader
from sg_unblocker.aws.session import Aws
from sg_unblocker.model.network import Target
from sg_unblocker.sandbox import ACCOUNT, REGION, ManualClock


def test_cloudtrail_is_asked_no_faster_than_it_allows(aws):
    aws.throttling = True
    reader = Reader(Aws(clock=aws.clock), Target(ACCOUNT, REGION))

    for _ in range(8):
        reader.every("cloudtrail", "LookupEvents", "Events")

    assert [call.error for call in aws.calls if call.service == "cloudtrail"] == [None] * 8


@pytest.mark.parametrize("first_flight, refill_from", [(0.1, 0.0), (0.5, 0.4)])
def test_a_burst_refills_from_when_it_must_have_arrived(first_flight, refill_from):
    clock = ManualClock()
    limiter, began = Limiter(clock), clock.now()
    limiter.answered("ec2", "DescribeSecurityGroups", took=0.1)
    bucket = limiter.bucket("ec2", "DeleteSecurityGroup")
    bucket.take()
    clock.advance(first_flight)
    limiter.answered("ec2", "DeleteSecurityGroup", took=first_flight)

    for _ in range(99):
        bucket.take()

    assert clock.now() - began == pytest.approx(refill_from + 10, abs=0.001)

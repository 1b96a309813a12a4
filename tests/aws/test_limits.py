"""Calls are paced, so that AWS has no cause to throttle them."""

import pytest

from sg_unblocker.aws.limits import Bucket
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


def test_a_wait_for_a_token_can_be_ended_and_gives_the_token_back():
    clock = ManualClock()
    bucket, began = Bucket(1, 0.1, clock), clock.now()
    bucket.take()

    def give_up_after_two_seconds():
        if clock.now() - began >= 2:
            raise TimeoutError

    with pytest.raises(TimeoutError):
        bucket.take(give_up_after_two_seconds)
    assert clock.now() - began == 2
    bucket.take()
    assert clock.now() - began == pytest.approx(10)


def test_after_one_throttle_we_no_longer_count_on_a_full_bucket(aws):
    reader, began = Reader(Aws(clock=aws.clock), Target(ACCOUNT, REGION)), aws.clock.now()
    aws.throttle("DescribeVpcs", times=1)

    for _ in range(20):
        reader.get("ec2", "DescribeVpcs")

    # At EC2's refill of 20 a second, the retry included.
    assert aws.clock.now() - began == pytest.approx(1, abs=0.01)

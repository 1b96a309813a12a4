"""Calls are paced, so that AWS has no cause to throttle them."""

from sg_unblocker.aws.reader import Reader
from sg_unblocker.aws.session import Aws
from sg_unblocker.model.network import Target
from sg_unblocker.sandbox import ACCOUNT, REGION


def test_cloudtrail_is_asked_no_faster_than_it_allows(aws):
    aws.throttling = True
    reader = Reader(Aws(clock=aws.clock), Target(ACCOUNT, REGION))

    for _ in range(8):
        reader.every("cloudtrail", "LookupEvents", "Events")

    assert [call.error for call in aws.calls if call.service == "cloudtrail"] == [None] * 8

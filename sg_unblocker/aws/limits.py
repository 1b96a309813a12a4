"""Paces our calls by AWS's own token buckets, so that they are rarely throttled."""

import threading
from collections.abc import Callable

from sg_unblocker.model.clock import Clock

# Burst, and refill per second. AWS counts them per account, region and action.
EC2_READ = (100, 20.0)
EC2_WRITE = (50, 5.0)
LIMITS = {
    "ec2:DescribeSecurityGroupReferences": (20, 5.0),
    "ec2:DescribeStaleSecurityGroups": (20, 5.0),
    "ec2:ModifyNetworkInterfaceAttribute": (100, 5.0),
    "ec2:DeleteNetworkInterface": (100, 5.0),
    "ec2:CreateTags": (100, 10.0),
    "ec2:DeleteTags": (100, 10.0),
    "ec2:ModifyVpcEndpoint": (4, 0.3),
    "cloudtrail:LookupEvents": (2, 2.0),
    # AWS gives no figure for this call. EMR's other calls refill at 0.2 to 1 a second.
    "emr:DescribeStudio": (5, 1.0),
    "lambda:GetFunction": (100, 100.0),
}
# Lambda's other control calls share one bucket.
LAMBDA = (15, 15.0)
# For the other services this is a guess; botocore's retries take over if it is too fast.
OTHER = (40, 20.0)
# These are asked about each resource in turn and have small quotas, so the guess is lower.
SLOW_SERVICES = ("datasync", "emr", "emr-serverless", "imagebuilder", "pipes", "sagemaker")
SLOW = (5, 5.0)

# Calls do not reach AWS as evenly as they leave us, so a few tokens of each burst stay unused.
BURST_SHARE = 0.96

CHECK_EVERY = 1.0


class Bucket:
    def __init__(self, burst: int, rate: float, clock: Clock) -> None:
        self._burst = round(burst * BURST_SHARE)
        self._rate = rate
        self._clock = clock
        self._tokens = float(self._burst)
        self._counted = clock.monotonic()
        self._lock = threading.Lock()

    def take(self, check: Callable[[], None] = lambda: None) -> None:
        """Returns when this caller may send. `check` can end the wait, by raising."""
        check()
        delay = self._add(-1)
        try:
            while delay > 0:
                self._clock.sleep(min(delay, CHECK_EVERY))
                delay -= CHECK_EVERY
                check()
        except Exception:
            self._add(1)
            raise

    def throttled(self) -> None:
        """AWS has no token left, since others use its bucket too. The retry costs one more."""
        self._add(-1, empty=True)

    def _add(self, tokens: int, *, empty: bool = False) -> float:
        """Returns how long it takes until the bucket is no longer overdrawn."""
        with self._lock:
            now = self._clock.monotonic()
            refill = (now - self._counted) * self._rate
            self._tokens = min(0 if empty else self._burst, self._tokens + refill) + tokens
            self._counted = now
            return -self._tokens / self._rate


class Limiter:
    """The buckets of one account and region."""

    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._buckets: dict[str, Bucket] = {}

    def bucket(self, service: str, operation: str) -> Bucket:
        name = f"{service}:{operation}"
        if name in LIMITS:
            limit = LIMITS[name]
        elif service == "lambda":
            name, limit = service, LAMBDA
        elif service == "ec2":
            limit = EC2_READ if operation.startswith(("Describe", "Get")) else EC2_WRITE
        else:
            limit = SLOW if service in SLOW_SERVICES else OTHER
        return self._buckets.setdefault(name, Bucket(*limit, self._clock))

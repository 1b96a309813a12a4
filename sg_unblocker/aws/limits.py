"""Paces our calls by AWS's own token buckets, so that they are rarely throttled."""

import threading

from sg_unblocker.model.clock import Clock

# Burst, and refill per second. AWS counts them per account, region and action.
EC2_READ = (100, 20.0)
EC2_WRITE = (50, 5.0)
LIMITS = {
    "ec2:DescribeSecurityGroupReferences": (20, 5.0),
    "ec2:ModifyNetworkInterfaceAttribute": (100, 5.0),
    "ec2:DeleteNetworkInterface": (100, 5.0),
    "ec2:CreateTags": (100, 10.0),
    "ec2:DeleteTags": (100, 10.0),
    "ec2:ModifyVpcEndpoint": (4, 0.3),
    "cloudtrail:LookupEvents": (2, 2.0),
    "lambda:GetFunction": (100, 100.0),
}
# Lambda's other control calls share one bucket.
LAMBDA = (15, 15.0)
# For the other services this is a guess; botocore's retries take over if it is too fast.
OTHER = (40, 20.0)

LONGEST_FLIGHT = 2.0


class Bucket:
    def __init__(self, burst: int, rate: float, clock: Clock) -> None:
        self._burst = burst
        self._rate = rate
        self._clock = clock
        self._tokens = float(burst)
        self._counted = clock.now()
        self._burst_began: float | None = None
        self._lock = threading.Lock()

    def take(self) -> None:
        """Returns when it is this caller's turn."""
        with self._lock:
            now = self._clock.now()
            tokens = self._tokens + max(0.0, now - self._counted) * self._rate
            if tokens >= self._burst:
                tokens, self._burst_began = self._burst, now
            self._tokens, self._counted = tokens - 1, now
            delay = -self._tokens / self._rate
        if delay > 0:
            self._clock.sleep(delay)

    def answered(self, fastest: float) -> None:
        """AWS starts to refill when a burst arrives, which only its first answer proves.

        Later calls have to travel too, so only the time beyond the `fastest` round trip counts.
        """
        with self._lock:
            if self._burst_began is not None:
                delay = self._clock.now() - self._burst_began - fastest
                self._tokens -= min(max(delay, 0.0), LONGEST_FLIGHT) * self._rate
                self._burst_began = None


class Limiter:
    """The buckets of one account and region."""

    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._buckets: dict[str, Bucket] = {}
        self._fastest: dict[str, float] = {}  # By service.

    def answered(self, service: str, operation: str, took: float) -> None:
        self.bucket(service, operation).answered(self._fastest.get(service, 0.0))
        self._fastest[service] = min(took, self._fastest.get(service, took))

    def bucket(self, service: str, operation: str) -> Bucket:
        name = f"{service}:{operation}"
        if name in LIMITS:
            limit = LIMITS[name]
        elif service == "lambda":
            name, limit = service, LAMBDA
        elif service == "ec2":
            limit = EC2_READ if operation.startswith(("Describe", "Get")) else EC2_WRITE
        else:
            limit = OTHER
        return self._buckets.setdefault(name, Bucket(*limit, self._clock))

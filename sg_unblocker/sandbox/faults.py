"""What can go wrong with a call: injected faults, and AWS's rate limits."""

from collections.abc import Callable
from dataclasses import dataclass
from fnmatch import fnmatchcase

from sg_unblocker.sandbox.calls import AwsError, Call
from sg_unblocker.sandbox.world import HANDLERS

Match = str | Callable[[Call], object]
"""An action (`DeleteSecurityGroup`), a pattern (`lambda:*`, `Describe*`) or a predicate."""

_QUERY_SERVICES = {"autoscaling", "elasticache", "elb", "elbv2", "iam", "rds", "redshift", "sts"}

# Burst, and refill per second.
_EC2_READS = (100, 20.0)
_EC2_WRITES = (50, 5.0)
_EC2_UNBOUNDED_READS = (50, 10.0)
_EC2_LISTINGS = {"DescribeInstances", "DescribeNetworkInterfaces", "DescribeSecurityGroups"}
_BUCKETS = {
    ("ec2", "DescribeSecurityGroupReferences"): (20, 5.0),
    ("ec2", "DescribeStaleSecurityGroups"): (20, 5.0),
    ("ec2", "ModifyNetworkInterfaceAttribute"): (100, 5.0),
    ("ec2", "DeleteNetworkInterface"): (100, 5.0),
    ("ec2", "CreateTags"): (100, 10.0),
    ("ec2", "DeleteTags"): (100, 10.0),
    ("ec2", "ModifyVpcEndpoint"): (4, 0.3),
    ("cloudtrail", "LookupEvents"): (2, 2.0),
}


def throttled(call: Call) -> AwsError:
    if call.service == "ec2":
        return AwsError("RequestLimitExceeded", "Request limit exceeded.", 503)
    if call.service == "lambda":
        return AwsError("TooManyRequestsException", "Rate exceeded", 429)
    code = "Throttling" if call.service in _QUERY_SERVICES else "ThrottlingException"
    return AwsError(code, "Rate exceeded")


def denied(call: Call) -> AwsError:
    action = f"{call.service}:{call.action}"
    message = f"User: {call.principal} is not authorized to perform: {action}"
    if call.service == "ec2":
        message = f"You are not authorized to perform this operation. {message}"
        return AwsError("UnauthorizedOperation", message, 403)
    if call.service == "sns":
        return AwsError("AuthorizationError", message, 403)
    code = "AccessDenied" if call.service in _QUERY_SERVICES else "AccessDeniedException"
    return AwsError(code, message, 403)


def broken(call: Call) -> AwsError:
    codes = {"ec2": "InternalError", "lambda": "ServiceException"}
    return AwsError(codes.get(call.service, "InternalFailure"), "An internal error occurred", 500)


def _can_be_stale(call: Call) -> bool:
    """Only the sandbox's own resources have a history; moto's do not."""
    return not call.write and call.service != "sts" and (call.service, call.action) in HANDLERS


@dataclass
class Fault:
    match: Match
    times: int | None
    """How many more calls it hits; None is all of them."""
    error: Callable[[Call], AwsError] | None = None
    lose_reply: bool = False
    writes_behind: int = 0
    hits: int = 0

    def applies(self, call: Call) -> bool:
        if self.times == 0 or (self.writes_behind and not _can_be_stale(call)):
            return False
        if callable(self.match):
            return bool(self.match(call))
        name = f"{call.service}:{call.action}" if ":" in self.match else call.action
        return fnmatchcase(name, self.match)


class Faults:
    """Arms faults. Each attempt uses up one of `times`, so botocore's retries count too."""

    def __init__(self) -> None:
        self.throttling = False
        self._faults: list[Fault] = []
        self._buckets: dict[tuple[object, ...], tuple[float, float]] = {}

    def fail(
        self,
        match: Match,
        code: str,
        times: int | None = 1,
        *,
        message: str = "Injected by the sandbox",
        status: int = 400,
    ) -> Fault:
        return self._arm(Fault(match, times, lambda call: AwsError(code, message, status)))

    def throttle(self, match: Match, times: int | None = 1) -> Fault:
        return self._arm(Fault(match, times, throttled))

    def server_error(self, match: Match, times: int | None = 1) -> Fault:
        return self._arm(Fault(match, times, broken))

    def deny(self, match: Match, times: int | None = None) -> Fault:
        """Unlike the other faults, a denial lasts unless `times` says otherwise."""
        return self._arm(Fault(match, times, denied))

    def deny_region(self, region: str, account: str | None = None) -> Fault:
        """As a service control policy would. STS still answers."""
        return self.deny(
            lambda c: c.region == region and account in (None, c.account) and c.service != "sts"
        )

    def time_out(self, match: Match, times: int | None = 1) -> Fault:
        """The call takes effect, but its reply never arrives."""
        return self._arm(Fault(match, times, lose_reply=True))

    def stale_read(self, match: Match = "*", times: int | None = 1, *, writes: int = 1) -> Fault:
        """A read sees its region as it was before the last `writes` successful writes."""
        return self._arm(Fault(match, times, writes_behind=writes))

    def clear_faults(self) -> None:
        self._faults.clear()

    def fault_for(self, call: Call) -> Fault | None:
        if self.throttling and not self._take_token(call):
            return Fault(call.action, 1, throttled)
        for fault in self._faults:
            if fault.applies(call):
                fault.hits += 1
                fault.times = fault.times and fault.times - 1
                return fault
        return None

    def _arm(self, fault: Fault) -> Fault:
        self._faults.append(fault)
        return fault

    def _take_token(self, call: Call) -> bool:
        bucket = _bucket(call)
        if bucket is None:
            return True
        burst, refill = bucket
        key = (call.account, call.region, call.action, bucket)
        tokens, then = self._buckets.get(key, (burst, call.time))
        now = max(call.time, then)
        tokens = min(burst, tokens + (now - then) * refill)
        # Epoch seconds are too coarse a float for a client that waits exactly one refill.
        granted = tokens > 0.999
        self._buckets[key] = (tokens - granted, now)
        return granted


def _bucket(call: Call) -> tuple[int, float] | None:
    if special := _BUCKETS.get((call.service, call.action)):
        return special
    if call.service != "ec2":
        return None
    if call.action in _EC2_LISTINGS and not call.params.keys() - {"IncludeManagedResources"}:
        return _EC2_UNBOUNDED_READS
    return _EC2_READS if call.action.startswith(("Describe", "Get")) else _EC2_WRITES

"""Who is calling: access keys, and the STS calls that hand them out."""

import hashlib
import math
import re
import time
from dataclasses import dataclass, field

from sg_unblocker.sandbox.calls import AwsError, Call, Caller, Json
from sg_unblocker.sandbox.faults import denied
from sg_unblocker.sandbox.world import Region, handles

SECRET = "sandbox"
_ROLE_ARN = re.compile(r"arn:aws:iam::(\d{12}):role/(.+)")
_CHAINED_SESSION_LIMIT = 3600


@dataclass
class Identities:
    """Every role exists and trusts everyone, unless listed here.

    Credentials expire in real time, because that is the time by which botocore renews them.
    """

    closed_accounts: set[str] = field(default_factory=set)
    external_ids: dict[str, str] = field(default_factory=dict)
    lifetime: float | None = None
    """Overrides the duration that AssumeRole is asked for."""
    _keys: dict[str, tuple[Caller, float]] = field(default_factory=dict)

    def issue(self, caller: Caller, expires: float = math.inf) -> str:
        key = "SANDBOX" + _digest(f"{caller}{expires}")
        self._keys[key] = (caller, expires)
        return key

    def caller(self, access_key: str) -> Caller:
        """Any key that was not issued here belongs to the default caller."""
        return self._keys[access_key][0] if access_key in self._keys else Caller()

    def check(self, access_key: str, service: str) -> None:
        if access_key in self._keys and self._keys[access_key][1] <= time.time():
            code = "RequestExpired" if service == "ec2" else "ExpiredToken"
            raise AwsError(code, "The security token included in the request is expired")

    def expire_sessions(self) -> None:
        for key, (caller, expires) in list(self._keys.items()):
            if expires < math.inf:
                self._keys[key] = (caller, 0)


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:17].upper()


def role_id(caller: Caller) -> str:
    return "AROA" + _digest(caller.role_arn)


def user_id(caller: Caller) -> str:
    return f"{role_id(caller)}:{caller.session}"


@handles("sts", "GetCallerIdentity")
def get_caller_identity(region: Region, call: Call) -> Json:
    return {"Account": call.account, "Arn": call.principal, "UserId": user_id(call.caller)}


@handles("sts", "AssumeRole")
def assume_role(region: Region, call: Call) -> Json:
    identities = region.world.part(Identities)
    role = _ROLE_ARN.fullmatch(call["RoleArn"])
    if not role or not re.fullmatch(r"[\w+=,.@-]{2,64}", call["RoleSessionName"], re.ASCII):
        raise AwsError("ValidationError", "The role ARN or the session name is invalid")
    account, name = role.groups()
    # AWS gives a missing role the same answer as one that does not trust the caller.
    external_id = identities.external_ids.get(account)
    if account in identities.closed_accounts or external_id not in (None, call.get("ExternalId")):
        raise AwsError("AccessDenied", f"{denied(call).message} on resource: {role[0]}", 403)
    duration = call.get("DurationSeconds", _CHAINED_SESSION_LIMIT)
    if duration > _CHAINED_SESSION_LIMIT:
        raise AwsError("ValidationError", "Roles assumed by role chaining last at most 1 hour")
    caller = Caller(account, name, call["RoleSessionName"], call.caller.outsider)
    expires = time.time() + (identities.lifetime or duration)
    return {
        "AssumedRoleUser": {"Arn": caller.arn, "AssumedRoleId": user_id(caller)},
        "Credentials": {
            "AccessKeyId": identities.issue(caller, expires),
            "SecretAccessKey": SECRET,
            "SessionToken": SECRET,
            "Expiration": expires,
        },
    }

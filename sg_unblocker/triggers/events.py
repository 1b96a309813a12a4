"""Reads a CloudTrail record, from LookupEvents or from EventBridge."""

import re

from pydantic import AliasPath, AwareDatetime, BaseModel, Field, ValidationError

from sg_unblocker.aws.session import USER_AGENT
from sg_unblocker.model.network import GROUP_ID, VPC, Target
from sg_unblocker.model.request import Attempt
from sg_unblocker.model.vpc import SUBNET

# Only a caller who is allowed to make the delete can get these. Dry runs and denials do not count.
IN_USE_CODES = ("Client.DependencyViolation", "Client.InvalidGroup.InUse")

# In order, because the first two wrap Terraform's provider and carry its name too.
CALLERS = {
    "a Kubernetes controller": re.compile("crossplane|upjet|upbound|k8s|kubernetes"),
    "pulumi": re.compile("pulumi"),
    "terraform": re.compile("terraform|opentofu"),
    "cloudformation": re.compile(r"^cloudformation\.amazonaws\.com"),
}
MAX_SHOWN = 80


class _Caller(BaseModel):
    service: str | None = Field(None, validation_alias=AliasPath("userIdentity", "invokedBy"))
    arn: str | None = Field(None, validation_alias=AliasPath("userIdentity", "arn"))


class _Tag(BaseModel):
    key: str
    value: str | None = None


class _Tagging(_Caller):
    name: str = Field(alias="eventName")
    code: str | None = Field(None, alias="errorCode")
    tags: list[_Tag] = Field(validation_alias=AliasPath("requestParameters", "tagSet", "items"))


class _Record(_Caller):
    id: str = Field(alias="eventID", min_length=1, max_length=128)
    time: AwareDatetime = Field(alias="eventTime")
    source: str = Field(alias="eventSource")
    name: str = Field(alias="eventName")
    region: str = Field(alias="awsRegion")
    account: str = Field(alias="recipientAccountId")
    code: str = Field(alias="errorCode")
    message: str | None = Field(None, alias="errorMessage")
    agent: str | None = Field(None, alias="userAgent")
    group_id: str | None = Field(None, validation_alias=AliasPath("requestParameters", "groupId"))
    subnet_id: str | None = Field(None, validation_alias=AliasPath("requestParameters", "subnetId"))
    vpc_id: str | None = Field(None, validation_alias=AliasPath("requestParameters", "vpcId"))
    role: str | None = Field(
        None, validation_alias=AliasPath("userIdentity", "sessionContext", "sessionIssuer", "arn")
    )


class _Envelope(BaseModel):
    source: str
    account: str
    detail: _Record


def from_record(text: str) -> Attempt | None:
    """None for whatever is not a delete that failed because something blocked it."""
    try:
        return _attempt(_Record.model_validate_json(text))
    except ValidationError:
        return None


def tagging(text: str, key: str) -> tuple[str, str | None] | None:
    """If the record is of a change to this tag: who made it, and the value. None is a removal."""
    try:
        record = _Tagging.model_validate_json(text)
    except ValidationError:
        return None
    tag = next((tag for tag in record.tags if tag.key == key), None)
    if not tag or record.code or record.name not in ("CreateTags", "DeleteTags"):
        return None
    return record.arn or record.service or "", tag.value if record.name == "CreateTags" else None


def from_envelope(text: str) -> Attempt | None:
    try:
        event = _Envelope.model_validate_json(text)
    except ValidationError:
        return None
    # EventBridge vouches for the envelope, so one account cannot speak for another.
    genuine = event.source == "aws.ec2" and event.account == event.detail.account
    return _attempt(event.detail) if genuine else None


def _named(record: _Record) -> set[str]:
    """The ids of what the call tried to delete."""
    match record.name:
        case "DeleteSecurityGroup":
            # A delete by name has the id only in its message.
            return set(GROUP_ID.findall(record.group_id or record.message or ""))
        case "DeleteSubnet" if record.subnet_id and re.fullmatch(SUBNET, record.subnet_id):
            return {record.subnet_id}
        case "DeleteVpc" if record.vpc_id and re.fullmatch(VPC, record.vpc_id):
            return {record.vpc_id}
    return set()


def _attempt(record: _Record) -> Attempt | None:
    if record.source != "ec2.amazonaws.com" or not (named := _named(record)):
        return None
    if "Client." + record.code.removeprefix("Client.") not in IN_USE_CODES:
        return None
    agent = record.agent or ""
    # A message with two ids is ambiguous.
    if len(named) != 1 or USER_AGENT in agent.strip("[]").split():
        return None
    caller = record.service or agent
    known = (name for name, pattern in CALLERS.items() if pattern.search(caller.lower()))
    return Attempt(
        event_id=record.id,
        target=Target(record.account, record.region),
        subject_id=named.pop(),
        at=record.time.timestamp(),
        principal=record.role or record.arn or record.service or "an unknown principal",
        # Quoted, so that no caller's own text can pass for one of the names above.
        caller=next(known, repr(caller[:MAX_SHOWN])),
    )

"""Asks AWS whether an action is allowed, with calls that change nothing."""

from collections.abc import Iterable, Mapping
from enum import Enum

from botocore import xform_name

from sg_unblocker.aws.batching import in_parallel
from sg_unblocker.aws.errors import IAM_NAMES, AwsError, ServiceMissing, client_of
from sg_unblocker.aws.reader import Json, Reader
from sg_unblocker.aws.session import Aws
from sg_unblocker.model import tags
from sg_unblocker.model.network import Target

OPERATIONS = {name: operation for operation, name in IAM_NAMES.items()}

# The other reads are sent bare. One that needs a resource's name fails, and stays untested.
READ_PARAMS: Mapping[str, Json] = {
    "cloudtrail:LookupEvents": {"MaxResults": 1},
    "ec2:DescribeLaunchTemplateVersions": {"Versions": ["$Latest"]},
    "glue:GetConnections": {"HidePassword": True},
}


class Permission(Enum):
    ALLOWED = "allowed"
    DENIED = "denied"
    UNTESTED = "untested"


def probe_reads(aws: Aws, target: Target, actions: Iterable[str]) -> dict[str, Permission]:
    reader = Reader(aws, target)

    def ask(action: str) -> tuple[str, Permission]:
        prefix, _, operation = action.partition(":")
        params = {**READ_PARAMS.get(action, {}), **({"DryRun": True} if prefix == "ec2" else {})}
        try:
            reader.get(client_of(action), OPERATIONS.get(operation, operation), **params)
        except ServiceMissing:
            return action, Permission.UNTESTED
        except AwsError as error:
            return action, _meaning(error)
        return action, Permission.ALLOWED

    return dict(in_parallel(ask, sorted(actions)))


def probe_writes(aws: Aws, target: Target, actions: Iterable[str]) -> dict[str, Permission]:
    """Only EC2 has a dry run that tests permissions, and it needs resources that exist."""
    answers = dict.fromkeys(actions, Permission.UNTESTED)
    for operation, params in _dry_runs(Reader(aws, target)).items():
        if f"ec2:{operation}" in answers:
            try:
                with aws.acting_in(target, "ec2", operation) as client:
                    getattr(client, xform_name(operation))(**params, DryRun=True)
            except AwsError as error:
                answers[f"ec2:{operation}"] = _meaning(error)
    return answers


def _meaning(error: AwsError) -> Permission:
    if error.code == "DryRunOperation":
        return Permission.ALLOWED
    return Permission.DENIED if error.denied else Permission.UNTESTED


def _dry_runs(reader: Reader) -> dict[str, Json]:
    """These name no rule, and aim the deletes at what AWS never deletes."""
    calls: dict[str, Json] = {}
    if group := _any(reader, "SecurityGroups", {"group-name": "default"}):
        group_id = group["GroupId"]
        mark = {"Resources": [group_id], "Tags": [{"Key": f"{tags.MARK}doctor"}]}
        calls |= {"CreateTags": mark, "DeleteTags": mark}
        calls["CreateSecurityGroup"] = {
            "GroupName": f"{tags.PLACEHOLDER_NAME}doctor",
            "Description": "A dry run",
            "VpcId": group["VpcId"],
            "TagSpecifications": [
                {"ResourceType": "security-group", "Tags": [{"Key": tags.BATCH, "Value": "doctor"}]}
            ],
        }
        calls["DeleteSecurityGroup"] = {"GroupId": group_id}
        for verb in ("Authorize", "Revoke"):
            for direction in ("Ingress", "Egress"):
                calls[f"{verb}SecurityGroup{direction}"] = {"GroupId": group_id}
    attached = {"status": "in-use", "requester-managed": "false"}
    if eni := _any(reader, "NetworkInterfaces", attached):
        for operation in ("DeleteNetworkInterface", "ModifyNetworkInterfaceAttribute"):
            calls[operation] = {"NetworkInterfaceId": eni["NetworkInterfaceId"]}
    return calls


def _any(reader: Reader, kind: str, filters: Mapping[str, str]) -> Json | None:
    """One of the account's own: in a shared VPC, another's would be denied whatever the policy."""
    wanted = {**filters, "owner-id": reader.target.account}
    listed = [{"Name": name, "Values": [value]} for name, value in wanted.items()]
    try:
        page = reader.get("ec2", f"Describe{kind}", Filters=listed, MaxResults=1000)
    except AwsError:
        return None  # The read probes report it.
    return next(iter(page.get(kind, ())), None)

"""Lambda. One ENI serves every function and version with the same subnet and groups."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from sg_unblocker.aws.batching import in_parallel
from sg_unblocker.aws.call import Call
from sg_unblocker.aws.errors import AwsError, understood
from sg_unblocker.aws.reader import Json, Reader
from sg_unblocker.holders import ownerless
from sg_unblocker.holders.calls import at_least_one, busy_on, unless_gone
from sg_unblocker.holders.kind import Kind
from sg_unblocker.holders.services import event_sources
from sg_unblocker.model.holder import DRAIN_TIME, Holder, HolderState, Rollout
from sg_unblocker.model.index import index
from sg_unblocker.model.network import Eni

LATEST = "$LATEST"

# Its ENIs are of the ordinary type once they are detached, or if they predate shared ENIs.
DESCRIPTIONS = ("AWS Lambda VPC ENI-", "AWS Lambda VPC ENI: ")
# Lambda reports these as a bad parameter, although they pass.
PASSING = ("throttled by EC2", "cannot be assumed by Lambda", "RequestLimitExceeded")

# Listings hold environment variables, which have no business staying in memory.
IN_A_VPC = (
    "Functions[?VpcConfig.SecurityGroupIds]"
    ".{name: FunctionName, version: Version, arn: FunctionArn, vpc: VpcConfig}"
)

_conflict = busy_on("ResourceConflictException", "PreconditionFailedException")


def claims(eni: Eni) -> bool:
    made_by_a_role = eni.requester_id and not eni.instance_id
    return eni.type == "lambda" or bool(made_by_a_role and eni.description.startswith(DESCRIPTIONS))


def versions(reader: Reader) -> list[Json]:
    """Every function and published version that is in a VPC."""
    return reader.every("lambda", "ListFunctions", IN_A_VPC, FunctionVersion="ALL")


def served(listed: Iterable[Json], enis: Iterable[Eni]) -> Iterator[tuple[Json, tuple[str, ...]]]:
    """Each version with the ENIs that serve it: a holder if there are any, and idle if not."""
    by_use = index(filter(claims, enis), lambda eni: [_use(eni.subnet_id, eni.groups)])
    for version in listed:
        config = version["vpc"]
        uses = (_use(subnet, config["SecurityGroupIds"]) for subnet in config.get("SubnetIds", ()))
        yield version, tuple(eni.id for use in uses for eni in by_use.get(use, ()))


def label(version: Json) -> str:
    name, number = version["name"], version["version"]
    return str(name) if number == LATEST else f"{name}:{number}"


def _use(subnet: str, groups: Iterable[str]) -> str:
    return " ".join((subnet, *sorted(groups)))


def _find(reader: Reader, enis: Sequence[Eni], _group_ids: frozenset[str]) -> Iterator[Holder]:
    users = [(version, own) for version, own in served(versions(reader), enis) if own]
    latest = [(version["name"], own) for version, own in users if version["version"] == LATEST]
    published = [(version, own) for version, own in users if version["version"] != LATEST]
    names = sorted({version["name"] for version, _ in published})
    aliases = dict(zip(names, in_parallel(lambda name: _aliases(reader, name), names), strict=True))
    holders = [
        *filter(None, in_parallel(lambda user: _function(reader, *user), latest)),
        *(_published(version, own, aliases[version["name"]]) for version, own in published),
        *event_sources.find(reader, enis),
    ]
    yield from holders
    yield from map(_abandoned, ownerless.unexplained(enis, holders))


def _abandoned(eni: Eni) -> Holder:
    if eni.detached:
        return ownerless.leftover(eni, "Lambda left it behind, and no function uses it")
    reason = "no function lists it, and Lambda takes 20 to 45 minutes to release such an ENI"
    holder = ownerless.of_eni("lambda-eni", eni, HolderState.DRAINING, reason)
    return replace(holder, live=True, settles_in=DRAIN_TIME)


@understood("a function")
def _function(reader: Reader, name: str, enis: tuple[str, ...]) -> Holder | None:
    answer = unless_gone(lambda: reader.get("lambda", "GetFunction", FunctionName=name))
    if answer is None:
        return None
    # The call succeeds without the tags, and one of them may protect the function.
    if problem := answer.get("TagsError"):
        raise AwsError("lambda:ListTags", problem["ErrorCode"], problem["Message"])
    config = answer["Configuration"]
    vpc = config.get("VpcConfig", {})
    state, reason = _state(config)
    failed = config.get("LastUpdateStatus") == "Failed"
    return Holder(
        kind="lambda",
        id=name,
        vpc_id=vpc.get("VpcId", ""),
        groups=tuple(vpc.get("SecurityGroupIds", ())),
        state=state,
        live=state is not HolderState.LEAVING,
        aliases=(config["FunctionArn"],),
        enis=enis,
        tags=answer.get("Tags", {}),
        reason=reason,
        failure=config.get("LastUpdateStatusReason", "its last update failed") if failed else "",
        rollout=Rollout.NEW_ENIS,
        settles_in=60,
        settings={
            "RevisionId": config.get("RevisionId"),
            "SubnetIds": vpc.get("SubnetIds", []),
            "Ipv6AllowedForDualStack": vpc.get("Ipv6AllowedForDualStack", False),
        },
    )


def _state(config: Json) -> tuple[HolderState, str]:
    if config.get("State") == "Deleting":
        return HolderState.LEAVING, "it is being deleted"
    if config.get("State") == "Pending":
        return HolderState.BUSY, "it is still being set up"
    if config.get("LastUpdateStatus") == "InProgress":
        return HolderState.BUSY, "an update is in progress"
    return HolderState.READY, ""


def _aliases(reader: Reader, name: str) -> list[Json]:
    return (
        unless_gone(lambda: reader.every("lambda", "ListAliases", "Aliases", FunctionName=name))
        or []
    )


def _published(version: Json, enis: tuple[str, ...], aliases: Iterable[Json]) -> Holder:
    name, number = version["name"], version["version"]
    pointing = ", ".join(
        alias["Name"]
        for alias in aliases
        if number == alias["FunctionVersion"]
        or number in alias.get("RoutingConfig", {}).get("AdditionalVersionWeights", {})
    )
    move = f"move alias {pointing} to a version without the group, then " if pointing else ""
    return Holder(
        kind="lambda-version",
        id=label(version),
        vpc_id=version["vpc"].get("VpcId", ""),
        groups=tuple(version["vpc"]["SecurityGroupIds"]),
        state=HolderState.FIXED,
        name=f"alias {pointing}" if pointing else "",
        aliases=(name, version["arn"]),
        enis=enis,
        reason="a published version cannot be changed, and it keeps its ENIs alive",
        way_out=f"{move}delete the version"
        f" (aws lambda delete-function --function-name {name} --qualifier '{number}')",
    )


def _change(holder: Holder, groups: Sequence[str]) -> Call:
    settings = holder.settings
    config = {
        "SubnetIds": list(settings["SubnetIds"]),
        "SecurityGroupIds": at_least_one(groups),
        "Ipv6AllowedForDualStack": settings["Ipv6AllowedForDualStack"],
    }
    lock = {"RevisionId": settings["RevisionId"]} if settings["RevisionId"] else {}
    params = {"FunctionName": holder.id, "VpcConfig": config, **lock}
    return Call("lambda", "UpdateFunctionConfiguration", params)


def _busy(error: AwsError) -> bool:
    return _conflict(error) or any(text in error.message for text in PASSING)


LAMBDA = Kind(
    name="lambda",
    covers="Lambda functions (`$LATEST`)",
    claims=claims,
    find=_find,
    read=lambda reader, known: _function(reader, known.id, known.enis),
    change=_change,
    busy=_busy,
    read_actions=(
        "lambda:GetFunction",
        "lambda:ListAliases",
        "lambda:ListFunctions",
        "lambda:ListTags",
        *event_sources.ACTIONS,
    ),
    write_actions=(
        "lambda:UpdateFunctionConfiguration",
        "ec2:DescribeSecurityGroups",
        "ec2:DescribeSubnets",
        "ec2:DescribeVpcs",
        "ec2:GetSecurityGroupsForVpc",
    ),
)

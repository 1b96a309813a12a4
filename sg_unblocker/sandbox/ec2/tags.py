"""Tags on any EC2 resource."""

from sg_unblocker.sandbox.calls import AwsError, Call, Json
from sg_unblocker.sandbox.ec2 import records
from sg_unblocker.sandbox.listing import Filters, matcher
from sg_unblocker.sandbox.store import Record
from sg_unblocker.sandbox.world import Region, handles

_MAX_TAGS, _MAX_KEY, _MAX_VALUE = 50, 127, 256
_KINDS: dict[str, tuple[type[Record], str]] = {
    "eni": (records.Eni, "network-interface"),
    "i": (records.Instance, "instance"),
    "igw": (records.InternetGateway, "internet-gateway"),
    "lt": (records.LaunchTemplate, "launch-template"),
    "nat": (records.NatGateway, "natgateway"),
    "pl": (records.PrefixList, "prefix-list"),
    "sg": (records.Group, "security-group"),
    "sgr": (records.Rule, "security-group-rule"),
    "subnet": (records.Subnet, "subnet"),
    "vpc": (records.Vpc, "vpc"),
    "vpce": (records.Endpoint, "vpc-endpoint"),
}


def tag_list(record: Record) -> list[Json]:
    return [{"Key": key, "Value": value} for key, value in record.tags.items()]


def requested_tags(call: Call, resource_type: str) -> dict[str, str]:
    """The tags that a create call asks for."""
    tags: dict[str, str] = {}
    for specification in call.get("TagSpecifications", []):
        if not specification.get("Tags"):
            raise AwsError("InvalidParameterValue", "Tag specification must have at least one tag")
        if specification.get("ResourceType") == resource_type:
            tags = _merged(tags, specification["Tags"])
    return tags


def _check_key(key: str) -> None:
    if key.lower().startswith("aws:"):
        message = "Tag keys starting with 'aws:' are reserved for internal use"
        raise AwsError("InvalidParameterValue", message)


def _merged(tags: dict[str, str], additions: list[Json]) -> dict[str, str]:
    merged = dict(tags)
    for tag in additions:
        key, value = tag.get("Key", ""), tag.get("Value", "")
        _check_key(key)
        if not 0 < len(key) <= _MAX_KEY or len(value) > _MAX_VALUE:
            raise AwsError("InvalidParameterValue", f"Tag '{key}' has an invalid length")
        merged[key] = value
    if sum(not key.startswith("aws:") for key in merged) > _MAX_TAGS:
        raise AwsError("TagLimitExceeded", "The maximum number of tags has been reached")
    return merged


def _resource(region: Region, id: str) -> Record:
    prefix = id.partition("-")[0]
    if prefix not in _KINDS:
        raise AwsError("InvalidID", f"The ID '{id}' is not valid")
    return region[_KINDS[prefix][0]][id]


@handles("ec2", "CreateTags")
def create_tags(region: Region, call: Call) -> Json:
    for id in call["Resources"]:
        resource = _resource(region, id)
        region.update(resource, tags=_merged(resource.tags, call["Tags"]))
    return {}


@handles("ec2", "DeleteTags")
def delete_tags(region: Region, call: Call) -> Json:
    for id in call["Resources"]:
        resource = _resource(region, id)
        tags = dict(resource.tags)
        # Naming no tags deletes all of the user's.
        for tag in call.get("Tags") or [{"Key": k} for k in tags if not k.startswith("aws:")]:
            key = tag["Key"]
            _check_key(key)
            if key in tags and tag.get("Value", tags[key]) == tags[key]:
                del tags[key]
        region.update(resource, tags=tags)
    return {}


@handles("ec2", "DescribeTags")
def describe_tags(region: Region, call: Call) -> Json:
    # Each row is filtered as a record that has this one tag.
    filters: Filters[Record] = {
        "resource-id": lambda row: row.id,
        "resource-type": _type_of,
        "key": lambda row: row.tags.keys(),
        "value": lambda row: row.tags.values(),
    }
    rows = (
        Record(id=resource.id, tags={key: value})
        for kind, _ in _KINDS.values()
        for resource in region[kind]
        for key, value in resource.tags.items()
    )
    return {
        "Tags": [
            {"ResourceId": row.id, "ResourceType": _type_of(row), **tag_list(row)[0]}
            for row in filter(matcher(call, filters), rows)
        ]
    }


def _type_of(record: Record) -> str:
    return _KINDS[record.id.partition("-")[0]][1]

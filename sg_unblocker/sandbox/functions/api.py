"""The Lambda calls."""

from dataclasses import replace
from functools import partial

from sg_unblocker.sandbox.calls import AwsError, Call, Json
from sg_unblocker.sandbox.ec2.records import Subnet
from sg_unblocker.sandbox.functions import lifecycle
from sg_unblocker.sandbox.functions.lifecycle import LATEST, Function, Mapping
from sg_unblocker.sandbox.listing import Paging
from sg_unblocker.sandbox.world import Region, handles

_SETTINGS = ("Role", "Runtime", "Handler", "Description", "Timeout", "MemorySize", "Environment")
_PAGING = Paging("Marker", "NextMarker", "MaxItems", 1, 10000, 50, "InvalidParameterValueException")
_MAX_FUNCTIONS_PER_PAGE = 50


def _arn(region: Region, id: str) -> str:
    return region.arn("lambda", f"function:{id}")


def _find(region: Region, call: Call, parameter: str = "FunctionName") -> Function:
    """By name or ARN, with a version or an alias after it or in Qualifier."""
    name, _, qualifier = call[parameter].split("function:", 1)[-1].partition(":")
    function = region[Function][name]
    qualifier = call.get("Qualifier", qualifier)
    version = function.aliases.get(qualifier, qualifier)
    return function if version in ("", LATEST) else region[Function][f"{name}:{version}"]


def _settings(call: Call) -> Json:
    return {name: call[name] for name in _SETTINGS if name in call.params}


def _listed(region: Region, function: Function, qualified: bool = False) -> Json:
    """Listings leave out the state and the status of the last update."""
    id = f"{function.name}:{function.version}" if qualified else function.id
    subnets = filter(None, map(region[Subnet].get, function.subnet_ids))
    return function.settings | {
        "FunctionName": function.name,
        "FunctionArn": _arn(region, id),
        "Version": function.version,
        "RevisionId": function.revision,
        "PackageType": "Zip",
        "VpcConfig": {
            "SubnetIds": sorted(function.subnet_ids),
            "SecurityGroupIds": sorted(function.groups),
            "VpcId": next((subnet.vpc_id for subnet in subnets), ""),
            "Ipv6AllowedForDualStack": function.ipv6,
        },
    }


def _configuration(region: Region, function: Function) -> Json:
    configuration = _listed(region, function)
    configuration |= {"State": "Active", "LastUpdateStatus": function.update_status}
    if function.idle:
        configuration |= {"State": "Inactive", "StateReasonCode": "Idle"}
    if function.update_status == "Failed":
        configuration["LastUpdateStatusReasonCode"] = "EniLimitExceeded"
        configuration["LastUpdateStatusReason"] = "The network interface limit was reached."
    return configuration


def _conflict(message: str) -> AwsError:
    return AwsError("ResourceConflictException", message, 409)


def _changeable(region: Region, call: Call) -> Function:
    function = _find(region, call)
    if function.version != LATEST:
        raise lifecycle.invalid("A published version cannot be changed.")
    if function.update_status == "InProgress":
        raise _conflict(f"An update is in progress for resource: {_arn(region, function.id)}")
    if call.get("RevisionId", function.revision) != function.revision:
        message = "The Revision Id provided does not match the latest Revision Id."
        raise AwsError("PreconditionFailedException", message, 412)
    return function


@handles("lambda", "CreateFunction")
def create_function(region: Region, call: Call) -> Json:
    name = call["FunctionName"]
    if name in region[Function]:
        raise _conflict(f"Function already exist: {name}")
    function = Function(id=name, name=name, settings=_settings(call), tags=call.get("Tags", {}))
    function = lifecycle.save(region, lifecycle.placed(region, function, call.get("VpcConfig", {})))
    if call.get("Publish"):
        function = lifecycle.publish(region, function)
    return _configuration(region, function)


@handles("lambda", "UpdateFunctionConfiguration")
def update_configuration(region: Region, call: Call) -> Json:
    old = _changeable(region, call)
    new = replace(old, settings=old.settings | _settings(call))
    # An idle function wakes, so its groups must still exist even if they do not change.
    current = _listed(region, old)["VpcConfig"]
    new = lifecycle.placed(region, new, call.get("VpcConfig", current))
    return _configuration(region, lifecycle.update(region, old, new))


@handles("lambda", "PublishVersion")
def publish_version(region: Region, call: Call) -> Json:
    return _configuration(region, lifecycle.publish(region, _changeable(region, call)))


@handles("lambda", "DeleteFunction")
def delete_function(region: Region, call: Call) -> Json:
    function = _find(region, call)
    aliases = region[Function][function.name].aliases
    if function.version != LATEST and function.version in aliases.values():
        raise _conflict("Unable to delete version because an alias references it.")
    lifecycle.delete(region, function)
    return {}


@handles("lambda", "GetFunctionConfiguration")
def get_configuration(region: Region, call: Call) -> Json:
    return _configuration(region, _find(region, call))


@handles("lambda", "GetFunction")
def get_function(region: Region, call: Call) -> Json:
    function = _find(region, call)
    tags = region[Function][function.name].tags
    # Terraform takes a function without its code for one that does not exist yet.
    code = {"RepositoryType": "S3"}
    return {"Configuration": _configuration(region, function), "Code": code, "Tags": tags or None}


@handles("lambda", "GetFunctionCodeSigningConfig")
def get_code_signing_config(region: Region, call: Call) -> Json:
    return {"FunctionName": _find(region, call).name}


@handles("lambda", "ListFunctions")
def list_functions(region: Region, call: Call) -> Json:
    every = call.get("FunctionVersion") == "ALL"
    size = min(call.get("MaxItems", _MAX_FUNCTIONS_PER_PAGE), _MAX_FUNCTIONS_PER_PAGE)
    capped = replace(call, params=call.params | {"MaxItems": size})
    functions = (each for each in region[Function] if every or each.version == LATEST)
    render = partial(_listed, region, qualified=every)
    return _PAGING.page(region, capped, "Functions", functions, render)


@handles("lambda", "ListVersionsByFunction")
def list_versions(region: Region, call: Call) -> Json:
    versions = region[Function].linked(_find(region, call).name)
    render = partial(_listed, region, qualified=True)
    return _PAGING.page(region, call, "Versions", versions, render)


def _alias(region: Region, function: Function, name: str) -> Json:
    arn = _arn(region, f"{function.name}:{name}")
    return {"Name": name, "AliasArn": arn, "FunctionVersion": function.aliases[name]}


@handles("lambda", "CreateAlias", "UpdateAlias")
def put_alias(region: Region, call: Call) -> Json:
    function, name, version = _find(region, call), call["Name"], call["FunctionVersion"]
    if version != LATEST:
        version = region[Function][f"{function.name}:{version}"].version
    return _alias(region, region.update(function, aliases=function.aliases | {name: version}), name)


@handles("lambda", "DeleteAlias")
def delete_alias(region: Region, call: Call) -> Json:
    function = _find(region, call)
    kept = {name: version for name, version in function.aliases.items() if name != call["Name"]}
    region.update(function, aliases=kept)
    return {}


@handles("lambda", "ListAliases")
def list_aliases(region: Region, call: Call) -> Json:
    function = _find(region, call)
    names = (n for n, v in function.aliases.items() if call.get("FunctionVersion", v) == v)
    return {"Aliases": [_alias(region, function, name) for name in names]}


def _tagged(region: Region, call: Call) -> Function:
    if ":" in call["Resource"].split("function:", 1)[-1]:
        raise lifecycle.invalid("Tags are not supported on function versions or aliases.")
    return _find(region, call, "Resource")


@handles("lambda", "ListTags")
def list_tags(region: Region, call: Call) -> Json:
    return {"Tags": _tagged(region, call).tags}


@handles("lambda", "TagResource", "UntagResource")
def change_tags(region: Region, call: Call) -> Json:
    function = _tagged(region, call)
    kept = {k: v for k, v in function.tags.items() if k not in call.get("TagKeys", ())}
    region.update(function, tags=kept | call.get("Tags", {}))
    return {}


def _mapping(region: Region, mapping: Mapping) -> Json:
    access = [{"Type": "VPC_SUBNET", "URI": f"subnet:{id}"} for id in sorted(mapping.subnet_ids)]
    access += [
        {"Type": "VPC_SECURITY_GROUP", "URI": f"security_group:{id}"}
        for id in sorted(mapping.groups)
    ]
    return {
        "UUID": mapping.id,
        "EventSourceMappingArn": region.arn("lambda", f"event-source-mapping:{mapping.id}"),
        "FunctionArn": _arn(region, mapping.function),
        "EventSourceArn": mapping.source_arn,
        "State": "Enabled",
        "SourceAccessConfigurations": None if mapping.source_arn else access,
    }


@handles("lambda", "ListEventSourceMappings")
def list_mappings(region: Region, call: Call) -> Json:
    name = _find(region, call).name if "FunctionName" in call.params else None
    mappings = (mapping for mapping in region[Mapping] if name in (None, mapping.function))
    return _PAGING.page(region, call, "EventSourceMappings", mappings, partial(_mapping, region))


@handles("lambda", "GetEventSourceMapping")
def get_mapping(region: Region, call: Call) -> Json:
    return _mapping(region, region[Mapping][call["UUID"]])


@handles("lambda", "DeleteEventSourceMapping")
def delete_mapping(region: Region, call: Call) -> Json:
    mapping = region[Mapping][call["UUID"]]
    region.remove(mapping)
    lifecycle.release(region, mapping.slots())
    return _mapping(region, mapping) | {"State": "Deleting"}

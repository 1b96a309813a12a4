"""Services that only keep a group in some configuration, served from a table.

Each row says how a listing shows one resource, and how the call that describes it does.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from sg_unblocker.sandbox.calls import AwsError, Call, Json
from sg_unblocker.sandbox.listing import Paging
from sg_unblocker.sandbox.services.handlers import CAMEL_CASE, MARKER, NEXT_TOKEN
from sg_unblocker.sandbox.services.referrers import REFERRERS, Referrer
from sg_unblocker.sandbox.world import Region, handles

Render = Callable[[str, list[str]], Any]
"""From a resource's name and groups."""

_TEN_A_PAGE = replace(NEXT_TOKEN, default=10)
_LOCATION = "arn:aws:datasync:us-east-1:123456789012:location/"
_INFRASTRUCTURE = "arn:aws:imagebuilder:us-east-1:123456789012:infrastructure-configuration/"


@dataclass(frozen=True)
class Describe:
    action: str
    parameter: str
    render: Render
    key: str = ""
    """What the reply wraps the resource in, if anything."""


def _serve(
    kind: str, call: str, key: str, paging: Paging, render: Render, *describes: Describe
) -> None:
    """A referrer's `settings` are added to its item in the listing."""
    service, action = call.split(":")
    REFERRERS.append(kind)

    def item(each: Referrer) -> Any:
        shown = render(each.name, sorted(each.groups))
        return shown | each.settings if isinstance(shown, dict) else shown

    @handles(service, action)
    def listing(region: Region, call: Call) -> Json:
        return paging.page(region, call, key, region[Referrer].linked(kind), item)

    for describe in describes:
        _describe(kind, service, describe)


def _describe(kind: str, service: str, how: Describe) -> None:
    @handles(service, how.action)
    def describe(region: Region, call: Call) -> Json:
        asked = call[how.parameter]
        name = (asked[0] if isinstance(asked, list) else asked).rpartition("/")[2]
        found = region[Referrer].get(f"{kind}/{name}")
        if found is None:
            raise AwsError("ResourceNotFoundException", f"{name} does not exist", 404)
        shown: Json = how.render(found.name, sorted(found.groups))
        return {how.key: shown} if how.key else shown


def _vpc(groups: list[str]) -> Json:
    return {"VpcConfig": {"SecurityGroupIds": groups}}


def _launch(groups: list[str]) -> Json:
    return {"SecurityGroups": [{"GroupId": group} for group in groups]}


def _location(how: str) -> Describe:
    def render(name: str, groups: list[str]) -> Json:
        arns = [f"arn:aws:ec2:us-east-1:123456789012:security-group/{it}" for it in groups]
        named = {"SecurityGroupArns": arns}
        return {"LocationArn": _LOCATION + name} | ({"Ec2Config": named} if how == "Efs" else named)

    return Describe(f"DescribeLocation{how}", "LocationArn", render)


def _agentcore(kind: str, noun: str, listed: str, network: str) -> None:
    key = f"{noun[0].lower()}{noun[1:]}Id"
    _serve(
        kind,
        f"bedrock-agentcore-control:List{noun}s",
        listed,
        CAMEL_CASE,
        lambda name, _: {key: name, "status": "READY"},
        Describe(
            f"Get{noun}",
            key,
            lambda name, groups: {
                key: name,
                "networkConfiguration": {network: {"securityGroups": groups}},
            },
        ),
    )


def _sagemaker(kind: str, noun: str, key: str, render: Callable[[list[str]], Json]) -> None:
    domain = {"DomainId": "d-example"} if noun == "UserProfile" else {}
    _serve(
        kind,
        f"sagemaker:List{noun}s",
        f"{noun}s",
        _TEN_A_PAGE,
        lambda name, _: {key: name} | domain,
        Describe(
            f"Describe{noun}", key, lambda name, groups: {key: name} | domain | render(groups)
        ),
    )


_serve(
    "spot-fleet",
    "ec2:DescribeSpotFleetRequests",
    "SpotFleetRequestConfigs",
    Paging(),
    lambda name, groups: {
        "SpotFleetRequestId": name,
        "SpotFleetRequestState": "active",
        "SpotFleetRequestConfig": {"LaunchSpecifications": [_launch(groups)]},
    },
)
_serve(
    "spot-request",
    "ec2:DescribeSpotInstanceRequests",
    "SpotInstanceRequests",
    Paging(),
    lambda name, groups: {
        "SpotInstanceRequestId": name,
        "State": "disabled",
        "Type": "persistent",
        "LaunchSpecification": _launch(groups),
    },
)
_serve(
    "image-builder",
    "imagebuilder:ListInfrastructureConfigurations",
    "infrastructureConfigurationSummaryList",
    CAMEL_CASE,
    lambda name, _: {"arn": _INFRASTRUCTURE + name},
    Describe(
        "GetInfrastructureConfiguration",
        "infrastructureConfigurationArn",
        lambda name, groups: {"name": name, "securityGroupIds": groups},
        "infrastructureConfiguration",
    ),
)
_serve(
    "lambda-capacity-provider",
    "lambda:ListCapacityProviders",
    "CapacityProviders",
    Paging("Marker", "NextMarker", "MaxItems", least=1, most=50, default=50),
    lambda name, groups: {"CapacityProviderArn": name, "State": "Active"} | _vpc(groups),
)
_serve(
    "codebuild-fleet",
    "codebuild:ListFleets",
    "fleets",
    CAMEL_CASE,
    lambda name, _: name,
    Describe(
        "BatchGetFleets",
        "names",
        lambda name, groups: [{"name": name, "vpcConfig": {"securityGroupIds": groups}}],
        "fleets",
    ),
)
_serve(
    "pipe",
    "pipes:ListPipes",
    "Pipes",
    replace(NEXT_TOKEN, limit="Limit"),
    lambda name, _: {"Name": name},
    Describe(
        "DescribePipe",
        "Name",
        lambda name, groups: {
            "Name": name,
            "TargetParameters": {
                "EcsTaskParameters": {
                    "NetworkConfiguration": {"awsvpcConfiguration": {"SecurityGroups": groups}}
                }
            },
        },
    ),
)
for _kind, _call, _key in (
    ("synthetics-canary", "synthetics:DescribeCanaries", "Canaries"),
    ("appstream", "appstream:DescribeFleets", "Fleets"),
    ("appstream-image-builder", "appstream:DescribeImageBuilders", "ImageBuilders"),
):
    _serve(_kind, _call, _key, NEXT_TOKEN, lambda name, groups: {"Name": name} | _vpc(groups))
for _service in ("drs", "mgn"):
    _serve(
        f"{_service}-template",
        f"{_service}:DescribeReplicationConfigurationTemplates",
        "items",
        CAMEL_CASE,
        lambda name, groups: {
            "replicationConfigurationTemplateID": name,
            "replicationServersSecurityGroupsIDs": groups,
        },
    )
_serve(
    "workspaces-directory",
    "workspaces:DescribeWorkspaceDirectories",
    "Directories",
    replace(NEXT_TOKEN, limit="Limit"),
    lambda name, groups: {
        "DirectoryId": name,
        "State": "REGISTERED",
        "WorkspaceCreationProperties": {"CustomSecurityGroupId": groups[0]},
    },
)
_serve(
    "rds-option-group",
    "rds:DescribeOptionGroups",
    "OptionGroupsList",
    MARKER,
    lambda name, groups: {
        "OptionGroupName": name,
        "Options": [{"VpcSecurityGroupMemberships": [{"VpcSecurityGroupId": it} for it in groups]}],
    },
)
_serve(
    "emr-serverless",
    "emr-serverless:ListApplications",
    "applications",
    CAMEL_CASE,
    lambda name, _: {"id": name, "state": "STOPPED"},
    Describe(
        "GetApplication",
        "applicationId",
        lambda name, groups: {
            "applicationId": name,
            "networkConfiguration": {"securityGroupIds": groups},
        },
        "application",
    ),
)
_serve(
    "emr-studio",
    "emr:ListStudios",
    "Studios",
    MARKER,
    lambda name, _: {"StudioId": name},
    Describe(
        "DescribeStudio",
        "StudioId",
        lambda name, groups: {"StudioId": name, "EngineSecurityGroupId": groups[0]},
        "Studio",
    ),
)
_sagemaker(
    "sagemaker-domain",
    "Domain",
    "DomainId",
    lambda groups: {"DefaultUserSettings": {"SecurityGroups": groups}},
)
_sagemaker(
    "sagemaker-user-profile",
    "UserProfile",
    "UserProfileName",
    lambda groups: {"UserSettings": {"SecurityGroups": groups}},
)
_sagemaker(
    "sagemaker-notebook",
    "NotebookInstance",
    "NotebookInstanceName",
    lambda groups: {"SecurityGroups": groups},
)
_sagemaker("sagemaker-model", "Model", "ModelName", _vpc)
_serve(
    "datasync-location",
    "datasync:ListLocations",
    "Locations",
    NEXT_TOKEN,
    lambda name, _: {"LocationArn": _LOCATION + name, "LocationUri": "efs://us-east-1.fs-1/"},
    *map(_location, ("Efs", "FsxLustre", "FsxOntap", "FsxOpenZfs", "FsxWindows")),
)
_serve(
    "cloudhsm-cluster",
    "cloudhsmv2:DescribeClusters",
    "Clusters",
    NEXT_TOKEN,
    lambda name, groups: {"ClusterId": name, "State": "ACTIVE", "SecurityGroup": groups[0]},
)
_agentcore("agentcore-runtime", "AgentRuntime", "agentRuntimes", "networkModeConfig")
_agentcore("agentcore-browser", "Browser", "browserSummaries", "vpcConfig")
_agentcore("agentcore-interpreter", "CodeInterpreter", "codeInterpreterSummaries", "vpcConfig")

# These are listed only to show that the resource behind an ENI still exists.
_serve(
    "directory",
    "ds:DescribeDirectories",
    "DirectoryDescriptions",
    replace(NEXT_TOKEN, limit="Limit"),
    lambda name, _: {"DirectoryId": name},
)
_serve(
    "msk-connector",
    "kafkaconnect:ListConnectors",
    "connectors",
    CAMEL_CASE,
    lambda name, _: {"connectorName": name},
)
_serve(
    "resolver-endpoint",
    "route53resolver:ListResolverEndpoints",
    "ResolverEndpoints",
    NEXT_TOKEN,
    lambda name, _: {"Id": name},
)

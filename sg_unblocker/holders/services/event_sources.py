"""Lambda's pollers for Kafka, MQ and DocumentDB, whose ENIs match no function."""

import re
from collections.abc import Iterator, Sequence

import jmespath

from sg_unblocker.aws.batching import in_parallel
from sg_unblocker.aws.errors import iam_action
from sg_unblocker.aws.reader import Json, Reader
from sg_unblocker.holders.calls import unless_gone
from sg_unblocker.model.holder import Holder, HolderState
from sg_unblocker.model.index import index
from sg_unblocker.model.network import GROUP_ID, Eni

# A poller for a source that AWS runs takes the source's groups. By the service and the type in
# its ARN: the call that describes the source, its parameter, and where the groups are.
SOURCES = {
    ("kafka", "cluster"): (
        "DescribeClusterV2",
        "ClusterArn",
        "ClusterInfo.[Provisioned.BrokerNodeGroupInfo.SecurityGroups,"
        " Serverless.VpcConfigs[].SecurityGroupIds[]][]",
    ),
    # The way to a cluster in another account.
    ("kafka", "vpc-connection"): ("DescribeVpcConnection", "Arn", "SecurityGroups"),
    ("mq", "broker"): ("DescribeBroker", "BrokerId", "SecurityGroups"),
    ("rds", "cluster"): (
        "DescribeDBClusters",
        "DBClusterIdentifier",
        "DBClusters[].VpcSecurityGroups[].VpcSecurityGroupId",
    ),
}
ACTIONS = (
    "lambda:ListEventSourceMappings",
    *(iam_action(service, operation) for (service, _), (operation, _, _) in SOURCES.items()),
)


def find(reader: Reader, enis: Sequence[Eni]) -> Iterator[Holder]:
    """The mappings that account for any of these Lambda ENIs."""
    mappings = reader.every("lambda", "ListEventSourceMappings", "EventSourceMappings")
    arns = sorted(
        {mapping["EventSourceArn"] for mapping in mappings if "EventSourceArn" in mapping}
    )
    of_source = dict(zip(arns, in_parallel(lambda arn: _groups(reader, arn), arns), strict=True))
    by_group = index(enis, lambda eni: eni.groups)
    for mapping in mappings:
        groups = _own_groups(mapping) or of_source.get(mapping.get("EventSourceArn", ""), [])
        own = {
            eni.id: eni.vpc_id
            for group in groups
            for eni in by_group.get(group, ())
            if set(eni.groups) <= set(groups)
        }
        if own:
            yield Holder(
                kind="lambda-event-source",
                id=mapping["UUID"],
                vpc_id=next(iter(own.values())),
                groups=tuple(groups),
                state=HolderState.FIXED,
                name=mapping.get("FunctionArn", "").partition(":function:")[2],
                enis=tuple(own),
                reason="its poller keeps Lambda ENIs with these groups",
                way_out="delete the event source mapping, and create it again with other groups",
            )


def _own_groups(mapping: Json) -> list[str]:
    return [
        group
        for access in mapping.get("SourceAccessConfigurations", ())
        if access.get("Type") == "VPC_SECURITY_GROUP"
        for group in GROUP_ID.findall(access.get("URI", ""))
    ]


def _groups(reader: Reader, arn: str) -> list[str]:
    _, _, service, _, _, resource_type, *_ = re.split("[:/]", arn)
    if (service, resource_type) not in SOURCES:
        return []
    operation, parameter, path = SOURCES[service, resource_type]
    source = arn.rpartition(":")[2] if service == "mq" else arn
    answer = unless_gone(lambda: reader.get(service, operation, **{parameter: source})) or {}
    return [group for group in jmespath.search(path, answer) or () if group]

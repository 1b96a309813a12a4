"""EFS, FSx, and the brokers that a Lambda function can poll."""

from typing import ClassVar

from sg_unblocker.sandbox.calls import AwsError, Call, Json
from sg_unblocker.sandbox.ec2.shapes import SHAPES, Shape
from sg_unblocker.sandbox.ec2.tags import tag_list
from sg_unblocker.sandbox.listing import Paging
from sg_unblocker.sandbox.network import Network
from sg_unblocker.sandbox.services.handlers import NEXT_TOKEN, describes, modifies
from sg_unblocker.sandbox.services.resources import Resource
from sg_unblocker.sandbox.world import Region, handles

_EFS_PAGING = Paging("Marker", "NextMarker", "MaxItems", least=1, most=100, default=10)
_SERVICE_ACCOUNT = "210987654321"


class MountTarget(Resource, kind="efs-mount-target"):
    """The only one of its file system, whose tags it keeps."""

    missing, missing_status = "MountTargetNotFound", 404
    arn_form = ("elasticfilesystem", "file-system/fs-{hex}")
    id_form = "fsmt-{hex}"
    zones, changing = 1, None
    wrong_state, bad_group = "IncorrectMountTargetState", "SecurityGroupNotFound"

    @property
    def file_system(self) -> str:
        return self.arn.rpartition("/")[2]

    def build(self, net: Network) -> None:
        description = f"EFS mount target for {self.file_system} ({self.id})"
        self.add_eni(net.store, self.subnet_ids[0], SHAPES["efs"], description=description)

    def render(self, region: Region) -> Json:
        return {
            "MountTargetId": self.id,
            "FileSystemId": self.file_system,
            "LifeCycleState": self.status,
            "VpcId": self.vpc_id,
            "SubnetId": self.subnet_ids[0],
            "NetworkInterfaceId": self.enis(region)[0].id,
        }


def _on_file_system(region: Region, id: str) -> list[MountTarget]:
    targets = [target for target in region[MountTarget] if target.file_system == id]
    if not targets:
        raise AwsError("FileSystemNotFound", f"File system '{id}' does not exist.", 404)
    return targets


@handles("efs", "DescribeMountTargets")
def describe_mount_targets(region: Region, call: Call) -> Json:
    if "MountTargetId" in call.params:
        targets = [region[MountTarget][call["MountTargetId"]]]
    else:
        targets = _on_file_system(region, call["FileSystemId"])
    return _EFS_PAGING.page(region, call, "MountTargets", targets, lambda t: t.render(region))


@handles("efs", "DescribeMountTargetSecurityGroups")
def describe_mount_target_groups(region: Region, call: Call) -> Json:
    target = region[MountTarget][call["MountTargetId"]]
    if target.status != target.ready:
        raise AwsError(target.wrong_state, f"{target.id} is {target.status}.", 409)
    return {"SecurityGroups": sorted(target.groups)}


@handles("efs", "DescribeFileSystems")
def describe_file_systems(region: Region, call: Call) -> Json:
    def render(target: MountTarget) -> Json:
        return {"FileSystemId": target.file_system, "Name": target.name, "Tags": tag_list(target)}

    id = call.get("FileSystemId")
    targets = _on_file_system(region, id) if id else region[MountTarget]
    return _EFS_PAGING.page(region, call, "FileSystems", targets, render)


class FileSystem(Resource, kind="fsx"):
    """FSx never shows groups and has no call to change them: its ENIs are edited directly."""

    missing = "FileSystemNotFound"
    arn_form = ("fsx", "file-system/fs-{hex}")
    id_form = "fs-{hex}"
    shape: ClassVar[Shape | None] = Shape(
        "[Do not detach or untag] Amazon FSx network interface for {name}",
        requester_id=_SERVICE_ACCOUNT,
        attached_to=_SERVICE_ACCOUNT,
    )
    zones, ready = 1, "AVAILABLE"

    def eni_name(self) -> str:
        return self.id

    def render(self, region: Region) -> Json:
        return {
            "FileSystemId": self.id,
            "Lifecycle": self.status,
            "NetworkInterfaceIds": [eni.id for eni in self.enis(region)],
            "Tags": tag_list(self),
        }


class KafkaCluster(Resource, kind="msk-cluster"):
    missing, missing_status = "NotFoundException", 404
    arn_form = ("kafka", "cluster/{name}/{hex}")
    id_form = "{arn}"
    shape: ClassVar[Shape | None] = Shape(
        "DO NOT DELETE - Amazon MSK network interface for cluster {name}.",
        requester_id=_SERVICE_ACCOUNT,
        attached_to=_SERVICE_ACCOUNT,
    )

    def eni_name(self) -> str:
        return self.arn


@handles("kafka", "DescribeClusterV2")
def describe_kafka_cluster(region: Region, call: Call) -> Json:
    brokers = {"SecurityGroups": sorted(region[KafkaCluster][call["ClusterArn"]].groups)}
    return {"ClusterInfo": {"Provisioned": {"BrokerNodeGroupInfo": brokers}}}


@handles("kafka", "ListClustersV2")
def list_kafka_clusters(region: Region, call: Call) -> Json:
    def render(cluster: Resource) -> Json:
        brokers = {"BrokerNodeGroupInfo": {"SecurityGroups": sorted(cluster.groups)}}
        return {"ClusterArn": cluster.arn, "State": "ACTIVE", "Provisioned": brokers}

    return NEXT_TOKEN.page(region, call, "ClusterInfoList", region[KafkaCluster], render)


class KafkaConnection(Resource, kind="msk-vpc-connection"):
    """A private connection to a cluster in another account."""

    missing, missing_status = "NotFoundException", 404
    arn_form = ("kafka", "vpc-connection/" + _SERVICE_ACCOUNT + "/{name}/{hex}")
    id_form = "{arn}"


@handles("kafka", "DescribeVpcConnection")
def describe_kafka_connection(region: Region, call: Call) -> Json:
    return {"SecurityGroups": sorted(region[KafkaConnection][call["Arn"]].groups)}


class Broker(Resource, kind="mq-broker"):
    missing, missing_status = "NotFoundException", 404
    arn_form = ("mq", "broker:{name}:b-{hex}")
    id_form = "b-{hex}"
    shape: ClassVar[Shape | None] = Shape(
        "Amazon MQ network interface for broker {name}",
        requester_id=_SERVICE_ACCOUNT,
        attached_to=_SERVICE_ACCOUNT,
    )

    def eni_name(self) -> str:
        return self.id


@handles("mq", "DescribeBroker")
def describe_broker(region: Region, call: Call) -> Json:
    return {"SecurityGroups": sorted(region[Broker][call["BrokerId"]].groups)}


@handles("mq", "ListBrokers")
def list_brokers(region: Region, call: Call) -> Json:
    brokers = region[Broker]
    return NEXT_TOKEN.page(region, call, "BrokerSummaries", brokers, lambda it: {"BrokerId": it.id})


modifies(MountTarget, "efs", "ModifyMountTargetSecurityGroups", "MountTargetId", "SecurityGroups")
describes(FileSystem, "fsx", "DescribeFileSystems", "FileSystems", "FileSystemIds", NEXT_TOKEN)

"""EFS mount targets. There is no listing of them all, but their ENIs name them."""

import re
from collections.abc import Sequence
from dataclasses import replace

from sg_unblocker.aws.batching import in_parallel
from sg_unblocker.aws.ec2 import tags_of
from sg_unblocker.aws.errors import AwsError
from sg_unblocker.aws.reader import Json, Reader
from sg_unblocker.holders.calls import unless_gone
from sg_unblocker.holders.hints import described
from sg_unblocker.holders.resource import Edit, Lookup, Resource, editable
from sg_unblocker.model.holder import Holder
from sg_unblocker.model.network import Eni

MOUNT_TARGET_ID = re.compile(r"fsmt-\w+")
WRONG_STATE = "IncorrectMountTargetState"


def _groups(reader: Reader, target: Json) -> Json:
    try:
        answer = reader.get(
            "efs", "DescribeMountTargetSecurityGroups", MountTargetId=target["MountTargetId"]
        )
    except AwsError as error:
        if error.code != WRONG_STATE:
            raise
        # It shows its groups only while it is available, whatever it said a moment ago.
        state = target["LifeCycleState"]
        return {"LifeCycleState": "updating" if state == "available" else state}
    return {"SecurityGroups": answer["SecurityGroups"]}


def _target(reader: Reader, target_id: str) -> list[Json]:
    found = reader.every("efs", "DescribeMountTargets", "MountTargets", MountTargetId=target_id)
    return [{**it, **_groups(reader, it)} for it in found if it["MountTargetId"] == target_id]


def _targets(reader: Reader, enis: Sequence[Eni]) -> list[Json]:
    def behind(eni: Eni) -> list[Json]:
        target_id = MOUNT_TARGET_ID.findall(eni.description)[0]
        found = unless_gone(lambda: _target(reader, target_id)) or []
        return [{"SecurityGroups": [*eni.groups], **target, "Eni": eni.id} for target in found]

    return [target for found in in_parallel(behind, enis) for target in found]


def _details(reader: Reader, holder: Holder, item: Json) -> Holder:
    system = item["FileSystemId"]
    tags = reader.every("efs", "DescribeFileSystems", "FileSystems[].Tags[]", FileSystemId=system)
    return replace(holder, aliases=(system,), tags=tags_of(tags))


MOUNT_TARGET = editable(
    Resource(
        kind="efs-mount-target",
        source=Lookup(
            _targets,
            _target,
            (
                "elasticfilesystem:DescribeMountTargets",
                "elasticfilesystem:DescribeMountTargetSecurityGroups",
                "ec2:DescribeNetworkInterfaceAttribute",
            ),
        ),
        claims=described(r"(EFS mount target for fs-\w+ \(|Mount target )fsmt-\w"),
        settles_in=10,
        details=_details,
        detail_actions=("elasticfilesystem:DescribeFileSystems",),
        anonymous_enis=False,
        id="MountTargetId",
        groups="SecurityGroups",
        status="LifeCycleState",
        name="FileSystemId",
        vpc="VpcId",
        enis="[Eni]",
    ),
    Edit("efs", "ModifyMountTargetSecurityGroups", "MountTargetId", "SecurityGroups"),
    covers="EFS mount targets",
    busy=(WRONG_STATE,),
    write_actions=(
        "elasticfilesystem:ModifyMountTargetSecurityGroups",
        "ec2:ModifyNetworkInterfaceAttribute",
    ),
)

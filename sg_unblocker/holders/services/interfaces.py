"""ENIs that are edited directly: those of instances and FSx, and detached ones."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

from sg_unblocker.aws import ec2
from sg_unblocker.aws.call import Call
from sg_unblocker.aws.errors import understood
from sg_unblocker.aws.reader import Json, Reader
from sg_unblocker.holders import ownerless, signatures
from sg_unblocker.holders.calls import at_least_one, busy_on, unless_gone
from sg_unblocker.holders.hints import on_own_instance, ordinary
from sg_unblocker.holders.kind import Kind, Scan
from sg_unblocker.holders.services import dms, functions
from sg_unblocker.model.holder import Holder, HolderState
from sg_unblocker.model.network import Eni
from sg_unblocker.model.tags import Tags

NAME = "network-interface"
# How the VPC CNI and Cilium describe the ENIs that they make for a node.
CNI_DESCRIPTION = re.compile(r"aws-K8S-(i-[0-9a-f]{8,17})|Cilium-CNI \((i-[0-9a-f]{8,17})\)")
VPC_CNI_NODE = "node.k8s.amazonaws.com/instance_id"
CALICO_NODE = "calico:instance"
SETTLED = ("available", "in-use", "associated")
AUTO_SCALING_GROUP = "aws:autoscaling:groupName"
# Past this, listing every instance takes fewer calls than filters of 200 ids do.
MANY_INSTANCES = 1000


@dataclass(frozen=True, slots=True)
class Instance:
    id: str
    state: str
    tags: Tags


def _claims(eni: Eni) -> bool:
    if on_own_instance(eni):
        return True
    of_a_service = functions.claims(eni) or dms.claims(eni) or _of_fsx(eni)
    return ordinary(eni) and (eni.detached or eni.status not in SETTLED) and not of_a_service


def _find(reader: Reader, enis: Sequence[Eni], _group_ids: frozenset[str]) -> Iterator[Holder]:
    instances = _instances(reader, filter(None, (eni.instance_id or _node(eni) for eni in enis)))
    for eni in enis:
        if eni.instance_id:
            yield _attached(eni, instances.get(eni.instance_id))
        elif not eni.detached:
            reason = f"its status is {eni.status}"
            yield replace(_plain(eni), state=HolderState.BUSY, reason=reason)
        elif node := _node(eni):
            yield _of_cni(eni, node, instances.get(node))
        else:
            yield _plain(eni)


def _instances(reader: Reader, instance_ids: Iterable[str]) -> Mapping[str, Instance]:
    def instance(item: Json) -> Instance:
        state = item.get("State", {}).get("Name", "")
        return Instance(item.get("InstanceId", ""), state, ec2.tags_of(item.get("Tags")))

    wanted = set(instance_ids)
    found = ec2.filtered(
        reader,
        instance,
        "DescribeInstances",
        "Reservations[].Instances[]",
        "instance-id",
        wanted if len(wanted) <= MANY_INSTANCES else None,
        IncludeManagedResources=True,
    )
    return {item.id: item for item in found}


def _plain(eni: Eni) -> Holder:
    return replace(
        ownerless.of_eni(NAME, eni, HolderState.READY),
        live=eni.live,
        name=eni.tags.get("Name") or eni.description,
        caution="it is detached, and remains after the delete" if eni.detached else "",
    )


def _owned(eni: Eni, owner_id: str, owner_tags: Tags) -> Holder:
    name = owner_tags.get("Name", "")
    return replace(
        _plain(eni),
        name=f"{owner_id}, {name}" if name else owner_id,
        aliases=(owner_id, name) if name else (owner_id,),
        tags={**eni.tags, **owner_tags},
    )


def _attached(eni: Eni, instance: Instance | None) -> Holder:
    holder = _owned(eni, eni.instance_id, instance.tags if instance else {})
    if instance is None:
        return replace(holder, state=HolderState.BUSY, reason="its instance is not listed yet")
    if instance.state in ("shutting-down", "terminated"):
        return _terminating(holder)
    if cluster := instance.tags.get(signatures.EMR.tag):
        return replace(signatures.bearing(signatures.EMR, cluster, eni), tags=holder.tags)
    if asg := instance.tags.get(AUTO_SCALING_GROUP):
        caution = f"Auto Scaling group {asg} launches new instances with its own groups"
        return replace(holder, caution=caution)
    return holder


def _terminating(holder: Holder) -> Holder:
    reason = "its instance is terminating"
    return replace(holder, state=HolderState.LEAVING, live=False, reason=reason, caution="")


def _node(eni: Eni) -> str:
    """The node that a CNI plug-in made the ENI for. The VPC CNI's tag may be missing."""
    if described := CNI_DESCRIPTION.fullmatch(eni.description):
        node = described[1] or described[2]
        return node if eni.tags.get(VPC_CNI_NODE, node) == node else ""
    node = eni.tags.get(CALICO_NODE, "")
    return node if node.startswith("i-") and "calico:use" in eni.tags else ""


def _of_cni(eni: Eni, node_id: str, node: Instance | None) -> Holder:
    # EC2 stops listing an instance about an hour after it is terminated.
    if node is None or node.state == "terminated":
        return ownerless.leftover(eni, f"a CNI plug-in made it for node {node_id}, which is gone")
    holder = _owned(eni, node_id, node.tags)
    if node.state == "shutting-down":
        return _terminating(holder)
    if node.state in ("pending", "running"):
        reason = f"the CNI plug-in on node {node_id} is about to attach or remove it"
        return replace(holder, state=HolderState.BUSY, reason=reason, caution="")
    return holder


def read_all(reader: Reader, known: Sequence[Holder]) -> list[Holder | None]:
    """Reads the ENIs and their instances' tags, in calls that they share."""
    with ThreadPoolExecutor(1) as pool:
        instances = pool.submit(_instances, reader, filter(None, map(instance_id, known)))
        found = ec2.enis_by(reader, "network-interface-id", (it.id for it in known))
    enis = {eni.id: eni for eni in found}
    return [
        _as_now(it, enis[it.id], instances.result().get(instance_id(it))) if it.id in enis else None
        for it in known
    ]


def _as_now(known: Holder, eni: Eni, instance: Instance | None) -> Holder:
    """What else was learnt of its owner is carried over."""
    tags = {**eni.tags, **known.tags, **(instance.tags if instance else {})}
    live = eni.live and known.state is not HolderState.LEAVING
    return replace(known, groups=eni.groups, live=live, tags=tags)


def instance_id(holder: Holder) -> str:
    """The instance that a holder is an ENI of, if it is one."""
    owner = holder.aliases[0] if holder.kind == NAME and holder.aliases else ""
    return owner if owner.startswith("i-") else ""


@understood("an instance's termination protection")
def has_termination_protection(reader: Reader, instance: str) -> bool:
    """No listing has this, so it takes a call for each instance."""
    ask = {"InstanceId": instance, "Attribute": "disableApiTermination"}
    answer = unless_gone(lambda: reader.get("ec2", "DescribeInstanceAttribute", **ask))
    return bool(answer and answer["DisableApiTermination"]["Value"])


def _change(holder: Holder, groups: Sequence[str]) -> Call:
    params = {"NetworkInterfaceId": holder.id, "Groups": at_least_one(groups)}
    return Call("ec2", "ModifyNetworkInterfaceAttribute", params)


def _of_fsx(eni: Eni) -> bool:
    marked = "Amazon FSx" in eni.description or "AmazonFSx.FileSystemId" in eni.tags
    return marked and not on_own_instance(eni)


def _find_fsx(reader: Reader, enis: Sequence[Eni], _group_ids: frozenset[str]) -> Iterator[Holder]:
    systems = {
        eni_id: system
        for system in reader.every("fsx", "DescribeFileSystems", "FileSystems")
        for eni_id in system.get("NetworkInterfaceIds", ())
    }
    for eni in enis:
        if system := systems.get(eni.id):
            holder = _owned(eni, system["FileSystemId"], ec2.tags_of(system.get("Tags")))
            if system.get("Lifecycle") == "DELETING":
                reason = "its file system is being deleted"
                holder = replace(holder, state=HolderState.LEAVING, live=False, reason=reason)
            yield holder
        else:
            # File caches and storage machines have such ENIs too, and deleting one is for good.
            yield ownerless.unknown(eni)


NETWORK_INTERFACE = Kind(
    name=NAME,
    covers="EC2 instances, detached ENIs, FSx file systems",
    claims=_claims,
    find=_find,
    read=lambda reader, known: read_all(reader, [known])[0],
    change=_change,
    busy=busy_on("IncorrectState", "IncorrectInstanceState"),
    read_actions=(
        "ec2:DescribeInstanceAttribute",
        "ec2:DescribeInstances",
        "ec2:DescribeNetworkInterfaces",
    ),
    write_actions=("ec2:ModifyNetworkInterfaceAttribute",),
)

# A scan of its own, so that instances do not depend on a permission for FSx.
FSX = Scan(name="fsx", claims=_of_fsx, find=_find_fsx, read_actions=("fsx:DescribeFileSystems",))

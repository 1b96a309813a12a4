"""Names each blocker, with its owner and the command that removes it."""

import re
import shlex
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from sg_unblocker.holders import ownerless
from sg_unblocker.holders.services.interfaces import instance_id
from sg_unblocker.model.holder import Holder, HolderState
from sg_unblocker.model.index import index
from sg_unblocker.model.network import Eni, Group, Target
from sg_unblocker.model.tags import STACK, Tags
from sg_unblocker.model.vpc import GROUP_KIND, Blocker, Endpoint

_ENDPOINT = "ec2 delete-vpc-endpoints --vpc-endpoint-ids"
_ENI = "ec2 delete-network-interface --network-interface-id"

# By kind. The id follows. None of them skips a final snapshot or a protection.
COMMANDS = {
    "instance": "ec2 terminate-instances --instance-ids",
    "vpc-endpoint": _ENDPOINT,
    "guardduty-endpoint": _ENDPOINT,
    "nat-gateway": "ec2 delete-nat-gateway --nat-gateway-id",
    "transit-gateway-attachment": (
        "ec2 delete-transit-gateway-vpc-attachment --transit-gateway-attachment-id"
    ),
    "client-vpn": "ec2 delete-client-vpn-endpoint --client-vpn-endpoint-id",
    "instance-connect-endpoint": (
        "ec2 delete-instance-connect-endpoint --instance-connect-endpoint-id"
    ),
    "lambda": "lambda delete-function --function-name",
    "lambda-version": "lambda delete-function --function-name",
    "lambda-event-source": "lambda delete-event-source-mapping --uuid",
    "load-balancer": "elbv2 delete-load-balancer --load-balancer-arn",
    "classic-load-balancer": "elb delete-load-balancer --load-balancer-name",
    "rds-instance": "rds delete-db-instance --db-instance-identifier",
    "rds-cluster": "rds delete-db-cluster --db-cluster-identifier",
    "rds-proxy": "rds delete-db-proxy --db-proxy-name",
    "rds-proxy-endpoint": "rds delete-db-proxy-endpoint --db-proxy-endpoint-name",
    "elasticache-cluster": "elasticache delete-cache-cluster --cache-cluster-id",
    "elasticache-replication-group": "elasticache delete-replication-group --replication-group-id",
    "elasticache-serverless": "elasticache delete-serverless-cache --serverless-cache-name",
    "memorydb": "memorydb delete-cluster --cluster-name",
    "dax": "dax delete-cluster --cluster-name",
    "redshift": "redshift delete-cluster --cluster-identifier",
    "redshift-endpoint": "redshift delete-endpoint-access --endpoint-name",
    "redshift-serverless": "redshift-serverless delete-workgroup --workgroup-name",
    "redshift-serverless-endpoint": "redshift-serverless delete-endpoint-access --endpoint-name",
    "opensearch": "opensearch delete-domain --domain-name",
    "efs-mount-target": "efs delete-mount-target --mount-target-id",
    "fsx": "fsx delete-file-system --file-system-id",
    "dms": "dms delete-replication-instance --replication-instance-arn",
    "dms-serverless": "dms delete-replication-config --replication-config-arn",
    "eks-cluster": "eks delete-cluster --name",
    "emr-cluster": "emr terminate-clusters --cluster-ids",
    "msk-cluster": "kafka delete-cluster --cluster-arn",
    "mq-broker": "mq delete-broker --broker-id",
    "resolver-endpoint": "route53resolver delete-resolver-endpoint --resolver-endpoint-id",
    "directory": "ds delete-directory --directory-id",
    "firehose-stream": "firehose delete-delivery-stream --delivery-stream-name",
    GROUP_KIND: "ec2 delete-security-group --group-id",
    "subnet": "ec2 delete-subnet --subnet-id",
    "route-table": "ec2 delete-route-table --route-table-id",
    "network-acl": "ec2 delete-network-acl --network-acl-id",
    "egress-only-gateway": (
        "ec2 delete-egress-only-internet-gateway --egress-only-internet-gateway-id"
    ),
    "internet-gateway": "ec2 detach-internet-gateway --vpc-id {vpc} --internet-gateway-id",
    "vpn-gateway": "ec2 detach-vpn-gateway --vpc-id {vpc} --vpn-gateway-id",
    "group-association": "ec2 disassociate-security-group-vpc --vpc-id {vpc} --group-id",
}

HOLDS_DATA = (
    *("rds-instance", "rds-cluster", "redshift", "opensearch", "fsx", "memorydb"),
    *("msk-cluster", "mq-broker", "directory"),
)

# The tags that say what made a resource, the most specific first. A key that ends in a slash is
# followed by the name.
OWNER_TAGS = {
    "aws:autoscaling:groupName": "Auto Scaling group",
    "kubernetes.io/service-name": "Kubernetes service",
    "service.k8s.aws/stack": "Kubernetes service",
    "ingress.k8s.aws/stack": "Kubernetes ingress",
    "karpenter.sh/nodepool": "Karpenter node pool",
    "elbv2.k8s.aws/cluster": "Kubernetes cluster",
    "aws:eks:cluster-name": "Kubernetes cluster",
    "cluster.k8s.amazonaws.com/name": "Kubernetes cluster",
    "kubernetes.io/cluster/": "Kubernetes cluster",
    "aws:ecs:clusterName": "ECS cluster",
    "ManagedByAmazonSageMakerResource": "SageMaker",
    STACK: "CloudFormation stack",
}

# These ENIs have no group, so no service has been asked about them.
WITHOUT_GROUPS = {
    "nat-gateway": re.compile(r"Interface for NAT Gateway (nat-\w+)"),
    "transit-gateway-attachment": re.compile(r"Network Interface for .* (tgw-attach-\w+)"),
    "load-balancer": re.compile(r"ELB ((?:net|gwy)/[\w-]+/\w+)"),
}


class Describer:
    """For one VPC."""

    def __init__(self, target: Target, partition: str, vpc_id: str) -> None:
        self._target, self._partition, self._vpc_id = target, partition, vpc_id

    def named(self, kind: str, id: str, tags: Tags, name: str = "", account: str = "") -> Blocker:
        owner = _owner(tags) or f"account {account or self._target.account}"
        command = self._aws(COMMANDS[kind], id) if kind in COMMANDS else ""
        advice = "its data goes with it" if kind in HOLDS_DATA else ""
        return Blocker(kind, id, name or tags.get("Name", ""), (), (), owner, command, advice)

    def group(self, group: Group) -> Blocker:
        return self.named(GROUP_KIND, group.id, group.tags, group.name, group.owner)

    def endpoint(self, endpoint: Endpoint) -> Blocker:
        kind = "guardduty-endpoint" if endpoint.made_by_guardduty else "vpc-endpoint"
        blocker = self.named(kind, endpoint.id, endpoint.tags, endpoint.service)
        if endpoint.requester_managed:
            advice = "another service made it, so delete the resource behind it"
            blocker = replace(blocker, command="", advice=advice)
        return replace(blocker, going=endpoint.going)

    def behind(
        self,
        enis: Sequence[Eni],
        holders: Iterable[Holder],
        endpoints: Iterable[Endpoint],
        nat_gateways: Mapping[str, Blocker],
    ) -> Iterator[Blocker]:
        """The resources that these ENIs belong to. Lambda's may belong to several."""
        by_eni = index(holders, lambda holder: holder.enis)
        endpoint_of = {eni_id: endpoint for endpoint in endpoints for eni_id in endpoint.enis}

        def owners(eni: Eni) -> list[Blocker]:
            known = by_eni.get(eni.id, [])
            if eni.id in endpoint_of and all(
                holder.id == endpoint_of[eni.id].id for holder in known
            ):
                return [self.endpoint(endpoint_of[eni.id])]
            found = [self._holder(holder, eni) for holder in known] or [self._unasked(eni)]
            return [nat_gateways.get(it.id, it) for it in found]

        pairs = ((blocker, eni) for eni in enis for blocker in owners(eni))
        for same in index(pairs, lambda pair: [(pair[0].kind, pair[0].id)]).values():
            own = [eni for _, eni in same]
            addresses = tuple(eni.public_ip for eni in own if eni.public_ip)
            yield replace(same[0][0], enis=tuple(eni.id for eni in own), public_ips=addresses)

    def _holder(self, holder: Holder, eni: Eni) -> Blocker:
        if holder.state in (HolderState.LEAVING, HolderState.DRAINING):
            blocker = self.named(holder.kind, holder.id, holder.tags, holder.name)
            return replace(blocker, command="", advice=holder.reason, going=True)
        if eni.instance_id and instance_id(holder):
            return self.named("instance", eni.instance_id, holder.tags)
        if holder.id == eni.id and holder.aliases and holder.aliases[0].startswith("fs-"):
            return self.named("fsx", holder.aliases[0], holder.tags)
        blocker = self.named(holder.kind, holder.id, holder.tags, holder.name, eni.owner)
        if holder.kind == "ecs-service" and (cluster := holder.tags.get("aws:ecs:clusterName")):
            command = self._aws("ecs delete-service --force --service", holder.id)
            return replace(blocker, command=f"{command} --cluster {shlex.quote(cluster)}")
        if holder.id != eni.id:
            return blocker if blocker.command else replace(blocker, advice=f"delete {holder}")
        if eni.owner != self._target.account:
            return replace(blocker, command="", advice=f"ask account {eni.owner} to delete it")
        if eni.detached and not eni.operator:
            return replace(blocker, command=self._aws(_ENI, eni.id), advice="")
        advice = "delete what made it; its CreateNetworkInterface event in CloudTrail says what"
        if not holder.kind.endswith(("-eni", "network-interface")):
            advice = f"stop or delete the {holder.kind} that has this ENI"
        return replace(blocker, command="", advice=advice)

    def _unasked(self, eni: Eni) -> Blocker:
        for kind, pattern in () if eni.groups else WITHOUT_GROUPS.items():
            if not (found := pattern.fullmatch(eni.description)):
                continue
            id = found[1]
            if kind == "load-balancer":
                place = f"{self._partition}:elasticloadbalancing:{self._target.region}:{eni.owner}"
                id = f"arn:{place}:loadbalancer/{id}"
            return self.named(kind, id, {}, account=eni.owner)
        return self._holder(ownerless.unknown(eni), eni)

    def _aws(self, command: str, id: str) -> str:
        words = command.format(vpc=self._vpc_id).split()
        return shlex.join(["aws", *words, id, "--region", self._target.region])


def _owner(tags: Tags) -> str:
    if tags.get("GuardDutyManaged") == "true":
        return "GuardDuty"
    for wanted, owner in OWNER_TAGS.items():
        for key, value in sorted(tags.items()):
            if key == wanted or (wanted.endswith("/") and key.startswith(wanted)):
                return f"{owner} {key.removeprefix(wanted) or value}"
    return ""

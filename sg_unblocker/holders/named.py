"""The holders that are told by a signature, and the ENIs that such a holder has left behind."""

from collections.abc import Sequence
from dataclasses import replace

from sg_unblocker.aws.batching import in_parallel
from sg_unblocker.aws.errors import AwsError, ServiceMissing, iam_action, understood
from sg_unblocker.aws.reader import Reader
from sg_unblocker.holders import ownerless, signatures
from sg_unblocker.holders.reads import Read
from sg_unblocker.model.holder import FailedScan, Holder
from sg_unblocker.model.index import index
from sg_unblocker.model.network import Eni

# For the kinds whose ENIs name their resource: the listing of every such name. A hash in each
# path keeps an item that lacks its name, which a plain projection would drop.
LISTINGS = {
    "directory": ("ds", Read("DescribeDirectories", "DirectoryDescriptions[].{id: DirectoryId}")),
    "eks-cluster": ("eks", Read("ListClusters", "clusters[].{id: @}")),
    "mq-broker": ("mq", Read("ListBrokers", "BrokerSummaries[].{id: BrokerId}")),
    "msk-cluster": ("kafka", Read("ListClustersV2", "ClusterInfoList[].{id: ClusterArn}")),
    "msk-connector": ("kafkaconnect", Read("ListConnectors", "connectors[].{id: connectorName}")),
    "resolver-endpoint": (
        "route53resolver",
        Read("ListResolverEndpoints", "ResolverEndpoints[].{id: Id}"),
    ),
}
ACTIONS = tuple(iam_action(service, read.operation) for service, read in LISTINGS.values())


def _may_be_left_over(eni: Eni) -> bool:
    """Anyone can write a description, so something else must say that AWS made the ENI."""
    return eni.detached and not eni.operator and bool(eni.requester_managed or eni.requester_id)


def find_named(reader: Reader, enis: Sequence[Eni]) -> tuple[list[Holder], list[FailedScan]]:
    """A service is asked only about detached ENIs, whose resource may be gone."""
    holders, detached = [], []
    for eni in enis:
        holder = signatures.named(eni)
        if holder and holder.kind in LISTINGS and holder.id != eni.id and _may_be_left_over(eni):
            detached.append((holder, eni))
        elif holder:
            holders.append(holder)
    by_kind, failed = index(detached, lambda pair: [pair[0].kind]), []

    def confirm(kind: str) -> list[Holder]:
        (service, read), pairs = LISTINGS[kind], by_kind[kind]
        try:
            with understood(kind):
                existing = {item["id"].lower() for item in read.send(reader, service, {})}
        except ServiceMissing:
            return [holder for holder, _ in pairs]
        except AwsError as error:
            failed.append(ownerless.in_doubt(kind, error, [eni for _, eni in pairs]))
            return []
        return [
            replace(holder, way_out=signatures.BY_KIND[kind].way_out)
            if holder.id.lower() in existing
            else ownerless.leftover(eni, f"it was made for {holder}, which is gone")
            for holder, eni in pairs
        ]

    return holders + [it for found in in_parallel(confirm, by_kind) for it in found], failed

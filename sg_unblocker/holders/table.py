"""Every kind of holder that we ask a service about. A new one is a module and a line here."""

from collections.abc import Mapping

from sg_unblocker.holders.kind import Kind, Scan
from sg_unblocker.holders.services import (
    agentcore,
    balancers,
    caches,
    dms,
    efs,
    endpoints,
    functions,
    interfaces,
    opensearch,
    rds,
    redshift,
)

KINDS: Mapping[str, Kind] = {
    kind.name: kind
    for kind in (
        interfaces.NETWORK_INTERFACE,
        endpoints.VPC_ENDPOINT,
        functions.LAMBDA,
        balancers.LOAD_BALANCER,
        balancers.CLASSIC_LOAD_BALANCER,
        rds.INSTANCE,
        rds.CLUSTER,
        rds.PROXY,
        caches.CLUSTER,
        caches.REPLICATION_GROUP,
        caches.SERVERLESS,
        caches.MEMORYDB,
        caches.DAX,
        redshift.CLUSTER,
        redshift.WORKGROUP,
        opensearch.DOMAIN,
        efs.MOUNT_TARGET,
        dms.INSTANCE,
        endpoints.CLIENT_VPN,
        endpoints.INSTANCE_CONNECT_ENDPOINT,
    )
}

SCANS: tuple[Scan, ...] = (
    *KINDS.values(),
    interfaces.FSX,
    rds.PROXY_ENDPOINT,
    redshift.CLUSTER_ENDPOINT,
    redshift.WORKGROUP_ENDPOINT,
    dms.SERVERLESS,
    dms.INSTANCE_PROFILE,
    agentcore.AGENTCORE,
)

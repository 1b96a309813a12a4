"""One resource of each editable kind, with settings that a careless edit would reset or set off."""

from sg_unblocker.sandbox import services

QUEUED = {"queued": {"EngineVersion": "99"}}
TRAPS = {
    "load-balancer": {
        "settings": {
            "Type": "network",
            "EnforceSecurityGroupInboundRulesOnPrivateLinkTraffic": "off",
        }
    },
    "rds-instance": QUEUED,
    "rds-cluster": QUEUED,
    "elasticache-cluster": QUEUED,
    "elasticache-replication-group": QUEUED,
    "dms": QUEUED,
    "opensearch": {"settings": {"EgressEnabled": True}},
    "instance-connect-endpoint": {"settings": {"PreserveClientIp": True}},
}


def example(net, kind, groups, tags=None, name="example"):
    """Returns the id that the resource's holder has."""
    if kind == "network-interface":
        return net.enis_of(net.instance(groups, tags))[0]
    if kind == "vpc-endpoint":
        return net.endpoint(groups, tags)
    if kind == "lambda":
        return net.function(name, groups, tags, environment={"TOKEN": "hunter2"}, ipv6=True)
    return services.create(net, kind, name, groups, tags, **TRAPS.get(kind, {}))

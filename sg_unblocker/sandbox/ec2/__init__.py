"""EC2, answered wholly by the sandbox. Importing a module registers its handlers."""

from sg_unblocker.sandbox.ec2 import (
    associations,
    endpoints,
    gateways,
    groups,
    instances,
    interfaces,
    peerings,
    rules,
    tags,
    templates,
    vpcs,
)

__all__ = [
    "associations",
    "endpoints",
    "gateways",
    "groups",
    "instances",
    "interfaces",
    "peerings",
    "rules",
    "tags",
    "templates",
    "vpcs",
]

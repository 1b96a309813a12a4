"""How each owner's ENIs look in DescribeNetworkInterfaces, after responses recorded from AWS."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Shape:
    """Text may hold {name}, {account}, {region}, {hex} and {uuid}."""

    description: str = ""
    type: str = "interface"
    requester_managed: bool = False
    requester_id: str | None = None
    attached_to: str | None = None
    """The attachment's InstanceOwnerId. With `amazon-aws`, its id starts `ela-attach-`."""
    in_use: bool = True
    has_groups: bool = True


_AWS, _OWN = "amazon-aws", "{account}"
_ROLE = "AROA5SANDBOX5EXAMPLE5"

SHAPES = {
    "plain": Shape(in_use=False),
    "cni": Shape("aws-K8S-{name}", in_use=False),
    "branch": Shape("aws-k8s-branch-eni", "branch", False, "285275063451"),
    "lambda": Shape("AWS Lambda VPC ENI-{name}-{uuid}", "lambda", False, f"{_ROLE}:{_OWN}", _AWS),
    "old-lambda": Shape("AWS Lambda VPC ENI: {uuid}", requester_id=_ROLE + ":{name}", in_use=False),
    "endpoint": Shape("VPC Endpoint Interface {name}", "vpc_endpoint", True, _OWN, _AWS),
    "rds": Shape("RDSNetworkInterface", "interface", True, "amazon-rds", "amazon-rds"),
    "elb": Shape("ELB {name}", "interface", True, _OWN, "amazon-elb"),
    "alb": Shape("ELB app/{name}/{hex}", "interface", True, "amazon-elb", "amazon-elb"),
    "nlb": Shape("ELB net/{name}/{hex}", "network_load_balancer", True, _OWN, _AWS),
    "efs": Shape("EFS mount target for fs-0{hex} (fsmt-0{hex})", "efs", True, _OWN, _AWS),
    "ecs": Shape("arn:aws:ecs:{region}:{account}:attachment/{uuid}", "interface", True, _OWN, _OWN),
    "eks": Shape("Amazon EKS {name}", "interface", True, _OWN, _OWN),
    "directory": Shape(
        "AWS created network interface for directory d-{hex:.10}", "interface", True, _OWN, _OWN
    ),
    "nat": Shape(
        "Interface for NAT Gateway nat-0{hex}", "nat_gateway", True, _OWN, _AWS, has_groups=False
    ),
    "transit-gateway": Shape(
        "Network Interface for Transit Gateway Attachment tgw-attach-0{hex}",
        "transit_gateway",
        requester_id=_OWN,
        attached_to=_AWS,
        has_groups=False,
    ),
    "agentcore": Shape("", "agentic_ai", True, _OWN, _AWS),
    "unknown": Shape("", "not_invented_yet", True, _OWN, _AWS),
}

"""Load balancers. A change shows at once, with no busy state, and the ENIs follow."""

from typing import ClassVar

from sg_unblocker.sandbox.calls import AwsError, Call, Json
from sg_unblocker.sandbox.ec2.shapes import SHAPES, Shape
from sg_unblocker.sandbox.ec2.tags import tag_list
from sg_unblocker.sandbox.listing import Paging
from sg_unblocker.sandbox.network import Network
from sg_unblocker.sandbox.services.handlers import describes, modifies
from sg_unblocker.sandbox.services.resources import Resource
from sg_unblocker.sandbox.world import Region, handles

ENFORCE = "EnforceSecurityGroupInboundRulesOnPrivateLinkTraffic"
_PAGING = Paging("Marker", "NextMarker", "PageSize", least=1, most=400, default=400)
_MAX_TAGGED = 20


class Balancer(Resource, kind="load-balancer"):
    """An application load balancer; with `settings={"Type": "network"}`, a network one."""

    missing = "LoadBalancerNotFound"
    arn_form = ("elasticloadbalancing", "loadbalancer/app/{name}/{hex}")
    id_form = "{arn}"
    defaults: ClassVar[Json] = {"Type": "application"}
    ready, changing = "active", None
    wrong_state, bad_group = "InvalidConfigurationRequest", "InvalidSecurityGroup"

    @classmethod
    def arn_path(cls, settings: Json) -> str:
        path = cls.arn_form[1]
        return path.replace("/app/", "/net/") if settings["Type"] == "network" else path

    def build(self, net: Network) -> None:
        shape = SHAPES["nlb" if self.settings["Type"] == "network" else "alb"]
        description = "ELB " + self.arn.split("loadbalancer/", 1)[1]
        for subnet_id in self.subnet_ids:
            self.add_eni(net.store, subnet_id, shape, description=description)

    def render(self, region: Region) -> Json:
        return self.settings | {
            "LoadBalancerArn": self.arn,
            "LoadBalancerName": self.name,
            "VpcId": self.vpc_id,
            "State": {"Code": self.status},
            "SecurityGroups": sorted(self.groups),
        }


class ClassicBalancer(Resource, kind="classic-load-balancer"):
    missing = "LoadBalancerNotFound"
    arn_form = ("elasticloadbalancing", "loadbalancer/{name}")
    shape: ClassVar[Shape | None] = SHAPES["elb"]
    changing = None
    bad_group = "InvalidSecurityGroup"

    def render(self, region: Region) -> Json:
        return {
            "LoadBalancerName": self.name,
            "VPCId": self.vpc_id,
            "Subnets": self.subnet_ids,
            "SecurityGroups": sorted(self.groups),
        }


def _enforcement(balancer: Resource, sent: Json) -> Json:
    if balancer.settings["Type"] == "network":
        return {ENFORCE: "on"} | sent if ENFORCE in balancer.settings else sent
    if ENFORCE in sent:
        raise AwsError("InvalidConfigurationRequest", f"{ENFORCE} is for network load balancers")
    return sent


def _tag_descriptions(region: Region, kind: type[Resource], ids: list[str], key: str) -> Json:
    if len(ids) > _MAX_TAGGED:
        raise AwsError("ValidationError", f"At most {_MAX_TAGGED} can be described at once")
    return {"TagDescriptions": [{key: id, "Tags": tag_list(region[kind][id])} for id in ids]}


@handles("elbv2", "DescribeTags")
def describe_tags(region: Region, call: Call) -> Json:
    return _tag_descriptions(region, Balancer, call["ResourceArns"], "ResourceArn")


@handles("elb", "DescribeTags")
def describe_classic_tags(region: Region, call: Call) -> Json:
    return _tag_descriptions(region, ClassicBalancer, call["LoadBalancerNames"], "LoadBalancerName")


@handles("elbv2", "DescribeLoadBalancerAttributes")
def describe_attributes(region: Region, call: Call) -> Json:
    protected = region[Balancer][call["LoadBalancerArn"]].protected
    return {"Attributes": [{"Key": "deletion_protection.enabled", "Value": str(protected).lower()}]}


_DESCRIBE = "DescribeLoadBalancers"
describes(Balancer, "elbv2", _DESCRIBE, "LoadBalancers", "LoadBalancerArns", _PAGING)
modifies(Balancer, "elbv2", "SetSecurityGroups", "LoadBalancerArn", "SecurityGroups", _enforcement)
describes(
    ClassicBalancer, "elb", _DESCRIBE, "LoadBalancerDescriptions", "LoadBalancerNames", _PAGING
)
modifies(
    ClassicBalancer,
    "elb",
    "ApplySecurityGroupsToLoadBalancer",
    "LoadBalancerName",
    "SecurityGroups",
)

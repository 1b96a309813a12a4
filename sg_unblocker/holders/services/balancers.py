"""Load balancers. Their ENIs' descriptions name them."""

from dataclasses import replace

from sg_unblocker.aws.ec2 import tags_of
from sg_unblocker.aws.reader import Json, Reader
from sg_unblocker.holders.hints import described
from sg_unblocker.holders.resource import Edit, Listing, Lookup, Resource, editable
from sg_unblocker.model.holder import Holder

ENFORCE = "EnforceSecurityGroupInboundRulesOnPrivateLinkTraffic"
BALANCERS = Listing("elbv2", "DescribeLoadBalancers", "LoadBalancers", "LoadBalancerArns[]")


def _with_description(item: Json) -> Json:
    return {**item, "Eni": "ELB " + item.get("LoadBalancerArn", "").partition(":loadbalancer/")[2]}


def _tags(reader: Reader, service: str, **params: list[str]) -> dict[str, str]:
    described_tags = reader.get(service, "DescribeTags", **params)["TagDescriptions"]
    return tags_of(tag for entry in described_tags for tag in entry.get("Tags", ()))


def _details(reader: Reader, holder: Holder, _item: Json) -> Holder:
    answer = reader.get("elbv2", "DescribeLoadBalancerAttributes", LoadBalancerArn=holder.id)
    return replace(
        holder,
        aliases=(holder.name,),
        tags=_tags(reader, "elbv2", ResourceArns=[holder.id]),
        deletion_protection=tags_of(answer["Attributes"]).get("deletion_protection.enabled")
        == "true",
    )


def _classic_details(reader: Reader, holder: Holder, _item: Json) -> Holder:
    return replace(holder, tags=_tags(reader, "elb", LoadBalancerNames=[holder.id]))


LOAD_BALANCER = editable(
    Resource(
        kind="load-balancer",
        source=Lookup(
            lambda reader, enis: [*map(_with_description, BALANCERS.every(reader, enis))],
            BALANCERS.one,
            BALANCERS.actions,
        ),
        claims=described(r"ELB (app|net)/"),
        cleans_up=True,
        settles_in=15,
        ready=("active", "active_impaired"),
        details=_details,
        detail_actions=(
            "elasticloadbalancing:DescribeLoadBalancerAttributes",
            "elasticloadbalancing:DescribeTags",
        ),
        anonymous_enis=False,
        id="LoadBalancerArn",
        groups="SecurityGroups",
        status="State.Code",
        name="LoadBalancerName",
        vpc="VpcId",
        enis="[Eni]",
        resend={ENFORCE: f"Type == 'network' && {ENFORCE} || `null`"},
    ),
    Edit("elbv2", "SetSecurityGroups", "LoadBalancerArn", "SecurityGroups"),
    covers="Application and Network Load Balancers",
    write_actions=("elasticloadbalancing:SetSecurityGroups",),
)

CLASSIC_LOAD_BALANCER = editable(
    Resource(
        kind="classic-load-balancer",
        source=Listing(
            "elb", "DescribeLoadBalancers", "LoadBalancerDescriptions", "LoadBalancerNames[]"
        ),
        claims=described(r"ELB [^/]+$"),
        cleans_up=True,
        settles_in=15,
        details=_classic_details,
        detail_actions=("elasticloadbalancing:DescribeTags",),
        anonymous_enis=False,
        id="LoadBalancerName",
        groups="SecurityGroups",
        status="'available'",  # It has none.
        vpc="VPCId",
        enis="[join('', ['ELB ', LoadBalancerName])]",
    ),
    Edit("elb", "ApplySecurityGroupsToLoadBalancer", "LoadBalancerName", "SecurityGroups"),
    covers="Classic Load Balancers",
    write_actions=("elasticloadbalancing:ApplySecurityGroupsToLoadBalancer",),
)

"""OpenSearch domains. Their ENIs name them, and so do the detached spares that they keep."""

from collections.abc import Iterable, Sequence

from sg_unblocker.aws.batching import chunks
from sg_unblocker.aws.call import Call
from sg_unblocker.aws.reader import Json, Reader
from sg_unblocker.holders.calls import at_least_one
from sg_unblocker.holders.hints import described
from sg_unblocker.holders.resource import Lookup, Resource, editable, tags_by_arn
from sg_unblocker.model.holder import Holder
from sg_unblocker.model.network import Eni

DOMAINS_PER_CALL = 5


def _described(reader: Reader, names: Iterable[str]) -> list[Json]:
    """A name that no domain has is left out of the answer."""
    return [
        domain
        for some in chunks(names, DOMAINS_PER_CALL)
        for domain in reader.get("opensearch", "DescribeDomains", DomainNames=list(some))[
            "DomainStatusList"
        ]
    ]


def _domains(reader: Reader, _enis: Sequence[Eni]) -> list[Json]:
    listed = reader.get("opensearch", "ListDomainNames").get("DomainNames", ())
    return _described(reader, (domain["DomainName"] for domain in listed))


def _change(holder: Holder, groups: Sequence[str]) -> Call:
    options = {**holder.settings, "SecurityGroupIds": at_least_one(groups)}
    return Call(
        "opensearch", "UpdateDomainConfig", {"DomainName": holder.id, "VPCOptions": options}
    )


DOMAIN = editable(
    Resource(
        kind="opensearch",
        source=Lookup(
            _domains,
            lambda reader, name: _described(reader, [name]),
            ("es:DescribeDomains", "es:ListDomainNames"),
        ),
        claims=described("ES "),
        settles_in=30 * 60,
        caution="OpenSearch applies the change as a blue/green deployment, which can take hours",
        ready=("active",),
        details=tags_by_arn("opensearch", "ListTags", "ARN"),
        detail_actions=("es:ListTags",),
        anonymous_enis=False,
        id="DomainName",
        groups="VPCOptions.SecurityGroupIds",
        status="(Deleted && 'deleting') || ((Processing || UpgradeProcessing) && 'modifying')"
        " || DomainProcessingStatus || 'active'",
        arn="ARN",
        vpc="VPCOptions.VPCId",
        enis="[join('', ['ES ', DomainName])]",
        resend={"SubnetIds": "VPCOptions.SubnetIds", "EgressEnabled": "VPCOptions.EgressEnabled"},
    ),
    _change,
    covers="OpenSearch and Elasticsearch domains",
    write_actions=(
        "es:UpdateDomainConfig",
        "ec2:DescribeSecurityGroups",
        "ec2:DescribeSubnets",
        "ec2:DescribeVpcs",
    ),
)

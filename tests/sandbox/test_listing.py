import pytest


def by(name, *values):
    return {"Name": name, "Values": list(values)}


def names(ec2, *filters):
    found = ec2.describe_security_groups(Filters=filters)["SecurityGroups"]
    return {group["GroupName"] for group in found}


def test_values_are_ored_and_filters_are_anded(net, ec2):
    target = net.group("target", tags={"team": "blue"})
    net.allow(net.group("in"), target)
    net.allow(net.group("out"), target, egress=True)
    inbound = by("ip-permission.group-id", target)
    outbound = by("egress.ip-permission.group-id", target)
    assert names(ec2, inbound) == {"in"}
    assert names(ec2, outbound) == {"out"}
    assert names(ec2, inbound, outbound) == set()
    assert names(ec2, by("group-id", target, "sg-12345678")) == {"target"}
    assert names(ec2, by("group-name", "in", "o*")) == {"in", "out"}
    assert names(ec2, by("group-name", r"o\*")) == set()
    assert names(ec2, by("tag:team", "blue"), by("tag-key", "team")) == {"target"}


@pytest.mark.parametrize(
    ("params", "code"),
    [
        ({"Filters": [by("group-id", *map(str, range(201)))]}, "FilterLimitExceeded"),
        ({"Filters": [by("referenced-group-id", "x")]}, "InvalidParameterValue"),
        ({"NetworkInterfaceIds": ["eni-1"], "MaxResults": 5}, "InvalidParameterCombination"),
        ({"NetworkInterfaceIds": ["eni-1"]}, "InvalidNetworkInterfaceID.NotFound"),
        ({"MaxResults": 1001}, "InvalidParameterValue"),
        ({"NextToken": "made-up"}, "InvalidParameterValue"),
    ],
)
def test_listing_refusals(ec2, refused, params, code):
    with refused(code):
        ec2.describe_network_interfaces(**params)


@pytest.mark.parametrize(("forced", "sizes"), [(None, [5, 2]), (3, [0, 3, 3, 1])])
def test_pages_cover_everything_once(aws, net, connect, forced, sizes):
    enis = [net.eni(net.default_group) for _ in range(7)]
    aws.page_size = forced
    paginator = connect().get_paginator("describe_network_interfaces")
    pages = [page["NetworkInterfaces"] for page in paginator.paginate(MaxResults=5)]
    assert [len(page) for page in pages] == sizes
    assert {eni["NetworkInterfaceId"] for page in pages for eni in page} == set(enis)


def test_without_a_template_only_latest_and_default_versions_are_listed(net, ec2, refused):
    template = net.launch_template("t", *(net.group(name) for name in "abc"))

    def numbers(**params):
        versions = ec2.describe_launch_template_versions(**params)["LaunchTemplateVersions"]
        return [version["VersionNumber"] for version in versions]

    assert numbers(Versions=["$Latest", "$Default"]) == [1, 3]
    assert numbers(LaunchTemplateId=template) == [1, 2, 3]
    with refused("MissingParameter"):
        numbers(Versions=["2"])


def test_markup_in_a_tag_comes_back_unchanged(net, ec2):
    tags = [{"Key": "a.b <c>", "Value": "</value> & é"}]
    ec2.create_tags(Resources=[net.default_group], Tags=tags)
    assert ec2.describe_security_groups()["SecurityGroups"][0]["Tags"] == tags

"""Where the groups are looked for, and what is said when they cannot be."""

from tests.tfplan.plans import checks, group_change, plan_of, report, resource

OTHER = "210987654321"


def test_each_account_and_region_is_read_once_even_with_no_region_set(tool, aws, monkeypatch):
    monkeypatch.delenv("AWS_REGION")
    monkeypatch.delenv("AWS_DEFAULT_REGION")
    resources = []
    for net in (aws.network(), aws.network(region="eu-west-1"), aws.network(OTHER)):
        for name in ("held", "free"):
            address = f"aws_security_group.{name}[{len(resources)}]"
            resources.append(group_change(net, net.group(name), address=address))
        net.instance(net.groups()["held"])

    assert checks(tool, *resources) == ["still-held"] * 3
    listings = [call for call in aws.calls if call.action == "DescribeSecurityGroups"]
    assert len(listings) == len({(call.account, call.region) for call in listings}) == 3


def test_without_an_arn_the_options_say_where_to_look(tool, aws):
    net = aws.network(OTHER, "eu-west-1")
    plan = plan_of(group_change(net, net.group("web"), arn=None))

    assert report(tool, plan)["findings"][0]["effect"] == "unknown"
    assert report(tool, plan, "--account", OTHER, "--region", "eu-west-1")["findings"] == []


def test_an_account_out_of_reach_is_unknown_and_the_others_are_still_checked(tool, aws, net):
    far = aws.network(OTHER)
    aws.deny_role(OTHER)
    net.instance(web := net.group("web"))
    plan = plan_of(
        group_change(net, web),
        group_change(far, far.group("far"), address="aws_security_group.far"),
    )

    held, unknown = report(tool, plan)["findings"]

    assert (held["effect"], unknown["effect"]) == ("hangs", "unknown")
    assert OTHER in unknown["problem"]
    assert "sts:AssumeRole" in unknown["problem"]


def test_a_group_that_aws_does_not_show_is_unknown(tool, net):
    assert checks(tool, group_change(net, "sg-0123456789abcdef0")) == ["unchecked"]


def test_a_failed_scan_is_unknown(tool, aws, net):
    net.function("api", web := net.group("web"))
    aws.deny("ListFunctions")

    [finding] = report(tool, plan_of(group_change(net, web)))["findings"]

    assert finding["effect"] == "unknown"
    assert "lambda:ListFunctions" in finding["involved"][0]["what"]


def test_a_plan_that_deletes_no_group_needs_no_credentials(tool, aws, net, monkeypatch):
    for name in ("ACCESS_KEY_ID", "SECRET_ACCESS_KEY", "REGION", "DEFAULT_REGION"):
        monkeypatch.delenv(f"AWS_{name}")
    web = net.group("web")
    read = group_change(net, web, address="aws_security_group.read") | {"mode": "data"}
    new = resource("aws_security_group.new", "create", None, {"name": "new"})

    assert checks(tool, group_change(net, web, "forget"), read, new) == []
    assert not aws.calls

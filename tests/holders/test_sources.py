"""Sources that fail, are skipped or are not in the region, and the groups that services own."""

import pytest
from botocore.exceptions import ConnectTimeoutError, EndpointConnectionError, ProxyConnectionError

from sg_unblocker.config import LATENT_SOURCES
from sg_unblocker.sandbox import services
from sg_unblocker.sandbox.calls import AwsError
from tests.support import DELETE

pytestmark = pytest.mark.usefixtures("every_source")

NO_CODEBUILD = "ca-west-1"
UNREACHABLE = [
    EndpointConnectionError(endpoint_url="codebuild"),
    ProxyConnectionError(proxy_url="proxy"),
    ConnectTimeoutError(endpoint_url="codebuild"),
    AwsError("502", "Bad Gateway", 502),
]


def cut_off(aws, service, error):
    tries = []

    def hook(call):
        if call.service == service:
            tries.append(call.action)
            raise error

    aws.before_call(hook)
    return tries


@pytest.mark.parametrize("error", UNREACHABLE, ids=lambda error: type(error).__name__)
def test_a_service_that_the_region_lacks_is_skipped_after_one_try(aws, tool, error):
    group = aws.network(region=NO_CODEBUILD).group("web")
    tries = cut_off(aws, "codebuild", error)

    plan = tool.plan(group, "--region", NO_CODEBUILD)

    assert (plan["verdict"], plan["unchecked"]) == ("proceed", [])
    assert {*LATENT_SOURCES} - {*plan["checked"]} == {"codebuild-project", "codebuild-fleet"}
    assert sorted(tries) == ["ListFleets", "ListProjects"]


def test_a_service_that_the_region_has_must_answer(aws, tool, web):
    cut_off(aws, "pipes", UNREACHABLE[1])
    assert [scan["source"] for scan in tool.plan(web)["unchecked"]] == ["pipe"]


def test_a_service_that_came_to_a_region_after_botocores_list_is_searched(aws, tool):
    net = aws.network(region=NO_CODEBUILD)
    group = net.group("web")
    services.refer(net, "codebuild-project", "build", group)
    assert tool("plan", group, "--region", NO_CODEBUILD).code == 3


@pytest.mark.parametrize(
    ("action", "code", "message"),
    [
        ("codebuild:ListFleets", "InvalidInputException", "Unknown operation ListFleets"),
        (
            "lambda:ListCapacityProviders",
            "AccessDeniedException",
            "Unable to determine service/operation name to be authorized",
        ),
    ],
)
def test_a_call_that_the_region_lacks_is_skipped(aws, tool, web, action, code, message):
    aws.fail(action, code, times=None, message=message)
    assert tool("plan", web).code == tool("doctor").code == 0


def test_a_source_that_keeps_failing_can_be_skipped_and_every_report_says_so(aws, net, tool, web):
    aws.fail("glue:*", "GlueEncryptionException", times=None)
    net.tag(web, DELETE)
    tool.sweep()
    assert net.exists(web)
    assert "add glue-connection to policy.skip_sources" in tool("plan", web).out

    tool.policy(policy={"skip_sources": ["glue-connection"]})
    aws.clear_calls()
    for result in (tool("plan", web), tool("audit")):
        assert result.code == 0
        assert "Skipped, as policy.skip_sources says: glue-connection" in result.out
    assert tool.plan(web)["skipped"] == ["glue-connection"]
    assert tool("audit", "--format", "json").json["skipped"] == ["glue-connection"]
    aws.clock.advance(3600)
    tool.sweep()

    assert not net.exists(web)
    assert "glue" not in {call.service for call in aws.calls}


def test_a_misspelt_source_is_bad_usage(tool, aws, web):
    tool.policy(policy={"skip_sources": ["glue-conection"]})
    result = tool("plan", web)
    assert (result.code, aws.calls) == (2, [])
    assert "did you mean glue-connection?" in result.err


def test_a_role_that_lacks_several_sources_gets_one_refusal_with_every_action(aws, tool, web):
    aws.deny("pipes:*")
    aws.deny("emr:*")

    out = tool("plan", web).out

    assert "pipe, emr-studio: " in out
    assert "AWS denied elasticmapreduce:ListStudios, pipes:ListPipes; grant them" in out
    assert out.count("next: ") == out.count("policy.skip_sources") == 1


def test_plan_and_audit_say_in_one_line_what_is_not_searched(tool, web):
    for result in (tool("plan", web), tool("audit"), tool("audit", "--format", "html")):
        assert result.out.count("Not searched: free text") == 1


@pytest.mark.parametrize("latent", ["block", "warn"])
def test_a_refused_group_is_checked_again_with_only_the_source_that_refused_it(
    aws, net, tool, latent
):
    tool.policy(policy={"latent_references": latent})
    net.group("security-group-for-inbound-nfs-d-abc", DELETE)
    services.refer(net, "sagemaker-domain", "d-abc", [])
    tool.sweep()
    aws.clock.advance(3600)
    aws.clear_calls()

    tool.sweep()

    asked = {call.action for call in aws.calls if call.service not in ("ec2", "sts", "cloudtrail")}
    assert asked == {"ListDomains", "DescribeDomain"}


@pytest.mark.parametrize(
    ("name", "kind", "owner"),
    [
        ("security-group-for-outbound-nfs-d-abc", "sagemaker-domain", "d-abc"),
        ("security-group-for-inbound-nfs-d-abc", "sagemaker-domain", "d-abc"),
        ("cloudhsm-cluster-a1-sg", "cloudhsm-cluster", "cluster-a1"),
    ],
)
def test_a_services_own_group_goes_only_once_its_resource_is_shown_to_be_gone(
    aws, net, tool, other, name, kind, owner
):
    group = net.group(name)
    services.refer(net, kind, "d-another", other)
    resource = services.refer(net, kind, owner, group if "hsm" in kind else [])
    assert "manages it and still uses it" in tool.delete(group, "--ignore-latent").text

    net.store.remove(net.store.find(resource))
    tool.policy(policy={"skip_sources": [kind]})
    assert tool.delete(group).code == 3
    assert aws.writes == []

    tool.policy(policy={"skip_sources": []})
    assert tool.delete(group).code == 0


def test_firewall_managers_group_is_refused_although_nothing_has_it(aws, net, tool):
    result = tool.delete(net.group("FMManagedSecurityGroup17859c5e-sg-03f983933483da9ca"))
    assert (result.code, aws.writes) == (3, [])
    assert "Firewall Manager manages it" in result.text


def test_the_audit_calls_no_group_unused_that_is_not_ours_or_not_known(aws, net, tool, web):
    net.function("api", web)
    guest, managed = net.group("guest", owner="210987654321"), net.group("FMManagedSecurityGroup1")
    tool.policy(policy={"skip_sources": ["idle-lambda", "lambda-capacity-provider"]})
    aws.deny("lambda:*")

    rows = tool("audit", "--format", "json").json["groups"]

    verdicts = {row["id"]: row["verdict"] for row in rows}
    assert [verdicts[it] for it in (web, guest, managed)] == ["unknown", "not-ours", "not-ours"]
    (line,) = (it for it in tool("audit", "--format", "csv").out.splitlines() if web in it)
    assert ",not known," in line
    plan = tool("plan", web).out
    assert "not known: lambda could not be read" in plan and "nothing holds it" not in plan

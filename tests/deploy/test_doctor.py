import pytest

from sg_unblocker.sandbox import ACCOUNT, services
from tests.deploy.iam import not_granted

SECOND, THIRD = "222222222222", "333333333333"


def lines(result, level):
    return [line for line in result.out.splitlines() if line.startswith(level)]


@pytest.fixture
def queue(tool, aws):
    url = aws.client("sqs").create_queue(QueueName="events")["QueueUrl"]
    tool.policy(triggers={"stalled": {"queue_url": url}})
    return url


def test_an_endpoint_that_does_not_answer_is_not_blamed_on_the_sign_in(aws, tool):
    aws.time_out("GetCallerIdentity", times=None)

    result = tool("doctor")

    assert result.code == 1
    assert "check the network" in result.out


def test_a_sound_setup_passes_with_nothing_changed_and_says_what_was_not_tested(tool, aws, net):
    net.instance([net.group("web")])
    before = aws.state()
    result = tool("doctor")
    assert (result.code, lines(result, "FAIL")) == (0, [])
    assert (aws.state(), aws.writes) == (before, [])
    assert f"{ACCOUNT}: enforced in us-east-1" in result.out
    assert "lags by minutes" in lines(result, "warn")[0]
    (untested,) = lines(result, "note")
    assert "lambda:UpdateFunctionConfiguration" in untested
    assert "lambda:GetFunction," in untested
    assert "ec2:DeleteSecurityGroup" not in untested
    assert "ec2:ModifyNetworkInterfaceAttribute" not in untested


def test_each_denied_read_and_write_is_named_with_the_fix(tool, aws, net):
    aws.deny("lambda:ListFunctions")
    aws.deny("RevokeSecurityGroupIngress")
    result = tool("doctor")
    assert result.code == 1
    assert "denied: ec2:RevokeSecurityGroupIngress, lambda:ListFunctions\n" in result.out
    assert "`sg-unblocker iam-policy --role member` prints" in result.out


def test_a_dry_run_needs_only_the_read_only_policy(tool, aws, net):
    tool.policy(daemon={"dry_run": True})
    assert f"{ACCOUNT}: dry run" in tool("doctor").out
    assert not_granted(aws.calls, tool("iam-policy", "--read-only").json) == []


def test_a_missing_role_and_a_denied_region_do_not_hide_the_other_targets(tool, aws):
    regions = ["us-east-1", "eu-west-1"]
    tool.policy(targets={"accounts": [SECOND, THIRD], "enforce": [THIRD], "regions": regions})
    aws.deny_role(THIRD)
    aws.deny_region("eu-west-1")
    result = tool("doctor")
    assert result.code == 1
    region, role = lines(result, "FAIL")
    assert SECOND in region and "eu-west-1" in region
    assert f"{THIRD}: AWS denied sts:AssumeRole" in role
    assert f"create arn:aws:iam::{THIRD}:role/sg-unblocker" in result.out
    assert f"ok    {SECOND}: dry run in us-east-1;" in result.out


def test_an_account_whose_regions_cannot_be_listed_gets_the_fix_for_its_cause(tool, aws):
    tool.policy(targets={"accounts": [SECOND, THIRD], "regions": "all"})
    aws.deny_role(SECOND)
    aws.deny("DescribeRegions")
    result = tool("doctor")
    assert result.code == 1
    role, grant = lines(result, "      fix: ")[-2:]
    assert f"create arn:aws:iam::{SECOND}:role/sg-unblocker" in role
    assert "iam-policy --role member --read-only" in grant


def test_the_queue_keeps_its_messages(tool, aws, queue):
    aws.client("sqs").send_message(QueueUrl=queue, MessageBody="{}")
    result = tool("doctor")
    assert "queue: it exists, with 1 waiting" in result.out
    assert [call.action for call in aws.calls if call.service == "sqs"] == ["GetQueueAttributes"]
    assert not lines(result, "warn")


def test_a_missing_table_queue_and_organization_are_all_reported_in_one_run(tool, aws, queue):
    aws.client("sqs").delete_queue(QueueUrl=queue)
    aws.deny("organizations:*")
    aws.fail("dynamodb:*", "ResourceNotFoundException", times=None)
    tool.policy(state={"sqlite": None, "dynamodb_table": "jobs"})
    tool.policy(targets={"accounts": "organization"})
    result = tool("doctor")
    assert result.code == 1
    assert [line.split()[1] for line in lines(result, "FAIL")] == [
        "store:",
        "queue:",
        "organization:",
    ]
    assert len(lines(result, "      fix: ")) == 3


def test_a_damaged_store_and_an_empty_scope_fail(tool):
    (tool.folder / "state.db").write_text("this is not a database" * 20)
    tool.policy(targets={"exclude": [ACCOUNT]})
    result = tool("doctor")
    assert result.code == 1
    assert [line.split()[1] for line in lines(result, "FAIL")] == ["store:", "targets:"]


def test_bad_credentials_end_the_checks(tool, aws):
    aws.fail("GetCallerIdentity", "ExpiredToken", times=None)
    result = tool("doctor")
    assert result.code == 1
    assert "credentials: the AWS credentials have expired" in lines(result, "FAIL")[0]
    assert {call.service for call in aws.calls} == {"sts"}


def test_a_bad_policy_file_is_bad_usage(tool, aws):
    tool.policy(daemon={"dryrun": True})
    result = tool("doctor")
    assert (result.code, aws.calls) == (2, [])
    assert "did you mean dry_run?" in result.err


def test_a_scan_that_fails_in_one_region_is_named_with_the_way_to_skip_it(tool, aws):
    tool.policy(targets={"regions": ["us-east-1", "eu-west-1"]})
    aws.network(region="eu-west-1")
    aws.network()
    in_ireland = lambda call: (call.service, call.region) == ("glue", "eu-west-1")  # noqa: E731
    aws.fail(in_ireland, "GlueEncryptionException", times=None)

    result = tool("doctor")

    (failure,) = lines(result, "FAIL")
    assert result.code == 1
    assert "eu-west-1: glue-connection" in failure and "GlueEncryptionException" in failure
    assert "policy.skip_sources: [glue-connection]" in result.out

    tool.policy(policy={"skip_sources": ["glue-connection"]})
    assert tool("doctor").code == 0


def test_a_role_that_lacks_some_sources_gets_one_finding(tool, aws, net, every_source):
    services.refer(net, "pipe", "orders", net.group("web"))
    aws.deny("sagemaker:ListModels")
    aws.deny("DescribePipe")  # Only a real scan gets as far as this call.

    result = tool("doctor")

    (failure,) = lines(result, "FAIL")
    assert failure.endswith("denied: pipes:DescribePipe, sagemaker:ListModels")
    assert "policy.skip_sources: [pipe, sagemaker-model]" in result.out


def test_a_skipped_source_is_neither_asked_nor_granted(tool, aws, net, every_source):
    tool.policy(policy={"skip_sources": ["pipe"]})
    aws.deny("pipes:*")
    assert tool("doctor").code == 0
    assert "pipes:" not in tool("iam-policy").out

import pytest
from botocore.exceptions import ReadTimeoutError

from sg_unblocker.sandbox import Sandbox

CALLS = {
    "ec2": "describe_vpcs",
    "lambda": "list_functions",
    "sts": "get_caller_identity",
    "cloudtrail": "lookup_events",
}


def test_the_log_has_the_programs_calls_and_not_the_outsiders(aws, net, ec2, connect, refused):
    client = connect()
    ec2.describe_vpcs()
    client.describe_vpcs(VpcIds=[net.vpc_id])
    with refused("CannotDelete"):
        client.delete_security_group(GroupId=net.default_group)
    with refused("QueueDoesNotExist"):
        aws.fail("sqs:*", "QueueDoesNotExist")
        connect("sqs").create_queue(QueueName="q")
    assert [(call.action, call.params, call.error) for call in aws.calls] == [
        ("DescribeVpcs", {"VpcIds": [net.vpc_id]}, None),
        ("DeleteSecurityGroup", {"GroupId": net.default_group}, "CannotDelete"),
        ("CreateQueue", {"QueueName": "q"}, "QueueDoesNotExist"),
    ]
    assert aws.writes == [aws.calls[1]]


@pytest.mark.parametrize(
    ("service", "denial"),
    [
        ("ec2", "UnauthorizedOperation"),
        ("lambda", "AccessDeniedException"),
        ("sts", "AccessDenied"),
        ("cloudtrail", "AccessDeniedException"),
    ],
)
def test_botocore_retries_throttles_and_500s_but_not_denials(
    aws, connect, refused, service, denial
):
    call = getattr(connect(service, attempts=3), CALLS[service])
    aws.throttle("*")
    aws.server_error("*")
    assert call()["ResponseMetadata"]["RetryAttempts"] == 2
    fault = aws.deny(lambda call: call.service == service)
    with refused(denial):
        call()
    assert fault.hits == 1


def test_a_write_that_times_out_has_landed(aws, net, connect):
    group = net.group("g")
    aws.time_out("DeleteSecurityGroup")
    with pytest.raises(ReadTimeoutError):
        connect().delete_security_group(GroupId=group)
    assert not net.exists(group)


def test_a_stale_read_misses_the_last_writes(aws, net, connect):
    client, groups = connect(), [net.group(name) for name in "abc"]
    eni = net.eni(groups[0])

    def read():
        [found] = client.describe_network_interfaces()["NetworkInterfaces"]
        return found["Groups"][0]["GroupId"]

    for group in groups[1:]:
        client.modify_network_interface_attribute(NetworkInterfaceId=eni, Groups=[group])
    aws.stale_read(writes=2)
    aws.stale_read()
    assert [read(), read(), read()] == groups


def test_token_buckets_are_per_action_and_refill(aws, net, connect, refused):
    client, endpoint = connect(), net.endpoint(net.default_group)
    aws.throttling = True
    for _ in range(4):
        client.modify_vpc_endpoint(VpcEndpointId=endpoint)
    with refused("RequestLimitExceeded"):
        client.modify_vpc_endpoint(VpcEndpointId=endpoint)
    client.describe_vpc_endpoints()
    aws.latency = 4
    client.describe_vpc_endpoints()
    client.modify_vpc_endpoint(VpcEndpointId=endpoint)


@pytest.mark.parametrize(("hook", "survives"), [("before_call", True), ("after_call", False)])
def test_a_hook_can_kill_the_caller(aws, net, connect, hook, survives):
    group = net.group("g")

    def die(call):
        raise KeyboardInterrupt

    getattr(aws, hook)(die)
    with pytest.raises(KeyboardInterrupt):
        connect(attempts=3).delete_security_group(GroupId=group)
    assert net.exists(group) is survives


def test_a_hook_can_race_the_caller(aws, net, ec2, connect, refused):
    group = net.group("g")
    aws.before_call(lambda call: net.instance([group]))
    aws.after_call(lambda call: ec2.create_tags(Resources=[group], Tags=[{"Key": call.error}]))
    with refused("DependencyViolation"):
        connect().delete_security_group(GroupId=group)
    assert net.tags_of(group) == {"DependencyViolation": ""}


def test_a_swallowed_assertion_in_a_hook_still_fails_the_test(connect):
    def check(call):
        raise AssertionError("a flow was lost")

    with pytest.raises(AssertionError, match="a flow was lost"), Sandbox() as inner:
        inner.after_call(check)
        with pytest.raises(AssertionError):
            connect().describe_vpcs()

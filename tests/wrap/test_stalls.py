"""`wrap`, around a script that prints what Terraform would. tests/e2e has the real one."""

import threading

import pytest

from sg_unblocker.cli import wrap, wrap_jobs
from tests.support import PROTECT, actions, placeholders, until

TYPES = {"sg": "security_group", "subnet": "subnet", "vpc": "vpc", "igw": "internet_gateway"}


@pytest.fixture(autouse=True)
def _quickly(monkeypatch):
    monkeypatch.setattr(wrap, "LOOK_EVERY", 0.01)
    monkeypatch.setattr(wrap_jobs, "LOOK_AGAIN_AFTER", 0.05)
    monkeypatch.setattr(wrap_jobs, "NOT_FOUND_AFTER", 0)


def destroying(id, deposed=""):
    return f"aws_{TYPES[id.partition('-')[0]]}.it{deposed}: Destroying... [id={id}]"


@pytest.fixture
def run(live, monkeypatch):
    """The script prints its lines, and exits once `ends`: a function, or something that we say."""
    said, once = [], wrap_jobs.Narrator.once

    def listen(self, *parts):
        said.append(str(parts))
        once(self, *parts)

    monkeypatch.setattr(wrap_jobs.Narrator, "once", listen)

    def run(lines, *options, ends, code=0):
        flag, failures = live.folder / "done", []
        flag.unlink(missing_ok=True)
        said.clear()

        def watch():
            try:
                until(ends if callable(ends) else lambda: ends in "".join(said), timeout=30)
            except AssertionError as failure:
                failures.append(failure)
            flag.touch()

        script = f'printf "%s\\n" "$@"; until [ -e "$0" ]; do sleep 0.02; done; exit {code}'
        threading.Thread(target=watch).start()
        result = live("wrap", "--after", "0", *options, "--", "sh", "-c", script, flag, *lines)
        assert (failures, result.code) == ([], code), result.text
        return result

    return run


@pytest.fixture
def net(live):
    return live.aws.network()


def test_a_group_with_no_live_holder_goes_and_can_be_restored(live, net, run):
    group = net.group("app")
    net.allow(net.default_group, group)

    result = run([destroying(group)], ends=lambda: not net.exists(group), code=7)

    [job] = live.jobs()
    assert (job["trigger"], job["state"]) == ("wrap", "deleted")
    assert "aws_security_group.it" in job["asked_by"]
    assert f"sg-unblocker restore {group}" in result.err
    assert live.restore(group).code == 0


def test_a_delete_that_ends_in_time_is_no_stall(live, net):
    result = live("wrap", "sh", "-c", 'echo "$0"; sleep 0.2', destroying(net.group("app")))

    assert (result.code, result.text, live.aws.writes) == (0, "", [])


def test_a_live_holder_is_named_once_and_the_group_goes_when_it_has(live, net, run):
    group = net.group("app")
    server, ec2 = net.instance(group), live.aws.client("ec2")
    live.aws.delays.termination = 0

    def holder_goes_after_a_while():
        looks = sum(call.action == "DescribeInstances" for call in live.aws.calls)
        if looks >= 3 and net.enis_of(server):
            assert live.aws.writes == []
            ec2.terminate_instances(InstanceIds=[server])
        return not net.exists(group)

    result = run([destroying(group)], ends=holder_goes_after_a_while)

    assert result.err.count(server) == 1
    assert "ModifyNetworkInterfaceAttribute" not in actions(live.aws)


@pytest.mark.parametrize("mode", ["keep", "replace", "cut"])
def test_a_rename_that_would_fail_halfway_is_only_reported(live, net, run, mode):
    group, db = net.group("app"), net.group("db")
    net.allow(db, group), net.instance(db), net.instance(group)

    run([destroying(group)], "--live", mode, ends="would fail halfway")

    assert live.aws.writes == []


def test_in_a_destroy_cut_says_what_is_lost_and_which_placeholder_stays(live, net, run):
    group, db = net.group("app"), net.group("db")
    net.allow(db, group, 5432), net.instance(db)
    server = net.instance(group)
    lines = ["Plan: 0 to add, 0 to change, 1 to destroy.", destroying(group)]

    result = run(lines, "--live", "cut", ends=lambda: not net.exists(group))

    [placeholder] = placeholders(net)
    assert net.groups_of(server) == {placeholder}
    assert "Lost: tcp/5432" in result.err
    assert f"sg-unblocker delete {placeholder}" in result.err
    # That is for the daemon's cuts, and a person asked for this one.
    assert "nothing left to undo" in live.restore("--since", "1h").err


def test_a_job_that_is_half_done_when_the_command_ends_is_rolled_back(live, net, run):
    group = net.group("app")
    net.allow(net.default_group, group)
    before = live.aws.state()
    live.aws.fail("DeleteSecurityGroup", "DependencyViolation", times=None)

    def tried():
        return any(call.action == "DeleteSecurityGroup" for call in live.aws.calls)

    result = run([destroying(group)], ends=tried, code=1)

    assert live.aws.state() == before
    assert "rolled-back" in result.err
    live.aws.clear_faults()
    run([destroying(group)], ends=lambda: not net.exists(group))


def test_a_subnet_loses_what_is_dead_and_stays_itself(live, net, run):
    leaked, detached = net.eni(net.group("unused"), "cni"), net.eni(net.default_group)
    net.eni(net.default_group, "cni", subnet_id=net.subnet_ids[1])
    nat, before = net.nat_gateway(), live.aws.state()
    lines = [destroying(net.subnet_ids[0])]

    result = run(lines, ends=lambda: not net.exists(leaked))
    assert before.keys() - live.aws.state().keys() == {leaked}
    assert f"--nat-gateway-id {nat}" in result.err
    assert "--detached-enis" in result.err

    run(lines, "--detached-enis", ends=lambda: not net.exists(detached))
    assert set(actions(live.aws)) == {"DeleteNetworkInterface"}


def test_guarddutys_endpoint_and_group_go_for_a_provider_that_leaves_them(live, net, run):
    live.aws.delays.endpoint = 0
    (endpoint, group), other = net.guardduty(), net.group("other")

    run([destroying(net.subnet_ids[0])], ends=lambda: not net.exists(group))

    assert (net.exists(endpoint), net.exists(other)) == (False, True)


def test_a_vpc_keeps_its_groups_while_it_has_subnets(live, net, run):
    group, protected = net.group("left"), net.group("protected", PROTECT)

    run([destroying(net.vpc_id)], ends="delete-subnet")
    assert live.aws.writes == []

    for subnet in net.subnet_ids:
        live.aws.client("ec2").delete_subnet(SubnetId=subnet)
    run([destroying(net.vpc_id)], ends=lambda: not net.exists(group))
    assert net.exists(protected)


def test_a_gateway_gets_the_names_of_what_has_public_addresses(live, net, run):
    nat, private = net.nat_gateway(), net.instance(net.default_group)
    net.eni(net.default_group, "cni")

    result = run([destroying(net.internet_gateway())], ends=nat)

    assert "198.51.100.1" in result.err
    assert private not in result.err
    assert live.aws.writes == []


def test_a_group_is_left_to_its_provisioner(live, net, run):
    lines = [
        destroying(net.group("app")),
        "aws_security_group.it: Provisioning with 'local-exec'...",
    ]

    run(lines, ends="provisioner")

    assert live.aws.writes == []


def test_an_id_from_elsewhere_gets_the_option_that_would_help(live, run):
    far = live.aws.network(region="eu-west-1")
    group = far.group("app")

    result = run([destroying(group)], ends="--region")
    assert result.err.count("is not in") == 1

    both = ["--region", "us-east-1", "--region", "eu-west-1"]
    run([destroying(group)], *both, ends=lambda: not far.exists(group))


@pytest.mark.parametrize("broken", ["store", "DescribeSecurityGroups", "GetCallerIdentity"])
def test_our_own_failure_leaves_the_command_alone(live, net, run, broken):
    if broken == "store":
        (live.folder / "state.db").write_text("not a database")
    else:
        live.aws.deny(broken, times=None)

    result = run([destroying(net.group("app"))], ends="cannot help", code=5)

    assert (result.err.count("cannot help"), live.aws.writes) == (1, [])


def test_a_command_that_cannot_be_run(live):
    missing, plain = live("wrap", "--", "no-such-program"), live("wrap", "--", live.config)

    assert (missing.code, plain.code) == (127, 126)
    assert "no-such-program" in missing.err
    assert live("wrap").code == live("wrap", "--after", "soon", "true").code == 2

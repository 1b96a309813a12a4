"""Against plain moto, an emulator that lacks some of the calls."""

import botocore.session
import pytest
from moto.server import ThreadedMotoServer
from typer.testing import CliRunner

from sg_unblocker.cli.app import app
from tests.holders.reference import PAGE


@pytest.fixture
def ec2(monkeypatch):
    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    monkeypatch.setenv("AWS_ENDPOINT_URL", "http://{}:{}".format(*server.get_host_and_port()))
    yield botocore.session.Session().create_client("ec2")
    server.stop()


def test_the_scans_that_it_lacks_can_be_waived(ec2, caplog, tmp_path, monkeypatch, every_source):
    policy = PAGE.read_text().partition("Plain moto")[2].split("```")[1].removeprefix("yaml")
    (tmp_path / "policy.yaml").write_text(policy)
    monkeypatch.setenv("SG_UNBLOCKER_CONFIG", str(tmp_path / "policy.yaml"))
    vpc = ec2.create_vpc(CidrBlock="10.0.0.0/16")["Vpc"]["VpcId"]
    subnet = ec2.create_subnet(VpcId=vpc, CidrBlock="10.0.0.0/24")["Subnet"]["SubnetId"]
    web = ec2.create_security_group(GroupName="web", Description="web", VpcId=vpc)["GroupId"]
    ec2.create_network_interface(SubnetId=subnet, Groups=[web])

    plan = CliRunner().invoke(app, ["plan", web])

    assert plan.exit_code == 3
    assert "Could not check: vpc-association, peered-vpc\n" in plan.stdout
    # Retries, with their pauses, are what would make each pass slow.
    assert caplog.text.count("NotImplementedError: ") == 2

    deleted = CliRunner().invoke(app, ["delete", "--allow-unchecked", "--yes", web])

    assert deleted.exit_code == 0, deleted.output
    here = [{"Name": "vpc-id", "Values": [vpc]}]
    left = ec2.describe_security_groups(Filters=here)["SecurityGroups"]
    (eni,) = ec2.describe_network_interfaces(Filters=here)["NetworkInterfaces"]
    assert web not in [group["GroupId"] for group in left]
    assert [group["GroupName"].startswith("unblocker-") for group in eni["Groups"]] == [True]

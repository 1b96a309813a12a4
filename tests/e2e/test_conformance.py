"""The conformance run as a process, which starts sg-unblocker as another."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from sg_unblocker.sandbox import ACCOUNT
from sg_unblocker.sandbox.ec2 import rules
from sg_unblocker.sandbox.ec2.records import Group, Permission
from sg_unblocker.sandbox.world import HANDLERS

pytestmark = pytest.mark.e2e

ROOT = Path(__file__).parents[2]
SSH = Permission(False, "tcp", 22, 22, "0.0.0.0/0")


def start(live, *options):
    """With the address and credentials of the test's own sandbox."""
    live.aws.delays.termination = 0.3
    return subprocess.Popen(
        [sys.executable, "-m", "conformance", *options],
        cwd=ROOT,
        env=os.environ | live.aws.serve() | {"SG_UNBLOCKER_CONFIG": str(live.config)},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
    )


def remains(aws):
    return [id for id, it in aws.state().items() if it.get("state") != "terminated"]


def test_without_an_account_all_holds_and_the_users_credentials_are_not_used(live):
    process = start(live)
    out, err = process.communicate(timeout=300)

    assert process.returncode == 0, out + err
    assert out.splitlines()[0].endswith("in the sandbox")
    assert out.count("\nheld       modes") == 3
    assert not live.aws.calls
    assert not (live.folder / "state.db").exists()


def test_a_restore_that_widens_access_and_a_delete_that_fails_are_reported(live, monkeypatch):
    authorize = HANDLERS["ec2", "AuthorizeSecurityGroupIngress"]
    deleted = []

    def widen_after_a_delete(region, call):
        if deleted and region[Group][call["GroupId"]].name == "cut-app":
            rules.add(region, region[Group][call["GroupId"]], SSH)
            deleted.clear()
        return authorize(region, call)

    live.aws.after_call(lambda call: call.action == "DeleteSecurityGroup" and deleted.append(call))
    monkeypatch.setitem(HANDLERS, ("ec2", "AuthorizeSecurityGroupIngress"), widen_after_a_delete)
    live.aws.deny(lambda call: call.get("GroupName", "").startswith("unblocker-mirror"))

    process = start(live, "--account", ACCOUNT, "--patience", "2", "--only", "modes")
    out, _ = process.communicate(timeout=300)

    assert process.returncode == 1
    assert "broken     modes     `delete` takes only" in out
    assert "broken     modes     `delete --keep-traffic`" in out
    assert "`delete` exited 1" in out
    assert "held       modes     `delete --replace-with`" in out
    assert remains(live.aws) == []


@pytest.mark.parametrize(
    ("number", "topic", "action"),
    [
        (signal.SIGINT, "groups", "CreateVpc"),
        (signal.SIGTERM, "blockers", "AcceptVpcPeeringConnection"),
        # sg-unblocker's own first revoke: its placeholder exists, and its job is open.
        (signal.SIGINT, "modes", "RevokeSecurityGroupIngress"),
    ],
)
def test_a_signal_in_mid_call_cleans_up_and_a_second_does_not_stop_that(
    live, number, topic, action
):
    sent = []

    @live.aws.after_call
    def interrupt(call):
        if call.action == ("DeleteVpc" if sent else action):
            sent.append(call.action)
            os.killpg(process.pid, number)

    process = start(live, "--account", ACCOUNT, "--patience", "2", "--only", topic)
    out, err = process.communicate(timeout=300)

    assert process.returncode == 130, out + err
    assert sent[:2] == [action, "DeleteVpc"]
    assert "Traceback" not in err
    assert remains(live.aws) == []


def test_make_takes_an_account_only_from_its_command_line():
    def command(*arguments):
        environment = os.environ | {"ACCOUNT": ACCOUNT, "MAKEFLAGS": ""}
        make = ["make", "--dry-run", "conformance", *arguments]
        return subprocess.check_output(make, cwd=ROOT, env=environment, text=True)

    assert "--account" not in command()
    assert f"--account '{ACCOUNT}'" in command(f"ACCOUNT={ACCOUNT}")

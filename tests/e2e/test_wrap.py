"""The real OpenTofu hangs, and `wrap` or the daemon ends that."""

import fcntl
import json
import os
import pty
import re
import select
import subprocess
import sys
import termios
from collections import Counter
from itertools import takewhile

import pytest

from tests.e2e.opentofu import Tofu
from tests.e2e.preview import NETWORK, litter, preview
from tests.e2e.stacks import SERVER, web_group
from tests.support import actions, placeholders, until

pytestmark = pytest.mark.e2e

WEB = web_group("lifecycle { create_before_destroy = CREATE_FIRST }")


def wrapped(live, tofu, *arguments, options=(), **streams):
    """As in CI: no policy file, and one set of credentials for both."""
    command = [sys.executable, "-m", "sg_unblocker", "wrap", *options, "--", tofu.program]
    streams = streams or {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    environment = tofu.environment | live.aws.serve() | {"PYTHONPATH": os.pathsep.join(sys.path)}
    return subprocess.Popen([*command, *arguments], cwd=tofu.folder, env=environment, **streams)


def finished(process):
    try:
        out, err = process.communicate(timeout=200)
    finally:
        process.terminate()
    print(out[-1500:], err)
    assert process.returncode == 0
    return out, err


def our_writes(aws):
    return [call.action for call in aws.writes if "sg-unblocker" in call.user_agent.split()]


def web(live, source, *, create_first):
    net, tofu = live.aws.network(), Tofu(live.aws, live.folder / "stack")
    (tofu.folder / "main.tf").write_text(source.replace("CREATE_FIRST", json.dumps(create_first)))
    tofu.set(name="web", vpc=net.vpc_id, subnet=net.subnet_ids[0])
    tofu.init()
    assert tofu.apply() == {}
    return net, tofu


@pytest.mark.parametrize("output", [(), ("-json",)], ids=["text", "json"])
def test_a_littered_preview_vpc_is_destroyed_with_no_flags(live, output):
    tofu, net = preview(live.aws, live.folder / "stack")
    litter(net)
    net.guardduty()

    out, err = finished(wrapped(live, tofu, "destroy", "-auto-approve", *output))

    assert live.aws.state() == {}
    assert {"DeleteNetworkInterface", "DeleteSecurityGroup"} <= set(our_writes(live.aws))
    assert "sg-unblocker" not in out
    assert "cannot help" not in err
    assert "sg-unblocker restore" not in err
    if output:
        assert all(json.loads(line)["@module"] == "tofu.ui" for line in out.splitlines())


def test_without_wrap_it_hangs(live):
    tofu, net = preview(live.aws, live.folder / "stack")
    litter(net)
    net.guardduty()
    command = [tofu.program, "destroy", "-auto-approve", "-no-color"]

    with subprocess.Popen(
        command, cwd=tofu.folder, env=tofu.environment, stdout=subprocess.PIPE, text=True
    ) as process:
        # A reminder comes about every 10 s for each delete that is still running.
        reminders = Counter()
        for line in process.stdout:
            reminders.update(re.findall(r"Still destroying\.\.\. \[id=([\w-]+)", line))
            if 5 in reminders.values():
                break
        process.terminate()
        process.communicate(timeout=200)

    # The subnets were created side by side, so the one with the leaked ENI has either address.
    stalled = {net.groups()["app"], net.subnet_ids[0]}
    assert {id for id, count in reminders.items() if count >= 3} == stalled
    assert net.exists(net.vpc_id)


@pytest.mark.parametrize("feed", ["polling", "queue"])
def test_the_daemon_does_the_same(live, feed):
    aws = live.aws
    tofu, net = preview(aws, live.folder / "stack")
    litter(net)
    stalled = {"stalled_for": "3s"}
    if feed == "queue":
        stalled["queue_url"] = aws.client("sqs").create_queue(QueueName="events")["QueueUrl"]
        aws.forward_events(stalled["queue_url"])
    live.policy(
        daemon={"interval": "1h" if feed == "queue" else "2s"}, triggers={"stalled": stalled}
    )
    live.spawn("run")

    assert tofu.apply("-destroy") == {}

    assert aws.state() == {}
    assert "CreateSecurityGroup" not in actions(aws)


def test_a_live_holder_is_named_early_in_the_hang_and_nothing_is_written(live):
    net, tofu = web(live, WEB, create_first=False)
    outsider = net.instance(net.groups()["web"])
    before = live.aws.state()
    merged = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}

    with wrapped(live, tofu, "destroy", "-auto-approve", **merged) as process:
        next(line for line in process.stdout if "Destroying..." in line)
        early = takewhile(lambda line: not re.search(r"[3-5]\ds elapsed", line), process.stdout)
        named = next((line for line in early if outsider in line), "")
        next(line for line in process.stdout if "Still destroying" in line)
        process.terminate()
        rest = process.stdout.read()

    assert "--live" in named
    assert outsider not in rest
    assert our_writes(live.aws) == []
    assert live.aws.state() == before


@pytest.mark.parametrize(
    "mode, create_first, output",
    [
        ("replace", True, ()),
        ("replace", True, ("-json",)),
        ("keep", False, ()),
        ("replace", False, ()),
    ],
    ids=["replace", "replace-json", "keep", "replace-with-nothing-created"],
)
def test_a_rename_loses_no_flow_and_leaves_no_placeholder(live, mode, create_first, output):
    aws = live.aws
    net, tofu = web(live, WEB if create_first else WEB + SERVER, create_first=create_first)
    old = net.groups()["web"]
    net.instance(net.group("client"))
    if create_first:
        queue = net.group("queue")
        net.allow(queue, old, 5672)
        for group in (old, old, queue):
            net.instance(group)
    members = net.enis_of(old)
    flows, lost = aws.flows(), set()
    aws.after_call(lambda call: call.write and lost.update(flows - aws.flows()))
    tofu.set(name="frontend")

    finished(wrapped(live, tofu, "apply", "-auto-approve", *output, options=["--live", mode]))

    assert lost == set()
    assert aws.flows() == flows
    assert not net.exists(old)
    assert placeholders(net) == set()
    assert {frozenset(net.groups_of(eni)) for eni in members} == {
        frozenset([net.groups()["frontend"]])
    }
    assert ("CreateSecurityGroup" in our_writes(aws)) != create_first
    assert tofu.run("plan", "-detailed-exitcode").returncode == 0


def test_on_a_terminal_the_prompt_works_and_one_ctrl_c_arrives_once(live):
    tofu, net = preview(live.aws, live.folder / "stack", NETWORK)
    net.instance(net.groups()["app"])
    terminal, its_end = pty.openpty()
    process = wrapped(
        live,
        tofu,
        "destroy",
        **dict.fromkeys(("stdin", "stdout", "stderr"), its_end),
        start_new_session=True,
        preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
    )
    screen = bytearray()

    def shows(text):
        while select.select([terminal], [], [], 0)[0]:
            screen.extend(os.read(terminal, 65536))
        return text.encode() in screen

    try:
        until(lambda: shows("Enter a value:"))
        os.write(terminal, b"yes\n")
        until(lambda: shows("--live"))
        os.write(terminal, b"\x03")
        until(lambda: shows("Interrupt received") and process.poll() is not None)
        assert not shows("Two interrupts")
    finally:
        print(screen.decode()[-4000:])
        process.kill()
        process.wait()
        os.close(terminal)
        os.close(its_end)

    assert process.returncode == 1
    assert screen.count(b"Interrupt received") == 1
    assert b"\r\r\n" not in screen
    # The state was saved: it lacks the one subnet that could be deleted.
    assert tofu("state", "list").count("aws_subnet") == 1

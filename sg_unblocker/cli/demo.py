"""`demo`: the real daemon, in a process of its own, against the sandbox."""

import importlib.util
import json
import os
import re
import shlex
import signal
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from sg_unblocker.cli.exits import Exit
from sg_unblocker.cli.terminal import show
from sg_unblocker.model.errors import UnblockerError
from sg_unblocker.model.tags import PLACEHOLDER_NAME
from sg_unblocker.report.lines import BAD, FAINT, GOOD, Lines, Part

if TYPE_CHECKING:
    from sg_unblocker.sandbox import Network, Sandbox

POLICY = """\
daemon: {dry_run: false, interval: 1s, listen: null}
triggers:
  tag: {grace: 1s, soak: 1s}
state: {sqlite: state.db}
"""
DELETE_TAG = "sg-unblocker:delete"
GIVE_UP_AFTER = 120


def run_demo(*, serve: bool) -> Exit:
    if not importlib.util.find_spec("moto"):
        raise UnblockerError(
            "the demo needs the sandbox; install sg-unblocker with its `demo` extra, "
            "or run `make demo` in a checkout"
        )
    from sg_unblocker.sandbox import Sandbox

    # Either signal unwinds the stack, which ends the daemon and removes the folder.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    own_aws = {
        name for name in os.environ if re.fullmatch(r"(AWS|SG_UNBLOCKER)_\w+", name, re.ASCII)
    }
    with Sandbox() as aws, tempfile.TemporaryDirectory(prefix="sg-unblocker-demo-") as folder:
        policy = Path(folder, "policy.yaml")
        policy.write_text(POLICY)
        aws.delays.lambda_drain, aws.delays.lambda_update, aws.delays.endpoint = 1.2, 0.5, 0.5
        net = aws.network()
        group = tangle(net)
        variables = aws.serve() | {"SG_UNBLOCKER_CONFIG": str(policy), "no_proxy": "127.0.0.1"}
        if serve:
            return _serve(variables, own_aws)
        own = {k: v for k, v in os.environ.items() if not k.startswith("SG_UNBLOCKER_")}
        return _perform(aws, net, group, own | variables)


def tangle(net: "Network") -> str:
    app, db, ssh = net.group("app"), net.group("db"), net.group("ssh")
    net.allow(app, "10.0.0.0/8", 443)
    net.allow(ssh, "10.0.0.0/8", 22)
    net.allow(db, app, 5432)
    net.allow(app, db, 8080)
    net.allow(net.default_group, app, 9100)
    net.instance([app, ssh], {"Name": "web-1"})
    net.instance([db], {"Name": "db-1"})
    net.endpoint([app])
    net.function("thumbnails", [app, ssh])
    net.launch_template("workers", [net.group("workers")])
    net.eni([net.group("old-nodes")], "cni", in_use=False)
    net.group("unused")
    return app


def _serve(variables: dict[str, str], own_aws: set[str]) -> Exit:
    in_the_way = (own_aws | {"AWS_PROFILE", "AWS_SESSION_TOKEN"}) - variables.keys()
    with suppress(KeyboardInterrupt):
        print("# Paste this into another shell. Ctrl-C here ends the sandbox.")
        print("unset", *sorted(in_the_way))
        for name, value in variables.items():
            print(f"export {name}={shlex.quote(value)}")
        print("# Then try: sg-unblocker audit; sg-unblocker plan app; sg-unblocker delete app")
        sys.stdout.flush()
        while True:
            time.sleep(0.1)  # A signal that lands on another thread ends no wait on this one.
    return Exit.DONE


def _perform(aws: "Sandbox", net: "Network", group: str, environment: dict[str, str]) -> Exit:
    program = [sys.executable, "-m", "sg_unblocker"]
    ec2 = aws.client("ec2")
    _line(("This is a local sandbox. No AWS account is involved.", FAINT))

    _scene(
        "1. AWS refuses to delete the group, and does not say why",
        f"aws ec2 delete-security-group --group-id {group}",
    )
    try:
        ec2.delete_security_group(GroupId=group)
    except ec2.exceptions.ClientError as error:
        _line((str(error), BAD))

    _scene("2. sg-unblocker says why", "sg-unblocker plan app")
    subprocess.run([*program, "plan", "app"], env=environment, check=False)

    _scene(f"3. With the tag {DELETE_TAG}=true, the daemon clears it", "sg-unblocker run")
    ec2.create_tags(Resources=[group], Tags=[{"Key": DELETE_TAG, "Value": "true"}])
    with subprocess.Popen(
        [*program, "run"], env=environment, stderr=subprocess.PIPE, text=True
    ) as daemon:
        watchdog = threading.Timer(GIVE_UP_AFTER, daemon.terminate)
        watchdog.start()
        try:
            _follow(daemon, net, ec2.describe_vpc_endpoints()["VpcEndpoints"][0]["VpcEndpointId"])
        finally:
            watchdog.cancel()
            daemon.terminate()
            # After Ctrl-C, leaving the block would wait for it only a quarter of a second.
            daemon.communicate()

    left = ", ".join(sorted(net.groups()))
    if net.exists(group) or PLACEHOLDER_NAME in left:
        raise UnblockerError(f"the daemon did not finish; still there: {left}")
    _line()
    _line(
        (f"{group} is gone, and so is its placeholder. ", f"bold {GOOD}"), f"Still there: {left}."
    )
    _line(("Try it yourself: sg-unblocker demo --serve", FAINT))
    return Exit.DONE


def _follow(daemon: "subprocess.Popen[str]", net: "Network", endpoint: str) -> None:
    """Shows the daemon's log, and plays the owner of the endpoint."""
    for line in daemon.stderr or ():
        event = json.loads(line) if line.startswith("{") else {"event": line.rstrip()}
        if event["event"] == "sweeping":
            continue
        about = event.get("step") or event.get("group") or event.get("error") or ""
        _line(
            (f"{event.get('timestamp', '')[11:19]} ", FAINT),
            (f"{event['event']:<9} ", "bold"),
            about,
        )
        if event["event"] == "deleted" and event["trigger"] == "cleanup":
            return
        if event["event"] == "deleted":
            _scene("4. The endpoint gets a real group, so the placeholder goes too")
            net.set_groups(endpoint, [net.groups()["ssh"]])


def _scene(title: str, command: str = "") -> None:
    _line()
    _line((title, "bold cyan"))
    if command:
        _line(("$ ", FAINT), (command, "bold"))


def _line(*parts: Part) -> None:
    line = Lines()
    line.add(*parts)
    show(line)

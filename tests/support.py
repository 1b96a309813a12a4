"""Runs sg-unblocker the way users do, against the sandbox."""

import json
import os
import signal
import subprocess
import sys
import threading
import time
from dataclasses import dataclass

import yaml
from typer.testing import CliRunner

from sg_unblocker.aws import session
from sg_unblocker.cli import terminal
from sg_unblocker.cli.app import app

DELETE = {"sg-unblocker:delete": "true"}
PROTECT = {"sg-unblocker:protect": "yes"}
TERRAFORM = "APN/1.0 HashiCorp/1.0 Terraform/1.9.8 terraform-provider-aws/6.46.0"

# Making its clients is most of the time that a command takes here, so tests share them.
_CLIENTS = {}


@dataclass
class Result:
    code: int
    out: str
    err: str

    @property
    def text(self):
        return self.out + self.err

    @property
    def json(self):
        return json.loads(self.out)

    @property
    def log(self):
        return [json.loads(line) for line in self.err.splitlines() if line.startswith("{")]

    def events(self, name):
        return [event for event in self.log if event["event"] == name]


class Tool:
    """The command line, in this process and on the sandbox's clock, with a store of its own.

    The policy enforces, with no grace period and no soak, until `policy` says otherwise.
    """

    def __init__(self, aws, folder, monkeypatch):
        self.aws = aws
        self.folder = folder
        self.config = folder / "policy.yaml"
        self.settings = {}
        self.moves = False  # Whether the test needs the permissions of `move`.
        self._processes = []
        folder.mkdir(exist_ok=True)
        self.policy(
            daemon={"dry_run": False, "listen": None},
            triggers={"tag": {"grace": 0, "soak": 0}},
            state={"sqlite": "state.db"},
        )
        monkeypatch.setattr(session, "SystemClock", lambda: aws.clock)
        self._monkeypatch = monkeypatch

    def policy(self, **sections):
        """Merges these settings into the policy file."""
        _merge(self.settings, sections)
        self.config.write_text(yaml.safe_dump(self.settings))

    def __call__(self, *arguments, input=None):
        with self._monkeypatch.context() as patch:
            patch.setattr(signal, "signal", lambda *_: None)
            patch.setattr(session.Aws, "_clients", _SharedClients(), raising=False)
            result = CliRunner().invoke(
                app,
                [str(argument) for argument in arguments],
                input=input,
                env={"SG_UNBLOCKER_CONFIG": str(self.config)},
                catch_exceptions=False,
            )
            # A client that is made after the sandbox has closed would spoil the shared ones.
            for thread in threading.enumerate():
                if "make_clients" in thread.name:
                    thread.join()
        return Result(result.exit_code, result.stdout, result.stderr)

    def delete(self, *arguments):
        return self("delete", "--yes", *arguments)

    def confirm(self, *arguments, meanwhile):
        """Runs a command that asks, and says yes once `meanwhile` has happened."""
        with self._monkeypatch.context() as patch:
            patch.setattr(terminal, "require_terminal", lambda: None)
            patch.setattr(terminal, "agrees", lambda question: [meanwhile()])
            return self(*arguments)

    def move(self, group, to, *arguments):
        self.moves = True
        return self("move", "--yes", group, "--to", to, *arguments)

    def restore(self, *arguments):
        return self("restore", "--yes", *arguments)

    def sweep(self, *arguments):
        return self("run", "--once", *arguments)

    def plan(self, *arguments):
        return self("plan", "--format", "json", *arguments).json

    def jobs(self, *arguments):
        return self("status", "--format", "json", *arguments).json["jobs"]

    def spawn(self, *arguments, variables=(), **options):
        """A real process, over HTTP. It keeps real time, so use it with the `live` fixture."""
        environment = os.environ | self.aws.serve() | {"SG_UNBLOCKER_CONFIG": str(self.config)}
        environment.update(variables)
        command = [sys.executable, "-m", "sg_unblocker", *map(str, arguments)]
        self._processes.append(subprocess.Popen(command, env=environment, text=True, **options))
        return self._processes[-1]

    def close(self):
        for process in self._processes:
            process.kill()
            # Leaving the block closes its pipes and reaps it.
            with process:
                pass


class _SharedClients:
    def __get__(self, aws, owner):
        # A client keeps the endpoint that it was made with.
        return _CLIENTS.setdefault(os.environ.get("AWS_ENDPOINT_URL"), {})

    def __set__(self, aws, clients):
        pass


def _merge(into, changes):
    for key, value in changes.items():
        if isinstance(value, dict) and isinstance(into.get(key), dict):
            _merge(into[key], value)
        else:
            into[key] = value


def actions(aws):
    """The writes that took effect, by name."""
    return [call.action for call in aws.writes if not call.error]


def placeholders(net):
    return {id for name, id in net.groups().items() if name.startswith("unblocker-")}


def after(aws, action, deed, times=1):
    """Does something right after each of the first successful calls of an action."""
    left = iter(range(times))

    def hook(call):
        if call.action == action and not call.error and next(left, None) is not None:
            deed()

    aws.after_call(hook)


def revoke(aws, net, group, port):
    """Someone else closes a port."""
    ids = [rule.id for rule in net.rules_of(group) if rule.permission.from_port == port]
    aws.client("ec2").revoke_security_group_ingress(GroupId=group, SecurityGroupRuleIds=ids)


def fail_to_delete(aws, group, *, times=2, agent=TERRAFORM, role="ci", gap=20, **where):
    """Someone else's attempts to delete a group that is in use."""
    ec2 = aws.client("ec2", user_agent=agent, role=role, **where)
    for _ in range(times):
        try:
            ec2.delete_security_group(GroupId=group)
        except ec2.exceptions.ClientError:
            aws.clock.sleep(gap)
        else:
            raise AssertionError(f"nothing holds {group}")


def until(condition, timeout=90):
    """Waits in real time for another process. The timeout only keeps a failure from hanging."""
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
    return result


def drop_subnets(aws, net):
    for subnet in net.subnet_ids:
        aws.client("ec2").delete_subnet(SubnetId=subnet)

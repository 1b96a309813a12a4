"""One delete and restore in each mode, through the command line, judged by plain reads.

The group `app` is on the instance, on the endpoint and, alone, on a detached ENI. It names itself,
and `db` names it in both directions.
"""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from conformance.assumption import Broken, Topic
from conformance.scratch import Scratch, peer_of, tcp

TOPIC = Topic("modes")

# The groups of each ENI and the rules of each group. Groups go by name, since ids do not last.
Layout = dict[str, set[str]]


class Trial:
    def __init__(self, s: Scratch, mode: str, policy: Path) -> None:
        self.s, self._prefix, self._policy = s, f"{mode}-", policy
        self._enis = {"instance": s.instance_eni, "endpoint": s.endpoint_eni}
        self._earlier = set(s.groups("vpc-id", s.vpc))
        self.app, self.new, db, ssh = (s.group(f"{mode}-{n}") for n in ("app", "new", "db", "ssh"))
        s.allow(self.app, tcp(443, "192.0.2.0/24"), tcp(7946, self.app))
        s.allow(db, tcp(5432, self.app))
        s.allow(db, tcp(8080, self.app), egress=True)
        s.set_groups(s.instance_eni, self.app, ssh)
        s.set_endpoint_groups(self.app, ssh)
        self._enis["detached ENI"] = s.eni(self.app)
        self.before = self.layout()

    def layout(self) -> Layout:
        """A group that sg-unblocker made goes by the name `placeholder`."""
        names = {
            id: name.removeprefix(self._prefix) if name.startswith(self._prefix) else "placeholder"
            for id, group in self.s.groups("vpc-id", self.s.vpc).items()
            if id not in self._earlier and (name := group["GroupName"])
        }
        layout: Layout = {name: set() for name in names.values()}
        for rule in self.s.rules(*names).values():
            direction, peer = "to" if rule["IsEgress"] else "from", peer_of(rule)
            ports = f"{rule['IpProtocol']}/{rule['FromPort']}-{rule['ToPort']}"
            layout[names[rule["GroupId"]]].add(f"{ports} {direction} {names.get(peer, peer)}")
        for holder, eni in self._enis.items():
            layout[holder] = {names.get(id, id) for id in self.s.groups_of(eni)}
        return layout

    def with_app_as(self, stand_in: str | None) -> Layout:
        """The first layout without `app`, and with this group wherever `app` was named."""

        def changed(entries: set[str]) -> set[str]:
            naming = {entry for entry in entries if entry.split()[-1] == "app"}
            twins = {entry.removesuffix("app") + stand_in for entry in naming} if stand_in else ()
            return (entries - naming).union(twins)

        layout = {name: changed(entries) for name, entries in self.before.items()}
        rules = layout.pop("app")
        return layout | {stand_in: rules} if stand_in == "placeholder" else layout

    def delete_and_restore(self, expected: Layout, *options: str) -> None:
        self._run("delete", *options)
        self.s.wait.until("after the delete", self.layout, expected)
        self._run("restore")
        self.s.wait.until("after the restore", self.layout, self.before)

    def _run(self, name: str, *options: str) -> None:
        where = ("--region", self.s.ec2.meta.region_name, "--config", str(self._policy))
        command = [sys.executable, "-m", "sg_unblocker", name, self.app, *options, *where]
        # The user's own store and policy must not hear of these jobs.
        own = {k: v for k, v in os.environ.items() if not k.startswith("SG_UNBLOCKER_")}
        with tempfile.TemporaryFile("w+") as output:
            process = subprocess.Popen(
                [*command, "--yes", "--timeout", "10m"],
                env=own,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,  # Ctrl-C is for this process to handle.
            )
            try:
                while process.poll() is None:
                    self.s.wait.pause()
            finally:
                # It must make no more calls once the clean-up has begun.
                process.kill()
                process.wait()
            if process.returncode:
                output.seek(0)
                raise Broken(f"`{name}` exited {process.returncode}:\n{output.read().rstrip()}")


@contextmanager
def _trial(s: Scratch, mode: str) -> Iterator[Trial]:
    with tempfile.TemporaryDirectory(prefix="conformance-") as folder:
        policy = Path(folder, "policy.yaml")
        policy.write_text(
            f"state: {{sqlite: state.db}}\npolicy: {{include: {{vpcs: [{s.vpc}]}}}}\n"
        )
        yield Trial(s, mode, policy)


@TOPIC.assumes("`delete` takes only the group away, and `restore` puts all back")
def _cut(s: Scratch) -> None:
    with _trial(s, "cut") as trial:
        placeholder: Layout = {"placeholder": set(), "detached ENI": {"placeholder"}}
        trial.delete_and_restore(trial.with_app_as(None) | placeholder)


@TOPIC.assumes("`delete --keep-traffic` leaves an exact mirror, and `restore` puts all back")
def _keep(s: Scratch) -> None:
    with _trial(s, "keep") as trial:
        trial.delete_and_restore(trial.with_app_as("placeholder"), "--keep-traffic")


@TOPIC.assumes("`delete --replace-with` swaps in the other group, and `restore` puts all back")
def _replace(s: Scratch) -> None:
    with _trial(s, "replace") as trial:
        trial.delete_and_restore(trial.with_app_as("new"), "--replace-with", trial.new)

"""A few groups that name each other, and a model of the flows that they should give.

The model knows groups by name and rules by port, and shares nothing with the undo that it judges.
"""

import re
from itertools import product

from sg_unblocker.holders.latent import SOURCES
from tests.proofs.dying import die_at
from tests.proofs.world import quick

NAMES = ("a", "b", "c", "d")
OFFICE = "192.0.2.0/24"
UNDONE = ("restored", "rolled-back", "refused", "cancelled")


class History:
    def __init__(self, aws, tool, rules, members, endpoint=True, gap=61):
        """`rules` are pairs of a group and its peer. `members` has the groups of each holder.

        `gap` is the time between two commands. For 60 s after a write, a read may be stale.
        """
        quick(aws)
        # Nothing here is latent, and these reads would be most of a history's time.
        tool.policy(policy={"skip_sources": [source.name for source in SOURCES]})
        self.aws, self.tool, self.net, self.gap = aws, tool, aws.network(), gap
        self.names = {self.net.group(name): name for name in NAMES}  # Every id that a name has had.
        self.rules, self.closed, self.next_port = {}, set(), 1000
        for owner, peer in rules:
            self.allow(owner, peer)
        self.members = {}
        for number, names in enumerate(members):
            create = self.net.endpoint if endpoint and number == 1 else self.net.instance
            self.members[create([self.net.groups()[name] for name in names])] = set(names)
        # By job: the holders that it gave a replacement, its name, and whether that got the rules.
        self.granted = {}
        # By port: a closed rule, and the moves whose copies of it were in deleted groups just then.
        self.copied = {}
        self.allowed = None
        aws.after_call(self._judge)

    # What people do.

    def allow(self, owner, peer):
        owner_id, peer_id = (self.stand_in(it) if it in NAMES else it for it in (owner, peer))
        if owner_id and peer_id:
            port = self.next_port = self.next_port + 1
            self.net.allow(owner_id, peer_id, port, description=f"{port}", tags={"n": f"{port}"})
            self.rules[port] = (owner, peer)

    def revoke(self, port):
        """Closes a port, in every copy of its rule that there is to see.

        What a move has copied is a rule of the target's own, so it may come back with the target.
        """
        moves = {
            job["id"]
            for job in self.tool.jobs()
            if (granted := self.granted.get(job["id"]))
            and granted[2]
            and not self.stand_in(granted[1])
            if any(f"/{port} " in entry["description"] for entry in job["journal"])
        }
        self.copied[port] = (self.rules[port], moves)
        for group in self.net.groups().values():
            ids = [it.id for it in self.net.rules_of(group) if it.permission.from_port == port]
            if ids:
                ec2 = self.aws.client("ec2")
                ec2.revoke_security_group_ingress(GroupId=group, SecurityGroupRuleIds=ids)
                self.rules.pop(port, None)
                self.closed.add(port)

    def in_doubt(self, port):
        """After a crash in mid-call, nothing tells whose doing it is that a rule has gone."""
        entries = (entry for job in self.tool.jobs() for entry in job["journal"])
        return any(e["status"] == "pending" and f"/{port} " in e["description"] for e in entries)

    def delete(self, groups, mode, dies_at=None):
        """`mode` is `cut`, `keep` or the name of a replacement."""
        flags = {"cut": [], "keep": ["--keep-traffic"]}.get(mode, ["--replace-with", mode])
        return self._forward(lambda: self.tool.delete(*groups, *flags), dies_at)

    def move(self, group, to, copy_rules=False, dies_at=None):
        flags = ["--copy-rules"] * copy_rules
        return self._forward(lambda: self.tool.move(group, to, *flags), dies_at)

    def sweep(self):
        """The daemon finishes open jobs, and removes the placeholders that nothing uses."""
        self._forward(self.tool.sweep, None)

    def _forward(self, command, dies_at):
        holders = {h: self.net.groups_of(h) for h in self.members}
        result = self._run(command, dies_at)
        for job in self.tool.jobs():
            if job["mode"] == "replace" and job["id"] not in self.granted:
                had = {holder for holder, ids in holders.items() if job["group_id"] in ids}
                new = job["flags"][0].split()[1]
                copies = "--copy-rules" in job["flags"] or not new.startswith("sg-")
                self.granted[job["id"]] = (had, self.names.get(new, new), copies)
        return result

    def restore(self, groups, dies_at=None):
        # It also finishes a rollback, but never a delete.
        self.allowed = self.flows() | self.may_flow()
        try:
            result = self._run(lambda: self.tool.restore(*groups), dies_at)
        finally:
            self.allowed = None
        if result and result.code == 0:
            assert self.flows() <= self.may_flow(), result.text
        return result

    def restore_everything(self, order=lambda jobs: jobs):
        for _ in range(30):
            jobs = [job for job in self.tool.jobs() if job["state"] not in UNDONE]
            if not jobs:
                break
            result = self.restore([order(jobs)[0]["group_id"]])
            while first := re.search(r"restore (sg-\w+) first", result.err):
                result = self.restore([first[1]])
            assert result.code == 0, result.text
        assert self.flows() == self.without_us()

    def assert_exact(self):
        """Each rule is there once, as its author wrote it, and each holder has its own groups."""
        state, ids = self.aws.state(), self.net.groups()
        found = [
            (rule["from_port"], name, self.names.get(rule["peer"], rule["peer"]))
            for name in NAMES
            for rule in state[ids[name]]["rules"]
            if not rule["egress"] and rule["tags"] == {"n": rule["description"]}
        ]
        assert not {*found} ^ {(port, *ends) for port, ends in self.rules.items()}
        assert sum(len(state[ids[name]]["rules"]) - 1 for name in NAMES) == len(self.rules)
        assert {h: self.net.groups_of(h) for h in self.members} == {
            holder: {ids[name] for name in names} for holder, names in self.members.items()
        }

    # What is there.

    def stand_in(self, name):
        """The id that people would edit for this name: the group, or else its mirror in use."""
        groups = self.net.groups()
        mirrors = (
            it for it in groups.values() if self.names.get(it) == name and self.net.enis_of(it)
        )
        return groups.get(name) or next(mirrors, None)

    def flows(self):
        ends = {*self.members, "192.0.2.255"}
        return {
            (flow.source, flow.destination, flow.port)
            for flow in self.aws.flows()
            if flow.port > 1000 and flow.source in ends and flow.destination in self.members
        }

    def without_us(self):
        """The first flows, with people's edits."""
        return self._flows(self.rules, self.members, {})

    def may_flow(self):
        """Those, and what the replacements that still count add to them."""
        members, successors = {h: set(names) for h, names in self.members.items()}, {}
        rules = dict(self.rules)
        for job in self.tool.jobs():
            if job["id"] in self.granted and job["state"] not in UNDONE:
                rules |= {p: rule for p, (rule, moves) in self.copied.items() if job["id"] in moves}
                holders, new, copies = self.granted[job["id"]]
                successors.setdefault(old := self.names[job["group_id"]], set()).add(new)
                if copies:
                    # A group that has another's rules counts as that one, at worst.
                    successors.setdefault(new, set()).add(old)
                for holder in holders:
                    members[holder].add(new)
        return self._flows(rules, members, successors)

    def _flows(self, rules, members, successors):
        def widened(names):
            more = names.union(*(successors.get(name, ()) for name in names))
            return names if more == names else widened(more)

        groups = {holder: widened(names) for holder, names in members.items()}
        sources = groups | {"192.0.2.255": {OFFICE}}
        return {
            (source, target, port)
            for port, (owner, peer) in rules.items()
            for source, target in product(sources, groups)
            if source != target and owner in groups[target] and widened({peer}) & sources[source]
        }

    def _run(self, command, dies_at):
        result = command() if dies_at is None else die_at(dies_at, self.aws, command)
        # A dead process's lease lasts for 15 s.
        self.aws.clock.advance(self.gap if result else max(self.gap, 16))
        return result

    def _judge(self, call):
        if call.action == "CreateSecurityGroup" and not call.error:
            name = call.params["GroupName"]
            mirrored = re.search(r"mirror-(sg-[0-9a-f]+)", name)
            self.names[self.net.groups()[name]] = self.names[mirrored[1]] if mirrored else name
        if self.allowed is not None and call.write and not call.error:
            assert not (opened := self.flows() - self.allowed), f"{call.action} opened {opened}"

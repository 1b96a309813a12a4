"""Someone changes the VPC at a random moment of a job. No write may go beyond the approval."""

import random
import re

import pytest

from sg_unblocker.engine import execute
from tests.proofs.history import NAMES, OFFICE, History
from tests.support import DELETE, PROTECT

TO_DELETE, REPLACEMENT = "a", "d"
# The reads before a write are sent together. A change among them is the one that cannot be seen.
READS_IN_A_ROUND = 5
SEEDS = [*range(18), *(pytest.param(n, marks=pytest.mark.exhaustive) for n in range(18, 480))]


class Outsider:
    def __init__(self, world, dice):
        self.world, self.net, self.dice = world, world.net, dice
        self.deed = dice.choice(
            [*[self.add_rule] * 3, self.revoke, self.launch, self.join, self.tag]
        )

    def name(self):
        return self.dice.choice([TO_DELETE, *NAMES])

    def add_rule(self):
        self.world.allow(self.name(), self.dice.choice([self.name(), self.name(), OFFICE]))

    def revoke(self):
        self.world.revoke(self.dice.choice(list(self.world.rules)))

    def launch(self):
        if group := self.world.stand_in(name := self.name()):
            self.world.members[self.net.instance([group])] = {name}

    def join(self):
        holder, name = self.dice.choice(list(self.world.members)), self.name()
        if group := self.world.stand_in(name):
            self.net.set_groups(holder, self.net.groups_of(holder) | {group})
            self.world.members[holder].add(name)

    def tag(self):
        if group := self.net.groups().get(self.name()):
            self.net.tag(group, PROTECT)


class Judge:
    """Lets the outsider act before our nth call, and weighs each of our writes."""

    def __init__(self, world, outsider, moment):
        self.world, self.outsider, self.moment = world, outsider, moment
        self.calls, self.reads_since, self.last = 0, None, None
        self.lost, self.gained, self.holders, self.cut_off = set(), set(), set(), set()
        world.aws.before_call(self.before)
        world.aws.after_call(self.after)

    def approve(self, plan):
        def ports(what):
            return {it["from_port"] for change in plan["traffic"] for it in change[what]}

        self.lost, self.gained = ports("lost"), ports("gained")
        notes = " ".join(note for group in plan["groups"] for note in group["notes"])
        for ports_in_notes in (self.lost, self.gained):
            ports_in_notes.update(map(int, re.findall(r"tcp/(\d+)", notes)))
        to_delete = self.world.net.groups()[TO_DELETE]
        self.holders = set(self.world.net.enis_of(to_delete))
        if -1 in self.lost:
            self.cut_off = {
                h for h in self.world.members if self.world.net.groups_of(h) == {to_delete}
            }

    def before(self, call):
        if call.caller.outsider:
            return
        with self.world.aws.world.locked():
            self.calls += 1
            if self.calls == self.moment:
                self.outsider.deed()
                unseen = call.write or not (self.last and self.last.write)
                self.reads_since = 0 if unseen else None
            self.last, self.flows = call, self.world.flows()

    def after(self, call):
        if call.caller.outsider:
            return
        if not call.write:
            self.reads_since = None if self.reads_since is None else self.reads_since + 1
            return
        too_late = self.reads_since is not None and self.reads_since < READS_IN_A_ROUND
        self.reads_since = None
        if call.error:
            return
        now, wanted = self.world.flows(), self.world.without_us()
        if too_late:
            self.lost |= {port for *_, port in self.flows - now}
            self.gained |= {port for *_, port in now - self.flows}
        cut = {it for it in (self.flows - now) & wanted if it[0] not in self.cut_off}
        assert {port for *_, port in cut} <= self.lost, f"{call.action} cut {cut}"
        opened = now - self.flows - wanted
        if self.world.net.groups().get(TO_DELETE) in call.params.get("Groups", ()):
            # Holders go back one at a time, so a rule between their two groups applies meanwhile.
            opened = {it for it in opened if {*self.world.rules[it[2]]} != {TO_DELETE, REPLACEMENT}}
        assert {port for *_, port in opened} <= self.gained, f"{call.action} opened {opened}"
        if call.action == "ModifyNetworkInterfaceAttribute":
            assert call.params["NetworkInterfaceId"] in self.holders


@pytest.mark.parametrize("seed", SEEDS)
def test_no_flow_is_cut_or_opened_beyond_the_approval(aws, tool, monkeypatch, seed):
    # One write at a time, so that the judge can tell which reads belong to which write.
    monkeypatch.setattr(execute, "THREADS_PER_PHASE", 1)
    dice = random.Random(seed)
    when = ("prompt", "call", "call", "grace", "call", "sweep")[seed % 6]
    mode = dice.choice(["cut", "keep", "replace"][: 2 if when in ("grace", "sweep") else 3])
    rules = [(dice.choice(NAMES), dice.choice([*NAMES, OFFICE])) for _ in range(dice.randint(2, 6))]
    members = [{TO_DELETE, "c"}, *(dice.sample(NAMES, dice.randint(1, 2)) for _ in range(3))]
    world = History(aws, tool, rules, members, endpoint=False)
    outsider, to_delete = Outsider(world, dice), world.net.groups()[TO_DELETE]
    flags = {"cut": [], "keep": ["--keep-traffic"]}.get(mode, ["--replace-with", REPLACEMENT])
    plan = tool.plan(to_delete, *flags)
    if when in ("grace", "sweep"):
        tool.policy(triggers={"tag": {"grace": "10m", "traffic": mode}})
        world.net.tag(to_delete, DELETE)
        assert tool.sweep().events("grace")
        aws.clock.advance(600)
    judge = Judge(world, outsider, dice.randint(1, 40) if when in ("call", "sweep") else None)
    judge.approve(plan)
    print(when, mode, outsider.deed.__name__, judge.moment, world.rules, world.members)

    if when == "prompt":
        result = tool.confirm("delete", to_delete, *flags, meanwhile=outsider.deed)
    elif when == "call":
        # What changes before the plan is made is part of that plan, so the count starts after it.
        moment, judge.moment = judge.moment, None
        result = tool.confirm(
            "delete",
            to_delete,
            *flags,
            meanwhile=lambda: vars(judge).update(calls=0, moment=moment),
        )
    else:
        if when == "grace":
            outsider.deed()
        result = tool.sweep()

    print(result.text)
    if world.net.exists(to_delete):
        assert world.without_us() <= world.flows() or mode == "keep"

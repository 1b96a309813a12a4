"""Random histories of deletes, moves, restores, crashes and other people's edits."""

import tempfile
from contextlib import ExitStack
from pathlib import Path

from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, rule

from tests.proofs.history import NAMES, OFFICE, UNDONE, History
from tests.proofs.world import fresh_world

names = st.sampled_from(NAMES)
peers = st.sampled_from((*NAMES, OFFICE))
modes = st.sampled_from(("cut", "keep", "keep", *NAMES))
picks = st.integers(0, 11)
crashes = st.none() | st.none() | st.integers(2, 24)


def pick(items, number):
    return list(items)[number % len(items)]


class Histories(RuleBasedStateMachine):
    """No rule has a precondition: what a crash leaves depends on the order of threads, and
    Hypothesis needs the same choices whenever it repeats some steps.
    """

    history = None

    @initialize(
        rules=st.lists(st.tuples(names, peers), min_size=4, max_size=8),
        members=st.lists(st.sets(names, min_size=1, max_size=2), min_size=3, max_size=4),
        order=picks,
        gap=st.sampled_from((1, 61)),
    )
    def build(self, rules, members, order, gap=61):
        self.stack, self.order = ExitStack(), order
        folder = self.stack.enter_context(tempfile.TemporaryDirectory())
        aws, tool = self.stack.enter_context(fresh_world(Path(folder)))
        self.history = History(aws, tool, rules, members, gap=gap)

    def placeholders(self):
        groups = self.history.net.groups()
        return [id for name, id in groups.items() if name.startswith("unblocker-")]

    def undoable(self):
        jobs = self.history.tool.jobs()
        return list({job["group_id"]: None for job in jobs if job["state"] not in UNDONE})

    @rule(groups=st.sets(names, min_size=1, max_size=2), mode=modes, dies_at=crashes)
    def delete_groups(self, groups, mode, dies_at):
        self.history.delete(sorted(groups - {mode}) or ["a"], mode, dies_at)

    @rule(group=names, mode=modes)
    def delete_a_group(self, group, mode):
        self.history.delete([group], "keep" if mode == group else mode)

    @rule(group=names, to=st.sampled_from((*NAMES, "e")), copy=st.booleans(), dies_at=crashes)
    def move_a_group(self, group, to, copy, dies_at):
        # A copy under one of the names would be another group, which the model cannot tell apart.
        self.history.move(group, to if to in self.history.net.groups() else "e", copy, dies_at)

    @rule(which=picks, mode=modes, dies_at=crashes)
    def delete_a_placeholder(self, which, mode, dies_at):
        self.history.delete([pick(self.placeholders() or NAMES, which)], mode, dies_at)

    @rule(which=st.lists(picks, min_size=1, max_size=2), dies_at=crashes)
    def restore(self, which, dies_at):
        if groups := self.undoable():
            self.history.restore(sorted({pick(groups, it) for it in which}), dies_at)

    @rule()
    def the_daemon_sweeps(self):
        self.history.sweep()

    @rule(owner=names, peer=peers)
    def someone_adds_a_rule(self, owner, peer):
        self.history.allow(owner, peer)

    @rule(which=picks)
    def someone_revokes_a_rule(self, which):
        ports = self.history.rules
        if ports and not self.history.in_doubt(port := pick(ports, which)):
            self.history.revoke(port)

    def teardown(self):
        if self.history:
            with self.stack:
                self.history.restore_everything(lambda jobs: [pick(jobs, self.order)])
                self.history.assert_exact()


TestHistories = Histories.TestCase
# Shrinking a history takes minutes. The failing one is printed as it is.
TestHistories.settings = settings(stateful_step_count=12, phases=[Phase.generate])

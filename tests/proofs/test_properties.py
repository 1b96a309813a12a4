"""Random VPCs, judged by the sandbox's flow checker, which shares nothing with the planner."""

import tempfile
from dataclasses import dataclass
from pathlib import Path

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from tests.proofs.foresight import Moment, foreseen
from tests.proofs.world import by_name, fresh_world, quick, tidy, watch
from tests.support import PROTECT

PREFIX_LIST = "pl-0123456789abcdef0"
BLOCKS = ("0.0.0.0/0", "::/0", "10.0.0.0/8", "10.0.0.0/17", "192.0.2.0/24", PREFIX_LIST)
PORTS = (
    ("tcp", 443),
    ("tcp", (400, 500)),
    ("tcp", None),
    ("udp", 53),
    ("icmp", 8),
    ("icmp", None),
    ("-1", None),
)
KINDS = ("instance", "instance", "endpoint", "function", "twin functions", "detached", "elastic ip")


@dataclass
class Vpc:
    ipv6: bool
    egress: list[bool]  # For each group: whether it keeps its allow-all rule.
    rules: set[tuple]
    resources: list[tuple[str, set[int], bool]]
    to_delete: set[int]
    mode: str

    def build(self, aws):
        quick(aws)
        net = aws.network(ipv6=self.ipv6)
        groups = [net.group(f"g{n}", egress=egress) for n, egress in enumerate(self.egress)]
        for owner, peer, (protocol, port), egress in sorted(self.rules, key=repr):
            if not (egress and protocol == "-1" and peer in BLOCKS[:2] and self.egress[owner]):
                net.allow(
                    groups[owner],
                    peer if peer in BLOCKS else groups[peer],
                    port,
                    protocol,
                    egress=egress,
                )
        for number, (kind, members, protected) in enumerate(self.resources):
            ids, tags = [groups[member] for member in members], PROTECT if protected else None
            if "function" in kind:
                for copy in range(2 if "twin" in kind else 1):
                    net.function(f"f{number}-{copy}", ids, tags)
            elif kind in ("instance", "endpoint"):
                getattr(net, kind)(ids, tags)
            else:
                net.eni(ids, tags=tags, elastic_ip=kind == "elastic ip")
        return net, groups

    @property
    def protected(self):
        return any(
            protected and members & self.to_delete for _, members, protected in self.resources
        )

    @property
    def has_protected_bystander(self):
        """It may be at the other end of a rule that is lost."""
        return self.mode != "keep" and any(protected for *_, protected in self.resources)


@st.composite
def vpcs(draw):
    size = draw(st.integers(2, 6))
    group = st.integers(0, size - 1)
    peer = group | group | st.sampled_from(BLOCKS)
    members = st.sets(group, min_size=1, max_size=2) | st.sets(
        group, min_size=min(size, 5), max_size=5
    )
    rarely = st.integers(0, 19).map(lambda number: number == 7)
    return Vpc(
        ipv6=draw(st.booleans()),
        egress=draw(st.lists(st.booleans(), min_size=size, max_size=size)),
        rules=draw(
            st.sets(
                st.tuples(group, peer, st.sampled_from(PORTS), st.booleans()),
                min_size=3,
                max_size=12,
            )
        ),
        resources=draw(
            st.lists(st.tuples(st.sampled_from(KINDS), members, rarely), min_size=2, max_size=5)
        ),
        # The last group is never deleted, so that it can be the replacement.
        to_delete=draw(st.sets(st.integers(0, size - 2), min_size=1, max_size=3)),
        mode=draw(st.sampled_from(("cut", "keep", "replace"))),
    )


@given(vpc=vpcs(), how=st.sampled_from(["rename", "merge", "merge and copy"]))
def test_a_move_in_a_random_vpc_does_what_its_plan_says(vpc, how):
    with tempfile.TemporaryDirectory() as folder, fresh_world(Path(folder)) as (aws, tool):
        _, groups = vpc.build(aws)
        old, new = groups[min(vpc.to_delete)], "renamed" if how == "rename" else groups[-1]
        arguments = [old, new, *(["--copy-rules"] if "copy" in how else [])]
        flows, seen = aws.flows(), []
        plan = tool.move(*arguments, "--dry-run", "--format", "json").json
        aws.after_call(lambda call: call.write and seen.append(aws.flows()))

        result = tool.move(*arguments)

        if plan["verdict"] == "refused":
            assert (result.code, aws.writes) == (3, []) and "protected" in result.out
            return
        assert result.code == 0, result.text
        for what, happened in ("lost", flows - aws.flows()), ("gained", aws.flows() - flows):
            assert not happened or any(change[what] for change in plan["traffic"])
        assert how == "merge" or all(flows <= now for now in seen)
        if aws.writes:
            assert tool.restore(old).code == 0
        assert aws.flows() == flows
        assert how != "rename" or all(now == flows for now in seen)


# Resources that lose traffic without holding the deleted group.
BYSTANDERS = Vpc(
    ipv6=False,
    egress=[True, True, True],
    rules={(0, 1, ("tcp", (400, 500)), False), (0, 0, ("tcp", 443), False)},
    resources=[("instance", {0, 1}, False), ("function", {0}, False), ("endpoint", {0}, False)],
    to_delete={1},
    mode="cut",
)


@pytest.mark.parametrize("one_by_one", [False, True], ids=["restored together", "one by one"])
@example(vpc=BYSTANDERS)
@given(vpc=vpcs())
def test_every_promise_holds_in_a_random_vpc(one_by_one, vpc):
    with tempfile.TemporaryDirectory() as folder, fresh_world(Path(folder)) as (aws, tool):
        net, groups = vpc.build(aws)
        to_delete = [groups[number] for number in sorted(vpc.to_delete)]
        flags = {"cut": [], "keep": ["--keep-traffic"], "replace": ["--replace-with", groups[-1]]}
        arguments = [*to_delete, *flags[vpc.mode]]
        state, flows, before = aws.state(), aws.flows(), Moment(aws, net)
        plan = tool.plan(*arguments)
        if vpc.mode != "replace":
            watch(aws, flows, keep=vpc.mode == "keep")

        result = tool.delete(*arguments)

        if vpc.protected or (result.code and vpc.has_protected_bystander):
            assert (result.code, aws.writes) == (3, []) and "protected" in result.out
            return
        assert result.code == 0, result.text
        assert not any(map(net.exists, to_delete))
        later = aws.flows()
        after = Moment(aws, net)
        lost = foreseen(plan, "lost", flows, before, after)
        gained = foreseen(plan, "gained", later, after, before)
        # A flow that is lost in one IP version and gained in the other still exists.
        assert (flows - later, later - flows) == (lost - gained, gained - lost)

        aws.clear_calls()
        assert (tool.delete(*arguments).code, aws.writes) == (0, [])

        for some in [[group] for group in to_delete] if one_by_one else [to_delete]:
            result = tool.restore(*some)
            assert result.code == 0, result.text
        assert aws.flows() == flows
        tidy(tool, net)
        assert by_name(aws.state()) == by_name(state)

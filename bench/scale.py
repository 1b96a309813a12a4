"""Whether time, memory and calls grow no faster than the job."""

from collections.abc import Callable, Iterator

from bench import estates
from bench.harness import Bench, Timing, bench, check
from sg_unblocker.sandbox import Network

Timings = Iterator[tuple[str, Timing]]


def _reads(b: Bench, net: Network, groups: int) -> Timings:
    ids = estates.estate(net, groups - 1, enis=groups * 8)
    yield "plan, one group", b.ours("plan", ids[100])
    yield "plan --all", b.ours("plan", "--vpc", net.vpc_id, "--all")
    yield "audit", b.ours("audit")


def _dense(b: Bench, net: Network, groups: int) -> Timings:
    estates.dense(net, groups)
    yield "audit, each names 50", b.ours("audit", "--format", "json")


def _star(b: Bench, net: Network, groups: int) -> Timings:
    hub = estates.star(net, groups)
    yield "delete, named by many", b.ours("delete", "--yes", hub)
    yield "restore, named by many", b.ours("restore", "--yes", hub)
    spokes = (group for name, group in net.groups().items() if name.startswith("spoke"))
    check(all(len(net.rules_of(group)) == 2 for group in spokes), "a rule is not back")


def _merged(b: Bench, net: Network, size: int) -> Timings:
    (groups, enis), other = estates.ring(net, size), net.group("other")
    yield "delete, one replacement", b.ours("delete", "--yes", *groups, "--replace-with", other)
    yield "restore one of those", b.ours("restore", "--yes", groups[0])
    yield "restore the rest", b.ours("restore", "--yes", *groups[1:])
    check(not any(other in net.groups_of(eni) for eni in enis), "an ENI has the replacement")


def _fleet(b: Bench, net: Network, instances: int) -> Timings:
    yield from _move(b, net, estates.fleet(net, instances), "instances")


def _templates(b: Bench, net: Network, templates: int) -> Timings:
    yield from _move(b, net, estates.templates(net, templates), "templates")


def _move(b: Bench, net: Network, group: str, holders: str) -> Timings:
    yield f"move, {holders}", b.ours("move", "--yes", group, "--to", "renamed")
    yield f"restore that, {holders}", b.ours("restore", "--yes", group)


def _clear(b: Bench, net: Network, groups: int) -> Timings:
    estates.abandoned(net, groups)
    yield "clear", b.ours("clear", "--yes", net.vpc_id)
    check(len(net.groups()) == 1, "a group is left")


def _apply(b: Bench, net: Network, groups: int) -> Timings:
    estates.abandoned(net, groups)
    yield "audit --save", b.ours("audit", "--save", "saved.json", "--verdict", "rules-or-leftovers")
    yield "apply", b.ours("apply", "saved.json")
    check(len(net.groups()) == 1, "a group is left")


# Each with its smaller size.
CASES: dict[Callable[[Bench, Network, int], Timings], int] = {
    _reads: 250,
    _dense: 60,
    _star: 200,
    _merged: 60,
    _fleet: 100,
    _templates: 10,
    _clear: 60,
    _apply: 60,
}


def tenfold() -> None:
    """Without rate limits, under which the larger sizes would only measure EC2's refill."""
    for case, size in CASES.items():
        small, large = _run(case, size), _run(case, size * 10)
        for name, one in small.items():
            ten = large[name]
            print(
                f"{name}: time {ten.seconds / one.seconds:.1f}x, cpu {ten.cpu / one.cpu:.1f}x, "
                f"memory {ten.mebibytes / one.mebibytes:.1f}x (goal 12x)"
            )


def _run(case: Callable[[Bench, Network, int], Timings], size: int) -> dict[str, Timing]:
    with bench(limits=False) as b:
        return {name: it.show(f"{name}: {size}") for name, it in case(b, b.aws.network(), size)}


def many_rules() -> None:
    for instances in 300, 1000:
        few, many = (_with_rules(instances, rules) for rules in (1, 60))
        for name, timing in many.items():
            print(f"{name}: {timing.cpu / few[name].cpu:.1f}x the cpu (goal 2x)")


def _with_rules(instances: int, rules: int) -> dict[str, Timing]:
    with bench() as b:
        net = b.aws.network()
        groups = estates.many_rules(net, instances, rules)
        commands = {
            "plan": ("plan", groups[0]),
            "audit": ("audit",),
            "audit as JSON": ("audit", "--format", "json"),
        }
        return {
            name: b.ours(*words).show(f"{name}: {instances} instances, {rules} rule(s)")
            for name, words in commands.items()
        }

"""Every other command, on a small input and a large one."""

import json
import time

from bench import estates
from bench.estates import estate, mesh, ring
from bench.harness import Bench, Timing, bench, check

# EC2's bucket for each call that creates, authorizes, revokes or deletes.
BURST, REFILL = 50, 5.0


def _floor(timing: Timing, calls: int) -> None:
    """`calls` are the fewest that the busiest bucket must let through."""
    if (floor := (calls - BURST) / REFILL) > 0:
        print(f"  {timing.seconds / floor:.2f}x the floor of {floor:.0f} s (goal 1.3x)")


def _refill(b: Bench) -> None:
    """Otherwise the next command starts with the buckets that the last one emptied."""
    time.sleep(min(len(b.aws.writes), BURST) / REFILL)


def modes() -> None:
    for shape, size in ("ring", 3), ("ring", 60), ("mesh", 20):
        for mode in "cut", "keep", "replace":
            with bench() as b:
                net = b.aws.network()
                groups = ring(net, size)[0] if shape == "ring" else mesh(net, size)
                other, before = net.group("other"), b.aws.flows()
                flags = {"keep": ["--keep-traffic"], "replace": ["--replace-with", other]}
                # Each group is deleted or created. To keep a ring's traffic while its holders
                # move, both the group and its mirror must get an inbound rule.
                calls = 2 * size if mode == "keep" else size
                timing = b.ours("delete", "--yes", *groups, *flags.get(mode, ()))
                _floor(timing.show(f"delete a {shape} of {size}, {mode}"), calls)
                _refill(b)
                timing = b.ours("restore", "--yes", *groups)
                _floor(timing.show(f"restore a {shape} of {size}, {mode}"), calls)
                check(len(net.groups()) == len(groups) + 2, "the groups are not back")
                check(b.aws.flows() == before, "the traffic is not as it was")


def move() -> None:
    # With the fewest calls for each: a twin, or new versions. Swaps have a burst of 100.
    shapes = {
        "naming groups": (estates.star, 1),
        "templates": (estates.templates, 3),
        "instances": (estates.fleet, 0),
    }
    for size in 3, 60:
        for name, (build, each) in shapes.items():
            with bench() as b:
                net, calls = b.aws.network(), size * each
                group = build(net, size)
                before = b.aws.flows()
                timing = b.ours("move", "--yes", group, "--to", "renamed")
                _floor(timing.show(f"move, {size} {name}"), calls)
                check(not net.enis_of(group) and b.aws.flows() == before, "it has not moved")
                _refill(b)
                timing = b.ours("restore", "--yes", group)
                # The default only has to point to its old version again.
                _floor(timing.show(f"restore, {size} {name}"), min(calls, size))
                check("renamed" not in net.groups(), "the new group is still there")


def clean_up() -> None:
    for size in 3, 60:
        for command in "clear", "apply":
            with bench() as b:
                net = b.aws.network()
                estates.abandoned(net, size)
                if command == "apply":
                    b.ours("audit", "--save", "saved.json", "--verdict", "rules-or-leftovers")
                timing = b.ours(
                    command, "saved.json" if command == "apply" else net.vpc_id, "--yes"
                )
                _floor(timing.show(f"{command}, {size} groups and ENIs"), size)
                check(len(net.groups()) == 1, "a group is left")


def large_group() -> None:
    with bench() as b:
        net = b.aws.network()
        group = estates.fleet(net, 500)
        b.ours("plan", group).show("plan, 500 instances that lose traffic")
        _refill(b)
        b.ours("delete", "--yes", group).show("delete")
        time.sleep(20)  # The bucket for swaps is twice as large.
        asked = time.time()
        b.ours("restore", "--yes", group).show("restore")
        print(f"its first write came after {b.aws.writes[0].time - asked:.1f} s")
        check(len(net.enis_of(net.groups()["fleet"])) == 500, "an instance is not back")


def formats() -> None:
    for groups in (100, 2000):
        with bench() as b:
            estate(b.aws.network(), groups, groups * 2, seed=2)
            for format in ("table", "json", "csv", "html"):
                b.ours("audit", "--format", format).show(f"audit {groups} groups, {format}")


def check_plan() -> None:
    for resources in (100, 50_000):
        with bench() as b:
            net = b.aws.network()
            groups, _ = ring(net, 20)
            changes = [_change("aws_security_group", group, "delete", {}) for group in groups]
            padding = {f"setting_{number}": "x" * 30 for number in range(20)}
            changes += (
                _change("aws_s3_object", f"o{n}", "update", padding) for n in range(resources)
            )
            plan = {"format_version": "1.2", "planned_values": {}, "resource_changes": changes}
            size = (b.folder / "plan.json").write_text(json.dumps(plan)) / 1e6
            b.ours("check-plan", "plan.json", expect=3).show(f"check-plan, {size:.1f} MB")


def _change(type: str, id: str, action: str, values: dict[str, str]) -> dict[str, object]:
    before = {"id": id, **values}
    return {
        "address": f'{type}.this["{id}"]',
        "mode": "managed",
        "type": type,
        "name": "this",
        "change": {
            "actions": [action],
            "before": before,
            "after": None if action == "delete" else before,
        },
    }


def start_up() -> None:
    with bench() as b:
        b.ours("--help").show("--help")
        b.ours("iam-policy").show("iam-policy")
        b.ours("doctor").show("doctor")

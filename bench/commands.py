"""Every other command, on a small input and a large one."""

import json
import time
from collections.abc import Callable

from bench.estates import estate, mesh, ring
from bench.harness import bench, check
from sg_unblocker.sandbox import Network

TANGLES: dict[str, Callable[[Network], list[str]]] = {
    "a ring of 3": lambda net: ring(net, 3)[0],
    "a ring of 60": lambda net: ring(net, 60)[0],
    "a mesh of 20": lambda net: mesh(net, 20),
}


def modes() -> None:
    for name, tangle in TANGLES.items():
        for mode in ("cut", "keep", "replace"):
            with bench() as b:
                net = b.aws.network()
                groups, other = tangle(net), net.group("other")
                flags = {"keep": ["--keep-traffic"], "replace": ["--replace-with", other]}
                before = b.aws.flows()
                b.ours("delete", "--yes", *groups, *flags.get(mode, ())).show(
                    f"delete {name}, {mode}"
                )
                # As if the undo came a little later: otherwise it starts with empty buckets.
                time.sleep(min(len(groups) / 2, 10))
                b.ours("restore", "--yes", *groups).show(f"restore {name}, {mode}")
                check(len(net.groups()) == len(groups) + 2, "the groups are not back")
                check(b.aws.flows() == before, "the traffic is not as it was")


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

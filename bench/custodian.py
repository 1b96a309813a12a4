"""Side by side with Cloud Custodian, which `make bench` installs in an environment of its own."""

import json
from pathlib import Path
from statistics import median

import yaml

from bench.estates import estate, ring
from bench.harness import Bench, Timing, bench, check

CUSTODIAN = str(Path(".venv-custodian/bin/custodian").absolute())
REGIONS = (
    *("us-east-1", "us-east-2", "us-west-1", "us-west-2"),
    *("eu-west-1", "eu-central-1", "ap-northeast-1", "ap-southeast-2"),
)
REPEATS = 3


def _custodian(b: Bench, policies: list[dict[str, object]], *options: str) -> Timing:
    (b.folder / "c7n.yml").write_text(yaml.safe_dump({"policies": policies}))
    # Its default cache would hand each policy, and each repeat, the listings of the one before.
    return b.time([CUSTODIAN, "run", "-s", "out", "--cache-period", "0", *options, "c7n.yml"])


def teardown() -> None:
    timings, endings = {}, {}
    for tool in ("sg-unblocker", "custodian"):
        with bench() as b:
            net = b.aws.network()
            groups, enis = ring(net, 100)
            if tool == "custodian":
                # It cannot create the group that takes their place, so it is given one for free.
                timing = _custodian(b, _teardown_policies(net.group("empty", egress=False)))
            else:
                timing = b.ours("delete", "--yes", "--vpc", net.vpc_id, "--all")
            timings[tool] = timing.show(tool)
            (empty,) = set().union(*map(net.groups_of, enis))
            endings[tool] = (any(map(net.exists, groups)), net.rules_of(empty), len(net.groups()))
    check(endings["sg-unblocker"] == endings["custodian"] == (False, [], 2), str(endings))
    print(f"{timings['custodian'].seconds / timings['sg-unblocker'].seconds:.2f}x, same end state")


def _teardown_policies(empty: str) -> list[dict[str, object]]:
    in_ring = {"tag:ring": "yes"}
    return [
        {
            "name": "detach",
            "resource": "aws.eni",
            "filters": [{"type": "security-group", "key": "tag:ring", "value": "yes"}],
            "actions": [
                {"type": "modify-security-groups", "remove": "matched", "isolation-group": empty}
            ],
        },
        {
            "name": "revoke",
            "resource": "aws.security-group",
            "filters": [in_ring],
            "actions": [{"type": "remove-permissions", "ingress": "all", "egress": "all"}],
        },
        {
            "name": "delete",
            "resource": "aws.security-group",
            "filters": [in_ring],
            "actions": ["delete"],
        },
    ]


def audit() -> None:
    policy = {"name": "unused", "resource": "aws.security-group", "filters": ["unused"]}
    for regions in (REGIONS, REGIONS[:1]):
        with bench() as b:
            nets = [b.aws.network(region=region) for region in regions]
            estate(nets[0], groups=100, enis=100)
            b.policy(targets={"regions": list(regions)})
            options = [word for region in regions for word in ("--region", region)]
            ours = [b.ours("audit", "--format", "json") for _ in range(REPEATS)]
            theirs = [_custodian(b, [policy], *options) for _ in range(REPEATS)]
            for tool, runs in (("sg-unblocker", ours), ("custodian", theirs)):
                middle = sorted(runs, key=lambda run: run.seconds)[REPEATS // 2]
                middle.show(f"{tool}, {len(regions)} region(s)")

            rows = json.loads(ours[0].output)["groups"]
            unused = {row["id"] for row in rows if row["verdict"] == "unused"}
            listed = (
                json.loads(path.read_text()) for path in b.folder.glob("out/**/resources.json")
            )
            found = {
                g["GroupId"] for groups in listed for g in groups if g["GroupName"] != "default"
            }
            check(bool(unused) and unused == found, f"they differ on {unused ^ found}")
            ratio = median(run.seconds for run in theirs) / median(run.seconds for run in ours)
            print(f"{ratio:.2f}x, the same {len(unused)} unused groups")

"""Side by side with Cloud Custodian, which `make bench` installs in an environment of its own."""

import json
from collections.abc import Callable, Sequence
from itertools import product
from pathlib import Path

import yaml

from bench.estates import estate, ring
from bench.harness import Bench, Timing, bench, check
from sg_unblocker.sandbox import Network

CUSTODIAN = str(Path(".venv-custodian/bin/custodian").absolute())
C7N_ORG = str(Path(CUSTODIAN).with_name("c7n-org"))
REGIONS = (
    *("us-east-1", "us-east-2", "us-west-1", "us-west-2"),
    *("eu-west-1", "eu-central-1", "ap-northeast-1", "ap-southeast-2"),
)
REPEATS = 3


def _custodian(b: Bench, policies: list[dict[str, object]], *options: str) -> Timing:
    (b.folder / "c7n.yml").write_text(yaml.safe_dump({"policies": policies}))
    # Its default cache would hand each policy, and each repeat, the listings of the one before.
    return b.time([CUSTODIAN, "run", "-s", "out", "--cache-period", "0", *options, "c7n.yml"])


def _median(runs: Sequence[Timing], label: str) -> Timing:
    print(f"{label}:", *(f"{run.seconds:.2f}" for run in runs))
    return sorted(runs, key=lambda run: run.seconds)[REPEATS // 2].show("  the median")


def teardown() -> None:
    ours, theirs = zip(
        *((_tear_down(_ours), _tear_down(_theirs)) for _ in range(REPEATS)), strict=True
    )
    check(not any(run.throttled for run in ours), "we were throttled")
    ratio = _median(theirs, "custodian").seconds / _median(ours, "sg-unblocker").seconds
    print(f"{ratio:.2f}x, same end state")


def _tear_down(tool: Callable[[Bench, Network], Timing]) -> Timing:
    with bench() as b:
        net = b.aws.network()
        groups, enis = ring(net, 100)
        timing = tool(b, net)
        (empty,) = set().union(*map(net.groups_of, enis))
        ending = (any(map(net.exists, groups)), net.rules_of(empty), len(net.groups()))
        check(ending == (False, [], 2), str(ending))
        return timing


def _ours(b: Bench, net: Network) -> Timing:
    return b.ours("delete", "--yes", "--vpc", net.vpc_id, "--all")


def _theirs(b: Bench, net: Network) -> Timing:
    # It cannot create the group that takes their place, so it is given one for free.
    return _custodian(b, _teardown_policies(net.group("empty", egress=False)))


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
            # The ring's rules are all inbound, so this is the least that frees the groups.
            "actions": [{"type": "remove-permissions", "ingress": "all"}],
        },
        {
            "name": "delete",
            "resource": "aws.security-group",
            "filters": [in_ring],
            "actions": ["delete"],
        },
    ]


UNUSED = {"name": "unused", "resource": "aws.security-group", "filters": ["unused"]}


def audit() -> None:
    for regions, with_groups in (REGIONS, 8), (REGIONS, 1), (REGIONS[:1], 1):
        with bench() as b:
            nets = [b.aws.network(region=region) for region in regions]
            for net in nets[:with_groups]:
                estate(net, groups=100, enis=100)
            b.policy(targets={"regions": list(regions)})
            ours = [b.ours("audit", "--format", "json") for _ in range(REPEATS)]
            theirs = [_custodian(b, [UNUSED], *_options(regions)) for _ in range(REPEATS)]
            label = f"groups in {with_groups} of {len(regions)} region(s)"
            their_median = _median(theirs, f"custodian, {label}")
            _compare_audits(b, _median(ours, f"sg-unblocker, {label}"), their_median)


def organisation() -> None:
    """One run of each, since Custodian's takes minutes."""
    accounts, regions = [str(100_000_000_000 + number) for number in range(200)], REGIONS[:4]
    with bench() as b:
        for account, region in product(accounts, regions):
            estate(b.aws.network(account, region), groups=10, enis=10)
        b.policy(targets={"accounts": accounts, "regions": list(regions)})
        ours = b.ours("audit", "--format", "json").show("sg-unblocker, 200 accounts in 4 regions")

        listed = [
            {"account_id": it, "name": it, "role": f"arn:aws:iam::{it}:role/custodian"}
            for it in accounts
        ]
        (b.folder / "accounts.yml").write_text(yaml.safe_dump({"accounts": listed}))
        (b.folder / "c7n.yml").write_text(yaml.safe_dump({"policies": [UNUSED]}))
        files = ("-c", "accounts.yml", "-u", "c7n.yml", "-s", "out", "--cache-path", ".")
        theirs = b.time([C7N_ORG, "run", *files, "--cache-period", "0", *_options(regions)])
        _compare_audits(b, ours, theirs.show("c7n-org, the memory of its largest process"))


def _options(regions: Sequence[str]) -> list[str]:
    return [word for region in regions for word in ("--region", region)]


def _compare_audits(b: Bench, ours: Timing, theirs: Timing) -> None:
    unused = {row["id"] for row in json.loads(ours.output)["groups"] if row["verdict"] == "unused"}
    listed = (json.loads(path.read_text()) for path in b.folder.glob("out/**/resources.json"))
    found = {g["GroupId"] for groups in listed for g in groups if g["GroupName"] != "default"}
    check(bool(unused) and unused == found, f"they differ on {unused ^ found}")
    print(f"{theirs.seconds / ours.seconds:.2f}x, the same {len(unused)} unused groups")

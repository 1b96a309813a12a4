"""How soon real processes stop, give way to an undo, and get past a region that hangs."""

import json
import threading
import time
from contextlib import ExitStack
from itertools import pairwise

from bench.estates import fleet
from bench.harness import Bench, bench, check, until
from bench.stores import quick_queries
from sg_unblocker.model.index import index
from sg_unblocker.sandbox import REGION, Call, Network
from tests.state.helpers import create_table

ENIS = 500
TAG = "sg-unblocker:delete"
POLICY = {"triggers": {"tag": {"grace": 0}}, "policy": {"limits": {"holders_per_group": 1000}}}


def _big(net: Network) -> str:
    group = fleet(net, ENIS)
    net.tag(group, {TAG: "true"})
    return group


def _cuts(calls: list[Call], group: str) -> list[Call]:
    swaps = (call for call in list(calls) if call.action == "ModifyNetworkInterfaceAttribute")
    return [call for call in swaps if group not in call["Groups"]]


def _all_calls(b: Bench) -> list[Call]:
    """Timing a command empties the sandbox's own list."""
    calls: list[Call] = []
    b.aws.after_call(calls.append)
    return calls


def stop() -> None:
    for how in "pause", "the tag's removal":
        with bench() as b, quick_queries():
            create_table(b.aws.client("dynamodb"), "jobs")
            b.policy(state={"dynamodb_table": "jobs"}, **POLICY)
            _stop(b, how)


def _stop(b: Bench, how: str) -> None:
    net, calls = b.aws.network(), _all_calls(b)
    group = _big(net)
    before = b.aws.flows()
    with b.started("run"), b.started("run"):
        until(lambda: len(_cuts(calls, group)) > 120)
        asked = time.time()
        if how == "pause":
            b.ours("pause")
        else:
            net.tag(group, {TAG: None})
        time.sleep(20)
        late = [call.time - asked for call in _cuts(calls, group) if call.time > asked]
        print(
            f"{how}, two replicas on DynamoDB: {len(late)} more writes, "
            f"the last after {max(late, default=0):.1f} s (goal 5 s)",
            flush=True,
        )
        if how == "pause":
            b.ours("restore", "--since", "1h", "--yes").show("restore --since")
        until(lambda: not any(":store:" in key for key in net.tags_of(group)))
    check(net.exists(group) and b.aws.flows() == before, "traffic is not as it was")


def undo_during_a_delete() -> None:
    for deleter in ("run",), ("delete", "fleet", "--yes"):
        with bench() as b:
            b.policy(**POLICY)
            _undo(b, deleter)
    with bench() as b:
        _big(b.aws.network())
        b.ours("delete", "fleet", "--yes", "--timeout", "5s", expect=4)
        writes = [call.time for call in b.aws.writes]
        print(f"delete --timeout 5s: wrote for {max(writes) - min(writes):.1f} s", flush=True)


def _undo(b: Bench, deleter: tuple[str, ...]) -> None:
    net, calls = b.aws.network(), _all_calls(b)
    instance = net.instance([net.group("prod"), net.default_group])
    b.ours("delete", "prod", "--yes")
    group = _big(net)
    with b.started(*deleter):
        until(lambda: len(_cuts(calls, group)) > 120)
        asked = time.time()
        timing = b.ours("restore", "prod", "--yes")
    first = next(call.time for call in calls if call.action == "CreateSecurityGroup") - asked
    check(net.groups()["prod"] in net.groups_of(instance), "prod is not back")
    print(
        f"restore during `{deleter[0]}`: first write after {first:.1f} s (goal 10 s), "
        f"done after {timing.seconds:.1f} s",
        flush=True,
    )


def hanging_region() -> None:
    accounts, interval = [str(100_000_000_000 + number) for number in range(60)], 10
    with bench() as b, ExitStack() as stack:
        b.policy(
            daemon={"dry_run": False, "listen": None, "interval": interval},
            targets={"accounts": accounts, "regions": ["eu-west-1", REGION]},
        )
        over = threading.Event()
        stack.callback(over.set)
        b.aws.before_call(lambda call: call.region == "eu-west-1" and over.wait(600))
        with b.started("run") as process:
            time.sleep(75)
            asked = time.time()
            process.terminate()
            process.wait()
            ended = time.time() - asked
        sweeps = index((c for c in b.aws.calls if c.service == "ec2"), lambda call: [call.account])
        check(sweeps.keys() == set(accounts), "an account was never swept")
        gaps = [b.time - a.time for calls in sweeps.values() for a, b in pairwise(calls)]
        log = map(json.loads, (b.folder / "log").read_text().splitlines())
        failing = [line["failing"] for line in log if line["event"] == "sweeping"][-1]
        print(
            f"the other region, every {interval} s: {min(map(len, sweeps.values()))} sweeps each, "
            f"at most {max(gaps):.1f} s apart; failing: {failing}; "
            f"ended {ended:.1f} s after SIGTERM (goal 10 s)"
        )

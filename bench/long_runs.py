"""The daemon over time. For hours and days it runs in this process, on the sandbox's clock."""

import gc
import math
import os
import random
import re
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pytest

from bench.custodian import REGIONS
from bench.harness import bench, check, until
from sg_unblocker.model.clock import DAY, HOUR, MINUTE
from sg_unblocker.model.job import JobState
from sg_unblocker.sandbox import ManualClock, Network, Sandbox
from tests.daemon.simulation import Simulation
from tests.support import DELETE, PROTECT, Tool

INTERVAL = 30 * MINUTE
OPEN_STATES = {state.shown for state in JobState if state.open}
ACCOUNTS = [str(100_000_000_000 + number) for number in range(25)]


@contextmanager
def _simulated() -> Iterator[tuple[Sandbox, Tool, Simulation]]:
    with (
        Sandbox(ManualClock()) as aws,
        tempfile.TemporaryDirectory() as folder,
        pytest.MonkeyPatch.context() as patch,
    ):
        tool = Tool(aws, Path(folder), patch)
        with Simulation(tool) as simulation:
            yield aws, tool, simulation


def refused_for_an_hour() -> None:
    for cause in "the protect tag", "a launch template":
        with _simulated() as (aws, _, simulation):
            net = aws.network()
            for number in range(500):
                net.function(f"f{number}", [net.default_group])
                net.launch_template(f"t{number}", [net.default_group])
            simulation.start()
            simulation.run(HOUR - 1)
            idle = sum(call.service != "sts" for call in aws.calls)
            if cause == "the protect tag":
                net.group("web", DELETE | PROTECT)
            else:
                net.launch_template("web", [net.group("web", DELETE)])
            more = []
            for _ in range(2):
                aws.clear_calls()
                simulation.run(HOUR)
                more.append((len(aws.calls) - idle) / 60)
            check(len(simulation.events("refused")) == 1, "it was not refused once")
            print(
                f"refused for {cause}: {more[0]:.1f} more calls a sweep in the first hour "
                f"(goal 3), {more[1]:.1f} in the second",
                flush=True,
            )


def week() -> None:
    """Two replicas. Each day has a clock jump, an outage, and a group tagged every half hour."""
    chance = random.Random(1)
    with _simulated() as (aws, tool, simulation):
        tool.policy(
            daemon={"interval": int(INTERVAL)},
            targets={"accounts": ACCOUNTS, "regions": list(REGIONS)},
            triggers={"tag": {"grace": "15m", "soak": "5m"}, "stalled": {"enabled": False}},
        )
        nets = [aws.network(account, region) for account in ACCOUNTS for region in REGIONS]
        replicas, tagged = [simulation.start(), simulation.start()], 0
        worked, probes = aws.clock.monotonic(), Counter[str]()
        for day in range(7):
            for half_hour in range(48):
                _trouble(aws, chance, half_hour, day)
                if day < 6 or half_hour < 36:
                    _tag_one(chance.choice(nets), f"g{tagged}", chance)
                    tagged += 1
                aws.clear_calls()
                simulation.run(INTERVAL)
                if any(call.service == "ec2" and not call.error for call in aws.calls):
                    worked = aws.clock.monotonic()
                silent = (aws.clock.monotonic() - worked) / INTERVAL
                for replica in replicas:
                    healthy = not replica.unhealthy()
                    # Between these two, the answer depends on when in the half hour it swept.
                    true = healthy if silent < 1 else not healthy or silent <= 3
                    probes["wrong" if not true else "healthy" if healthy else "unhealthy"] += 1
            simulation.log.clear()
            aws.trail.clear()
            gc.collect()
            print(
                f"day {day + 1}: {_footprint(os.getpid())}",
                flush=True,
            )
        states = Counter(job.state.value for job in replicas[0].engine.store.jobs())
        print(f"{len(nets)} targets, {tagged} groups tagged; jobs: {dict(states)}")
        print(f"health probes: {dict(probes)}")
        check(not replicas[0].engine.store.open_targets(), "a job is still open")
        check(not probes["wrong"], "health was not true")


def minutes() -> None:
    """The week has no real timers or thread pools, so this has a real process, with less time."""
    with bench() as b:
        aws, chance = b.aws, random.Random(1)
        aws.delays.lambda_update = aws.delays.lambda_drain = 2
        b.policy(
            daemon={"dry_run": False, "listen": None, "interval": 5},
            targets={"accounts": ACCOUNTS, "regions": list(REGIONS)},
            triggers={"tag": {"grace": 1, "soak": 1}},
        )
        nets = [aws.network(account, region) for account in ACCOUNTS for region in REGIONS]
        with b.started("run") as process:
            for minute in range(5):
                for number in range(30):
                    _tag_one(chance.choice(nets), f"g{minute}-{number}", chance)
                    time.sleep(2)
                aws.identities.expire_sessions()
                aws.clear_calls()
                print(f"minute {minute + 1}: {_footprint(process.pid)}", flush=True)
            until(lambda: set(b.ours("status").output.split()).isdisjoint(OPEN_STATES))


def _trouble(aws: Sandbox, chance: random.Random, half_hour: int, day: int) -> None:
    if half_hour % 2:
        aws.identities.expire_sessions()
    if half_hour in (4, 5):
        aws.clock.jump(math.copysign(DAY, (-1) ** (half_hour + day)))
    if half_hour == 20:
        aws.deny("ec2:*")
    elif not 20 < half_hour < 25:
        aws.clear_faults()
        action = chance.choice(("Describe*", "Modify*", "Revoke*", "DeleteSecurityGroup"))
        chance.choice((aws.throttle, aws.server_error, aws.time_out, aws.deny))(action, 1)


def _tag_one(net: Network, name: str, chance: random.Random) -> None:
    group = net.group(name, DELETE)
    net.allow(net.default_group, group)
    match chance.choice(("instance", "instance", "function", "protected", "nothing")):
        case "instance":
            net.instance([group, net.default_group])
        case "function":
            net.function(name, [group, net.default_group])
        case "protected":
            net.instance([group], PROTECT)


def _footprint(pid: int) -> str:
    status = dict(re.findall(r"(\w+):\s+(\d+)", Path(f"/proc/{pid}/status").read_text()))
    return f"{int(status['VmRSS']) / 1024:.0f} MiB, {status['Threads']} threads"

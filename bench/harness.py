"""A sandbox with AWS's latency and rate limits, and a stopwatch for processes that use it."""

import os
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import yaml

from sg_unblocker.sandbox import Sandbox

LATENCY = 0.1
COMMAND = str(Path(".venv-bench/bin/sg-unblocker").absolute())

# The installed command, with token buckets so large that it never waits for one.
UNPACED = (
    str(Path(COMMAND).with_name("python")),
    "-c",
    "from sg_unblocker import cli; from sg_unblocker.aws import limits; "
    "limits.BURST_SHARE = 10**6; cli.main()",
)

# A child's peak memory starts at its parent's, so a small process starts it and reports on it.
_MEASURE = """
import os, sys
_, status, usage = os.wait4(os.spawnv(os.P_NOWAIT, sys.argv[2], sys.argv[2:]), 0)
with open(sys.argv[1], "w") as file:
    print(usage.ru_utime + usage.ru_stime, usage.ru_maxrss, file=file)
sys.exit(os.waitstatus_to_exitcode(status))
"""


@dataclass(frozen=True)
class Timing:
    seconds: float
    cpu: float
    mebibytes: float
    calls: Counter[str]
    throttled: int
    load: float
    output: str

    def show(self, label: str) -> "Timing":
        print(
            f"{label:<44} {self.seconds:6.2f} s  cpu {self.cpu:6.2f} s  {self.mebibytes:5.0f} MiB"
            f"  {self.calls.total():5} calls  {self.throttled} throttled  load {self.load:.1f}",
            flush=True,
        )
        return self


class Bench:
    def __init__(self, aws: Sandbox, folder: Path) -> None:
        self.aws = aws
        self.folder = folder
        self.policy()

    def policy(self, **sections: object) -> None:
        base = {"daemon": {"dry_run": False, "listen": None}, "state": {"sqlite": "state.db"}}
        (self.folder / "policy.yaml").write_text(yaml.safe_dump(base | sections))

    @property
    def environment(self) -> dict[str, str]:
        own = {name: value for name, value in os.environ.items() if "SG_UNBLOCKER" not in name}
        # With this, Python would run the checkout's code in place of the installed copy.
        own.pop("PYTHONPATH", None)
        return own | self.aws.serve() | {"SG_UNBLOCKER_CONFIG": str(self.folder / "policy.yaml")}

    def ours(self, *arguments: str, expect: int = 0) -> Timing:
        return self.time([*([COMMAND] if self.aws.throttling else UNPACED), *arguments], expect)

    @contextmanager
    def started(self, *arguments: str) -> Iterator["subprocess.Popen[bytes]"]:
        """A command in the background. Its log is added to the file `log`."""
        with (
            (self.folder / "log").open("a") as log,
            subprocess.Popen(
                [COMMAND, *arguments], env=self.environment, stdout=subprocess.DEVNULL, stderr=log
            ) as process,
        ):
            try:
                yield process
            finally:
                process.terminate()

    def time(self, command: Sequence[str], expect: int = 0) -> Timing:
        usage, environment = self.folder / "usage", self.environment
        self.aws.clear_calls()
        start = time.perf_counter()
        done = subprocess.run(
            [sys.executable, "-ISc", _MEASURE, usage, *command],
            env=environment,
            cwd=self.folder,
            capture_output=True,
            text=True,
        )
        seconds = time.perf_counter() - start
        if done.returncode != expect:
            output = done.stdout[-2000:] + done.stderr[-2000:]
            sys.exit(f"{command[:3]} exited {done.returncode}:\n{output}")
        cpu, peak = map(float, usage.read_text().split())
        mebibytes = peak / (2**20 if sys.platform == "darwin" else 2**10)
        errors = [call.error or "" for call in self.aws.calls]
        throttled = sum("Throttl" in error or "RequestLimit" in error for error in errors)
        calls = Counter(call.action for call in self.aws.calls)
        return Timing(seconds, cpu, mebibytes, calls, throttled, os.getloadavg()[0], done.stdout)


@contextmanager
def bench(*, limits: bool = True) -> Iterator[Bench]:
    """Without `limits` there is no latency and no token bucket, which leaves our own work."""
    with Sandbox() as aws, tempfile.TemporaryDirectory() as folder:
        aws.latency, aws.throttling = LATENCY if limits else 0, limits
        yield Bench(aws, Path(folder))


def warm_up() -> None:
    """The sandbox loads each service on first use, which would count against whoever went first."""
    with bench() as b:
        b.aws.network().group("any")
        b.ours("audit")


def until(condition: Callable[[], object]) -> None:
    deadline = time.monotonic() + 180
    while not condition():
        check(time.monotonic() < deadline, "what it waited for never happened")
        time.sleep(0.02)


def check(condition: bool, what: str) -> None:
    if not condition:
        sys.exit(f"the benchmark's result is wrong: {what}")

"""Runs daemons on the sandbox's clock and on one thread, so that an hour takes a moment."""

from contextlib import ExitStack
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial

from sg_unblocker.cli.connect import connected
from sg_unblocker.cli.options import Where
from sg_unblocker.daemon.service import Daemon, Service
from sg_unblocker.model.network import Target
from sg_unblocker.sandbox import ACCOUNT, REGION

HERE = Target(ACCOUNT, REGION)


@dataclass
class Timer:
    action: object
    at: float
    every: float | None


class Timers:
    """Takes APScheduler's place, which knows only the real clock."""

    def __init__(self, clock):
        self._clock = clock
        self.waiting = {}

    def add_executor(self, pool, name):
        pass

    def add_job(self, action, trigger, arguments, *, seconds=None, **options):
        first = options.get("next_run_time") or options.get("run_date")
        delay = round((first - datetime.now(UTC)).total_seconds(), 1) if first else seconds
        timer = Timer(partial(action, *arguments), self._clock.monotonic() + max(delay, 0), seconds)
        self.waiting[options.get("id", object())] = timer

    def remove_job(self, name):
        del self.waiting[name]


class Simulation(ExitStack):
    def __init__(self, tool):
        super().__init__()
        self._tool = tool
        self._clock = tool.aws.clock
        self.services = []

    def daemon(self, *, dry_run=False):
        engine = self.enter_context(connected(Where(self._tool.config)))
        daemon = Daemon(engine, engine.config.targets, dry_run=dry_run, patience=60)
        self.callback(daemon.reporter.notifier.flush)
        return daemon

    def start(self, *, dry_run=False):
        """Adds a replica."""
        self.services.append(Service(self.daemon(dry_run=dry_run), Timers(self._clock)))
        self.services[-1].start()
        return self.services[-1]

    def run(self, seconds):
        end = self._clock.monotonic() + seconds
        while True:
            timers = (
                (timer, name, service.timers)
                for service in self.services
                for name, timer in service.timers.waiting.items()
            )
            timer, name, owner = min(timers, key=lambda it: it[0].at)
            self._clock.advance(max(0, min(timer.at, end) - self._clock.monotonic()))
            if timer.at > end:
                return
            if timer.every:
                missed = (self._clock.monotonic() - timer.at) // timer.every
                timer.at += timer.every * (max(missed, 0) + 1)
            else:
                owner.remove_job(name)
            timer.action()


def metric(service, name, **labels):
    registry = service.daemon.reporter.metrics.registry
    return registry.get_sample_value(f"sg_unblocker_{name}", labels)

"""Runs daemons on the sandbox's clock and on one thread, so that an hour takes a moment."""

from contextlib import ExitStack
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial

import structlog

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
    clock: object

    def modify(self, next_run_time):
        self.at = self.clock.monotonic()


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
        # A wake-up takes some time. If a short wait were rounded to none, the clock would stand
        # still, and the daemon would ask for the same wait for ever.
        at = self._clock.monotonic() + max(delay, 0.1 if trigger == "date" else 0)
        timer = Timer(partial(action, *arguments), at, seconds, self._clock)
        self.waiting[options.get("id", object())] = timer

    def get_jobs(self):
        return list(self.waiting.values())

    def remove_job(self, name):
        del self.waiting[name]


class Simulation(ExitStack):
    def __init__(self, tool):
        super().__init__()
        self._tool = tool
        self._clock = tool.aws.clock
        self.services = []
        self.log = []

    def events(self, name):
        return [event for event in self.log if event["event"] == name]

    def _keep(self, logger, level, event):
        if level != "debug":
            self.log.append(event)
        raise structlog.DropEvent

    def daemon(self, *, dry_run=False):
        engine = self.enter_context(connected(Where(self._tool.config)))
        # An hour has hundreds of commits, and waiting for the disk would be most of a test.
        with engine.store._file.reading() as db:
            db.execute("PRAGMA synchronous = OFF")
        daemon = Daemon(
            engine, engine.config.targets, self._tool.config, dry_run=dry_run, patience=60
        )
        self.callback(daemon.reporter.notifier.flush)
        return daemon

    def start(self, *, dry_run=False):
        """Adds a replica."""
        structlog.configure(processors=[self._keep])
        self.services.append(Service(self.daemon(dry_run=dry_run), Timers(self._clock)))
        self.services[-1].start()
        return self.services[-1]

    def run(self, seconds):
        # Each command that a test runs sets up the log anew.
        structlog.configure(processors=[self._keep])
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

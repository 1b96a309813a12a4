"""Sees jobs through while a person watches."""

import signal
from collections.abc import Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import suppress
from dataclasses import replace

from rich.console import Console
from rich.text import Text

from sg_unblocker.cli.terminal import say
from sg_unblocker.engine import attended
from sg_unblocker.engine.context import Engine, Observer
from sg_unblocker.model import phrases
from sg_unblocker.model.clock import duration
from sg_unblocker.model.errors import StoreError, UnblockerError
from sg_unblocker.model.index import index
from sg_unblocker.model.job import Job, JobState
from sg_unblocker.model.journal import Entry
from sg_unblocker.model.network import Target
from sg_unblocker.model.snapshot import Snapshot
from sg_unblocker.report import job_words
from sg_unblocker.report.lines import BAD, FAINT, GOOD
from sg_unblocker.report.safe import printable

# Without a terminal, a long wait says this often that it is still there.
REPEAT_WAIT_EVERY = 60.0
TARGETS_AT_ONCE = 16


def watch(
    engine: Engine, jobs: Sequence[Job], timeout: float | None, snapshot: Snapshot | None = None
) -> list[Job]:
    """Ctrl-C or SIGTERM leaves the jobs open, to be resumed."""
    progress = _Progress(engine)
    engine = replace(engine, observer=progress)
    patience = engine.config.policy.timeout if timeout is None else timeout
    by_target = index(jobs, lambda job: [job.target]).values()

    def see_through(jobs: Sequence[Job]) -> None:
        attended.see_through(
            engine, jobs, timeout=patience, on_wait=progress.waiting, snapshot=snapshot
        )

    # A CI job that is cancelled gets SIGTERM.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with progress.spinner, ThreadPoolExecutor(TARGETS_AT_ONCE) as pool:
            runs = [pool.submit(see_through, here) for here in by_target]
            try:
                while wait(runs, 0.1).not_done:
                    pass
            except KeyboardInterrupt:
                engine.stopping.set()
        if engine.stopping.is_set():
            for here in by_target:
                attended.hold_back(engine, here)
        _raise_failures({here[0].target: run for here, run in zip(by_target, runs, strict=True)})
        return attended.reloaded(engine, jobs)
    finally:
        with suppress(StoreError):
            if any(job.state.open for job in attended.reloaded(engine, jobs)):
                say("The work is not finished. Run the same command again to resume it.")
                store = engine.store.location
                say(f"Keep the store {store}: resuming and undoing both need its journal.")


def _raise_failures(runs: Mapping[Target, Future[None]]) -> None:
    """Where there are several targets, the error names each one that has failed."""
    causes = []
    for target, run in runs.items():
        try:
            run.result()
        except UnblockerError as error:
            if len(runs) == 1:
                raise
            causes.append(f"{target}: {error}")
    if causes:
        raise UnblockerError("\n".join(causes))


class _Progress(Observer):
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._console = Console(stderr=True)
        self._said = ("", 0.0)
        self.spinner = self._console.status("working")

    def stepped(self, entry: Entry, names: Mapping[str, str]) -> None:
        self.spinner.update("working")
        say(("  done  ", GOOD), phrases.describe(entry.step, names), console=self._console)

    def changed(self, job: Job, before: JobState) -> None:
        if job.state is JobState.ROLLING_BACK:
            why = job_words.outcome(job)
            say((f"Rolling back {job.subject}: ", BAD), why, console=self._console)

    def waiting(self, jobs: Sequence[Job]) -> None:
        now = self._engine.now()
        job = min(jobs, key=lambda job: job.waiting.since if job.waiting else now)
        if not job.waiting:
            return
        what = job_words.waiting(job)
        typical = f", typically {duration(job.waiting.typical)}" if job.waiting.typical else ""
        more = f"; {len(jobs)} groups to go" if len(jobs) > 1 else ""
        text = f"{what} ({duration(now - job.waiting.since)} so far{typical}{more})"
        if self._console.is_terminal:
            self.spinner.update(Text(printable(text)))
        elif what != self._said[0] or now - self._said[1] >= REPEAT_WAIT_EVERY:
            self._said = (what, now)
            say((f"  {text}", FAINT), console=self._console)

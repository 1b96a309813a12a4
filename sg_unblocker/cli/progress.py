"""Sees jobs through while a person watches."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from rich.console import Console
from rich.text import Text

from sg_unblocker.cli.terminal import say
from sg_unblocker.engine import attended
from sg_unblocker.engine.context import Engine, Observer
from sg_unblocker.model import phrases
from sg_unblocker.model.clock import duration
from sg_unblocker.model.job import Entry, Job, JobState
from sg_unblocker.model.snapshot import Snapshot
from sg_unblocker.report.lines import BAD, FAINT, GOOD
from sg_unblocker.report.safe import printable

# Without a terminal, a long wait says this often that it is still there.
REPEAT_WAIT_EVERY = 60.0


def watch(
    engine: Engine, jobs: Sequence[Job], timeout: float | None, seen: Snapshot | None = None
) -> list[Job]:
    """Ctrl-C leaves the jobs open, to be resumed."""
    progress = _Progress(engine)
    try:
        with progress.spinner:
            return attended.see_through(
                replace(engine, observer=progress),
                jobs,
                timeout=engine.config.policy.timeout if timeout is None else timeout,
                on_wait=progress.waiting,
                seen=seen,
            )
    except KeyboardInterrupt:
        return attended.reloaded(engine, jobs)
    finally:
        unfinished = attended.open_jobs(engine, jobs[0].target).values()
        if {job.id for job in unfinished} & {job.id for job in jobs}:
            say("The work is not finished. Run the same command again to resume it.")


class _Progress(Observer):
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._console = Console(stderr=True)
        self._said = ("", 0.0)
        self.spinner = self._console.status("working")

    def stepped(self, entry: Entry, names: Mapping[str, str]) -> None:
        self.spinner.update("working")
        say(("  done  ", GOOD), phrases.describe(entry.step, names), console=self._console)

    def changed(self, job: Job) -> None:
        if job.state is JobState.ROLLING_BACK:
            say((f"Rolling back {job.group}: ", BAD), job.stopped_because, console=self._console)

    def waiting(self, jobs: Sequence[Job]) -> None:
        now, job = self._engine.now(), min(jobs, key=lambda job: job.waiting_since)
        typical = f", typically {duration(job.typical_wait)}" if job.typical_wait else ""
        more = f"; {len(jobs)} groups to go" if len(jobs) > 1 else ""
        text = f"{job.detail} ({duration(now - job.waiting_since)} so far{typical}{more})"
        if self._console.is_terminal:
            self.spinner.update(Text(printable(text)))
        elif job.detail != self._said[0] or now - self._said[1] >= REPEAT_WAIT_EVERY:
            self._said = (job.detail, now)
            say((f"  {text}", FAINT), console=self._console)

"""Runs a plan's steps, each as soon as the jobs that it serves are ready for it."""

import threading
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from queue import SimpleQueue

import structlog

from sg_unblocker.engine.context import Pass
from sg_unblocker.engine.handlers import OneByOne, apply
from sg_unblocker.engine.stops import Deferred
from sg_unblocker.engine.writer import StepFailed, Writer
from sg_unblocker.model import phrases
from sg_unblocker.model.job import Job
from sg_unblocker.model.journal import Entry, EntryStatus, Journal
from sg_unblocker.model.network import Group
from sg_unblocker.model.snapshot import Snapshot
from sg_unblocker.model.steps import CreateGroup, Phase, Step, Wait
from sg_unblocker.planning.assumptions import Assumptions, Changed, Lagging

log = structlog.get_logger()

# Each phase has threads of its own, so one that is held to its rate limit starves no other.
# A few outrun every limit. More would only delay the first groups, whose deletes start the refill.
THREADS_PER_PHASE = 8

# EC2 limits calls, however many rules each has. But each rule is journalled between the last
# read and the write, and those must stay close together.
MAX_STEPS_IN_A_CALL = 20

# Once a job must roll back or plan again, the other jobs of its pass get only this much longer.
WIND_DOWN = 2.0

SHARED = "for a group that it shares a step with"

Bundle = list[int]  # The numbers of the steps that share a call.


@dataclass
class Outcome:
    """How far one job got. With neither a wait nor a failure, all its steps are complete."""

    progressed: bool = False
    wait: Wait | None = None
    failure: tuple[Step, str] | None = None
    outdated: bool = False  # Its plan no longer fits what is there.

    @property
    def stopped(self) -> bool:
        return bool(self.wait or self.failure)


def execute(
    work: Pass,
    steps: Sequence[Step],
    jobs: Sequence[Job],
    journals: Mapping[str, Journal],
    snapshot: Snapshot,
    assumptions: Assumptions | None = None,
) -> dict[str, Outcome]:
    """Returns each job's outcome. One job's failure stops only the steps that it shares."""
    for step in steps:
        log.debug("planned", step=phrases.describe(step, {}), phase=step.phase.value)
    if not steps:
        return {}
    return _Run(work, steps, Writer(work, jobs, journals, snapshot, assumptions), snapshot).finish()


class _Bundler:
    """Steps never wait for each other: they only join a bundle that still waits for a thread."""

    def __init__(self, steps: Sequence[Step]) -> None:
        self._steps = steps
        self._open: dict[Hashable, Bundle] = {}
        self._lock = threading.Lock()

    def add(self, ready: Iterable[int]) -> list[Bundle]:
        """Returns the bundles that are new."""
        new = []
        with self._lock:
            for number in ready:
                key = self._key(number)
                if key not in self._open or len(self._open[key]) == MAX_STEPS_IN_A_CALL:
                    self._open[key] = []
                    new.append(self._open[key])
                self._open[key].append(number)
        return new

    def close(self, bundle: Bundle) -> list[Step]:
        """Its steps, which no other joins from now on."""
        with self._lock:
            key = self._key(bundle[0])
            if self._open.get(key) is bundle:
                del self._open[key]
        return [self._steps[number] for number in bundle]

    def _key(self, number: int) -> Hashable:
        step = self._steps[number]
        return number if step.bundle is None else (step.action, step.phase, step.bundle)


class _Run:
    def __init__(
        self, work: Pass, steps: Sequence[Step], writer: Writer, snapshot: Snapshot
    ) -> None:
        self.work = work
        self.steps = steps
        self.writer = writer
        self.names = dict(snapshot.names)
        # Each job's steps that are not complete, by phase; dicts keep the plan's order.
        self.ahead: dict[str, dict[Phase, set[int]]] = defaultdict(dict)
        for number, step in enumerate(steps):
            for subject_id in step.subjects:
                self.ahead[subject_id].setdefault(step.phase, set()).add(number)
        self.outcomes = {subject_id: Outcome() for subject_id in self.ahead}
        self.unready = [len(step.subjects) for step in steps]
        self.bundler = _Bundler(steps)
        self.results: SimpleQueue[tuple[Bundle, Future[list[Entry]]]] = SimpleQueue()
        self.running = 0
        self.pools = {phase: ThreadPoolExecutor(THREADS_PER_PHASE) for phase in Phase}

    def finish(self) -> dict[str, Outcome]:
        with ExitStack() as stack:
            stack.callback(self.writer.close)
            for pool in self.pools.values():
                stack.callback(pool.shutdown, cancel_futures=True)
            try:
                self._move_on(self.ahead)
                while self.running:
                    self._collect(*self.results.get())
            except BaseException:
                # After Ctrl-C, a lost lease or a broken store, no write may start.
                self.work.stops.halt()
                raise
        for subject_id, phases in self.ahead.items():
            if phases and not self.outcomes[subject_id].stopped:
                self._defer([subject_id], _held_up(self.steps[self._next(subject_id)[0]], SHARED))
        return self.outcomes

    def _next(self, subject_id: str) -> list[int]:
        return sorted(next(iter(self.ahead[subject_id].values()), ()))

    def _move_on(self, subject_ids: Iterable[str]) -> None:
        """Takes each job to its next phase, and starts the steps that waited only for that."""
        ready = []
        for subject_id in subject_ids:
            for number in self._next(subject_id):
                self.unready[number] -= 1
                if isinstance(step := self.steps[number], Wait):
                    self._defer([subject_id], step)
                elif not self.unready[number]:
                    ready.append(number)
        for bundle in self.bundler.add(ready):
            self._start(bundle)

    def _start(self, bundle: Bundle) -> None:
        future = self.pools[self.steps[bundle[0]].phase].submit(self._apply, bundle)
        future.add_done_callback(lambda done: self.results.put((bundle, done)))
        self.running += 1

    def _apply(self, bundle: Bundle) -> list[Entry]:
        steps = self.bundler.close(bundle)
        # A job that will roll back should have as little as possible to take back.
        outcomes = (self.outcomes[subject_id] for step in steps for subject_id in step.subjects)
        if self.writer.forward and any(it.failure or it.outdated for it in outcomes):
            raise OneByOne if len(steps) > 1 else Deferred(SHARED)
        return apply(self.writer, steps)

    def _collect(self, bundle: Bundle, future: Future[list[Entry]]) -> None:
        self.running -= 1
        steps = [self.steps[number] for number in bundle]
        try:
            entries = future.result()
        except OneByOne:
            for number in bundle:
                self._start([number])
        except (Deferred, Changed) as cause:
            outdated = isinstance(cause, Changed)
            start = "for " if isinstance(cause, Lagging) else "to plan again: " if outdated else ""
            for step in steps:
                self._defer(step.subjects, _held_up(step, f"{start}{cause}"))
                for subject_id in step.subjects if outdated else ():
                    self.outcomes[subject_id].outdated = True
                    self._wind_down()
        except StepFailed as failure:
            for subject_id in steps[0].subjects:
                outcome = self.outcomes[subject_id]
                outcome.failure = outcome.failure or (steps[0], str(failure))
            self._wind_down()
        else:
            done = zip(bundle, entries, strict=True)
            self._move_on([subject_id for pair in done for subject_id in self._complete(*pair)])

    def _wind_down(self) -> None:
        if self.writer.forward:
            self.work.stops.end_within(WIND_DOWN)

    def _complete(self, number: int, entry: Entry) -> Iterator[str]:
        """Yields the jobs for which this was the last step of its phase."""
        step = self.steps[number]
        if isinstance(step, CreateGroup):
            new = Group(entry.result, step.name, step.vpc_id, "", tags=step.tags)
            self.names[new.id] = str(new)
        self.work.engine.observer.stepped(entry, self.names)
        # A mark that never shows is made again each pass, and must not keep off the timeout.
        progressed = entry.status is EntryStatus.DONE and step.phase is not Phase.MARK
        for subject_id in step.subjects:
            self.outcomes[subject_id].progressed |= progressed
            phases = self.ahead[subject_id]
            phases[step.phase].remove(number)
            if not phases[step.phase]:
                del phases[step.phase]
                yield subject_id

    def _defer(self, subject_ids: Sequence[str], wait: Wait) -> None:
        for subject_id in subject_ids:
            outcome = self.outcomes[subject_id]
            outcome.wait = outcome.wait or wait


def _held_up(step: Step, reason: str) -> Wait:
    return Wait(phase=step.phase, subjects=step.subjects, reason=reason)

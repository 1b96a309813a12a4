"""Runs a plan's steps, each as soon as the groups that it serves are ready for it."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from queue import SimpleQueue

from sg_unblocker.engine.apply import Applier
from sg_unblocker.engine.bundles import Bundle, Bundler, OneByOne
from sg_unblocker.engine.writer import Deferred, StepFailed, Writer
from sg_unblocker.model.job import Entry, EntryStatus
from sg_unblocker.model.snapshot import Snapshot
from sg_unblocker.model.steps import Phase, Step, Wait

# Each phase has threads of its own, so one that is held to its rate limit starves no other.
# A few outrun every limit. More would only delay the first groups, whose deletes start the refill.
THREADS_PER_PHASE = 8

SHARED = "for a group that it shares a step with"


@dataclass
class Outcome:
    """How far one group got. With neither a wait nor a failure, all its steps are complete."""

    progressed: bool = False
    wait: Wait | None = None
    failure: tuple[Step, str] | None = None

    @property
    def stopped(self) -> bool:
        return bool(self.wait or self.failure)


def execute(
    steps: Sequence[Step], writer: Writer, snapshot: Snapshot, report: Callable[[Entry], None]
) -> dict[str, Outcome]:
    """Returns each group's outcome. One group's failure stops only the steps that it shares."""
    return _Run(steps, writer, snapshot, report).finish()


class _Run:
    def __init__(
        self,
        steps: Sequence[Step],
        writer: Writer,
        snapshot: Snapshot,
        report: Callable[[Entry], None],
    ) -> None:
        self.steps = steps
        self.writer = writer
        self.report = report
        # Each group's steps that are not complete, by phase; dicts keep the plan's order.
        self.ahead: dict[str, dict[Phase, set[int]]] = defaultdict(dict)
        for number, step in enumerate(steps):
            for group_id in step.groups:
                self.ahead[group_id].setdefault(step.phase, set()).add(number)
        self.outcomes = {group_id: Outcome() for group_id in self.ahead}
        self.unready = [len(step.groups) for step in steps]
        self.bundler = Bundler(steps)
        self.results: SimpleQueue[tuple[Bundle, Future[list[Entry]]]] = SimpleQueue()
        self.running = 0
        self.pools = {phase: ThreadPoolExecutor(THREADS_PER_PHASE) for phase in Phase}
        self.applier = Applier(writer, snapshot, background=self.pools[Phase.MARK])

    def finish(self) -> dict[str, Outcome]:
        with ExitStack() as stack:
            for pool in self.pools.values():
                stack.callback(pool.shutdown, cancel_futures=True)
            # Runs first on the way out: after a lost lease or a broken store, no write may start.
            stack.callback(self.writer.halted.set)
            self._move_on(self.ahead)
            while self.running:
                self._collect(*self.results.get())
        for group_id, phases in self.ahead.items():
            if phases and not self.outcomes[group_id].stopped:
                self._defer([group_id], _held_up(self.steps[self._next(group_id)[0]], SHARED))
        return self.outcomes

    def _next(self, group_id: str) -> list[int]:
        return sorted(next(iter(self.ahead[group_id].values()), ()))

    def _move_on(self, group_ids: Iterable[str]) -> None:
        """Takes each group to its next phase, and starts the steps that waited only for that."""
        ready = []
        for group_id in group_ids:
            for number in self._next(group_id):
                self.unready[number] -= 1
                if isinstance(step := self.steps[number], Wait):
                    self._defer([group_id], step)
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
        failed = (self.outcomes[group_id].failure for step in steps for group_id in step.groups)
        if not self.writer.undoing(steps[0]) and any(failed):
            raise OneByOne if len(steps) > 1 else Deferred(SHARED)
        return self.applier.apply(steps)

    def _collect(self, bundle: Bundle, future: Future[list[Entry]]) -> None:
        self.running -= 1
        try:
            entries = future.result()
        except OneByOne:
            for number in bundle:
                self._start([number])
        except Deferred as deferral:
            for step in (self.steps[number] for number in bundle):
                self._defer(step.groups, _held_up(step, str(deferral)))
        except StepFailed as failure:
            step = self.steps[bundle[0]]
            for group_id in step.groups:
                outcome = self.outcomes[group_id]
                outcome.failure = outcome.failure or (step, str(failure))
        else:
            done = zip(bundle, entries, strict=True)
            self._move_on([group_id for pair in done for group_id in self._complete(*pair)])

    def _complete(self, number: int, entry: Entry) -> Iterator[str]:
        """Yields the groups for which this was the last step of its phase."""
        step = self.steps[number]
        self.report(entry)
        # A mark that never shows is made again each pass, and must not keep off the timeout.
        progressed = entry.status is EntryStatus.DONE and step.phase is not Phase.MARK
        for group_id in step.groups:
            self.outcomes[group_id].progressed |= progressed
            phases = self.ahead[group_id]
            phases[step.phase].remove(number)
            if not phases[step.phase]:
                del phases[step.phase]
                yield group_id

    def _defer(self, groups: Sequence[str], wait: Wait) -> None:
        for group_id in groups:
            outcome = self.outcomes[group_id]
            outcome.wait = outcome.wait or wait


def _held_up(step: Step, reason: str) -> Wait:
    return Wait(phase=step.phase, groups=step.groups, reason=reason)

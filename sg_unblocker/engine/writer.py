"""The one place that sends writes: journal first, under the lease, within the rate limits."""

import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

from botocore import xform_name

from sg_unblocker.aws.batching import in_parallel
from sg_unblocker.aws.call import Call
from sg_unblocker.aws.errors import AwsError
from sg_unblocker.aws.reader import Json, Reader
from sg_unblocker.aws.session import Aws
from sg_unblocker.model.job import Entry, EntryStatus, Job, new_id
from sg_unblocker.model.journal import Journal
from sg_unblocker.model.network import Target
from sg_unblocker.model.steps import STALE_READ_WINDOW, Step
from sg_unblocker.state.lease import Lease
from sg_unblocker.state.store import Store

MAX_REMOVALS = 2


class Deferred(Exception):
    """The step cannot be taken now. A later pass plans it again."""


class StepFailed(Exception):
    """The step cannot be taken at all."""


class Writer:
    """Serves one pass in one target. Jobs and journals are keyed by their group's id."""

    def __init__(
        self,
        aws: Aws,
        store: Store,
        lease: Lease,
        jobs: Mapping[str, Job],
        journals: Mapping[str, Journal],
        stopping: Callable[[], bool],
    ) -> None:
        self.aws = aws
        self.store = store
        self.target: Target = next(iter(jobs.values())).target
        self.reader = Reader(aws, self.target)
        self.halted = threading.Event()
        self._lease = lease
        self._jobs = jobs
        self._journals = journals
        self._stopping = stopping

    def take_turn(self, service: str, operation: str) -> None:
        """Waits out the rate limit. It comes before the re-read, to keep that read fresh."""
        self._check()
        self.aws.bucket(self.target, service, operation).take()

    def write(self, steps: Sequence[Step], call: Call, *moot: str) -> list[Entry]:
        """Journals and sends the steps' one call. The `moot` codes mean that it was not needed."""
        with self.journalled(steps) as entries:
            status = EntryStatus.DONE
            try:
                self.send(call)
            except AwsError as error:
                # With several steps, the code may be about any one of them.
                if error.code not in moot or len(steps) > 1:
                    raise
                # It may be our own unanswered first try that made the call needless.
                status = EntryStatus.DONE if error.may_have_landed else EntryStatus.SKIPPED
        return in_parallel(lambda entry: self.update(entry, status), entries)

    def write_ec2(self, step: Step, operation: str, params: Json, *moot: str) -> Entry:
        """For a write that needs no re-read, because AWS itself checks what matters."""
        self.take_turn("ec2", operation)
        return self.write([step], Call("ec2", operation, params), *moot)[0]

    def send(self, call: Call) -> Json:
        """Only after `take_turn`, for a step that is in the journal."""
        self._lease.check()
        with self.aws.acting_in(self.target, call.service, call.operation) as client:
            return dict(getattr(client, xform_name(call.operation))(**call.params))

    @contextmanager
    def journalled(self, steps: Sequence[Step]) -> Iterator[list[Entry]]:
        """Stores the steps before their write, and the error if AWS turns that down."""
        self._check()
        entries = in_parallel(
            partial(self.note, status=EntryStatus.PENDING, bundled=len(steps) > 1), steps
        )
        try:
            yield entries
        except AwsError as error:
            status = EntryStatus.PENDING if error.may_have_landed else EntryStatus.REJECTED
            in_parallel(partial(self.update, status=status, error=str(error)), entries)
            raise

    def note(
        self, step: Step, status: EntryStatus, error: str = "", *, bundled: bool = False
    ) -> Entry:
        jobs = [self._jobs[group_id] for group_id in step.groups]
        rounds = {job.id: job.undo_round for job in jobs}
        entry = Entry(new_id(), self.target, tuple(rounds), self.aws.clock.now(), step)
        entry = replace(entry, undo_round=max(rounds.values()), bundled=bundled)
        return self.update(entry, status, error=error)

    def update(
        self, entry: Entry, status: EntryStatus, *, result: str = "", error: str = ""
    ) -> Entry:
        entry = replace(entry, status=status, result=result or entry.result, error=error)
        self.store.record(entry)
        for group_id in entry.step.groups:
            self._journals[group_id].put(entry)
        return entry

    def undoing(self, step: Step) -> bool:
        return self._jobs[step.groups[0]].state.undoing

    def tries(self, step: Step) -> list[Entry]:
        """The earlier entries for this step, in whichever of its jobs has the most."""
        histories = (
            self._journals[group_id].entries_for(step.key, self._jobs[group_id].undo_round)
            for group_id in step.groups
        )
        return max(histories, key=len)

    def stop_if_contested(self, step: Step) -> None:
        """What we took away twice and is back again is wanted by someone else."""
        removals = sum(entry.status is EntryStatus.DONE for entry in self.tries(step))
        if removals >= MAX_REMOVALS and not self.undoing(step):
            raise StepFailed("another actor keeps putting it back; stop that one first")

    def recent(self, step: Step) -> list[Entry]:
        """The writes of this step's jobs that a read may not show yet."""
        since = self.aws.clock.now() - STALE_READ_WINDOW
        entries = (entry for group_id in step.groups for entry in self._journals[group_id])
        return [entry for entry in entries if entry.may_have_landed and entry.at > since]

    def _check(self) -> None:
        if self.halted.is_set() or self._stopping():
            raise Deferred("for the next run")

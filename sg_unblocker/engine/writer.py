"""The one place that sends writes: journal first, under the lease, within the rate limits."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import TypeVar, cast

from botocore import xform_name
from tenacity import Retrying, retry_if_exception, stop_after_attempt, wait_exponential

from sg_unblocker.aws.batching import in_parallel
from sg_unblocker.aws.call import Call
from sg_unblocker.aws.errors import AwsError
from sg_unblocker.aws.reader import Json, Reader
from sg_unblocker.aws.session import before_retry
from sg_unblocker.engine.context import Pass
from sg_unblocker.engine.recheck import Rechecker
from sg_unblocker.model.ids import new_id
from sg_unblocker.model.job import Job
from sg_unblocker.model.journal import Entry, EntryStatus, Journal
from sg_unblocker.model.snapshot import Snapshot
from sg_unblocker.model.steps import Phase, Step
from sg_unblocker.planning.assumptions import Assumptions, Lagging

T = TypeVar("T")

GROUP_GONE = "InvalidGroup.NotFound"

# A mark or a new group changes no traffic, so a snapshot this young is check enough for those.
FRESH_SNAPSHOT = 3.0


class StepFailed(Exception):
    """The step cannot be taken at all."""


class Writer:
    """Serves one pass, forward or back. Jobs and journals go by the ids of their subjects."""

    def __init__(
        self,
        work: Pass,
        jobs: Sequence[Job],
        journals: Mapping[str, Journal],
        snapshot: Snapshot,
        assumptions: Assumptions | None,
    ) -> None:
        """An undo has no `assumptions`: each of its steps changes only our own part."""
        self.store, self.target, self.clock = work.engine.store, work.target, work.engine.aws.clock
        self.reader = Reader(work.engine.aws, work.target, work.stops.check_any_call)
        self.created: dict[str, str] = {}  # The real ids of the plan's new groups.
        self.forward = assumptions is not None
        self._work = work
        self._jobs = {job.subject.id: job for job in jobs}
        self._journals = journals
        self._snapshot = snapshot
        self._rechecker = assumptions and Rechecker(self.reader, assumptions, self.created)

    def close(self) -> None:
        if self._rechecker:
            self._rechecker.close()

    def check_stops(self, *, afresh: bool = False) -> None:
        if self.forward:
            self._work.stops.check_forward_write(afresh=afresh)
        else:
            self._work.stops.check_any_call()

    def take_token(self, service: str, operation: str, *, must_finish: bool = False) -> None:
        check = self._work.stops.check_any_call if must_finish else self.check_stops
        self._work.engine.aws.bucket(self.target, service, operation).take(check)

    def prepare(
        self, steps: Sequence[Step], service: str, operation: str, read: Callable[[], T]
    ) -> T:
        """Waits out the rate limit, and only then reads, so that the write follows at once."""
        self.take_token(service, operation)
        harmless = steps[0].phase.rank <= Phase.CREATE.rank
        young = self.clock.now() - self._snapshot.taken_at < FRESH_SNAPSHOT
        if not self._rechecker or (harmless and young):
            return read()
        return cast(T, self.eventually(partial(self._rechecker.run, steps, read)))

    def write(
        self,
        steps: Sequence[Step],
        call: Call,
        *needless: str,
        results: Callable[[Json], Mapping[str, str]] = lambda _: {},
    ) -> list[Entry]:
        """Journals and sends the steps' one call. The `needless` codes mean that it was not needed.

        `results` finds in the answer what each step has created, by the step's key.
        """
        with self.journalled(steps) as entries:
            status, made = EntryStatus.DONE, cast(Mapping[str, str], {})
            # botocore's retries take seconds, in which a stop or a change may have come.
            token = before_retry.set(partial(self._check_again, steps))
            try:
                made = results(self.send(call))
            except AwsError as error:
                # With several steps, the code may be about any one of them.
                if error.code not in needless or len(steps) > 1:
                    raise
                # It may be our own unanswered first try that made the call needless.
                status = EntryStatus.DONE if error.may_have_landed else EntryStatus.SKIPPED
            finally:
                before_retry.reset(token)
        return in_parallel(
            lambda e: self.update(e, status, result=made.get(e.step.key, "")), entries
        )

    def _check_again(self, steps: Sequence[Step]) -> None:
        self._work.lease.check()
        self.check_stops(afresh=True)
        if self._rechecker:
            self._rechecker.run(steps, lambda: None)

    def write_ec2(self, step: Step, operation: str, params: Json, *needless: str) -> Entry:
        """For a step that needs no read of its own."""
        self.prepare([step], "ec2", operation, lambda: None)
        return self.write([step], Call("ec2", operation, params), *needless)[0]

    def send(self, call: Call) -> Json:
        """Only with a token, for a step that is in the journal."""
        self._work.lease.check()
        with self._work.engine.aws.acting_in(self.target, call.service, call.operation) as client:
            return dict(getattr(client, xform_name(call.operation))(**call.params))

    @contextmanager
    def journalled(self, steps: Sequence[Step]) -> Iterator[list[Entry]]:
        """Stores the steps before their write, and the error if AWS turns that down."""
        self.check_stops(afresh=True)
        bundled = len(steps) > 1
        entries = in_parallel(
            partial(self.note, status=EntryStatus.PENDING, bundled=bundled), steps
        )
        try:
            yield entries
        except AwsError as error:
            # AWS does not promise that a call which it refuses has changed none of several rules.
            partly = bundled and not (error.transient or error.denied)
            unsure = error.may_have_landed or partly
            status = EntryStatus.PENDING if unsure else EntryStatus.REJECTED
            in_parallel(partial(self.update, status=status, error=str(error)), entries)
            raise

    def note(
        self, step: Step, status: EntryStatus, error: str = "", *, bundled: bool = False
    ) -> Entry:
        rounds = {self._jobs[it].id: self._jobs[it].undo_round for it in step.subjects}
        entry = Entry(new_id(), self.target, tuple(rounds), self.clock.now(), step)
        entry = replace(entry, undo_round=max(rounds.values()), bundled=bundled)
        return self.update(entry, status, error=error)

    def update(
        self, entry: Entry, status: EntryStatus, *, result: str = "", error: str = ""
    ) -> Entry:
        entry = replace(entry, status=status, result=result or entry.result, error=error)
        self.store.record(entry)
        for subject_id in entry.step.subjects:
            self._journals[subject_id].put(entry)
        return entry

    def link(self, steps: Sequence[Step], *resources: str) -> None:
        """Lets an undo that starts from one of the resources find the jobs of these steps."""
        self.store.link({self._jobs[it].id: resources for step in steps for it in step.subjects})

    def tries(self, step: Step) -> list[Entry]:
        """The earlier entries for this step, in whichever of its jobs has the most."""
        histories = (
            self._journals[it].entries_for(step.key, self._jobs[it].undo_round)
            for it in step.subjects
        )
        return max(histories, key=len)

    def recent(self, step: Step) -> list[Entry]:
        """The writes of this step's jobs that a read may not show yet."""
        now = self.clock.now()
        entries = (entry for subject_id in step.subjects for entry in self._journals[subject_id])
        return [entry for entry in entries if entry.may_have_landed and entry.is_recent(now)]

    def eventually(self, action: Callable[[], T]) -> T:
        """Gives AWS a few seconds to catch up with a write. Longer waits belong to later passes."""

        def lagging(error: BaseException) -> bool:
            return isinstance(error, Lagging) or getattr(error, "code", "") == GROUP_GONE

        return Retrying(
            retry=retry_if_exception(lagging),
            wait=wait_exponential(multiplier=0.25),
            stop=stop_after_attempt(5),
            sleep=self.clock.sleep,
            reraise=True,
        )(action)

"""The jobs of one `wrap`. Each lasts only as long as a delete that it holds up."""

import threading
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from sg_unblocker.aws import vpcs
from sg_unblocker.aws.reader import Reader
from sg_unblocker.engine import attended
from sg_unblocker.engine.admission import Asked
from sg_unblocker.engine.context import Engine, Observer
from sg_unblocker.engine.reconcile import reconcile
from sg_unblocker.engine.withdraw import withdraw
from sg_unblocker.model import phrases
from sg_unblocker.model.errors import UnblockerError
from sg_unblocker.model.index import index
from sg_unblocker.model.job import Job, JobState
from sg_unblocker.model.journal import Entry, EntryStatus
from sg_unblocker.model.network import Target
from sg_unblocker.model.refusal import Why, refusal
from sg_unblocker.model.request import Request, Trigger
from sg_unblocker.report import job_words
from sg_unblocker.report.lines import BAD, FAINT, GOOD, NOTICE, Part
from sg_unblocker.report.refusals import worded
from sg_unblocker.state.lease import LeaseBusy
from sg_unblocker.triggers.apply_output import Delete
from sg_unblocker.triggers.wrapped import Obstacles, find_obstacles, released_placeholders

# The provider retries at least every 10 s.
LOOK_AGAIN_AFTER = 4.0
# Until then, an id that is not found is more likely to have been deleted just now.
NOT_FOUND_AFTER = 12.0
TIDY_UP_WITHIN = 60.0
MOST_SAID = 10_000


class Narrator(Observer):
    """Says each thing once, and remembers the jobs for the summary."""

    def __init__(self, say: Callable[..., None], config: Path | None) -> None:
        self.jobs: dict[str, Job] = {}
        self.placeholders: set[str] = set()  # Those of ours that are still there.
        self.gone: set[str] = set()  # The VPCs of our jobs that the command has deleted.
        self.store = ""
        self._say, self._config = say, config
        self._said: set[int] = set()
        self._wrote: set[str] = set()

    @property
    def has_work(self) -> bool:
        return bool(self.placeholders) or any(job.state.open for job in list(self.jobs.values()))

    def once(self, *parts: Part) -> None:
        if (key := hash(parts)) not in self._said and len(self._said) < MOST_SAID:
            self._said.add(key)
            self._say(*parts)

    def failed(self, error: Exception) -> None:
        cause = str(error) if isinstance(error, UnblockerError) else repr(error)
        self.once(("cannot help for now, and the command runs on: ", BAD), cause)

    def stepped(self, entry: Entry, names: Mapping[str, str]) -> None:
        if entry.status is EntryStatus.DONE:
            self._wrote.update(entry.job_ids)
            self._say(("done  ", GOOD), phrases.describe(entry.step, names))

    def changed(self, job: Job, before: JobState) -> None:
        self.jobs[job.id] = job
        if job.state is JobState.WORKING and not before.open:
            for holder in job.plan.approval.edited:
                self.once(f"{job.subject} is held by {holder}, which is live")
            for line in job.plan.traffic:
                self.once((line, NOTICE))
        elif job.state is JobState.ROLLING_BACK:
            self._say((f"rolling back {job.subject}: ", BAD), job_words.summary(job))
        self.placeholders.update(job.placeholders)
        if job.state is JobState.DELETED:
            self.placeholders.discard(job.subject.id)

    def saw(self, jobs: Iterable[Job]) -> None:
        for job in jobs:
            self.jobs[job.id] = job
            for found in job.refusals if job.state is JobState.REFUSED else ():
                self.once((f"{job.subject} stays. ", NOTICE), str(worded(found)))
            if job.state.open and job.waiting and job.schedule.idle_passes > 1:
                self.once((f"{job.subject} is {job_words.waiting(job)}", FAINT))

    def sum_up(self) -> None:
        """A refusal has been told already, and what went by itself is no news."""
        jobs = [job for job in self.jobs.values() if not job.state.changed_nothing]
        jobs = [job for job in jobs if job.state is not JobState.DELETED or job.id in self._wrote]
        for job in jobs:
            undo = job_words.restore_command(job, self._config)
            possible = job.request.trigger is Trigger.WRAP and job.subject.vpc_id not in self.gone
            self._say(
                (
                    f"{job.subject}: {job.state.shown}",
                    GOOD if job.state is JobState.DELETED else BAD,
                ),
                f"; to undo: `{undo}`" if undo and possible else "",
            )
            for difference in job.undo_result.differences:
                self._say(("  not put back: ", NOTICE), difference)
        for placeholder in sorted(self.placeholders):
            self._say(
                (f"placeholder {placeholder} stays. ", NOTICE),
                f"Once nothing uses it, `sg-unblocker delete {placeholder}` removes it.",
            )
        if jobs:
            self._say(
                (f"The journal, for `status` and `restore`, is in the store {self.store}.", FAINT)
            )


class Unblocker:
    def __init__(
        self,
        engine: Engine,
        narrator: Narrator,
        targets: Sequence[Target],
        terms: Request,
        live: str,
        after: float,
    ) -> None:
        self._engine, self._narrator, self._targets = engine, narrator, targets
        self._terms, self._live, self._after = terms, live, after
        # These three go by the id of what is being deleted, and last while it is.
        self._next_look: dict[str, float] = {}
        self._found_in: dict[str, Target] = {}
        self._subjects: dict[str, set[str]] = {}
        narrator.store = engine.store.location

    def step(self, running: Callable[[], Sequence[Delete]]) -> None:
        found = dict(filter(None, map(self._look_if_due, running())))
        # Those reads took time, in which a delete may have ended.
        ids = {delete.id for delete in running()}
        for known in (self._next_look, self._found_in, self._subjects):
            for id in known.keys() - ids:
                del known[id]
        wanted = {subject for subjects in self._subjects.values() for subject in subjects}
        for target in self._targets:
            jobs = self._open(target)
            unwanted = [job for job in jobs if job.state.forward and job.subject.id not in wanted]
            here = (it for id, it in found.items() if id in ids and it.target == target)
            asked = [pair for obstacles in here for pair in obstacles.asked]
            if asked or any(job.schedule.due <= self._engine.now() for job in jobs) or unwanted:
                with suppress(LeaseBusy):
                    self._pass(target, asked, unwanted)

    def finish(self, leaving: threading.Event, *, tidy_up: bool) -> None:
        """Rolls back what is half done, and removes the placeholders that the apply released."""
        engine = replace(self._engine, stopping=leaving)
        for target, jobs in index(self._narrator.jobs.values(), lambda job: [job.target]).items():
            try:
                self._settle(engine, target)
                if tidy_up and self._narrator.placeholders:
                    deleted = [job for job in jobs if job.state is JobState.DELETED]
                    self._tidy_up(engine, target, deleted)
                ids = {job.subject.vpc_id for job in jobs if job.state is JobState.DELETED}
                self._narrator.gone |= vpcs.deleted(Reader(engine.aws, target), ids)
            except Exception as error:
                self._narrator.failed(error)

    def _settle(self, engine: Engine, target: Target) -> None:
        if jobs := self._open(target):
            with attended.leased(engine, target, undoing=True) as work:
                withdraw(work, {job.id for job in jobs})
        if jobs := self._open(target):
            self._narrator.saw(
                attended.see_through(engine, jobs, timeout=0, on_wait=lambda _: None)
            )

    def _tidy_up(self, engine: Engine, target: Target, jobs: Sequence[Job]) -> None:
        if asked := released_placeholders(engine.aws, target, jobs):
            with attended.leased(engine, target) as work:
                reconcile(work, lambda _: False, asked)
        if jobs := self._open(target):
            attended.see_through(engine, jobs, timeout=TIDY_UP_WITHIN, on_wait=lambda _: None)
            self._settle(engine, target)

    def _open(self, target: Target) -> list[Job]:
        jobs = self._narrator.jobs.values()
        return [job for job in jobs if job.state.open and job.target == target]

    def _look_if_due(self, delete: Delete) -> tuple[str, Obstacles] | None:
        now, it = time.monotonic(), f"{delete.address} ({delete.id})"
        if now < max(delete.started + self._after, self._next_look.get(delete.id, 0)):
            return None
        self._next_look[delete.id] = now + LOOK_AGAIN_AFTER
        if delete.provisioning:
            self._narrator.once(
                f"{it} is left alone while its destroy-time provisioner may be running; "
                "only the output of -json says when that ends"
            )
            return None
        known = self._found_in.get(delete.id)
        for target in [known] if known else self._targets:
            try:
                obstacles = find_obstacles(
                    self._engine.aws, target, delete, self._terms, self._live
                )
            except UnblockerError as error:
                self._narrator.failed(error)
                return None
            if obstacles:
                self._found_in[delete.id] = target
                self._subjects.setdefault(delete.id, set()).update(s.id for _, s in obstacles.asked)
                for blocker in obstacles.blockers:
                    self._narrator.once((f"{it} is blocked by ", NOTICE), blocker)
                return delete.id, obstacles
        if not known and now > delete.started + NOT_FOUND_AFTER:
            self._narrator.once(
                (f"{it} is not in {', '.join(map(str, self._targets))}. ", NOTICE),
                "Give `wrap` the provider's --region, --profile or --account.",
            )
        return None

    def _pass(self, target: Target, asked: Sequence[Asked], unwanted: Sequence[Job]) -> None:
        engine, narrator = self._engine, self._narrator
        # It would only fail again, and each try may cut traffic.
        failed = {job.subject.id for job in narrator.jobs.values() if job.state.turned_back}
        fresh = {subject.id: (it, subject) for it, subject in asked if subject.id not in failed}
        with engine.leased(target) as work:
            withdraw(work, {job.id for job in unwanted})
            for request, subject in fresh.values():
                job = work.open_job_on(subject.id)
                if not job or job.id in narrator.jobs:
                    continue
                same = replace(request, asked_by=job.request.asked_by, reason=job.request.reason)
                if job.state.forward and job.request == same:
                    narrator.jobs[job.id] = job  # A `wrap` that was killed has left it.
                else:
                    other = refusal(Why.OTHER_JOB, subject, job=job.id)
                    narrator.once(str(worded(other)))
            result = reconcile(work, lambda job: job.id in narrator.jobs, fresh.values())
        narrator.saw(engine.store.by_id({*result.job_ids, *(j.id for j in self._open(target))}))

"""Jobs and their journals, for `status` and for the end of `delete` and `restore`."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from sg_unblocker.model import phrases
from sg_unblocker.model.clock import timestamp
from sg_unblocker.model.job import Job, JobState
from sg_unblocker.model.journal import Entry
from sg_unblocker.report import job_words as words
from sg_unblocker.report.lines import BAD, FAINT, GOOD, HEADING, NOTICE, Lines
from sg_unblocker.report.plan_text import refusal_lines
from sg_unblocker.report.safe import printable


def _style(state: JobState) -> str:
    if state in (JobState.DELETED, JobState.MOVED, JobState.RESTORED):
        return GOOD
    return BAD if state.turned_back or state is JobState.REFUSED else NOTICE


def jobs_table(jobs: Sequence[Job]) -> Lines:
    def row(job: Job) -> tuple[str, ...]:
        until = job.waiting and job.waiting.until
        state = job.state.shown + (f" until {timestamp(until)}" if until else "")
        subject = job.subject
        return (
            timestamp(job.updated),
            subject.id,
            state,
            job.request.trigger,
            printable(subject.name),
        )

    lines, rows = Lines(), list(map(row, jobs))
    header = ("UPDATED", "GROUP", "STATE", "BY", "NAME")
    widths = [max(len(row[column]) for row in (header, *rows)) + 2 for column in range(4)] + [0]

    def padded(row: Sequence[str]) -> list[str]:
        return [cell.ljust(width) for cell, width in zip(row, widths, strict=True)]

    lines.add(("".join(padded(header)), HEADING))
    for job, cells in zip(jobs, rows, strict=True):
        updated, subject_id, state, *rest = padded(cells)
        lines.add((updated, FAINT), subject_id, (state, _style(job.state)), *rest, wrap=False)
    return lines


def jobs_in_full(
    jobs: Sequence[Job], journals: Mapping[str, Sequence[Entry]], config: Path | None
) -> Lines:
    lines = Lines()
    for job in jobs:
        lines.section(f"{job.subject} in {job.subject.vpc_id}, {job.target}")
        lines.add("  state: ", (job.state.shown, _style(job.state)), (f"  job {job.id}", FAINT))
        terms = " ".join((job.request.trigger, *words.flags(job)))
        lines.add(f"  asked by: {words.asked_by(job)} ({terms}; policy {job.plan.policy_hash})")
        if job.request.reason:
            lines.add(f"  reason: {job.request.reason}")
        if job.undo and job.undo.asked_by:
            reason = f" ({job.undo.reason})" if job.undo.reason else ""
            lines.add(f"  restored by: {job.undo.asked_by}{reason}")
        for line in job.plan.traffic if job.started is not None else ():
            lines.add(("  approved: ", FAINT), line)
        for entry in journals.get(job.id, ()):
            undo = "undo: " if entry.undo_round else ""
            lines.add(
                (f"  {timestamp(entry.at)} {entry.status.value:<8} ", FAINT),
                undo + phrases.describe(entry.step, {}),
                (f": {entry.error}" if entry.error else "", BAD),
            )
        _result_lines(lines, job, config)
        _terraform(lines, [job])
    return lines


def outcomes(jobs: Sequence[Job], config: Path | None) -> Lines:
    lines = Lines()
    for job in jobs:
        lines.add((f"{job.subject}: ", HEADING), (job.state.shown, f"bold {_style(job.state)}"))
        _result_lines(lines, job, config)
    _terraform(lines, jobs)
    return lines


def _result_lines(lines: Lines, job: Job, config: Path | None) -> None:
    if why := words.outcome(job):
        lines.add(f"  {why}")
    if job.state.pending or job.state is JobState.DRY_RUN:
        for line in (*job.plan.traffic, *job.plan.steps):
            lines.add(("  planned: ", FAINT), line)
    refusal_lines(lines, job.refusals)
    for item in words.not_put_back(job):
        lines.add(("  not put back: ", NOTICE), item)
    for placeholder in job.placeholders:
        lines.add(
            f"  left placeholder {placeholder} in use; ",
            "once it is unused, the daemon or `delete` removes it",
        )
    if job.undo_result.restored_as:
        lines.add("  new id: ", (job.undo_result.restored_as, HEADING))
    if undo := words.restore_command(job, config):
        lines.add(("  to undo: ", FAINT), undo, wrap=False)


def _terraform(lines: Lines, jobs: Sequence[Job]) -> None:
    ids = {old: new for job in jobs for old, new in words.new_ids(job).items()}
    if ids:
        lines.section(
            "These have new ids. If Terraform manages them, run this before its next plan:"
        )
        # Groups first, since importing a rule reads its group.
        for line in words.terraform_repair(
            dict(sorted(ids.items(), key=lambda it: it[0][:3] != "sg-"))
        ):
            lines.add(f"  {line}", wrap=False)

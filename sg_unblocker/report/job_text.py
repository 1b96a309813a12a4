"""Jobs and their journals, for `status` and for the end of `delete` and `restore`."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from sg_unblocker.model import phrases
from sg_unblocker.model.clock import timestamp
from sg_unblocker.model.job import Entry, Job, JobState
from sg_unblocker.report.job_words import flags, restore_command, summary
from sg_unblocker.report.lines import BAD, FAINT, GOOD, HEADING, NOTICE, Lines
from sg_unblocker.report.plan_text import refusal_lines
from sg_unblocker.report.safe import printable


def _style(state: JobState) -> str:
    if state in (JobState.DELETED, JobState.RESTORED):
        return GOOD
    return BAD if state.undone or state is JobState.REFUSED else NOTICE


def jobs_table(jobs: Sequence[Job]) -> Lines:
    lines = Lines()
    rows = [
        (
            timestamp(job.updated),
            job.group.id,
            job.state,
            job.request.trigger,
            printable(job.group.name),
        )
        for job in jobs
    ]
    header = ("UPDATED", "GROUP", "STATE", "BY", "NAME")
    widths = [max(len(row[column]) for row in (header, *rows)) + 2 for column in range(4)] + [0]

    def padded(row: Sequence[str]) -> list[str]:
        return [cell.ljust(width) for cell, width in zip(row, widths, strict=True)]

    lines.add(("".join(padded(header)), HEADING))
    for job, row in zip(jobs, rows, strict=True):
        updated, group_id, state, *rest = padded(row)
        lines.add((updated, FAINT), group_id, (state, _style(job.state)), *rest, wrap=False)
    return lines


def jobs_in_full(jobs: Sequence[Job], journals: Mapping[str, Sequence[Entry]]) -> Lines:
    lines = Lines()
    for job in jobs:
        lines.section(f"{job.group} in {job.group.vpc_id}, {job.target}")
        lines.add("  state: ", (job.state.value, _style(job.state)), (f"  job {job.id}", FAINT))
        terms = " ".join((job.request.trigger, *flags(job)))
        lines.add(f"  asked by: {job.request.asked_by} ({terms}; policy {job.policy_hash})")
        if job.undo_asked_by:
            lines.add(f"  restored by: {job.undo_asked_by}")
        for entry in journals.get(job.id, ()):
            undo = "undo: " if entry.undo_round else ""
            lines.add(
                (f"  {timestamp(entry.at)} {entry.status.value:<8} ", FAINT),
                undo + phrases.describe(entry.step, {}),
                (f": {entry.error}" if entry.error else "", BAD),
            )
        _aftermath(lines, job)
    return lines


def outcomes(jobs: Sequence[Job]) -> Lines:
    lines = Lines()
    for job in jobs:
        lines.add((f"{job.group}: ", HEADING), (job.state.value, f"bold {_style(job.state)}"))
        _aftermath(lines, job)
    return lines


def _aftermath(lines: Lines, job: Job) -> None:
    if why := summary(replace(job, refusals=())):
        lines.add(f"  {why}")
    for step in job.planned if job.state in (JobState.GRACE, JobState.DRY_RUN) else ():
        lines.add(("  planned: ", FAINT), step)
    refusal_lines(lines, job.refusals)
    for item in job.not_put_back:
        lines.add(("  not put back: ", NOTICE), item)
    for placeholder in job.placeholders:
        lines.add(
            f"  left placeholder {placeholder} in use; ",
            "once it is unused, the daemon or `delete` removes it",
        )
    if job.restored_as:
        lines.add("  new id: ", (job.restored_as, HEADING))
        adopt = f"terraform import aws_security_group.NAME {job.restored_as}"
        lines.add(("  in Terraform: ", FAINT), adopt, wrap=False)
    if undo := restore_command(job):
        lines.add(("  to undo: ", FAINT), undo, wrap=False)

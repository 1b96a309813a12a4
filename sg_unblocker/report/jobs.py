"""Jobs and their journals, for `status` and for the end of `delete` and `restore`."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from sg_unblocker.model import phrases
from sg_unblocker.model.clock import timestamp
from sg_unblocker.model.job import Entry, Job, JobState, Mode
from sg_unblocker.report.lines import BAD, FAINT, GOOD, HEADING, NOTICE, Lines
from sg_unblocker.report.plan_json import SCHEMA_VERSION, Json, refusal_json, step_json
from sg_unblocker.report.plan_text import refusal_lines
from sg_unblocker.report.safe import printable, to_csv

Journals = Mapping[str, Sequence[Entry]]

CSV_COLUMNS = (
    *("id", "account", "region", "group_id", "group_name", "vpc_id", "state", "trigger"),
    *("asked_by", "mode", "flags", "policy_hash", "created", "updated", "summary"),
    "restore_command",
)


def restore_command(job: Job) -> str | None:
    """None if there is nothing to undo."""
    if job.started is None or job.state in (JobState.REFUSED, JobState.CANCELLED):
        return None
    if job.state in (JobState.ROLLED_BACK, JobState.RESTORED):
        return None
    return command("restore", job)


def command(name: str, job: Job) -> str:
    """Made of ids alone, so it is safe to paste into a shell."""
    where = f"--account {job.target.account} --region {job.target.region}"
    return f"sg-unblocker {name} {job.group.id} {where}"


def summary(job: Job) -> str:
    if job.state is JobState.GRACE:
        return job.detail or f"starts at {timestamp(job.not_before)}"
    reasons = (f"{refusal.holder}: {refusal.reason}" for refusal in job.refusals)
    return "; ".join(filter(None, (job.stopped_because, job.detail, *reasons)))


def flags(job: Job) -> list[str]:
    request = job.request
    given = {
        "--keep-traffic": request.mode is Mode.KEEP,
        f"--replace-with {request.replace_with}": request.mode is Mode.REPLACE,
        "--ignore-latent": request.ignore_latent,
        "--allow-unchecked": request.allow_unchecked,
    }
    return [flag for flag, used in given.items() if used]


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


def jobs_in_full(jobs: Sequence[Job], journals: Journals) -> Lines:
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


def jobs_json(jobs: Sequence[Job], journals: Journals) -> Json:
    def journal(job: Job) -> list[Json]:
        return [_entry(entry) for entry in journals.get(job.id, ())]

    return {"version": SCHEMA_VERSION, "jobs": [_job(j) | {"journal": journal(j)} for j in jobs]}


def jobs_csv(jobs: Sequence[Job]) -> str:
    rows = (_job(job) | {"flags": " ".join(flags(job))} for job in jobs)
    return to_csv([CSV_COLUMNS, *([row[column] for column in CSV_COLUMNS] for row in rows)])


def _job(job: Job) -> Json:
    return {
        "id": job.id,
        "account": job.target.account,
        "region": job.target.region,
        "group_id": job.group.id,
        "group_name": job.group.name,
        "vpc_id": job.group.vpc_id,
        "state": job.state.value,
        "trigger": job.request.trigger.value,
        "asked_by": job.request.asked_by,
        "mode": job.request.mode.value,
        "flags": flags(job),
        "policy_hash": job.policy_hash,
        "created": timestamp(job.created),
        "updated": timestamp(job.updated),
        "summary": summary(job),
        "restore_command": restore_command(job),
        "planned": list(job.planned),
        "refusals": [refusal_json(refusal) for refusal in job.refusals],
        "not_put_back": list(job.not_put_back),
        "placeholders": list(job.placeholders),
        "successor": job.restored_as or job.mirror or None,
    }


def _entry(entry: Entry) -> Json:
    return {
        "at": timestamp(entry.at),
        "status": entry.status.value,
        "undo": bool(entry.undo_round),
        "error": entry.error or None,
        **step_json(entry.step, {}),
    }

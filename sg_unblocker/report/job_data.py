"""Jobs for programs and spreadsheets. The fields are a promise to users."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from sg_unblocker.model.clock import timestamp
from sg_unblocker.model.job import Job
from sg_unblocker.model.journal import Entry
from sg_unblocker.report.job_words import flags, new_ids, not_put_back, restore_command, summary
from sg_unblocker.report.plan_json import SCHEMA_VERSION, Json, refusal_json, step_json
from sg_unblocker.report.safe import to_csv

CSV_COLUMNS = (
    *("id", "account", "region", "group_id", "group_name", "vpc_id", "state", "trigger"),
    *("asked_by", "mode", "flags", "policy_hash", "created", "updated", "summary"),
    *("restore_command", "reason", "restore_reason"),
)


def jobs_json(
    jobs: Sequence[Job], journals: Mapping[str, Sequence[Entry]], config: Path | None
) -> Json:
    def journal(job: Job) -> list[Json]:
        return [_entry(entry) for entry in journals.get(job.id, ())]

    return {
        "version": SCHEMA_VERSION,
        "jobs": [_job(j, config) | {"journal": journal(j)} for j in jobs],
    }


def jobs_csv(jobs: Sequence[Job], config: Path | None) -> str:
    rows = (_job(job, config) | {"flags": " ".join(flags(job))} for job in jobs)
    return to_csv([CSV_COLUMNS, *([row[column] for column in CSV_COLUMNS] for row in rows)])


def _job(job: Job, config: Path | None) -> Json:
    until = job.waiting and job.waiting.until
    return {
        "id": job.id,
        "account": job.target.account,
        "region": job.target.region,
        "group_id": job.subject.id,
        "group_name": job.subject.name,
        "vpc_id": job.subject.vpc_id,
        "state": job.state.shown,
        "trigger": job.request.trigger.value,
        "asked_by": job.request.asked_by,
        "mode": job.request.mode.value,
        "flags": flags(job),
        "policy_hash": job.plan.policy_hash,
        "created": timestamp(job.created),
        "updated": timestamp(job.updated),
        "summary": summary(job),
        "restore_command": restore_command(job, config),
        "reason": job.request.reason or None,
        "restore_reason": (job.undo and job.undo.reason) or None,
        "tagged_by": job.tagged_by or None,
        "waits_until": timestamp(until) if until else None,
        "planned": list(job.plan.steps),
        "traffic": list(job.plan.traffic),
        "refusals": [refusal_json(refusal) for refusal in job.refusals],
        "not_put_back": list(not_put_back(job)),
        "new_ids": new_ids(job),
        "placeholders": list(job.placeholders),
        "successor": job.undo_result.restored_as or job.mirror or None,
    }


def _entry(entry: Entry) -> Json:
    return {
        "at": timestamp(entry.at),
        "status": entry.status.value,
        "undo": bool(entry.undo_round),
        "error": entry.error or None,
        **step_json(entry.step, {}),
    }

"""A job in words, the same in `status`, the log and notices."""

import shlex
from collections.abc import Iterator
from pathlib import Path

from sg_unblocker.model.clock import timestamp
from sg_unblocker.model.job import Job, JobState
from sg_unblocker.model.network import Group, Target
from sg_unblocker.model.request import Mode
from sg_unblocker.report.refusals import worded


def restore_command(job: Job, config: Path | None = None) -> str | None:
    """None if there is nothing to undo."""
    changed = job.started is not None and not (job.state.changed_nothing or job.state.put_back)
    return command("restore", job, config) if changed and isinstance(job.subject, Group) else None


def command(name: str, job: Job, config: Path | None = None) -> str:
    return command_in(job.target, [name, job.subject.id], config)


def command_in(target: Target, words: list[str], config: Path | None) -> str:
    return with_config([*words, "--account", target.account, "--region", target.region], config)


def with_config(words: list[str], config: Path | None) -> str:
    """Safe to paste into a shell. `config` is the policy file, which chooses the store."""
    chosen = ["--config", str(config.absolute())] if config else []
    return shlex.join(["sg-unblocker", *words, *chosen])


def asked_by(job: Job) -> str:
    return job.request.asked_by + (f", set by {job.tagged_by}" if job.tagged_by else "")


def waiting(job: Job) -> str:
    """What an open job is waiting for."""
    if not (it := job.waiting):
        return ""
    if job.state is JobState.GRACE:
        return f"starts at {timestamp(it.until or it.since)}"
    if job.state is JobState.QUEUED:
        return it.reason
    until = f", until {timestamp(it.until)}" if it.until else ""
    late = "; that is taking longer than it should" if it.overdue(job.updated) else ""
    return f"waiting {it.reason}{until}{late}"


def outcome(job: Job) -> str:
    """The summary, less the refusals."""
    vanished = "it was already gone when we looked" if job.vanished and not job.undo else ""
    return "; ".join(filter(None, (job.undo.why if job.undo else "", vanished, waiting(job))))


def summary(job: Job) -> str:
    reasons = (f"{it.holder}: {it.reason}" for it in map(worded, job.refusals))
    return "; ".join(filter(None, (outcome(job), *reasons)))


def not_put_back(job: Job) -> tuple[str, ...]:
    """While an undo is open, its differences may still change."""
    return job.undo_result.differences if job.state.turned_back else ()


def new_ids(job: Job) -> dict[str, str]:
    """By the ids that they replace: of the groups and rules that an undo or a rename leaves."""
    if job.state is JobState.MOVED:
        return dict(job.renamed_ids)
    if not job.state.turned_back:
        return {}
    result = job.undo_result
    group = {job.subject.id: result.restored_as} if result.restored_as else {}
    ids = group | dict(result.new_rule_ids)
    # Terraform's state has most likely been pointed at what the rename made.
    return ids | {new: ids.get(old, old) for old, new in job.renamed_ids.items()}


def terraform_repair(ids: dict[str, str]) -> Iterator[str]:
    """Shell lines that point Terraform's state at new ids. The old id finds each address."""
    yield "readopt() {"
    yield r"""  terraform state list -id="$1" | grep -Ev '(^|\.)data\.' | while read -r at; do"""
    yield '    terraform state rm "$at" && terraform import "$at" "$2" </dev/null'
    yield "  done"
    yield "}"
    yield from (f"readopt {old} {new}" for old, new in ids.items())


def flags(job: Job) -> list[str]:
    request = job.request
    move = request.move
    given = {
        f"--to {move.name if move and move.name else request.replace_with}": move,
        "--copy-rules": move and move.copy_rules and not move.name,
        "--redeploy": move and move.redeploy,
        "--keep-traffic": request.mode is Mode.KEEP,
        f"--replace-with {request.replace_with}": request.mode is Mode.REPLACE and not move,
        "--ignore-latent": request.ignore_latent,
        "--allow-unchecked": request.allow_unchecked,
        "--take-over": request.take_over,
    }
    return [flag for flag, used in given.items() if used]

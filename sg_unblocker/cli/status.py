"""`status`. With a SQLite store it needs no credentials."""

import sys

from sg_unblocker.cli import terminal
from sg_unblocker.cli.connect import connected, seconds
from sg_unblocker.cli.exits import Exit
from sg_unblocker.cli.groups import parse_groups
from sg_unblocker.cli.options import Where
from sg_unblocker.report.job_data import jobs_csv, jobs_json
from sg_unblocker.report.job_text import jobs_in_full, jobs_table


def show_status(
    where: Where,
    group: str | None,
    resource: str | None,
    since: str | None,
    limit: int,
    format: str,
) -> Exit:
    age = None if since is None else seconds("--since", since)
    if group is not None:
        where, (group,) = parse_groups(where, [group], None)
    with connected(where) as engine:
        narrowed = where.accounts or where.regions
        jobs = engine.store.jobs(
            group=group,
            resource=resource and resource.strip(),
            since=0 if age is None else engine.now() - age,
            limit=limit + 1 if limit and not narrowed else None,
        )
        jobs = [
            job
            for job in jobs
            if job.target.account in (where.accounts or [job.target.account])
            and job.target.region in (where.regions or [job.target.region])
        ]
        more = 0 < limit < len(jobs)
        jobs = jobs[: limit or None]
        if format == "csv":
            sys.stdout.write(jobs_csv(jobs))
        elif format == "json":
            terminal.show_json(jobs_json(jobs, engine.store.journals(j.id for j in jobs)))
        elif not jobs:
            terminal.say(
                "No jobs match." if group or resource or since or narrowed else "No jobs yet."
            )
        elif group or resource:
            terminal.show(jobs_in_full(jobs, engine.store.journals(j.id for j in jobs)))
        else:
            terminal.show(jobs_table(jobs))
        if more:
            terminal.say("There are older jobs too; --limit 0 shows all.")
    return Exit.DONE

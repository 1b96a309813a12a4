"""`status`. With a SQLite store it needs no credentials."""

import sys

from sg_unblocker.cli import terminal
from sg_unblocker.cli.connect import connected, optional_seconds
from sg_unblocker.cli.exits import Exit
from sg_unblocker.cli.groups import parse_groups
from sg_unblocker.cli.options import Where
from sg_unblocker.cli.pause import paused_line
from sg_unblocker.engine.stops import read_pause
from sg_unblocker.model.clock import timestamp
from sg_unblocker.report.job_data import jobs_csv, jobs_json
from sg_unblocker.report.job_text import jobs_in_full, jobs_table
from sg_unblocker.report.lines import FAINT, NOTICE


def show_status(
    where: Where,
    group: str | None,
    resource: str | None,
    since: str | None,
    limit: int,
    format: str,
) -> Exit:
    age = optional_seconds("--since", since)
    if group is not None:
        where, (group,) = parse_groups(where, [group], None)
    with connected(where) as engine:
        store, pause = engine.store, read_pause(engine.store)
        jobs = store.jobs(
            group=group,
            resource=resource and resource.strip(),
            since=0 if age is None else engine.now() - age,
            accounts=where.accounts,
            regions=where.regions,
            limit=limit + 1 if limit else None,
        )
        more, jobs = 0 < limit < len(jobs), jobs[: limit or None]
        if pause.paused and format != "json":
            terminal.say((paused_line(pause), NOTICE))
        if format == "csv":
            sys.stdout.write(jobs_csv(jobs, where.config))
        elif format == "json":
            paused = {"by": pause.by, "reason": pause.reason, "at": timestamp(pause.at)}
            about: dict[str, object] = {
                "store": store.location,
                "truncated": more,
            }
            about["paused"] = paused if pause.paused else None
            document = jobs_json(jobs, store.journals(job.id for job in jobs), where.config)
            terminal.show_json(document | about)
        elif not jobs:
            narrowed = group or resource or since or where.accounts or where.regions
            terminal.say(f"No jobs {'match' if narrowed else 'yet'} in the store {store.location}.")
        elif group or resource:
            terminal.show(jobs_in_full(jobs, store.journals(job.id for job in jobs), where.config))
        else:
            terminal.show(jobs_table(jobs))
        if jobs and format == "table":
            terminal.say((f"From the store {store.location}.", FAINT))
        if more:
            terminal.say("There are older jobs too; --limit 0 shows all.")
    return Exit.DONE

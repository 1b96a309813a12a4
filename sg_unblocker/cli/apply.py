"""`apply`."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from sg_unblocker.aws.batching import in_parallel
from sg_unblocker.cli import terminal
from sg_unblocker.cli.connect import connected, optional_seconds, scope_of
from sg_unblocker.cli.exits import Exit
from sg_unblocker.cli.options import Where
from sg_unblocker.cli.progress import TARGETS_AT_ONCE, watch
from sg_unblocker.cli.result import Result
from sg_unblocker.engine import attended, saved
from sg_unblocker.engine.context import Engine
from sg_unblocker.engine.inspect import SERVICES
from sg_unblocker.model.errors import UnblockerError
from sg_unblocker.model.index import index
from sg_unblocker.model.phrases import count
from sg_unblocker.model.saved_plan import Applied, Ending
from sg_unblocker.report.lines import FAINT
from sg_unblocker.report.receipt import Receipt
from sg_unblocker.state.plan_file import read_plan_file

# The first of these that any group has decides.
EXITS = {Ending.FAILED: Exit.ERROR, Ending.WAITING: Exit.WAITING, Ending.REFUSED: Exit.REFUSED}


def apply_plan(
    where: Where, file: Path, *, dry_run: bool, timeout: str | None, reason: str, format: str
) -> Exit:
    patience = optional_seconds("--timeout", timeout)
    groups = read_plan_file(file)
    with connected(where) as engine:
        engine.aws.warm_up(SERVICES)
        saved.check_scope(engine, scope_of(where, engine.config), groups)
        terminal.say((f"Planning {count(len(groups), 'group')} afresh.", FAINT))
        start = partial(saved.start, engine, reason=reason, dry_run=dry_run)
        by_target = index(groups, lambda group: [group.target]).values()
        applied = [it for some in in_parallel(start, by_target, TARGETS_AT_ONCE) for it in some]
        error = ""
        if not dry_run:
            applied, error = _see_through(engine, applied, patience)
        receipt = Receipt(file, reason, applied, error, where.config)
        result = Result(engine, where, format)
        result.show(receipt.text())
        code = next((code for ending, code in EXITS.items() if receipt.totals[ending]), Exit.DONE)
        jobs = [it.job for it in applied if it.job]
        return result.end_quietly(Exit.ERROR if error else code, jobs, **receipt.json())


def _see_through(
    engine: Engine, applied: Sequence[Applied], patience: float | None
) -> tuple[list[Applied], str]:
    """Also returns the error that kept some jobs open, since the others still need a receipt."""
    jobs, error = [it.job for it in applied if it.job and it.job.state.open], ""
    try:
        jobs = watch(engine, jobs, patience) if jobs else []
    except UnblockerError as failure:
        jobs, error = attended.reloaded(engine, jobs), str(failure)
    now = {job.id: job for job in jobs}
    return [
        saved.with_job(it.saved, now.get(it.job.id, it.job)) if it.job else it for it in applied
    ], error

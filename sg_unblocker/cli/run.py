"""`run`."""

import signal

from sg_unblocker.cli import terminal
from sg_unblocker.cli.connect import connected, scope_of
from sg_unblocker.cli.exits import Exit, exit_for
from sg_unblocker.cli.options import Where
from sg_unblocker.daemon.once import Round, run_once
from sg_unblocker.daemon.service import Daemon
from sg_unblocker.model.job import Trigger
from sg_unblocker.report.job_text import outcomes
from sg_unblocker.report.lines import BAD


def run_daemon(where: Where, *, dry_run: bool, once: bool) -> Exit:
    with connected(where) as engine:

        def stop(number: int, _frame: object) -> None:
            # A second signal ends the process at once, which the journal allows for.
            signal.signal(number, signal.SIG_DFL)
            engine.stopping.set()

        signal.signal(signal.SIGTERM, stop)
        signal.signal(signal.SIGINT, stop)
        dry_run = dry_run or engine.config.daemon.dry_run
        daemon = Daemon(engine, scope_of(where, engine.config), dry_run=dry_run)
        if once:
            return _report(run_once(daemon))
        daemon.run()
        return Exit.DONE


def _report(done: Round) -> Exit:
    lines = outcomes(done.jobs)
    for flood in done.floods:
        lines.add((f"{flood.target}: {flood.headline}", BAD))
    terminal.show(lines)
    if not done.complete:
        return Exit.ERROR
    code = exit_for(job for job in done.jobs if job.request.trigger is not Trigger.CLEANUP)
    return Exit.REFUSED if done.floods and code is Exit.DONE else code

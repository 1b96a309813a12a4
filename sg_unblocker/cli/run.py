"""`run`."""

import signal

from sg_unblocker.cli import terminal
from sg_unblocker.cli.connect import connected, scope_of
from sg_unblocker.cli.exits import Exit, exit_for
from sg_unblocker.cli.options import Where
from sg_unblocker.daemon.logs import configure_logging
from sg_unblocker.daemon.service import Daemon
from sg_unblocker.model.job import Trigger
from sg_unblocker.report.jobs import outcomes


def run_daemon(where: Where, *, dry_run: bool, once: bool) -> Exit:
    configure_logging()
    with connected(where) as engine:
        for stop in (signal.SIGTERM, signal.SIGINT):
            signal.signal(stop, lambda *_: engine.stopping.set())
        dry_run = dry_run or engine.config.daemon.dry_run
        daemon = Daemon(engine, scope_of(where, engine.config), dry_run=dry_run)
        if not once:
            daemon.run()
            return Exit.DONE
        jobs, complete = daemon.run_once()
        terminal.show(outcomes(jobs))
        asked_for = (job for job in jobs if job.request.trigger is not Trigger.CLEANUP)
        return exit_for(asked_for) if complete else Exit.ERROR

"""`run`."""

import os
import signal
import threading
import time

import structlog

from sg_unblocker.cli.connect import connected, scope_of
from sg_unblocker.cli.exits import Exit, exit_for
from sg_unblocker.cli.options import Where
from sg_unblocker.cli.result import Result
from sg_unblocker.daemon.notify import SEND_TIMEOUT
from sg_unblocker.daemon.once import Round, run_once
from sg_unblocker.daemon.service import Daemon, Service
from sg_unblocker.model.errors import UsageError
from sg_unblocker.model.request import Trigger
from sg_unblocker.report.job_text import outcomes
from sg_unblocker.report.lines import BAD

log = structlog.get_logger()

# After a signal, calls that are under way get this long. One that hangs cannot be cancelled, and
# ending the process is safe at any moment, because each write is journalled first.
STOP_WITHIN = 7.0
# How long a pass waits to hear that a notice was delivered. The daemon asks again later.
PATIENCE, PATIENCE_ONCE = 0.5, 6 * SEND_TIMEOUT


def run_daemon(where: Where, *, dry_run: bool, once: bool, format: str) -> Exit:
    if format == "json" and not once:
        raise UsageError("--format json needs --once; a daemon that keeps running only logs")
    with connected(where) as engine:

        def stop(number: int, _frame: object) -> None:
            signal.signal(number, signal.SIG_DFL)  # A second signal ends the process at once.
            engine.stopping.set()
            _exit_after(STOP_WITHIN, Exit.ERROR if once else Exit.DONE)

        signal.signal(signal.SIGTERM, stop)
        signal.signal(signal.SIGINT, stop)
        daemon = Daemon(
            engine,
            scope_of(where, engine.config),
            where.config,
            dry_run=dry_run,
            patience=PATIENCE_ONCE if once else PATIENCE,
        )
        if once:
            return _report(run_once(daemon), Result(engine, where, format))
        Service(daemon).run()
        return Exit.DONE


def _exit_after(seconds: float, code: Exit) -> None:
    def end() -> None:
        time.sleep(seconds)
        log.warning("stopped", why="some calls did not return in time")
        time.sleep(0.2)  # For the log's own thread to write that.
        os._exit(code)

    threading.Thread(target=end, daemon=True).start()


def _report(done: Round, result: Result) -> Exit:
    lines = outcomes(done.jobs, result.where.config)
    floods = [f"{flood.target}: {flood.headline}" for flood in done.floods]
    for flood in floods:
        lines.add((flood, BAD))
    result.show(lines)
    return result.end_quietly(_exit_for(done), done.jobs, floods=floods)


def _exit_for(done: Round) -> Exit:
    if not done.complete:
        return Exit.ERROR
    code = exit_for(job for job in done.jobs if job.request.trigger is not Trigger.CLEANUP)
    return Exit.REFUSED if done.floods and code is Exit.DONE else code

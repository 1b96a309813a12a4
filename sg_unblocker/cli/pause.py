"""`pause` and `resume`. They change only the store, which every replica reads before each write."""

from contextlib import suppress
from getpass import getuser

from sg_unblocker.cli import terminal
from sg_unblocker.cli.connect import connected
from sg_unblocker.cli.exits import Exit
from sg_unblocker.cli.options import Where
from sg_unblocker.engine.context import Engine
from sg_unblocker.engine.overview import cutting_traffic
from sg_unblocker.engine.stops import Pause, read_pause, write_pause
from sg_unblocker.model.clock import MINUTE, duration, timestamp
from sg_unblocker.model.errors import UnblockerError, UsageError
from sg_unblocker.report.job_text import outcomes
from sg_unblocker.report.job_words import with_config
from sg_unblocker.report.lines import BAD, FAINT, GOOD, NOTICE, Lines


def pause_daemon(where: Where, reason: str) -> Exit:
    with connected(_everywhere(where)) as engine:
        write_pause(engine.store, Pause(True, _person(engine), reason, engine.now()))
        lines = Lines()
        lines.add(("Paused. ", f"bold {GOOD}"), f"No daemon on {engine.store.name} goes forward.")
        if not (engine.config.state.sqlite or engine.config.state.dynamodb_table):
            lines.add(("No daemon can act on this store. Pass the daemon's policy file.", BAD))
        cutting = cutting_traffic(engine)
        lines.add(
            ("These jobs have traffic cut just now:", NOTICE)
            if cutting
            else "No open job has traffic cut."
        )
        terminal.show(lines)
        if cutting:
            terminal.show(outcomes(cutting, where.config))
            # With some time to spare, so that it still covers them when it is run.
            age = engine.now() - min(job.updated for job in cutting) + 15 * MINUTE
            undo = with_config(
                ["restore", "--since", duration(age // MINUTE * MINUTE)], where.config
            )
            lines = Lines()
            lines.add(("To undo all of the daemon's recent cuts: ", FAINT), undo, wrap=False)
            terminal.show(lines)
    return Exit.DONE


def resume_daemon(where: Where) -> Exit:
    with connected(_everywhere(where)) as engine:
        lines = Lines()
        if read_pause(engine.store).paused:
            write_pause(engine.store, Pause(False, _person(engine), at=engine.now()))
            lines.add(("Resumed. ", f"bold {GOOD}"), f"The daemons on {engine.store.name} go on.")
        else:
            lines.add(f"{engine.store.name} is not paused.")
        terminal.show(lines)
    return Exit.DONE


def paused_line(pause: Pause) -> str:
    reason = f": {pause.reason}" if pause.reason else ""
    return f"The daemon is paused, since {timestamp(pause.at)}, by {pause.by}{reason}"


def _everywhere(where: Where) -> Where:
    if where.accounts:
        raise UsageError("a pause holds for every account and region; leave out --account")
    return where


def _person(engine: Engine) -> str:
    """Stopping the daemon must not depend on STS, nor on credentials that a SQLite store lacks."""
    with suppress(UnblockerError):
        return engine.aws.principal
    return getuser()

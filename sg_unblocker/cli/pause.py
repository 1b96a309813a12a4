"""`pause` and `resume`. They change only the store, which every replica reads before each write."""

import socket
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace

from sg_unblocker.cli.connect import connected
from sg_unblocker.cli.exits import Exit
from sg_unblocker.cli.options import Where
from sg_unblocker.cli.result import Result
from sg_unblocker.daemon import replicas
from sg_unblocker.engine.context import Engine
from sg_unblocker.engine.overview import cutting_traffic
from sg_unblocker.engine.stops import Pause, read_pause, write_pause
from sg_unblocker.model import phrases
from sg_unblocker.model.clock import MINUTE, duration, timestamp
from sg_unblocker.model.errors import UnblockerError, UsageError
from sg_unblocker.model.job import Job
from sg_unblocker.report.job_text import outcomes
from sg_unblocker.report.job_words import with_config
from sg_unblocker.report.lines import FAINT, GOOD, NOTICE, Lines

# So that the printed `restore --since` still covers the jobs when someone runs it.
TIME_TO_SPARE = 15 * MINUTE


def pause_daemon(where: Where, reason: str, format: str) -> Exit:
    with _daemons_store(where) as engine:
        _store(engine, paused=True, reason=reason)
        lines = Lines()
        lines.add(
            ("Paused. ", f"bold {GOOD}"),
            f"No daemon on the store {engine.store.location} goes forward, ",
            "in any account or region.",
        )
        if count := replicas.running(engine):
            lines.add(f"That holds {phrases.count(count, 'running daemon')}.")
        else:
            lines.add(("No daemon is running on this store. Is it the right one?", NOTICE))
        result, cutting = Result(engine, where, format), cutting_traffic(engine)
        result.show(lines)
        _show_cuts(result, cutting)
        return result.end_quietly(Exit.DONE, cutting, paused=True)


def resume_daemon(where: Where, reason: str, format: str) -> Exit:
    with _daemons_store(where) as engine:
        lines = Lines()
        if read_pause(engine.store).paused:
            _store(engine, paused=False, reason=reason)
            lines.add(
                ("Resumed. ", f"bold {GOOD}"),
                f"The daemons on the store {engine.store.location} go on.",
            )
        else:
            lines.add(f"Nothing is paused in the store {engine.store.location}.")
        result = Result(engine, where, format)
        result.show(lines)
        return result.end_quietly(Exit.DONE, paused=False)


def paused_line(pause: Pause) -> str:
    reason = f": {pause.reason}" if pause.reason else ""
    return f"The daemon is paused, since {timestamp(pause.at)}, by {pause.by}{reason}"


@contextmanager
def _daemons_store(where: Where) -> Iterator[Engine]:
    if where.accounts:
        raise UsageError("a pause holds for every account and region; leave out --account")
    with connected(where) as engine:
        if not (engine.config.state.sqlite or engine.config.state.dynamodb_table):
            raise UsageError(
                "no store is named, so no daemon would notice; pass the daemon's policy file "
                "with --config, or set SG_UNBLOCKER_DYNAMODB_TABLE to its table"
            )
        yield engine


def _store(engine: Engine, *, paused: bool, reason: str) -> None:
    """Asks STS for our name only afterwards, since stopping the daemon must not depend on it."""
    pause = Pause(paused, f"someone on {socket.gethostname()}", reason, engine.now())
    write_pause(engine.store, pause)
    with suppress(UnblockerError):
        named = replace(pause, by=engine.aws.principal)
        if read_pause(engine.store) == pause:
            write_pause(engine.store, named)


def _show_cuts(result: Result, jobs: Sequence[Job]) -> None:
    now, config = result.engine.now(), result.where.config
    lines = Lines()
    lines.add(
        ("These jobs have traffic cut just now:", NOTICE)
        if jobs
        else "No open job has traffic cut."
    )
    result.show(lines)
    result.show(outcomes(jobs, config))
    if updates := [job.updated for job in jobs if job.request.unattended]:
        age = (now - min(updates) + TIME_TO_SPARE) // MINUTE * MINUTE
        undo = with_config(["restore", "--since", duration(age)], config)
        lines = Lines()
        lines.add(("To undo all of the daemon's recent cuts: ", FAINT), undo, wrap=False)
        result.show(lines)

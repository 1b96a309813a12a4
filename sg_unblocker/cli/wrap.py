"""`wrap`. The main thread looks after the command, and another one after its stalls."""

import threading
import time
from collections.abc import Sequence
from contextlib import ExitStack, closing

from sg_unblocker.aws.session import Aws
from sg_unblocker.cli import terminal
from sg_unblocker.cli.child import Child
from sg_unblocker.cli.connect import configured, seconds
from sg_unblocker.cli.options import Where
from sg_unblocker.cli.wrap_jobs import Narrator, Unblocker
from sg_unblocker.engine.context import Engine
from sg_unblocker.engine.inspect import SERVICES
from sg_unblocker.model.network import Target
from sg_unblocker.model.request import Request
from sg_unblocker.report.lines import FAINT, Part
from sg_unblocker.state.opening import open_store
from sg_unblocker.triggers.apply_output import Apply

NOT_FOUND, NOT_EXECUTABLE = 127, 126
LOOK_EVERY = 0.1
RETRY_AFTER = 5.0
LAST_CALLS = 2.0

NEEDS_PROGRESS = (
    "Stalls are found in the progress lines of Terraform, OpenTofu or Terragrunt, as text or with "
    "-json. Run it without -concise, and with no filter on its output."
)


def wrap(where: Where, program: Sequence[str], terms: Request, live: str, after: str) -> int:
    """Only bad usage and a bad policy file keep the command from running."""
    stall_after = seconds("--after", after)
    config, aws = configured(where)
    apply = Apply(time.monotonic)
    # `stopping` ends forward work. A signal after the command's end also ends our tidying up.
    stopping, interrupted, exited, leaving = (threading.Event() for _ in range(4))

    def on_signal() -> None:
        for event in (interrupted, stopping, *([leaving] if exited.is_set() else [])):
            event.set()

    child = Child(apply.reader, on_signal)

    def say(*parts: Part) -> None:
        with child.between_lines():
            terminal.say(("sg-unblocker: ", FAINT), *parts)

    narrator = Narrator(say, where.config)

    def work() -> None:
        """It needs neither credentials nor a store until something that we know is deleted."""
        with ExitStack() as stack:
            unblocker = None
            while not stopping.wait(LOOK_EVERY):
                running = apply.running()
                try:
                    if running and not unblocker:
                        targets = _targets(where, aws)
                        store = stack.enter_context(closing(open_store(config.state, aws)))
                        engine = Engine(aws, store, config, narrator, stopping=stopping)
                        unblocker = Unblocker(engine, narrator, targets, terms, live, stall_after)
                    if unblocker:
                        unblocker.step(apply.running)
                except Exception as error:
                    narrator.failed(error)
                    stopping.wait(RETRY_AFTER)
            if unblocker:
                unblocker.finish(leaving, tidy_up=not interrupted.is_set())

    if "-concise" in program:
        say(NEEDS_PROGRESS)
    worker = threading.Thread(target=work, daemon=True)
    worker.start()
    try:
        code = child.run(program)
    except OSError as error:
        say(f"cannot run {program[0]!r}: {error.strerror}")
        return NOT_FOUND if isinstance(error, FileNotFoundError) else NOT_EXECUTABLE
    finally:
        exited.set()
        stopping.set()
        # A call that AWS does not answer is worth waiting for only if a job depends on it.
        worker.join(LAST_CALLS)
        while worker.is_alive() and narrator.has_work and not leaving.is_set():
            worker.join(LOOK_EVERY)
        worker.join(LAST_CALLS)
    if not (apply.recognized or code):
        say(f"there was no plan and no progress in the output of {program[0]!r}. {NEEDS_PROGRESS}")
    narrator.sum_up()
    return code


def _targets(where: Where, aws: Aws) -> list[Target]:
    """One configuration may have providers for several accounts and regions."""
    aws.warm_up(SERVICES)
    accounts, regions = where.accounts or [aws.account], where.regions or [aws.region]
    return [Target(account, region) for account in accounts for region in regions]

"""Chooses where to run, runs the checks, prints the table and cleans up."""

import argparse
import logging
import os
import re
import secrets
import signal
import textwrap
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import boto3
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError

from conformance import blockers, enis, groups, modes, rules
from conformance.assumption import Broken, Check, Unavailable
from conformance.cleanup import clean_up
from conformance.scratch import Scratch
from conformance.waiting import Interrupted, Waiter

TOPICS = (groups.TOPIC, rules.TOPIC, blockers.TOPIC, enis.TOPIC, modes.TOPIC)

ALL_HELD, NOT_ALL_HELD, USAGE, LEFT_BEHIND, INTERRUPTED = 0, 1, 2, 3, 130

# Unlike print, logging survives a closed pipe, which must not stop the clean-up.
log = logging.getLogger("conformance")


def main(arguments: Sequence[str]) -> int:
    options = _parser().parse_args(arguments)
    logging.basicConfig(format="%(message)s")
    if options.account:
        return _run(options.account, float(options.patience or 60), options)
    with _sandbox() as account:
        return _run(account, float(options.patience or 2), options)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "python -m conformance", description="Checks what sg-unblocker assumes of AWS."
    )
    add = parser.add_argument
    add(
        "--account",
        type=_matching(r"[0-9]{12}", "an account id of 12 digits"),
        help="run in this AWS account, which must be that of the credentials, not in the sandbox",
    )
    add("--only", action="append", choices=[t.name for t in TOPICS], help="run just this topic")
    add(
        "--patience",
        type=_matching(r"[0-9]*\.?[0-9]+", "a number of seconds"),
        metavar="SECONDS",
        help="how long a read may lag; 60 on AWS",
    )
    add(
        "--clean",
        type=_matching(r"[0-9a-f]{12}", "a run's id of 12 hex digits"),
        metavar="RUN",
        help="only remove what an earlier run left behind",
    )
    return parser


def _matching(pattern: str, meaning: str) -> Callable[[str], str]:
    def checked(text: str) -> str:
        if not re.fullmatch(pattern, text):
            raise argparse.ArgumentTypeError(f"{text!r} is not {meaning}")
        return text

    return checked


@contextmanager
def _sandbox() -> Iterator[str]:
    """While it is open, the environment has its address and dummy credentials, and no others."""
    from sg_unblocker.sandbox import ACCOUNT, Sandbox

    with Sandbox() as aws:
        aws.delays.endpoint = aws.delays.association = aws.delays.termination = 0.2
        os.environ.update(aws.serve(), no_proxy="127.0.0.1")
        yield ACCOUNT


def _run(account: str, patience: float, options: argparse.Namespace) -> int:
    try:
        # boto3 alone would pass over AWS_REGION, which the AWS CLI and sg-unblocker prefer.
        session = boto3.Session(region_name=os.environ.get("AWS_REGION") or None)
        ec2 = session.client("ec2", config=Config(retries={"mode": "standard", "max_attempts": 9}))
        actual = session.client("sts").get_caller_identity()["Account"]
    except (BotoCoreError, ClientError) as error:
        log.error("error: %s", error)
        return USAGE
    if actual != account:
        log.error("error: the credentials are for account %s, not %s", actual, account)
        return USAGE

    s = Scratch(ec2, account, options.clean or secrets.token_hex(6), Waiter(patience))
    place = f"account {account} at {ec2.meta.endpoint_url}" if options.account else "the sandbox"
    print(f"Run {s.run_id} in {place}", flush=True)
    code = ALL_HELD
    with _signals_noted(s.wait):
        try:
            if not options.clean:
                code = _check_all(s, options.only)
        except (Interrupted, BrokenPipeError):
            code = INTERRUPTED
        finally:
            log.warning("Cleaning up. On AWS this takes a few minutes.")
            left = clean_up(ec2, s.run_id, s.created, patience)
            _report_clean_up(s, left)
    return LEFT_BEHIND if left else code


def _report_clean_up(s: Scratch, left: Sequence[str]) -> None:
    if left:
        again = f"make conformance ACCOUNT={s.account} CLEAN={s.run_id}"
        log.error("Left behind:\n  %s\nTo try again: %s", "\n  ".join(left), again)
    else:
        log.warning("Nothing is left behind.")


@contextmanager
def _signals_noted(wait: Waiter) -> Iterator[None]:
    """The checks stop at their next pause. The clean-up goes on whatever comes."""

    def note(*_: object) -> None:
        wait.interrupted = True

    numbers = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
    earlier = {number: signal.signal(number, note) for number in numbers}
    try:
        yield
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)


def _check_all(s: Scratch, only: Sequence[str] | None) -> int:
    counts = Counter({"held": 0, "broken": 0})
    for topic in (topic for topic in TOPICS if not only or topic.name in only):
        for sentence, check in topic.checks.items():
            s.wait.pause()
            result, detail = _outcome(s, check)
            counts[result] += 1
            print(f"{result:<9}  {topic.name:<8}  {sentence}", flush=True)
            if detail:
                print(textwrap.indent(detail, " " * 23), flush=True)
    print(", ".join(f"{count} {result}" for result, count in counts.items()), flush=True)
    return ALL_HELD if counts["held"] == counts.total() else NOT_ALL_HELD


def _outcome(s: Scratch, check: Check) -> tuple[str, str]:
    try:
        check(s)
    except Broken as broken:
        return "broken", str(broken)
    except (Unavailable, BotoCoreError, ClientError) as error:
        return "unchecked", str(error)
    except (LookupError, ValueError) as error:
        return "broken", f"an answer lacks something that it should have: {error!r}"
    return "held", ""

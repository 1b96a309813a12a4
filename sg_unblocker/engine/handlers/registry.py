"""Hands a step to its handler, and decides whether a failure is for now or for good."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from sg_unblocker.aws.errors import AwsError
from sg_unblocker.engine.stops import Deferred
from sg_unblocker.engine.writer import StepFailed, Writer
from sg_unblocker.model.journal import Entry, EntryStatus
from sg_unblocker.model.steps import CreateGroup, Step, renamed

S = TypeVar("S", bound=Step)
One = Callable[[Writer, S], Entry]
Several = Callable[[Writer, Sequence[S]], list[Entry]]

MAX_TRIES = 3  # Passes, each with botocore's own retries.

_HANDLERS: dict[type[Step], Several[Any]] = {}
# The IAM actions of every handler. A swap needs those of its kind of holder too.
WRITE_ACTIONS: set[str] = set()
# Those of the steps that only a person's command takes. The daemon's role does not get them.
COMMAND_ACTIONS: set[str] = set()


class OneByOne(Exception):
    """A call for several steps did not go through. Each of them is to be tried alone."""


def handles_several(kind: type[S], *operations: str) -> Callable[[Several[S]], Several[S]]:
    """For steps that can share a call. `operations` are the EC2 writes that the handler sends."""

    def register(handler: Several[S]) -> Several[S]:
        _HANDLERS[kind] = handler
        WRITE_ACTIONS.update(f"ec2:{operation}" for operation in operations)
        return handler

    return register


def handles(kind: type[S], *operations: str) -> Callable[[One[S]], One[S]]:
    def register(handler: One[S]) -> One[S]:
        handles_several(kind, *operations)(lambda writer, steps: [handler(writer, steps[0])])
        return handler

    return register


def apply(writer: Writer, planned: Sequence[Step]) -> list[Entry]:
    """Unless all complete, this raises Deferred, Changed, StepFailed or OneByOne."""
    steps = [renamed(step, writer.created) for step in planned]
    step, alone = steps[0], len(steps) == 1
    try:
        return _HANDLERS[type(step)](writer, steps)
    except (AwsError, StepFailed) as error:
        if isinstance(error, AwsError):
            if error.about_credentials:
                raise
            # One rule can fail a whole call, and only a transient error is surely not about one.
            if (alone or error.transient) and _worth_another_try(writer, step, error):
                raise Deferred(f"to try again: {error}") from error
        if not alone:
            raise OneByOne from error
        writer.note(step, EntryStatus.FAILED, str(error))
        raise StepFailed(str(error)) from error


def _worth_another_try(writer: Writer, step: Step, error: AwsError) -> bool:
    # In one pass, a rule may be tried both with others and alone.
    tries = Counter(entry.bundled for entry in writer.tries(step))
    early = max(tries.values(), default=0) < MAX_TRIES
    if error.not_found:
        # Something vanished, which the next plan allows for, or is too new to be seen.
        return early or any(isinstance(e.step, CreateGroup) for e in writer.recent(step))
    return error.transient and (early or not writer.forward)

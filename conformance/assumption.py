"""What an assumption is, and how a check says that it is broken."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from botocore.exceptions import ClientError

if TYPE_CHECKING:
    from conformance.scratch import Scratch

Check = Callable[["Scratch"], None]

ACCEPTED = "no error"


class Broken(Exception):
    """AWS did not do what we assume."""


class Unavailable(Exception):
    """Something that a check needs could not be made."""


@dataclass
class Topic:
    """Checks, by the sentence that each one tests. They run in this order."""

    name: str
    checks: dict[str, Check] = field(default_factory=dict)

    def assumes(self, sentence: str) -> Callable[[Check], Check]:
        return lambda check: self.checks.setdefault(sentence, check)


def answer(call: Callable[..., object], **params: object) -> str:
    """The call's error code, or `ACCEPTED`. Errors that say nothing of an assumption are raised."""
    try:
        call(**params)
    except ClientError as error:
        code = error.response["Error"]["Code"]
        if code in ("UnauthorizedOperation", "RequestExpired", "RequestLimitExceeded"):
            raise
        return code
    return ACCEPTED


def expect(what: str, got: object, expected: object) -> None:
    if isinstance(got, dict) and isinstance(expected, dict):
        for key in sorted(got.keys() | expected.keys()):
            expect(f"{what}, {key}", got.get(key), expected.get(key))
    elif got != expected:
        raise Broken(f"{what}: expected {_shown(expected)}, got {_shown(got)}")


def _shown(value: object) -> str:
    return str(sorted(value) if isinstance(value, set) else value)

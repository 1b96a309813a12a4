"""Why something is not deleted. `report/refusals.py` puts each code into words."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum, auto


class Why(StrEnum):
    # The group itself.
    DEFAULT_GROUP = auto()
    FOREIGN_GROUP = auto()
    SERVICE_GROUP = auto()
    CONTROLLER_TAG = auto()
    NO_ROOM_FOR_MARK = auto()
    # Other jobs.
    OTHER_STORE = auto()
    BEING_RESTORED = auto()
    PLACEHOLDER_NEEDED = auto()
    # The policy file.
    OUT_OF_SCOPE = auto()
    PROTECTED = auto()
    PROTECTED_RULE = auto()
    PROTECTED_TRAFFIC = auto()
    KEEPS_LEFTOVERS = auto()
    KIND_NOT_ALLOWED = auto()
    TOO_MANY_HOLDERS = auto()
    HOURLY_LIMIT = auto()
    # Consent.
    CALLER_NOT_LISTED = auto()
    LIVE_HOLDER = auto()
    LIVE_UNDER_WRAP = auto()
    BREAKS_APPLY = auto()
    HOLDER_NOT_APPROVED = auto()
    LOSS_NOT_APPROVED = auto()
    GAIN_NOT_APPROVED = auto()
    DELETE_NOT_APPROVED = auto()
    # Holders and rules.
    CANNOT_EDIT = auto()
    DELETION_PROTECTION = auto()
    PLACEHOLDER_IN_USE = auto()
    FOREIGN_RULE = auto()
    RULE_QUOTA = auto()
    LATENT = auto()
    PEERED_RULE = auto()
    SCAN_FAILED = auto()
    WAIVABLE_SCAN_FAILED = auto()
    SOURCE_FAILED = auto()
    # Clearing a subnet or a VPC.
    IN_USE = auto()
    NOT_DEAD = auto()
    ONLY_DETACHED = auto()
    HAS_SUBNETS = auto()
    EXCLUDED = auto()
    OTHER_JOB = auto()
    # The replacement.
    NO_SUCH_REPLACEMENT = auto()
    REPLACEMENT_GOES_TOO = auto()
    REPLACEMENT_UNFINISHED = auto()
    REPLACEMENT_ELSEWHERE = auto()
    # A move.
    UNFIT_TARGET = auto()
    TARGET_LACKS_TAG = auto()
    NO_LONGER_A_COPY = auto()
    BAD_TEXT = auto()
    RESERVED_NAME = auto()
    NAME_TAKEN = auto()
    STILL_NAMES_IT = auto()
    # What has happened since the job started.
    UPDATE_FAILED = auto()
    TIMED_OUT = auto()
    # Stored as sentences by a release that had no codes.
    AS_RECORDED = auto()


@dataclass(frozen=True)
class Refusal:
    why: Why
    subject: str  # What stands in the way.
    data: Mapping[str, str] = field(default_factory=dict, hash=False)

    @property
    def unknown(self) -> bool:
        """Something could not be read, so a second try may clear it."""
        return self.why in (Why.SCAN_FAILED, Why.WAIVABLE_SCAN_FAILED, Why.SOURCE_FAILED)

    @property
    def not_approved(self) -> bool:
        return self.why in (
            Why.HOLDER_NOT_APPROVED,
            Why.LOSS_NOT_APPROVED,
            Why.GAIN_NOT_APPROVED,
            Why.DELETE_NOT_APPROVED,
        )


def refusal(why: Why, subject: object, **data: object) -> Refusal:
    return Refusal(why, str(subject), {name: str(value) for name, value in data.items()})

"""Something that people should hear of."""

from dataclasses import dataclass

from sg_unblocker.model.network import Target


@dataclass(frozen=True)
class Notice:
    event: str
    target: Target
    subject: str  # The id of a group, or "" for the whole target.
    headline: str
    details: tuple[str, ...] = ()
    command: str = ""  # What cancels or undoes it.

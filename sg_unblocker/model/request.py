"""What a person or a trigger asks for."""

from dataclasses import dataclass
from enum import StrEnum

from sg_unblocker.model.holder import Holder
from sg_unblocker.model.network import NEW_GROUP, Group, Target

# What a job deletes: a group, or a leftover ENI or an endpoint that blocks a subnet.
Subject = Group | Holder


class Mode(StrEnum):
    CUT = "cut"
    KEEP = "keep"
    REPLACE = "replace"


class Trigger(StrEnum):
    CLI = "cli"
    TAG = "tag"
    STALL = "stall"
    WRAP = "wrap"  # A stall in the command that `wrap` runs.
    CLEANUP = "cleanup"  # It removes a placeholder that nothing uses.


@dataclass(frozen=True)
class Move:
    """The terms of a replacement that leaves the group itself in place."""

    name: str = ""  # Of the target, if the job creates it.
    description: str = ""
    copy_rules: bool = False
    redeploy: bool = False
    renames: bool = False  # This run or an earlier one creates the target.


@dataclass(frozen=True)
class Request:
    """Who wants something deleted, and on what terms."""

    subject_id: str
    trigger: Trigger = Trigger.CLI
    asked_by: str = ""  # A principal's ARN, or the tag.
    mode: Mode = Mode.CUT
    replace_with: str = ""
    ignore_latent: bool = False
    allow_unchecked: bool = False
    touch_live: bool = True  # Whether live holders may be edited.
    unlisted_in: str = ""  # The list in the policy that leaves this caller out, if one does.
    take_over: bool = False  # Whether to go on with a group that another store has marked.
    reason: str = ""  # In a person's own words, such as the number of a change ticket.
    clears: str = ""  # The subnet or VPC that the subject blocks, if that is why it is to go.
    detached_enis: bool = False  # Whether an ENI may go although its owner is not shown to be gone.
    rules_settled: bool = False  # The stalled apply is known to have no rule left to edit.
    move: Move | None = None

    @property
    def replacement_is_new(self) -> bool:
        """Whether the job has yet to create it."""
        return self.replace_with.startswith(NEW_GROUP)

    @property
    def unattended(self) -> bool:
        return self.trigger not in (Trigger.CLI, Trigger.WRAP)

    @property
    def keeps_every_rule(self) -> bool:
        return self.mode is Mode.KEEP or bool(self.move and self.move.copy_rules)


@dataclass(frozen=True)
class Attempt:
    """One delete of a group, a subnet or a VPC that failed because something blocked it."""

    event_id: str
    target: Target
    subject_id: str
    at: float
    principal: str  # The role's ARN for an assumed role.
    caller: str  # "terraform", "pulumi", "cloudformation", or what else the record says.

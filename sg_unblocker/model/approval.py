"""The effect of a plan, as someone has seen it. A job never does more than its approval.

A person approves a plan at the prompt or with --yes, and a tag's owner by letting the grace
period run out. Each pass plans afresh, and `beyond` compares the new effect with the approved one.
"""

from dataclasses import dataclass

from sg_unblocker.model.holder import Reference
from sg_unblocker.model.network import Rule


@dataclass(frozen=True)
class Approval:
    edited: tuple[Reference, ...] = ()  # Live holders, and configuration.
    # Traffic goes by the rule that allows it, not by the resources at its ends. Otherwise the
    # plan for a group that a fleet talks to would change each time that the fleet scales.
    lost: tuple[Rule, ...] = ()
    gained: tuple[Rule, ...] = ()
    deleted: tuple[Reference, ...] = ()  # Besides the group.
    # ENIs that their service is about to remove. If it leaves one behind, that is deleted too.
    may_delete: tuple[str, ...] = ()

    def beyond(self, approved: "Approval") -> "Approval | None":
        """The part of this effect that was not approved, or None if all of it was."""
        edited = set(approved.edited)
        lost, gained = ({rule.key for rule in it} for it in (approved.lost, approved.gained))
        deleted = {*approved.may_delete, *(it.id for it in approved.deleted)}
        rest = Approval(
            edited=tuple(it for it in self.edited if it not in edited),
            lost=tuple(rule for rule in self.lost if rule.key not in lost),
            gained=tuple(rule for rule in self.gained if rule.key not in gained),
            deleted=tuple(it for it in self.deleted if it.id not in deleted),
        )
        return None if rest == Approval() else rest

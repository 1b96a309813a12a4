"""The effect of a plan, as someone has seen it. A job never does more than its approval.

A person approves a plan at the prompt or with --yes, and a tag's owner by letting the grace
period run out. Each pass plans afresh, and `beyond` compares the new effect with the approved one.
"""

from dataclasses import dataclass

from sg_unblocker.model.holder import Reference
from sg_unblocker.model.network import Rule


@dataclass(frozen=True)
class Inventory:
    """What else goes with a group, although no traffic depends on it just now.

    Days pass between a saved plan and its `apply`. A rule or a detached ENI that has appeared by
    then costs no traffic, but it shows that someone has a use for the group.
    """

    name: str  # A reviewer goes by the name, so it has to be that of the id beside it.
    rules: tuple[Rule, ...] = ()  # Its own, and those of other groups that name it.
    users: tuple[Reference, ...] = ()  # Idle holders, VPC associations and latent references.

    def beyond(self, approved: "Inventory", edited: set[Reference]) -> "Inventory | None":
        """The name is empty unless it differs. A holder in `edited` was approved as a live one."""
        rules, users = {rule.key for rule in approved.rules}, edited.union(approved.users)
        rest = Inventory(
            name="" if self.name == approved.name else self.name,
            rules=tuple(rule for rule in self.rules if rule.key not in rules),
            users=tuple(it for it in self.users if it not in users),
        )
        return None if rest == Inventory("") else rest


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
    inventory: Inventory | None = None  # Only a saved plan has one.

    def beyond(self, approved: "Approval") -> "Approval | None":
        """The part of this effect that was not approved, or None if all of it was."""
        edited = set(approved.edited)
        lost, gained = ({rule.key for rule in it} for it in (approved.lost, approved.gained))
        deleted = {*approved.may_delete, *(it.id for it in approved.deleted)}
        ours, theirs = self.inventory, approved.inventory
        rest = Approval(
            inventory=ours.beyond(theirs, edited) if ours and theirs else None,
            edited=tuple(it for it in self.edited if it not in edited),
            lost=tuple(rule for rule in self.lost if rule.key not in lost),
            gained=tuple(rule for rule in self.gained if rule.key not in gained),
            deleted=tuple(it for it in self.deleted if it.id not in deleted),
        )
        return None if rest == Approval() else rest

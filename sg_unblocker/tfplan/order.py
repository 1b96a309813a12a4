"""Whether a resource lets go of a group before Terraform tries to delete the group.

The provider retries the delete for 15 minutes, so a release that merely runs beside it is in
time. What hangs is a release that Terraform holds back until the delete is done:

- Dependents are destroyed before what they depend on.
- Dependents are updated after what they depended on is destroyed, unless that has
  `create_before_destroy`.
"""

from enum import IntEnum

from sg_unblocker.tfplan.change import Change, text


class Release(IntEnum):
    """From best to worst."""

    IN_TIME = 0
    PRESUMED = 1  # In time if the group has `create_before_destroy`, as it seems to.
    UPDATED_LATE = 2
    DESTROYED_LATE = 3
    NEVER = 4


def is_gone_before(old: Change, new: Change) -> bool:
    """Whether the old object is destroyed before the new one is created or updated."""
    if not old.destroys or old.creates_first or old.deposed:
        return False
    return old is new or old.follows(new) or new.follows(old)


def by_destroying(owner: Change, group: Change) -> Release:
    return Release.DESTROYED_LATE if group.follows(owner) else Release.IN_TIME


def by_updating(owner: Change, group: Change) -> Release:
    if group.creates_first or group.deposed:
        return Release.IN_TIME
    if owner.depends_on is not None and not owner.follows(group):
        return Release.IN_TIME
    # For a plain destroy the plan does not show the lifecycle. `name_prefix` is there for the
    # sake of `create_before_destroy`; the provider makes up this one for a group with no name.
    if not group.creates and text(group.before, "name_prefix") not in ("", "terraform-"):
        return Release.PRESUMED
    return Release.UPDATED_LATE


def release(owner: Change, group: Change) -> Release:
    """For a resource whose own attributes put the group on it."""
    if group.id in owner.groups_after:
        return Release.NEVER
    if owner.destroys:
        return by_destroying(owner, group)
    if owner.updates and group.id in owner.groups_before:
        return by_updating(owner, group)
    return Release.NEVER

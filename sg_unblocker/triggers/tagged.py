"""Groups that carry the delete tag."""

from collections.abc import Iterable
from dataclasses import dataclass

from sg_unblocker.config.schema import TagTrigger
from sg_unblocker.model import tags
from sg_unblocker.model.network import Group
from sg_unblocker.model.request import Mode, Request, Trigger


@dataclass(frozen=True)
class Tagged:
    ids: set[str]  # Of the groups whose tag says yes, even if the trigger is turned off.
    requests: list[tuple[Request, Group]]
    unclear: list[Group]  # Their tag says neither yes nor no.


def find_tagged(groups: Iterable[Group], trigger: TagTrigger) -> Tagged:
    carriers = [group for group in groups if trigger.key in group.tags and not group.is_placeholder]
    tagged = list(filter(trigger.asks_for, carriers))
    if not trigger.enabled:
        return Tagged({group.id for group in tagged}, [], [])

    def request(group: Group) -> Request:
        asked_by = f"tag {trigger.key}={group.tags[trigger.key]}"
        return Request(group.id, Trigger.TAG, asked_by, Mode(trigger.traffic))

    return Tagged(
        {group.id for group in tagged},
        [(request(group), group) for group in tagged],
        [group for group in carriers if tags.consents(group.tags[trigger.key]) is None],
    )

"""For an undo of --replace-with: where the replacement may go again.

One group can replace several, in several jobs. The first job adds it to a holder or a rule,
later ones rely on that, and the last of them to be undone takes it out.
"""

from collections.abc import Iterator, Sequence

from sg_unblocker.model.index import index
from sg_unblocker.model.job import JobState
from sg_unblocker.model.network import Rule
from sg_unblocker.model.steps import Revoke
from sg_unblocker.planning.lineage import Lineage, Undoing


class Replacement:
    def __init__(self, lineage: Lineage, group_id: str) -> None:
        self._lineage = lineage
        self._id = group_id
        fellows = lineage.fellows.get(group_id, ())
        self._by_holder = index(fellows, lambda fellow: fellow.swaps)
        self._by_rule = index(fellows, self._relied_on)

    def is_spare_on(self, holder_key: str, undoing: Undoing) -> bool:
        leaving = self._all_leaving(undoing, self._by_holder.get(holder_key, ()))
        return any(self._id not in it.swaps[holder_key].holder.groups for it in leaving)

    def spare_rules(self, undoing: Undoing) -> Iterator[Rule]:
        for key in sorted(self._relied_on(undoing)):
            leaving = self._all_leaving(undoing, self._by_rule.get(key, ()))
            twins = (it.authorized[key] for it in leaving if key in it.authorized)
            if (twin := next(twins, None)) and (owner := self._lineage.now(twin.group_id)):
                yield twin.moved_to(owner)

    def _all_leaving(self, undoing: Undoing, sharers: Sequence[Undoing]) -> list[Undoing]:
        """The jobs that may have added what this one gives up. None, if one still needs it."""
        leaving = [undoing]
        for other in sharers:
            put_back = other.job.state in (JobState.ROLLED_BACK, JobState.RESTORED)
            if not put_back and other.group_id not in self._lineage.undoings:
                return []
            if not put_back or other.job.updated >= undoing.job.created:
                leaving.append(other)
        return leaving

    def _relied_on(self, undoing: Undoing) -> set[str]:
        twins = (step.rule.naming(self._id) for step, _ in undoing.journal.forward(Revoke))
        added = (rule for rule in undoing.authorized.values() if rule.peer == self._id)
        return {rule.key for rule in (*twins, *added)}

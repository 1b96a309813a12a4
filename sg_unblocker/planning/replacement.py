"""For an undo of --replace-with: where the replacement may go again.

One group can replace several, in several jobs. The first job adds it to a holder or a rule,
later ones rely on that, and the last of them to be undone takes it out.
"""

from sg_unblocker.model.job import JobState
from sg_unblocker.model.network import Rule
from sg_unblocker.model.steps import Authorize, Revoke
from sg_unblocker.planning.lineage import Lineage, Undoing


class Replacement:
    def __init__(self, lineage: Lineage, undoing: Undoing) -> None:
        job = undoing.job
        self._id = job.request.replace_with
        staying, leaving = [], [undoing]
        for other in lineage.fellows.get(self._id, ()):
            put_back = other.job.state in (JobState.ROLLED_BACK, JobState.RESTORED)
            if not put_back and other.group_id not in lineage.undoings:
                staying.append(other)
            elif not put_back or other.job.updated >= job.created:
                leaving.append(other)

        added_to = {
            key
            for other in leaving
            for key, swap in other.journal.swaps.items()
            if self._id not in swap.holder.groups
        }
        self.spare_on = added_to.difference(*(other.journal.swaps for other in staying))

        spare = self._relied_on(undoing).difference(*map(self._relied_on, staying))
        twins = {rule.key: rule for other in leaving for rule in self._added(other)}
        self.spare_rules = [
            rule.moved_to(owner)
            for key, rule in twins.items()
            if key in spare and (owner := lineage.now(rule.group_id))
        ]

    def _added(self, undoing: Undoing) -> list[Rule]:
        return [s.rule for s, _ in undoing.journal.forward(Authorize) if s.rule.peer == self._id]

    def _relied_on(self, undoing: Undoing) -> set[str]:
        twins = (step.rule.naming(self._id) for step, _ in undoing.journal.forward(Revoke))
        return {rule.key for rule in (*twins, *self._added(undoing))}

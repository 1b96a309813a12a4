"""Takes jobs back: the same pass for a rollback and for `restore`."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace

from sg_unblocker.aws import ec2
from sg_unblocker.aws.reader import Reader
from sg_unblocker.engine.context import Engine, Pass, journals_by_subject
from sg_unblocker.engine.execute import Outcome, execute
from sg_unblocker.engine.inspect import Inspection, inspect
from sg_unblocker.model import phrases, tags, transitions
from sg_unblocker.model.holder import Rollout
from sg_unblocker.model.job import Job, JobState, UndoResult
from sg_unblocker.model.network import Group, PeerKind, Rule
from sg_unblocker.model.plan import UndoPlan
from sg_unblocker.model.record import Record
from sg_unblocker.model.steps import (
    Authorize,
    CreateGroup,
    Phase,
    Revoke,
    Swap,
    Wait,
    WaitFor,
)
from sg_unblocker.planning.undo.history import History, deleted_groups
from sg_unblocker.planning.undo.plan import plan_undo
from sg_unblocker.state.store import created_link

# The next pass leaves a failed step out, and goes on with what it safely can.
THE_REST = Wait(phase=Phase.READY, subjects=(), reason="to undo the rest")
LATER_RUN = Wait(
    phase=Phase.READY,
    subjects=(),
    reason="for a later run to be undone",
    waits_for=WaitFor.OUR_EDIT,
)


def undo(work: Pass, jobs: Sequence[Job]) -> None:
    engine = work.engine
    # A deleted ENI or endpoint cannot come back, and until the delete there is nothing to undo.
    others = (job for job in jobs if not isinstance(job.subject, Group))
    work.save(transitions.undone(job, UndoResult(), tagged=False) for job in others)
    if not (jobs := [job for job in jobs if isinstance(job.subject, Group)]):
        return
    # A move that took several runs is undone run by run, from the last.
    newest = {job.group.id: job for job in sorted(jobs, key=lambda job: job.id)}
    earlier = (job for job in jobs if job is not newest[job.group.id])
    work.save(transitions.waiting(job, LATER_RUN, engine.now()) for job in earlier)
    jobs = list(newest.values())
    history = read_history(engine, jobs, work.stops.check_any_call)
    journals = journals_by_subject(history.undoing)

    # If the group went anyway, whoever asked has what they wanted. Only `restore` re-creates it.
    rolling_back = (job for job in jobs if job.state is JobState.ROLLING_BACK)
    if lost := [job for job in rolling_back if not history.exists(job.group.id)]:
        work.save(transitions.deleted(job, journals[job.group.id]) for job in lost)
        return

    plan = plan_undo(history)
    results = {it.group.id: it.result for it in plan.groups}
    # Before the writes, since removing a mirror also removes the signs of what was closed on it.
    jobs = work.save(transitions.undone_so_far(job, results[job.group.id]) for job in jobs)
    outcomes = execute(work, plan.steps, jobs, journals, history.snapshot)

    def after(job: Job) -> Job:
        outcome, result = outcomes.get(job.group.id, Outcome()), results[job.group.id]
        if new_id := journals[job.group.id].created("restored"):
            result = replace(result, restored_as=result.restored_as or new_id)
        if outcome.stopped:
            moved = outcome.progressed or bool(outcome.failure)
            job = transitions.waiting(job, outcome.wait or THE_REST, engine.now(), progressed=moved)
            if not transitions.timed_out(job, engine.config.policy.timeout, engine.now()):
                return transitions.undone_so_far(job, result)
            result = _given_up(job, result, plan)
        # The link is how the restore of the other group finds these rules.
        engine.store.link({job.id: {e for r in result.pending_rules for e in (r.group_id, r.peer)}})
        group = history.snapshot.groups.get(job.group.id)
        tagged = bool(group and engine.config.triggers.tag.asks_for(group))
        return transitions.undone(job, result, tagged)

    work.save([after(job) for job in jobs])


def _given_up(job: Job, result: UndoResult, plan: UndoPlan) -> UndoResult:
    steps = (step for step in plan.steps if job.group.id in step.subjects)
    left = (f"timed out before it could {phrases.describe(step, plan.names)}" for step in steps)
    return replace(result, differences=(*left, *result.differences), incomplete=True)


def read_history(
    engine: Engine, jobs: Sequence[Job], check: Callable[[], None] = lambda: None
) -> History:
    """Reads the jobs that bear on these, and inspects what these have touched."""
    records, ids = related_jobs(engine, jobs), {job.id for job in jobs}
    own = [record for record in records if record.job.id in ids]
    successors = [(record.group.id, new) for record in records for new in record.successors]
    groups = {it for record in own for it in (record.group.id, *record.journal.placeholders)}
    groups |= _created_unrecorded(Reader(engine.aws, jobs[0].target, check), own)
    moves = [record.job.request for record in own if record.job.request.move]
    groups |= {it.replace_with for it in moves if not it.replacement_is_new}
    while more := {new for old, new in successors if old in groups} - groups:
        groups |= more
    holders = [swap.holder for record in own for swap in record.journal.swaps.values()]
    deleted = deleted_groups(records)
    ours = ("", jobs[0].target.account)
    named = (rule for record in own for rule in _group_rules(record) if rule.peer_account in ours)
    wanted = Inspection(
        group_ids=groups,
        # They matter only to whether a group that we have created may go.
        sources=None if moves or any(record.journal.placeholders for record in own) else (),
        edited=holders,
        swaps=[swap for record in own for swap, _ in record.journal.writes(Swap)],
        eni_ids={eni for it in holders if it.rollout is Rollout.IN_PLACE for eni in it.enis},
        expected=groups.union(*((rule.group_id, rule.peer) for rule in named)) - deleted,
    )
    snapshot = inspect(engine.aws, engine.config.policy, jobs[0].target, wanted, check)
    return History(snapshot, records, ids, engine.config.triggers.tag.key)


def _created_unrecorded(reader: Reader, records: Iterable[Record]) -> set[str]:
    """After a crash or a timeout, only its tag leads to a group that a job has created."""
    creations = (pair for record in records for pair in record.journal.forward(CreateGroup))
    batches = {step.tags[tags.BATCH] for step, entry in creations if not entry.result}
    return {group.id for group in ec2.groups(reader, f"tag:{tags.BATCH}", batches)}


def related_jobs(engine: Engine, jobs: Sequence[Job]) -> list[Record]:
    """These jobs, as they are given, and all others that have a bearing on undoing them.

    For the groups themselves and whatever stood in for them, that is every job which touched them.
    For the groups at the other ends of their rules, it is only those that gave them another id.
    """
    records: dict[str, Record] = {}
    central: set[str] = {job.group.id for job in jobs}
    ends: set[str] = set()
    asked_central: set[str] = set()
    asked: set[str] = set()
    new = list(jobs)
    while True:
        records |= {record.job.id: record for record in engine.records(new)}
        size = 0
        while size < len(central) + len(ends):
            size = len(central) + len(ends)
            for record in records.values():
                _widen(record, central, ends)
        groups, links = (central | ends) - asked, central - asked_central
        if not (groups or links):
            return list(records.values())
        found = engine.store.related(groups, [*links, *map(created_link, groups)])
        asked, asked_central = asked | groups, asked_central | links
        new = [
            job
            for job in found
            if job.id not in records
            and job.target == jobs[0].target
            and isinstance(job.subject, Group)
            and not (job.state.changed_nothing or job.state.pending)
        ]


def _widen(record: Record, central: set[str], ends: set[str]) -> None:
    family = {record.group.id, *record.successors}
    replacement = {record.job.request.replace_with} - {""}
    if not central.isdisjoint(family | replacement):
        central.update(family, replacement, record.journal.placeholders)
    elif not ends.isdisjoint(family):
        ends |= family
    for rule in _group_rules(record):
        if rule.group_id in central or rule.peer in central:
            ends.update((rule.group_id, rule.peer))


def _group_rules(record: Record) -> Iterator[Rule]:
    edited = (e.step.rule for e in record.journal if isinstance(e.step, Authorize | Revoke))
    return (rule for rule in (*record.group.rules, *edited) if rule.peer_kind is PeerKind.GROUP)

"""`clear`."""

import re
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from sg_unblocker.aws import ec2
from sg_unblocker.aws.errors import AwsError
from sg_unblocker.aws.reader import Reader
from sg_unblocker.blockers.survey import survey
from sg_unblocker.cli import terminal
from sg_unblocker.cli.connect import connected, optional_seconds, target_of
from sg_unblocker.cli.exits import Exit, exit_for
from sg_unblocker.cli.groups import no_such_name, parse_groups, resolve
from sg_unblocker.cli.options import Where
from sg_unblocker.cli.progress import watch
from sg_unblocker.cli.result import Result
from sg_unblocker.engine import attended
from sg_unblocker.engine.admission import Asked
from sg_unblocker.engine.attended import Preview
from sg_unblocker.engine.context import Engine
from sg_unblocker.model import phrases
from sg_unblocker.model.errors import UsageError
from sg_unblocker.model.job import Job, JobState
from sg_unblocker.model.network import VPC, Target
from sg_unblocker.model.refusal import Refusal, Why, refusal
from sg_unblocker.model.request import Request
from sg_unblocker.model.vpc import SUBNET, Blocker, Survey
from sg_unblocker.report.blockers import blockers_json, blockers_text, clearing_text
from sg_unblocker.report.job_text import outcomes
from sg_unblocker.report.lines import FAINT, NOTICE
from sg_unblocker.report.plan_json import plan_json
from sg_unblocker.triggers.clearing import besides, freed_by_waiting, to_remove

LOOK_AGAIN_EVERY = 5.0


@dataclass(frozen=True, kw_only=True)
class ClearOptions:
    exclude: Sequence[str]
    if_exists: bool
    yes: bool
    dry_run: bool
    timeout: str | None
    format: str


def clear(where: Where, id: str, terms: Request, options: ClearOptions) -> Exit:
    """`terms` has the options that each job is to have."""
    if not re.fullmatch(f"{VPC}|{SUBNET}", id := id.strip()):
        raise UsageError(f"{id!r} is not the id of a VPC or a subnet (vpc-… or subnet-…)")
    patience = optional_seconds("--timeout", options.timeout)
    if not (options.yes or options.dry_run):
        terminal.require_terminal()
    where, words = parse_groups(where, options.exclude, None)
    with connected(where) as engine:
        target, result = target_of(where, engine.aws), Result(engine, where, options.format)
        if found := survey(engine.aws, target, id):
            terms = replace(terms, asked_by=engine.aws.principal)
            clearing = _Clearing(engine, found, terms, _excluded(found, words))
            return _run(clearing, result, options, patience)
        if not options.if_exists:
            raise UsageError(
                f"{target} has no {id}; check --region, --profile and --account, "
                "or pass --if-exists if it may be gone already"
            )
        terminal.say(f"{id} is already gone: {target} does not have it.")
        return result.end_quietly(Exit.DONE, id=id, blockers=[])


def say_if_blocked(engine: Engine, target: Target, vpc_id: str, jobs: Sequence[Job]) -> None:
    """After `delete --all`. It takes one read, and leaves the naming to `clear`."""
    try:
        enis = ec2.enis_by(Reader(engine.aws, target), "vpc-id", [vpc_id])
    except AwsError as error:
        terminal.say(f"Could not check whether {vpc_id} is still blocked: {error}")
        return
    groups = {job.subject.id for job in jobs if job.state is not JobState.DELETED}
    groups.update(placeholder for job in jobs for placeholder in job.placeholders)
    counts = (phrases.count(len(it), noun) for it, noun in ((enis, "ENI"), (groups, "group")) if it)
    if what := " and ".join(counts):
        where = f"--account {target.account} --region {target.region}"
        command = f"`sg-unblocker clear {vpc_id} --dry-run {where}`"
        terminal.say((f"{vpc_id} is still blocked by {what}. ", NOTICE), f"To see why: {command}")


def _excluded(found: Survey, words: Sequence[str]) -> set[str]:
    """A name with a typing error would leave the group that was meant to be deleted."""
    ids = set()
    for word in (word for word in words if word != "default"):
        if not (group := resolve(word, found.groups, None)):
            raise no_such_name(word, found.groups, found.target, found.vpc.id)
        ids.add(group.id)
    return ids


class _Clearing:
    """One subnet or VPC, as last seen, and what has become of each thing in it."""

    def __init__(self, engine: Engine, found: Survey, terms: Request, exclude: set[str]) -> None:
        self.engine, self.survey = engine, found
        self.jobs: dict[str, Job] = {}  # By subject.
        self.refused: dict[str, Sequence[Refusal]] = {
            group_id: [refusal(Why.EXCLUDED, group_id)] for group_id in exclude
        }
        self._terms, self._exclude = terms, exclude
        self._exists = True

    @property
    def blockers(self) -> list[Blocker]:
        # What we have just deleted may still be listed. An endpoint's ENIs really do outlast it.
        deleted = {it for it, job in self.jobs.items() if job.state is JobState.DELETED}
        listed = self.survey.blockers if self._exists else ()
        return [it for it in listed if it.id not in deleted or it.going]

    def removable(self) -> list[Asked]:
        found = to_remove(self.survey, self._terms, self._exclude) if self._exists else ()
        return [(request, subject) for request, subject in found if subject.id not in self.jobs]

    def preview(self, only: Collection[str] | None = None) -> Preview:
        """The plan for all that can go. What is refused holds up nothing else."""
        engine, target = self.engine, self.survey.target
        under_way, requests = attended.open_jobs(engine, target), []
        for request, subject in self.removable():
            job = under_way.get(subject.id)
            if job and not (job.request.clears or job.state.pending):
                # Resuming it could cut traffic.
                self.refused[subject.id] = [refusal(Why.OTHER_JOB, subject.id, job=job.id)]
            elif only is None or subject.id in only:
                requests.append(request)
        seen = attended.preview(engine, target, requests, None)
        refused = {it.subject.id: it.refusals for it in seen.fresh.verdicts if it.refusals}
        self.refused |= refused
        return replace(seen, plan=seen.plan.without(refused))

    def carry_out(self, seen: Preview, timeout: float, *, asked: bool = False) -> None:
        """`asked`: a person has been thinking since the preview, so anything may have changed."""
        if seen.plan.verdicts or seen.resumed:
            snapshot = None if asked or seen.resumed else seen.snapshot
            jobs = watch(self.engine, attended.start(self.engine, seen), timeout, snapshot)
            self.jobs |= {job.subject.id: job for job in jobs}
            self.refused |= {job.subject.id: job.refusals for job in jobs}
            self.look_again()

    def look_again(self) -> None:
        found = survey(self.engine.aws, self.survey.target, self.survey.id)
        self.survey, self._exists = found or self.survey, found is not None


def _run(
    clearing: _Clearing, result: Result, options: ClearOptions, patience: float | None
) -> Exit:
    engine, first = clearing.engine, clearing.survey
    seen = clearing.preview()
    planned = {it.subject.id for it in (*seen.plan.verdicts, *seen.resumed)}
    later = freed_by_waiting(first, besides(first, planned))
    staying = [it for it in besides(first, planned) if it.going or it.id not in later]
    about = {"plan": plan_json(seen.plan)}
    result.show(clearing_text(first, seen.plan, later))

    asks = bool(planned or later) and not (options.yes or options.dry_run)
    if asks or options.dry_run:
        result.show(blockers_text(first, staying, clearing.refused, foreseen=bool(planned)))
    if options.dry_run:
        code = Exit.REFUSED if any(it.must_go and not it.going for it in staying) else Exit.DONE
        return result.end(code, (), **about, **blockers_json(first, staying, clearing.refused))
    if asks and not terminal.agrees("Delete what is listed above? Only groups can be restored."):
        found = blockers_json(first, first.blockers, clearing.refused)
        return result.end(Exit.REFUSED, (), **about, **found)

    clock = engine.aws.clock
    timeout = engine.config.policy.timeout if patience is None else patience
    deadline = clock.monotonic() + timeout
    clearing.carry_out(seen, timeout, asked=asks)
    with suppress(KeyboardInterrupt):
        _wait(clearing, later, deadline)

    jobs, blockers = list(clearing.jobs.values()), clearing.blockers
    result.show(outcomes(jobs, result.where.config))
    result.show(blockers_text(clearing.survey, blockers, clearing.refused))
    found = blockers_json(clearing.survey, blockers, clearing.refused)
    return result.end_quietly(_exit(jobs, blockers, later), jobs, **about, **found)


def _wait(clearing: _Clearing, later: Collection[str], deadline: float) -> None:
    """While only what is going remains. Of what turns out to be dead, `later` was agreed to."""
    engine, said = clearing.engine, ""
    clock = engine.aws.clock
    while not engine.stopping.is_set() and clock.monotonic() < deadline:
        dead = {subject.id for _, subject in clearing.removable()} & set(later)
        if dead and (seen := clearing.preview(dead)).plan.verdicts:
            clearing.carry_out(seen, max(deadline - clock.monotonic(), 0))
            continue
        if not _only_going(clearing.blockers, later):
            return
        going = [blocker for blocker in clearing.blockers if blocker.going]
        more = f" and {phrases.count(len(going) - 1, 'other')}" if going[1:] else ""
        if (line := f"  waiting for {going[0]}{more} to go") != said:
            terminal.say((line, FAINT))
            said = line
        clock.sleep(min(LOOK_AGAIN_EVERY, max(deadline - clock.monotonic(), 0)))
        clearing.look_again()


def _only_going(blockers: Sequence[Blocker], later: Collection[str]) -> bool:
    left = [blocker for blocker in blockers if blocker.must_go]
    return any(it.going for it in left) and all(it.going or it.id in later for it in left)


def _exit(jobs: Sequence[Job], blockers: Sequence[Blocker], later: Collection[str]) -> Exit:
    if (code := exit_for(jobs)) in (Exit.ERROR, Exit.WAITING):
        return code
    if _only_going(blockers, later):
        return Exit.WAITING
    return Exit.REFUSED if any(blocker.must_go for blocker in blockers) else Exit.DONE

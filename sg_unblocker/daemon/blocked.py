"""The daemon's answer to a subnet or a VPC whose delete has stalled."""

from collections.abc import Iterable, Sequence
from hashlib import sha256

from sg_unblocker.aws.errors import AwsError
from sg_unblocker.blockers.survey import survey
from sg_unblocker.daemon.notices import Notice
from sg_unblocker.daemon.reporter import Reporter
from sg_unblocker.engine.admission import Asked
from sg_unblocker.engine.context import Pass
from sg_unblocker.model.network import Target
from sg_unblocker.model.request import Request
from sg_unblocker.model.vpc import Blocker, Survey
from sg_unblocker.report.blockers import in_words
from sg_unblocker.report.job_words import with_config
from sg_unblocker.triggers.clearing import besides, to_remove
from sg_unblocker.triggers.stalls import Stall


class BlockedNetworks:
    """A caller retries every few seconds, so after the first time only a sweep inspects."""

    def __init__(self, reporter: Reporter) -> None:
        self._reporter = reporter
        self._seen: dict[Target, set[Request]] = {}

    def requests(self, work: Pass, stalls: Iterable[Stall], *, sweep: bool) -> list[Asked]:
        stalled = [it.request for it in stalls if not it.request.subject_id.startswith("sg-")]
        seen, self._seen[work.target] = self._seen.get(work.target, set()), set(stalled)
        due = (stall for stall in stalled if sweep or stall not in seen)
        return [asked for stall in due for asked in _unblock(work, self._reporter, stall)]


def _unblock(work: Pass, reporter: Reporter, stall: Request) -> list[Asked]:
    """Returns what to delete, and reports the rest."""
    try:
        found = survey(work.engine.aws, work.target, stall.subject_id)
    except AwsError as error:
        # The target's other jobs go on, since a rollback may be among them.
        reporter.failed("survey", error, target=str(work.target))
        return []
    if not found:
        return []
    asked = [] if stall.unlisted_in else to_remove(found, stall)
    rest = [it for it in besides(found, {it.id for _, it in asked}) if not it.going]
    if rest:
        ids = sha256(" ".join(sorted(blocker.id for blocker in rest)).encode()).hexdigest()[:12]
        reporter.tell_once(_notice(found, stall, rest), dry_run=work.dry_run, key=ids)
    return asked


def _notice(found: Survey, stall: Request, blockers: Sequence[Blocker]) -> Notice:
    where = ["--account", found.target.account, "--region", found.target.region]
    unlisted = f", which is not in {stall.unlisted_in}" if stall.unlisted_in else ""
    return Notice(
        "blocked",
        found.target,
        found.id,
        f"{found.id} cannot be deleted, and the daemon may not remove what blocks it",
        (f"Asked by: {stall.asked_by}{unlisted}", *in_words(blockers, found, {})),
        f"To see more: {with_config(['clear', found.id, '--dry-run', *where], None)}",
    )

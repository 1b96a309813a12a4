"""Reads every target, several at once. Needs no store and makes no write."""

from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from sg_unblocker.audit.findings import judge_groups, with_saved_entries
from sg_unblocker.aws import ec2
from sg_unblocker.aws.batching import in_parallel
from sg_unblocker.aws.errors import AwsError
from sg_unblocker.aws.reader import Reader
from sg_unblocker.aws.session import Aws
from sg_unblocker.config.schema import Config
from sg_unblocker.engine.inspect import Inspection, inspect
from sg_unblocker.engine.targets import FoundTargets
from sg_unblocker.model.audit import Audit, Filters, Finding, Gap, Verdict
from sg_unblocker.model.errors import UsageError
from sg_unblocker.model.network import Target

# Also the most snapshots that are in memory at once.
TARGETS_AT_ONCE = 16

# Who keeps failing to delete each group of a target; None if stalls are not looked for.
ReadStalls = Callable[[Target], Mapping[str, str] | None]


@dataclass(frozen=True)
class Auditor:
    aws: Aws
    config: Config
    filters: Filters
    read_stalls: ReadStalls
    saving: bool = False

    def run(self, scope: FoundTargets, on_target_done: Callable[[], None]) -> Audit:
        taken_at = self.aws.clock.now()

        def visit(target: Target) -> tuple[list[Finding], list[Gap]]:
            try:
                return self._audit(target)
            except AwsError as error:
                return [], [Gap(target.account, target.region, "", str(error))]
            finally:
                on_target_done()

        findings: list[Finding] = []
        gaps = [Gap(account, "", "", why) for account, why in sorted(scope.unreachable.items())]
        for found, missed in in_parallel(visit, scope.targets, TARGETS_AT_ONCE):
            findings += found
            gaps += missed
        # A mistyped id would otherwise give an empty report that looks clean.
        absent = set(self.filters.vpcs) - {finding.group.vpc_id for finding in findings}
        if absent and not gaps:
            raise UsageError(
                f"no group of {', '.join(sorted(absent))} is in scope; "
                "check the id, --region and --account"
            )
        shown = tuple(filter(self.filters.admit, findings))
        return Audit(taken_at, scope.targets, self.filters, shown, tuple(gaps))

    def _audit(self, target: Target) -> tuple[list[Finding], list[Gap]]:
        groups = ec2.groups(Reader(self.aws, target))
        vpcs = self.filters.vpcs
        chosen = [group for group in groups if not vpcs or group.vpc_id in vpcs]
        if not chosen:
            return [], []
        # Most regions have only default groups. Those can never be deleted, so no latent
        # reference can break and no delete can stall: a dozen services need not be asked.
        deletable = not all(group.is_default for group in chosen)
        with ThreadPoolExecutor(1) as pool:
            trail = pool.submit(self.read_stalls, target) if deletable else None
            sources = None if deletable else ()
            wanted = Inspection(group_ids=None, sources=sources, rule_ids=False, listed=groups)
            snapshot = inspect(self.aws, self.config.policy, target, wanted)
        failed = [(scan.source, scan.error) for scan in snapshot.failed]
        try:
            stalls = trail.result() if trail else {}
        except AwsError as error:
            stalls = None
            failed.append(("cloudtrail", str(error)))

        findings = judge_groups(snapshot, (group.id for group in chosen), self.config, stalls)
        if self.saving:
            findings = with_saved_entries(snapshot, list(findings), self.config, self.filters)
        gaps = [Gap(target.account, target.region, *failure) for failure in dict.fromkeys(failed)]
        return sorted(findings, key=_order), gaps


def _order(finding: Finding) -> tuple[str, int, str]:
    return finding.group.vpc_id, list(Verdict).index(finding.verdict), finding.group.name

"""An audit for a terminal. The totals and the gaps come last, where they stay on the screen."""

import textwrap
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path

from sg_unblocker.model.audit import Audit, Finding, Verdict
from sg_unblocker.model.phrases import count
from sg_unblocker.report import audit_words as words
from sg_unblocker.report.lines import BAD, FAINT, GOOD, HEADING, NOTICE, Lines
from sg_unblocker.report.not_searched import not_searched
from sg_unblocker.report.refusals import worded
from sg_unblocker.report.safe import printable

NARROWEST = 80
COLUMNS = {"GROUP": 22, "VERDICT": 20, "DELETE": 14}  # The name takes the rest.
MEMBERS_SHOWN = 6
STYLES = {
    Verdict.UNUSED: GOOD,
    Verdict.RULES_OR_LEFTOVERS: GOOD,
    Verdict.LATENT_ONLY: NOTICE,
    Verdict.LIVE: NOTICE,
    Verdict.PROTECTED: FAINT,
    Verdict.NOT_OURS: FAINT,
    Verdict.DEFAULT: FAINT,
    Verdict.UNKNOWN: BAD,
}


def audit_text(audit: Audit, width: int, config: Path | None) -> Lines:
    table = _Table(audit, max(width, NARROWEST))
    table.groups()
    table.placeholders()
    table.leftovers()
    table.cycles()
    table.same_rules(config)
    table.totals()
    for line in not_searched(audit.skipped):
        table.lines.add((line, FAINT))
    table.gaps()
    return table.lines


class _Table:
    def __init__(self, audit: Audit, width: int) -> None:
        self.audit = audit
        self.width = width
        self.lines = Lines()

    def groups(self) -> None:
        header = "".join(title.ljust(width) for title, width in COLUMNS.items()) + "NAME"
        room = self.width - sum(COLUMNS.values())
        by_vpc = groupby(self.audit.findings, lambda f: (f.plan.target, f.group.vpc_id))
        for (target, vpc_id), findings in by_vpc:
            self.lines.section(f"{vpc_id} in {target}")
            self.lines.add((header, FAINT))
            for finding in findings:
                self.lines.add(
                    finding.group.id.ljust(COLUMNS["GROUP"]),
                    (finding.verdict.ljust(COLUMNS["VERDICT"]), STYLES[finding.verdict]),
                    words.outcome(finding).ljust(COLUMNS["DELETE"]),
                    (words.clipped(finding.group.name, room), HEADING),
                )
                for remark in _remarks(finding):
                    self._wrapped(remark, FAINT)

    def placeholders(self) -> None:
        if self.audit.placeholders_in_use:
            self.lines.section("Placeholders still in use")
        for finding in self.audit.placeholders_in_use:
            age = words.placeholder_age(finding, self.audit.taken_at)
            self._wrapped(f"{finding.group.id} for {age}: {words.held_by(finding)}")

    def leftovers(self) -> None:
        if self.audit.leftovers:
            self.lines.section("Leftover ENIs")
        for target, eni in self.audit.leftovers:
            self._wrapped(f"{eni.id} in {target}: {eni.reason}")

    def cycles(self) -> None:
        if self.audit.cycles:
            self.lines.section("Cycles: groups whose rules name each other")
        for cycle in self.audit.cycles:
            size = len(cycle.groups)
            more = f" and {size - MEMBERS_SHOWN} more" if size > MEMBERS_SHOWN else ""
            members = ", ".join(cycle.groups[:MEMBERS_SHOWN])
            self._wrapped(f"{size} groups in {cycle.target}: {members}{more}")

    def same_rules(self, config: Path | None) -> None:
        doubles = [finding for finding in self.audit.findings if finding.same_rules_as]
        if doubles:
            self.lines.section("Groups with the same rules")
        for finding in doubles:
            self._wrapped(f"{finding.group} and {finding.same_rules_as}")
            self.lines.add((f"    {words.merge_command(finding, config)}", FAINT), wrap=False)

    def totals(self) -> None:
        audit = self.audit
        self.lines.section(f"{count(len(audit.findings), 'group')} in {words.scope(audit)}")
        if filters := words.filters(audit):
            self._wrapped(f"only those that match {filters}")
        digits = len(str(len(audit.findings)))
        for verdict, total in audit.totals.items():
            if total:
                self.lines.add(
                    f"  {total:>{digits}} ",
                    (verdict.ljust(COLUMNS["VERDICT"]), STYLES[verdict]),
                    (words.MEANINGS[verdict], FAINT),
                )

    def gaps(self) -> None:
        if self.audit.gaps:
            self.lines.add()
            self.lines.add(("This audit is incomplete. Could not read:", f"bold {BAD}"))
        for gap in self.audit.gaps:
            self._wrapped(str(gap))

    def _wrapped(self, text: str, style: str = "") -> None:
        """Breaks only at spaces, so that ids can be copied."""
        lines = [f"  {printable(text)}"]
        if len(lines[0]) > self.width:
            lines = textwrap.wrap(
                lines[0],
                self.width,
                subsequent_indent="    ",
                break_long_words=False,
                break_on_hyphens=False,
            )
        for line in lines:
            self.lines.add((line, style))


def _remarks(finding: Finding) -> Iterator[str]:
    held_by, refusals = words.held_by(finding), finding.held.refusals
    facts = [held_by] if held_by else []
    if held_by and not refusals:
        facts.append(count(len(finding.plan.steps), "step"))
    if cut := finding.plan.resources_cut:
        facts.append(f"cuts {count(cut, 'resource')}")
    if flags := words.flags(finding):
        facts.append(", ".join(flags))
    if finding.group.stack:
        facts.append(f"in CloudFormation stack {finding.group.stack}")
    if facts:
        yield "; ".join(facts)
    # For a default or a marked group, the row has given the reason.
    if refusals and not finding.group.is_default and not finding.in_progress:
        more = f" (and {len(refusals) - 1} more)" if len(refusals) > 1 else ""
        first = worded(refusals[0])
        yield f"{first.holder}: {first.reason}{more}"

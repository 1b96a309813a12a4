"""How an `apply` ends: what was approved, what was done, what was not and why, and the undo."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from sg_unblocker.model.index import index
from sg_unblocker.model.phrases import count
from sg_unblocker.model.saved_plan import Applied, Ending
from sg_unblocker.report import job_words
from sg_unblocker.report.lines import BAD, FAINT, GOOD, HEADING, NOTICE, Lines
from sg_unblocker.report.plan_json import Json, refusal_json
from sg_unblocker.report.plan_text import refusal_lines

TITLES = {
    Ending.DELETED: ("deleted", GOOD),
    Ending.READY: ("would be deleted", GOOD),
    Ending.GONE: ("already gone", NOTICE),
    Ending.WAITING: ("not finished", NOTICE),
    Ending.REFUSED: ("refused", BAD),
    Ending.FAILED: ("failed", BAD),
}


@dataclass(frozen=True)
class Receipt:
    file: Path
    reason: str
    groups: Sequence[Applied]
    error: str  # What ended the work in some account or region.
    config: Path | None

    @cached_property
    def totals(self) -> Counter[Ending]:
        return Counter(it.ending for it in self.groups)

    def text(self) -> Lines:
        lines = Lines()
        lines.section(f"Receipt for {self.file}" + (f": {self.reason}" if self.reason else ""))
        for ending, (title, style) in TITLES.items():
            having = (it for it in self.groups if it.ending is ending)
            for target, here in index(having, lambda it: [it.saved.target]).items():
                lines.add()
                lines.add((f"{title.capitalize()} in {target}", f"bold {style}"))
                # An account that cannot be reached is the same reason for all of its groups.
                for why, same in index(here, lambda it: [it.why]).items():
                    for it in same:
                        _group_lines(lines, it)
                    if why:
                        lines.add(f"  {why}")
        if undo := self._undo_commands():
            lines.section("To undo, with the same store")
        for command in undo:
            lines.add(f"  {command}", wrap=False)
        lines.add()
        if self.error:
            lines.add(("Stopped by an error: ", BAD), self.error)
        totals = (f"{self.totals[it]} {TITLES[it][0]}" for it in Ending if self.totals[it])
        outcome = ", ".join(totals) or "nothing to do"
        lines.add((f"{count(len(self.groups), 'group')} approved: {outcome}.", HEADING))
        return lines

    def json(self) -> Json:
        return {
            "reason": self.reason or None,
            "totals": {"approved": len(self.groups)} | {it.value: self.totals[it] for it in Ending},
            "groups": [_group_json(it) for it in self.groups],
            "undo": self._undo_commands(),
            "error": self.error or None,
        }

    def _undo_commands(self) -> list[str]:
        jobs = (it.job for it in self.groups if it.job and it.ending is not Ending.GONE)
        by_target = index(filter(job_words.restore_command, jobs), lambda job: [job.target])
        return [
            job_words.command_in(target, ["restore", *(it.subject.id for it in here)], self.config)
            for target, here in by_target.items()
        ]


def _group_lines(lines: Lines, it: Applied) -> None:
    lines.add(str(it.saved))
    refusal_lines(lines, it.refusals)
    if job := it.job:
        if why := job_words.outcome(job):
            lines.add(f"  {job.state.shown}: {why}")
        for item in job_words.not_put_back(job):
            lines.add(("  not put back: ", NOTICE), item)
        for placeholder in job.placeholders:
            lines.add((f"  left placeholder {placeholder} in use", FAINT))


def _group_json(it: Applied) -> Json:
    return {
        "account": it.saved.target.account,
        "region": it.saved.target.region,
        "id": it.saved.id,
        "name": it.saved.name,
        "result": it.ending.value,
        "why": it.why or (it.job and job_words.outcome(it.job)) or None,
        "refusals": [refusal_json(refusal) for refusal in it.refusals],
        "job": it.job and it.job.id,
    }

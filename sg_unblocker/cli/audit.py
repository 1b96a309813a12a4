"""`audit`. It opens no store, so the read-only role is enough."""

import sys
from collections.abc import Sequence
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import TextIO

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, SpinnerColumn, TimeElapsedColumn

from sg_unblocker.audit.auditor import Auditor
from sg_unblocker.aws.session import Aws
from sg_unblocker.cli import terminal
from sg_unblocker.cli.connect import configured, scope_of
from sg_unblocker.cli.exits import Exit
from sg_unblocker.cli.options import Where
from sg_unblocker.cli.output_file import replacing
from sg_unblocker.cli.saving import saving
from sg_unblocker.config.schema import StallTrigger
from sg_unblocker.engine.inspect import SERVICES
from sg_unblocker.engine.targets import find_targets
from sg_unblocker.model.audit import Audit, Filters, Verdict
from sg_unblocker.model.errors import UnblockerError, UsageError
from sg_unblocker.model.network import Target
from sg_unblocker.model.phrases import count
from sg_unblocker.report.audit_data import audit_csv, audit_json
from sg_unblocker.report.audit_text import audit_text
from sg_unblocker.report.lines import BAD
from sg_unblocker.triggers.feeds import read_trail
from sg_unblocker.triggers.stalls import find_stalls, oldest_that_counts

FORMAT_BY_SUFFIX = {".json": "json", ".csv": "csv", ".html": "html", ".htm": "html"}


def run_audit(
    where: Where,
    vpcs: Sequence[str],
    verdicts: Sequence[str],
    tags: Sequence[str],
    format: str | None,
    output: Path | None,
    save: Path | None,
) -> Exit:
    filters = Filters(
        tuple(dict.fromkeys(vpcs)),
        tuple(map(_verdict, dict.fromkeys(verdicts))),
        tuple(map(_tag, dict.fromkeys(tags))),
    )
    if output and save and output.resolve() == save.resolve():
        raise UsageError(
            f"--output and --save both name {save}; the report and the plan need one each"
        )
    format = format or FORMAT_BY_SUFFIX.get(output.suffix.lower() if output else "", "table")
    with saving(save, where) as saved:
        with replacing(output) if output else nullcontext(sys.stdout) as stream:
            audit = _audit(where, filters, save is not None)
            for file in output, save:
                if file and file.exists() and audit.gaps and not audit.findings:
                    raise UnblockerError(
                        f"{file} is left as it was, since there is no group to report. "
                        "Could not read:" + "".join(f"\n  {gap}" for gap in audit.gaps)
                    )
            _write(audit, format, stream, where.config)
        if output:
            terminal.say(f"Wrote {count(len(audit.findings), 'group')} to {output}.")
        saved += (finding.saved for finding in audit.findings if finding.saved)
    if save and (left := len(audit.findings) - len(saved)):
        why = "" if filters.verdicts else ", or would cost something, which takes a --verdict"
        terminal.say(f"Left out {count(left, 'group')} whose delete is refused{why}.")
    if audit.gaps and (format != "table" or not stream.isatty()):
        first, more = audit.gaps[0], len(audit.gaps) - 1
        rest = f" and {more} more" if more else ""
        terminal.say(("The audit is incomplete: ", BAD), f"could not read {first.place}{rest}.")
    return Exit.ERROR if audit.gaps else Exit.DONE


def _verdict(word: str) -> Verdict:
    try:
        return Verdict(word)
    except ValueError:
        raise UsageError(f"--verdict {word!r} is not one of {', '.join(Verdict)}") from None


def _tag(word: str) -> str:
    if not word.partition("=")[0]:
        raise UsageError(f"--tag {word!r} has no key; write KEY=VALUE, or KEY for any value")
    return word


def _audit(where: Where, filters: Filters, saves: bool) -> Audit:
    config, aws = configured(where)
    aws.warm_up(SERVICES)
    console = Console(stderr=True)
    columns = (SpinnerColumn(), "Auditing", BarColumn(), MofNCompleteColumn(), TimeElapsedColumn())
    with Progress(
        *columns, console=console, transient=True, disable=not console.is_terminal
    ) as bar:
        task = bar.add_task("", total=None)
        found = find_targets(aws, scope_of(where, config))
        if not found.targets and not found.unreachable:
            raise UsageError("no account is in scope; check targets.accounts and targets.exclude")
        bar.update(task, total=len(found.targets))
        auditor = Auditor(
            aws, config, filters, partial(_stalls, aws, config.triggers.stalled), saves
        )
        return auditor.run(found, partial(bar.advance, task))


def _stalls(aws: Aws, trigger: StallTrigger, target: Target) -> dict[str, str] | None:
    # With a queue, the role has no need of CloudTrail, and `iam-policy` does not grant it.
    if not trigger.polls_trail:
        return None
    now = aws.clock.now()
    stalls = find_stalls(read_trail(aws, target, oldest_that_counts(trigger, now)), trigger, now)
    return {s.request.subject_id: s.request.asked_by for s in stalls if s.ripe_at <= now}


def _write(audit: Audit, format: str, stream: TextIO, config: Path | None) -> None:
    if format == "table":
        console = Console(file=stream)
        console.print(audit_text(audit, console.width, config), crop=False)
    elif format == "json":
        terminal.show_json(audit_json(audit, config), stream)
    elif format == "csv":
        stream.write(audit_csv(audit, config))
    else:
        # Only this format pays for importing Jinja.
        from sg_unblocker.report.audit_html import audit_html

        stream.write(audit_html(audit, config))

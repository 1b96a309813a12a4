"""`check-plan`."""

import sys
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path

from sg_unblocker.cli import terminal
from sg_unblocker.cli.connect import configured
from sg_unblocker.cli.exits import Exit
from sg_unblocker.cli.options import Where
from sg_unblocker.model.errors import UnblockerError, UsageError
from sg_unblocker.report.plan_check import findings_json, findings_text
from sg_unblocker.tfplan.change import Change
from sg_unblocker.tfplan.check import check
from sg_unblocker.tfplan.read import read_plan


def check_plan_file(where: Where, file: str, format: str) -> Exit:
    changes = _read(file)
    # A provider block often has the only region that a CI job knows of.
    region = where.region or next(filter(None, (change.region for change in changes)), None)
    config, aws = configured(replace(where, regions=(region,) if region else ()))
    findings = check(changes, aws, config, where.account)
    if format == "json":
        terminal.show_json(findings_json(findings))
    else:
        terminal.show(findings_text(findings))
    return Exit.REFUSED if any(finding.blocks for finding in findings) else Exit.DONE


def _read(file: str) -> list[Change]:
    name = "stdin" if file == "-" else file
    if file == "-" and sys.stdin is None:
        raise UsageError("stdin is closed; pipe the plan in, or name its file")
    try:
        with nullcontext(sys.stdin.buffer) if file == "-" else Path(file).open("rb") as stream:
            return read_plan(stream)
    except OSError as error:
        raise UsageError(f"{name}: {error.strerror}") from None
    except UsageError as error:
        raise UsageError(f"{name}: {error}") from None
    except MemoryError:
        pass
    # Outside the handler, where the half-parsed plan has been freed.
    raise UnblockerError(f"{name}: out of memory while reading it; allow more, or plan in parts")

"""`doctor`."""

from sg_unblocker.cli import terminal
from sg_unblocker.cli.connect import configured, scope_of
from sg_unblocker.cli.exits import Exit
from sg_unblocker.cli.options import Where
from sg_unblocker.daemon.checkup import Check, check_up
from sg_unblocker.report.lines import BAD, FAINT, GOOD, NOTICE, Lines

STYLES = {"ok": GOOD, "note": FAINT, "warn": NOTICE, "FAIL": BAD}


def run_doctor(where: Where) -> Exit:
    config, aws = configured(where)
    source = where.config or "none, so the defaults apply"
    mode = "only reports" if config.daemon.dry_run else "acts"
    _show(Check("ok", "policy file", f"{source}; the daemon {mode}"))
    code = Exit.DONE
    for finding in check_up(aws, config, scope_of(where, config)):
        _show(finding)
        if finding.level == "FAIL":
            code = Exit.ERROR
    return code


def _show(finding: Check) -> None:
    lines = Lines()
    lines.add((f"{finding.level:<6}", STYLES[finding.level]), f"{finding.subject}: {finding.text}")
    if finding.fix:
        lines.add(("      fix: ", FAINT), finding.fix)
    terminal.show(lines)

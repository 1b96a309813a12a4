"""`doctor`."""

from sg_unblocker.cli import terminal
from sg_unblocker.cli.connect import configured, scope_of
from sg_unblocker.cli.exits import Exit
from sg_unblocker.cli.options import Where
from sg_unblocker.preflight.checkup import Check, check_up
from sg_unblocker.report.lines import BAD, FAINT, GOOD, NOTICE, Lines

STYLES = {"ok": GOOD, "note": FAINT, "warn": NOTICE, "FAIL": BAD}


def run_doctor(where: Where) -> Exit:
    config, aws = configured(where)
    source = where.config or "none, so the defaults apply"
    mode = "only reports" if config.daemon.dry_run else "acts"
    _show(Check("ok", "policy file", f"{source}; the daemon {mode}"))
    code = Exit.DONE
    for check in check_up(aws, config, scope_of(where, config)):
        _show(check)
        if check.level == "FAIL":
            code = Exit.ERROR
    return code


def _show(check: Check) -> None:
    lines = Lines()
    lines.add((f"{check.level:<6}", STYLES[check.level]), f"{check.subject}: {check.text}")
    if check.fix:
        lines.add(("      fix: ", FAINT), check.fix)
    terminal.show(lines)

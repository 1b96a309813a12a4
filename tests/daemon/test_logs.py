"""The log, when a person is watching it."""

import io
import sys

import structlog

from sg_unblocker.daemon.logs import configure_logging, log


class Terminal(io.StringIO):
    def isatty(self):
        return True


def test_on_a_terminal_it_is_plain_lines_that_no_name_can_forge(monkeypatch):
    monkeypatch.setattr(sys, "stderr", Terminal())
    monkeypatch.setenv("NO_COLOR", "1")
    configure_logging()

    log.info("refused", group="web\x1b[2J\ndeleted", details=("\x1b[2J\n",), command="To see")

    structlog.reset_defaults()
    line, *details = sys.stderr.getvalue().splitlines()
    assert "refused" in line
    assert line.isprintable()
    assert not line.startswith("{")
    assert details == ["    \\x1b[2J\\n", "    To see"]

"""The log: on a terminal, with --debug, and when it cannot be written."""

import io
import sys
import threading

import pytest
import structlog
from typer.main import get_command

from sg_unblocker.cli import logs
from sg_unblocker.cli.app import app
from sg_unblocker.cli.logs import logging_to_stderr
from tests.proofs.world import quick


class Terminal(io.StringIO):
    def isatty(self):
        return True


def test_on_a_terminal_it_is_plain_lines_that_no_name_can_forge(monkeypatch):
    monkeypatch.setattr(sys, "stderr", Terminal())
    monkeypatch.setenv("NO_COLOR", "1")
    log = structlog.get_logger()

    with logging_to_stderr(debug=False):
        log.info("refused", group="web\x1b[2J\ndeleted", details=("\x1b[2J\n",), command="To see")

    line, *details = sys.stderr.getvalue().splitlines()
    assert "refused" in line
    assert line.isprintable()
    assert not line.startswith("{")
    assert details == ["    \\x1b[2J\\n", "    To see"]


def test_every_command_takes_debug():
    for command in get_command(app).commands.values():
        assert any("--debug" in option.opts for option in command.params), command.name


def test_debug_logs_each_call_and_no_secret(aws, tool, monkeypatch):
    quick(aws)
    monkeypatch.setenv("SG_UNBLOCKER_WEBHOOK_URL", "https://hooks.example/hunter1")
    tool.policy(targets={"external_id": "hunter2"})
    net = aws.network("111111111111")
    net.function("thumbs", [net.group("web")], environment={"TOKEN": "hunter3"})

    result = tool.delete("web", "--account", net.account, "--debug")

    assert result.code == 0
    logged = sorted(event["action"] for event in result.events("call"))
    assert logged == sorted(f"{call.service}:{call.action}" for call in aws.calls)
    assert "hunter" not in result.text and "SANDBOX" not in result.text


@pytest.mark.parametrize("trouble", ["full", "stalled"])
def test_a_log_that_cannot_be_written_holds_up_nobody(monkeypatch, trouble):
    released, tried = threading.Event(), threading.Event()

    class Broken(io.StringIO):
        def write(self, text):
            tried.set()
            if trouble == "stalled":
                released.wait()
            raise OSError("No space left on device")

    monkeypatch.setattr(sys, "stderr", Broken())
    monkeypatch.setattr(logs, "FLUSH_TIMEOUT", 0)
    with logging_to_stderr(debug=False):
        for _ in range(3):
            structlog.get_logger().info("step")
    assert tried.wait(60)
    released.set()

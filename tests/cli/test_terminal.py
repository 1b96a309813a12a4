"""The program as a shell sees it: a real terminal, pipes, and what needs no AWS."""

import os
import pty
import re
import select
import signal
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import pytest

from tests.support import actions, until

COLOUR = re.compile(r"\x1b\[(\d+;)*3\dm")


class Terminal:
    def __init__(self, live, *arguments):
        self._ours, theirs = pty.openpty()
        self.process = live.spawn(*arguments, stdin=theirs, stdout=theirs, stderr=theirs)
        self._theirs, self.screen = theirs, ""

    def shows(self, text):
        while select.select([self._ours], [], [], 0)[0]:
            self.screen += os.read(self._ours, 65536).decode(errors="replace")
        return text in self.screen

    def answer(self, text):
        until(lambda: self.shows("[y/n]"))
        os.write(self._ours, text.encode())

    def exit_code(self):
        until(lambda: self.shows("") and self.process.poll() is not None)
        assert not self.shows("Traceback")
        os.close(self._ours)
        os.close(self._theirs)
        return self.process.returncode


@pytest.fixture(autouse=True)
def _colour_terminal(monkeypatch):
    monkeypatch.setenv("TERM", "xterm-256color")
    monkeypatch.delenv("NO_COLOR", raising=False)


@pytest.fixture(autouse=True)
def _ctrl_c_is_heard():
    """A suite started in the background ignores SIGINT, and its children would inherit that."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


def test_enter_alone_means_no_and_no_color_is_obeyed(live, monkeypatch):
    monkeypatch.setenv("NO_COLOR", "1")
    net = live.aws.network()
    net.instance([net.group("web")])
    terminal = Terminal(live, "delete", "web")

    terminal.answer("\n")

    assert terminal.exit_code() == 3
    assert "Delete 1 group, and cut the traffic listed above?" in terminal.screen
    assert "Nothing was changed." in terminal.screen
    assert not COLOUR.search(terminal.screen)
    assert not live.aws.writes


def test_yes_starts_the_job_and_ctrl_c_in_a_wait_leaves_it_to_be_resumed(live):
    aws, net = live.aws, live.aws.network()
    aws.delays.lambda_drain = 3600
    group = net.group("web")
    net.instance([group])
    eni = net.eni([group], "lambda", gone_after=3600)
    terminal = Terminal(live, "delete", "web")

    terminal.answer("y\n")
    until(lambda: terminal.shows("so far, typically"))
    terminal.process.send_signal(signal.SIGINT)

    assert terminal.exit_code() == 4
    assert "Run the same command again" in terminal.screen
    assert COLOUR.search(terminal.screen)
    with net.world.locked():
        net.store.remove(net.store.find(eni))
    assert live.delete("web").code == 0
    assert actions(aws).count("ModifyNetworkInterfaceAttribute") == 1
    assert not net.exists(group)


def closed_pipe():
    reading, writing = os.pipe()
    os.close(reading)
    return os.fdopen(writing, "w")


def test_a_closed_pipe_ends_a_listing_quietly(live, monkeypatch):
    monkeypatch.delenv("PYTHONUNBUFFERED", raising=False)
    with closed_pipe() as pipe:
        process = live.spawn("status", "--format", "json", stdout=pipe, stderr=subprocess.PIPE)

    assert process.stderr.read() == ""
    assert process.wait() == 1


def test_a_delete_whose_output_is_not_read_is_done_and_says_so(live):
    net = live.aws.network()
    group = net.group("web")
    with closed_pipe() as pipe:
        process = live.spawn("delete", "--yes", group, stdout=pipe, stderr=pipe)

    assert (process.wait(), net.exists(group)) == (0, False)


@pytest.mark.parametrize("stdout", ["full", "closed"])
def test_output_that_cannot_be_written_is_one_line_and_an_error(live, stdout):
    with Path("/dev/full").open("w") as full:
        how = {"stdout": full} if stdout == "full" else {"preexec_fn": lambda: os.close(1)}
        process = live.spawn("status", "--format", "csv", stderr=subprocess.PIPE, **how)

    assert re.fullmatch("error: cannot write the output: .+\n", process.stderr.read())
    assert process.wait() == 1


def test_a_job_goes_on_when_its_progress_is_not_read_and_its_output_is_ascii(live, monkeypatch):
    monkeypatch.setenv("PYTHONIOENCODING", "ascii")
    net = live.aws.network()
    group = net.group("web")
    net.instance([group], {"Name": "café"})
    with closed_pipe() as pipe:
        process = live.spawn("delete", "--yes", group, stdout=subprocess.PIPE, stderr=pipe)

    assert "caf?" in process.stdout.read()
    assert process.wait() == 0
    assert not net.exists(group)


def test_help_loads_no_aws_library():
    command = [sys.executable, "-X", "importtime", "-m", "sg_unblocker", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)

    assert "restore" in result.stdout
    assert "typer" in result.stderr
    assert not re.search(r"\| +(boto3|botocore|moto)\b", result.stderr)


def test_the_version_is_the_packages(tool):
    assert tool("--version").out == f"sg-unblocker {version('sg-unblocker')}\n"


def test_the_shell_completes_options():
    asking = {
        "_SG_UNBLOCKER_COMPLETE": "complete_bash",
        "COMP_WORDS": "sg-unblocker delete --keep",
        "COMP_CWORD": "2",
    }
    command = [sys.executable, "-m", "sg_unblocker"]

    assert subprocess.check_output(command, env=os.environ | asking) == b"--keep-traffic\n"

"""`demo` keeps to its sandbox whatever the user's environment holds, and leaves nothing behind."""

import importlib.util
import os
import select
import shlex
import socket
import subprocess
import sys
from contextlib import contextmanager, suppress

import pytest

PROGRAM = [sys.executable, "-m", "sg_unblocker"]


@pytest.fixture
def environment(tmp_path):
    """A user's own settings, which all lead to a socket that nothing may connect to."""
    with socket.create_server(("127.0.0.1", 0)) as trap:
        url = f"http://127.0.0.1:{trap.getsockname()[1]}"
        own = {name: value for name, value in os.environ.items() if name.lower() != "no_proxy"}
        yield (
            own
            | dict.fromkeys(["AWS_ENDPOINT_URL", "AWS_ENDPOINT_URL_EC2", "http_proxy"], url)
            | {"AWS_PROFILE": "prod", "SG_UNBLOCKER_CONFIG": "prod.yaml", "TMPDIR": str(tmp_path)}
        )
        assert not select.select([trap], [], [], 0)[0]
    assert not list(tmp_path.iterdir())


@contextmanager
def demo(environment, *arguments):
    options = {"stdout": subprocess.PIPE, "text": True, "start_new_session": True}
    with subprocess.Popen([*PROGRAM, "demo", *arguments], env=environment, **options) as process:
        try:
            yield process
            process.communicate(timeout=60)
            with pytest.raises(ProcessLookupError):
                os.killpg(process.pid, 0)
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, 9)


def lines_up_to(process, text):
    lines = []
    for line in process.stdout:
        lines.append(line)
        if text in line:
            return "".join(lines)
    raise AssertionError(f"no {text!r} in {lines}")


@pytest.mark.e2e
def test_the_demo_shows_aws_refusing_and_the_daemon_clearing_it(environment):
    with demo(environment) as process:
        out = lines_up_to(process, "is gone, and so is its placeholder")

    assert process.returncode == 0
    assert "DependencyViolation" in out
    assert "can be deleted" in out
    assert "failed" not in out
    assert "sweeping" not in out


@pytest.mark.e2e
def test_a_demo_that_is_terminated_takes_its_daemon_along(environment):
    with demo(environment) as process:
        lines_up_to(process, "started")
        process.terminate()

    assert process.returncode == 130


@pytest.mark.e2e
def test_what_serve_prints_points_another_shell_at_the_sandbox(environment):
    with demo(environment, "--serve") as process:
        script = lines_up_to(process, "# Then try") + shlex.join([*PROGRAM, "plan", "app"])
        out = subprocess.check_output(["sh", "-c", script], env=environment, text=True)
        process.terminate()

    assert "can be deleted" in out
    assert process.returncode == 0


def test_without_moto_it_says_how_to_get_it(tool, monkeypatch):
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None)

    result = tool("demo")

    assert result.code == 1
    assert "`demo` extra" in result.err

"""Keeps every test away from real accounts and the user's files, and provides the sandbox."""

import gc
import os
import random
import signal
import sys
import time
from contextlib import closing
from functools import cache, partial
from types import SimpleNamespace
from unittest import mock
from urllib.parse import urlsplit

import botocore.endpoint
import botocore.hooks
import botocore.session
import pytest
import typer.testing
from botocore.hooks import EventAliaser
from botocore.httpsession import URLLib3Session
from botocore.retries.quota import RetryQuota
from hypothesis import HealthCheck, settings

from sg_unblocker.engine import inspect
from sg_unblocker.holders.latent import SOURCES
from sg_unblocker.sandbox import ManualClock, Sandbox
from sg_unblocker.sandbox.transport import dummy_environment
from tests.deploy.iam import held_to_iam_policy
from tests.support import Tool

pytest.register_assert_rewrite("tests.proofs.world", "tests.proofs.history")

# For each of the three tests on random VPCs, and for the random histories.
_PATIENT = {"deadline": None, "database": None, "suppress_health_check": list(HealthCheck)}
settings.register_profile("quick", max_examples=6, derandomize=True, **_PATIENT)
settings.register_profile("soak", max_examples=2000, derandomize=False, **_PATIENT)
settings.load_profile("quick")

# By default, a fifth of the suite's time goes into the collector's walks over botocore's models.
gc.set_threshold(50_000)

# A shell starts a background job with this ignored. Children inherit that, and Ctrl-C tests hang.
signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_addoption(parser):
    parser.addoption(
        "--jitter",
        type=float,
        metavar="SECONDS",
        help="in tests that keep real time, delay one call in ten by up to this long",
    )


@pytest.fixture(autouse=True, scope="session")
def _offline_botocore():
    send = URLLib3Session.send

    def send_to_loopback_only(self, request):
        if urlsplit(request.url).hostname not in ("127.0.0.1", "localhost"):
            pytest.fail(f"A test tried to reach {request.url}; use the `aws` fixture")
        return send(self, request)

    with pytest.MonkeyPatch.context() as patch, dummy_environment():
        patch.setattr(URLLib3Session, "send", send_to_loopback_only)
        patch.setattr(botocore.endpoint, "time", SimpleNamespace(sleep=lambda seconds: None))
        # Tests share clients, so one test's faults would use up the retries of the next.
        patch.setattr(RetryQuota, "acquire", lambda self, amount: True)
        # Otherwise each new session parses EC2's model again, which takes a fifth of a second.
        patch.setattr(botocore.session, "create_loader", cache(botocore.session.create_loader))
        # And it works out the same names for its event handlers again.
        alias = cache(partial(EventAliaser._alias_event_name, EventAliaser(None)))
        patch.setattr(EventAliaser, "_alias_event_name", staticmethod(alias))
        # And it inspects the signature of each handler again.
        patch.setattr(botocore.hooks, "accepts_kwargs", lambda handler: True)
        yield


@pytest.fixture(autouse=True, scope="session")
def _one_command_tree():
    """Typer's test runner would build every command again for each call."""
    with mock.patch.object(typer.testing, "_get_command", cache(typer.testing._get_command)):
        yield


@pytest.fixture(autouse=True)
def _private_environment(tmp_path_factory):
    home = tmp_path_factory.mktemp("home")
    with pytest.MonkeyPatch.context() as patch, dummy_environment():
        patch.setenv("HOME", str(home))
        for kind in ("STATE", "DATA", "CONFIG", "CACHE"):
            patch.setenv(f"XDG_{kind}_HOME", str(home / kind.lower()))
        for name in [name for name in os.environ if name.startswith("SG_UNBLOCKER_")]:
            patch.delenv(name)
        yield


@pytest.fixture(autouse=True)
def _one_core(request):
    """Python runs one thread at a time, and threads take turns faster on one core."""
    worker = os.environ.get("PYTEST_XDIST_WORKER")
    if not worker or sys.platform != "linux" or request.node.get_closest_marker("e2e"):
        yield
        return
    cores = sorted(os.sched_getaffinity(0))
    os.sched_setaffinity(0, [cores[int(worker.removeprefix("gw")) % len(cores)]])
    yield
    os.sched_setaffinity(0, cores)


@pytest.fixture
def aws():
    with Sandbox(ManualClock()) as sandbox:
        yield sandbox


@pytest.fixture
def net(aws):
    return aws.network()


@pytest.fixture
def tool(aws, tmp_path, monkeypatch):
    with held_to_iam_policy(Tool(aws, tmp_path, monkeypatch), monkeypatch) as tool:
        yield tool


@pytest.fixture
def live(tmp_path, monkeypatch, pytestconfig):
    """A tool whose sandbox, `live.aws`, keeps real time with short delays: for real processes."""
    with Sandbox() as aws, closing(Tool(aws, tmp_path, monkeypatch)) as tool:
        for delay in ("lambda_update", "lambda_drain", "endpoint", "association", "service"):
            setattr(aws.delays, delay, 0.3)
        if jitter := pytestconfig.getoption("jitter"):
            aws.handle = partial(_at_times_late, aws.handle, jitter)
        yield tool


def _at_times_late(handle, longest, request):
    if random.random() < 0.1:
        time.sleep(random.uniform(0, longest))
    return handle(request)


# Asking every source of latent references in every test would make the suite half as long again.
USUAL_SOURCES = (
    "launch-template launch-configuration idle-lambda ecs-service eventbridge-target schedule"
    " codebuild-project glue-connection batch-environment eks-cluster peered-vpc"
)


@pytest.fixture(autouse=True)
def _usual_sources():
    usual = [source for source in SOURCES if source.name in USUAL_SOURCES.split()]
    with mock.patch.object(inspect, "SOURCES", usual):
        yield


@pytest.fixture
def every_source(_usual_sources):
    """For a test in this process that needs the other sources too. A real process asks them all."""
    with mock.patch.object(inspect, "SOURCES", SOURCES):
        yield

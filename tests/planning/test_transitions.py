"""A job's transitions, which are pure."""

import re
from dataclasses import replace
from pathlib import Path

import pytest

from sg_unblocker.model import transitions
from sg_unblocker.model.job import JobState, UndoResult
from sg_unblocker.model.journal import Journal
from sg_unblocker.model.request import Request
from sg_unblocker.model.steps import Phase, WaitFor, wait
from tests.planning.snapshots import TARGET, snapshot


def waits(kind):
    return lambda job, now: transitions.waiting(job, wait(Phase.READY, "app", "x", kind=kind), now)


EVENTS = {
    "announce": transitions.announcing,
    "deliver": lambda job, now: transitions.delivered(job, 600, now),
    "queue": lambda job, now: transitions.queued(job, "held back", now),
    "refuse": lambda job, now: transitions.refused(job, (), now, 3600, ""),
    "cancel": lambda job, now: transitions.cancelled(job),
    "start": lambda job, now: transitions.started(job, "batch", now),
    "wait": waits(WaitFor.CHANGE),
    "our-edit": waits(WaitFor.OUR_EDIT),
    "drain": waits(WaitFor.DRAIN),
    "soak": waits(WaitFor.SOAK),
    "delete": lambda job, now: transitions.deleted(job, Journal()),
    "roll-back": lambda job, now: transitions.rolling_back(job, "why", now),
    "restore": lambda job, now: transitions.restoring(job, "someone", now),
    "undone": lambda job, now: transitions.undone(job, UndoResult(), False),
    "give-up": lambda job, now: transitions.undone(job, UndoResult(incomplete=True), False),
}


def after(events, gap=0):
    job = transitions.proposed(TARGET, Request("app"), snapshot().groups["app"], 0)
    for number, event in enumerate(events.split()):
        job = EVENTS[event](job, number * gap)
    return job


@pytest.mark.parametrize(
    "events, state, shown",
    [
        ("announce", "announcing", "grace"),
        ("announce deliver", "grace", "grace"),
        ("announce deliver announce", "announcing", "grace"),
        ("announce deliver queue", "queued", "grace"),
        ("announce cancel", "cancelled", "cancelled"),
        ("refuse start", "working", "working"),
        ("start soak", "soaking", "working"),
        ("start drain", "draining", "draining"),
        ("start drain wait", "working", "working"),
        ("start roll-back drain", "rolling-back", "rolling-back"),
        ("start roll-back undone", "rolled-back", "rolled-back"),
        ("start roll-back give-up restore undone", "restored", "restored"),
        ("start delete restore give-up", "rollback-incomplete", "rollback-incomplete"),
    ],
)
def test_where_events_lead(events, state, shown):
    assert (after(events).state, after(events).state.shown) == (state, shown)


@pytest.mark.parametrize(
    "events",
    [
        "deliver",
        "start soak cancel",
        "start delete start",
        "start restore delete",
        "start roll-back start",
        "start restore undone restore",
        "announce cancel start",
    ],
)
def test_what_cannot_happen(events):
    with pytest.raises(ValueError, match="cannot go from"):
        after(events)


@pytest.mark.parametrize(
    "kind, late", [("wait", True), ("our-edit", False), ("drain", False), ("soak", False)]
)
def test_only_a_wait_for_something_that_should_pass_times_out(kind, late):
    job = after(f"start {f'{kind} ' * 10}", gap=15)

    assert transitions.timed_out(job, 100, 150) == late


def test_a_refused_job_backs_off():
    gaps = [after("refuse " * tries).schedule.due for tries in range(1, 6)]

    assert gaps == [0, 240, 960, 3600, 3600]


def test_times_from_a_clock_that_was_ahead_come_back_to_ours():
    job = transitions.saved(transitions.delivered(after("announce"), 600, 86400), 86400)

    job = transitions.on_our_clock(replace(job, created=86400), 10)

    assert (job.created, job.schedule.due, job.waiting.until) == (10, 610, 610)


def test_the_diagram_has_every_state_and_no_other_arrows():
    page = (Path(__file__).parents[2] / "docs/architecture.md").read_text()
    arrows = [
        tuple(JobState(name.replace("_", "-")) for name in pair)
        for pair in re.findall(r"^    (\w+) --> (\w+)", page, re.MULTILINE)
    ]

    assert {state for arrow in arrows for state in arrow} == set(JobState)
    assert all(to in transitions.NEXT[start] for start, to in arrows)

"""The planner on hand-written snapshots: effects, steps, and what an approval covers."""

import pytest

from sg_unblocker.model.holder import FailedScan
from sg_unblocker.model.refusal import Why
from sg_unblocker.model.steps import Authorize
from sg_unblocker.planning.matching import shares_ports, spans_ports
from sg_unblocker.report.refusals import WORDS
from tests.planning.snapshots import plan, rule, snapshot, text

OFFICE = "192.0.2.0/24"


@pytest.mark.parametrize(
    "rules, holders, mode, lost, gained",
    [
        (["db < app 5432"], ["app", "db"], "cut", ["db < app 5432"], []),
        (["db < app 5432"], ["app"], "cut", [], []),
        (["db < app 5432"], ["db"], "cut", [], []),
        (["db < app 5432"], ["app", "db"], "keep", [], []),
        (["db < app 5432", "db < 10.0.0.0/8 5000-6000"], ["app", "db"], "cut", [], []),
        (["db < app 5432", "db < other 5432"], ["app other", "db"], "cut", [], []),
        ([f"app < {OFFICE} 22", f"other < {OFFICE} 22"], ["app other"], "cut", [], []),
        ([f"app < {OFFICE} 22"], ["app other"], "cut", [f"app < {OFFICE} 22"], []),
        (["db < app 5432"], ["app", "db"], "replace", [], []),
        (["db < app 5432"], ["app", "db", "new"], "replace", [], ["db < new 5432"]),
        ([f"new < {OFFICE} 22"], ["app"], "replace", [], [f"new < {OFFICE} 22"]),
        (["app < app 7000"], ["app", "app"], "replace", ["app < app 7000"], []),
    ],
)
def test_the_effect(rules, holders, mode, lost, gained):
    (verdict,) = plan(snapshot(rules, holders), mode).groups

    assert list(map(text, verdict.effect.lost)) == lost
    assert list(map(text, verdict.effect.gained)) == gained


@pytest.mark.parametrize(
    "rules, holders, mode, steps",
    [
        ([], [], "cut", "mark delete-group"),
        (["db < app 1"], ["app other"], "cut", "mark swap revoke delete-group"),
        ([], ["app"], "cut", "mark create-group verify swap delete-group"),
        (["db < app 1"], [], "keep", "mark revoke delete-group"),
        (
            ["db < app 1"],
            ["app"],
            "keep",
            "mark create-group authorize verify swap wait revoke delete-group",
        ),
        (["db < app 1"], ["app"], "replace", "mark authorize swap wait revoke delete-group"),
    ],
)
def test_the_order_of_steps(rules, holders, mode, steps):
    assert [step.action for step in plan(snapshot(rules, holders), mode).steps] == steps.split()


@pytest.mark.parametrize(
    "rules, added",
    [
        (["app < app 7", "new < new 1-9"], {"app < new 7", "new < app 7"}),
        (["app > app 7", "new > new 7"], {"app > new 7", "new > app 7"}),
        (["app < app 7", "new < new 8"], set()),
        (["app < app 7", "new > new 7"], set()),
    ],
)
def test_temporary_twins_allow_only_what_the_replacement_will(rules, added):
    steps = plan(snapshot(rules, ["app", "app"]), "replace").steps

    assert {text(s.rule) for s in steps if isinstance(s, Authorize) and s.temporary} == added


@pytest.mark.parametrize(
    "rules, holders, why",
    [
        (["db < app 5432"], ["app", "db"], set()),
        (["db < app 5432"], ["app", "db", "db"], set()),
        ([], ["app"], set()),
        (["db < app 5432", "other < app 22"], ["app", "db"], set()),
        (["db < app 5432", "db < app 22"], ["app", "db"], {Why.LOSS_NOT_APPROVED}),
        (["db < app 5000-6000"], ["app", "db"], {Why.LOSS_NOT_APPROVED}),
        (["db < app 5432"], ["app", "db", "app"], {Why.HOLDER_NOT_APPROVED}),
    ],
)
def test_what_an_approval_covers(rules, holders, why):
    (approved,) = plan(snapshot(["db < app 5432"], ["app", "db"])).groups

    (verdict,) = plan(snapshot(rules, holders), approval=approved.effect).groups

    assert {refusal.why for refusal in verdict.refusals} == why


def test_a_refused_group_has_no_steps_and_does_not_stop_the_others():
    failed = (FailedScan("lambda", "denied", groups=("db",)),)

    result = plan(snapshot(failed=failed), to_delete=("app", "db"))

    assert [bool(verdict.refusals) for verdict in result.groups] == [False, True]
    assert {subject for step in result.steps for subject in step.subjects} == {"app"}


@pytest.mark.parametrize(
    "one, other, spans, shares",
    [
        ("", "22", True, True),
        ("22", "", False, True),
        ("20-30", "22", True, True),
        ("20-30", "25-35", False, True),
        ("20-30", "31", False, False),
    ],
)
def test_ports(one, other, spans, shares):
    rules = rule(f"app < db {one}"), rule(f"app < db {other}")

    assert (spans_ports(*rules), shares_ports(*rules)) == (spans, shares)


def test_every_refusal_has_words():
    assert set(WORDS) == set(Why)

"""`check-plan` foretells what the real OpenTofu then does."""

import pytest

from tests.tfplan.make_fixture import error_codes, prepare
from tests.tfplan.plans import doomed_to_fail, report

pytestmark = pytest.mark.e2e


def test_the_apply_stops_at_every_finding_and_nowhere_else(live):
    tofu = prepare(live.aws, live.folder / "stack")

    found = report(live, tofu.plan())

    assert error_codes(tofu.apply("tfplan")) == doomed_to_fail(found)

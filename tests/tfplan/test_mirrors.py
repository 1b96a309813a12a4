"""Plans that follow `delete --keep-traffic`. tests/e2e/test_opentofu_rename.py has real ones."""

from types import SimpleNamespace

import pytest

from tests.support import placeholders
from tests.tfplan.plans import checks, plan_of, report, resource

PORTS = {"protocol": "tcp", "from_port": 443, "to_port": 443}


@pytest.fixture
def mirrored(tool, net):
    """`db` admits the mirror of `web`, and each has an instance."""
    web, db = net.group("web"), net.group("db")
    net.allow(db, web)
    made = SimpleNamespace(db=db, server=net.instance(web), database=net.instance(db))
    assert tool.delete("--keep-traffic", web).code == 0
    [made.mirror] = placeholders(net)
    tool.aws.clear_calls()
    return made


def repointed(db, old, new=None):
    """db's inline rule goes to another group: by default, to one that has no id yet."""
    before = {"id": db, "ingress": [PORTS | {"security_groups": [old]}]}
    after = {"id": db, "ingress": [PORTS | ({"security_groups": [new]} if new else {})]}
    unknown = {"ingress": [{"security_groups": not new}]}
    return resource("aws_security_group.db", "update", before, after, unknown=unknown)


def server(made, actions="update"):
    before = {"id": made.server, "vpc_security_group_ids": [made.mirror]}
    after = None if actions == "delete" else {"id": made.server}
    unknown = {"vpc_security_group_ids": True}
    return resource("aws_instance.web", actions, before, after, unknown=unknown)


def effects(tool, *resources):
    found = report(tool, plan_of(*resources))
    return [each["effect"] for each in found["findings"] + found["notes"]]


def test_revoking_the_mirrors_rule_cuts_what_stays_on_the_mirror(tool, mirrored):
    [finding] = report(tool, plan_of(repointed(mirrored.db, mirrored.mirror)))["findings"]

    assert (finding["effect"], finding["check"]) == ("cuts", "mirror-traffic")
    assert (finding["address"], finding["id"]) == ("aws_security_group.db", mirrored.mirror)
    assert mirrored.server in finding["involved"][1]["what"]
    assert not tool.aws.writes


def test_leaving_the_mirror_cuts_what_only_its_rules_allow(tool, mirrored):
    assert effects(tool, server(mirrored)) == ["cuts"]
    assert effects(tool, server(mirrored, "delete,create")) == ["cuts"]


def test_it_is_only_a_moment_if_the_apply_changes_both_ends(tool, mirrored):
    rule = {"security_group_id": mirrored.db, "type": "ingress", **PORTS}
    unknown = {"source_security_group_id": True}
    new_rule = resource("aws_security_group_rule.web", "create", None, rule, unknown=unknown)

    assert effects(tool, server(mirrored), repointed(mirrored.db, mirrored.mirror)) == ["note"]
    assert effects(tool, server(mirrored), new_rule) == ["note"]
    rule["from_port"] = 80
    assert effects(tool, server(mirrored), new_rule) == ["cuts"]


def test_nothing_is_cut_if_an_end_is_destroyed_or_another_rule_joins_them(tool, net, mirrored):
    revoking = repointed(mirrored.db, mirrored.mirror)
    assert effects(tool, server(mirrored, "delete"), revoking) == []

    net.allow(mirrored.db, other := net.group("other"), protocol="-1")
    net.set_groups(mirrored.server, [mirrored.mirror, other])
    assert effects(tool, revoking) == []


def test_an_exclusive_list_of_rules_revokes_the_mirrors_too(tool, net, mirrored):
    ids = [rule.id for rule in net.rules_of(mirrored.db) if not rule.permission.egress]
    before = {"security_group_id": mirrored.db, "ingress_rule_ids": ids}
    after = before | {"ingress_rule_ids": []}
    address = "aws_vpc_security_group_rules_exclusive.db"

    assert effects(tool, resource(address, "update", before, after)) == ["cuts"]


def test_members_that_talk_to_each_other_may_not_be_split(tool, net):
    net.allow(web := net.group("web"), web)
    made = SimpleNamespace(server=net.instance(web), outsider=net.instance(web))
    tool.delete("--keep-traffic", web)
    [made.mirror] = placeholders(net)
    assert effects(tool, server(made)) == ["cuts"]

    net.set_groups(made.outsider, net.default_group)
    assert effects(tool, server(made)) == []


def test_revoking_a_rule_for_any_other_group_is_the_plans_own_business(tool, net, mirrored):
    net.allow(mirrored.db, other := net.group("other"))
    net.instance(other)

    assert checks(tool, repointed(mirrored.db, other, net.default_group)) == []


def test_without_credentials_it_is_a_note_as_no_group_is_deleted(tool, mirrored, monkeypatch):
    for name in ("ACCESS_KEY_ID", "SECRET_ACCESS_KEY", "REGION", "DEFAULT_REGION"):
        monkeypatch.delenv(f"AWS_{name}")

    [note] = report(tool, plan_of(repointed(mirrored.db, mirrored.mirror)))["notes"]

    assert note["check"] == "unchecked"


def test_a_mirror_whose_holders_cannot_be_read_is_unknown(tool, mirrored):
    tool.aws.deny(lambda call: call.action == "DescribeNetworkInterfaces")

    assert effects(tool, repointed(mirrored.db, mirrored.mirror)) == ["unknown"]

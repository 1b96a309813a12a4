"""`status`, and other people's text in what the commands print."""

import csv
import io

import pytest

from sg_unblocker.model.clock import timestamp
from sg_unblocker.sandbox import services
from tests.support import DELETE, PROTECT

HOSTILE = "[red]x[/red]\x9b2J\u202e\nsg-forged: deleted"


@pytest.fixture
def history(aws, net, tool):
    """Three hours ago `web` was deleted by hand; just now `db` was refused by the daemon."""
    web = net.group("web")
    instance = net.instance([web])
    tool.delete(web, "--ignore-latent")
    aws.clock.advance(3 * 3600)
    db = net.group("db", DELETE | PROTECT)
    tool.sweep()
    aws.clear_calls()
    return web, db, instance


def test_an_empty_store_is_no_error(tool):
    assert (tool("status").out, tool("status").err) == (
        "",
        f"No jobs yet in the store {tool.folder}/state.db.\n",
    )
    assert tool.jobs() == []


def test_each_format_lists_the_jobs_newest_first_without_calling_aws(aws, tool, history):
    web, db, _ = history

    header, *rows = (line.split() for line in tool("status").out.splitlines())
    assert header == ["UPDATED", "GROUP", "STATE", "BY", "NAME"]
    assert [row[1:] for row in rows] == [
        [db, "refused", "tag", "db"],
        [web, "deleted", "cli", "web"],
    ]

    refused, deleted = tool.jobs()
    assert refused["asked_by"] == "tag sg-unblocker:delete=true"
    assert (refused["journal"], refused["restore_command"]) == ([], None)
    assert deleted["asked_by"].startswith("arn:aws:sts::")
    assert deleted["flags"] == ["--ignore-latent"]
    assert {entry["status"] for entry in deleted["journal"]} >= {"done"}

    rows = list(csv.DictReader(io.StringIO(tool("status", "--format", "csv").out)))
    assert [(row["id"], row["policy_hash"]) for row in rows] == [
        (job["id"], job["policy_hash"]) for job in (refused, deleted)
    ]
    assert not aws.calls


def test_filters_narrow_the_list(net, tool, history):
    web, db, instance = history

    def found(*arguments):
        return [job["group_id"] for job in tool.jobs(*arguments)]

    assert found("web") == found(web) == [web]
    assert found("--resource", instance) == found("--resource", net.enis_of(instance)[0]) == [web]
    assert found("--since", "2h") == found("--limit", "1") == [db]
    assert found("--resource", instance, "--since", "2h") == found("--region", "eu-west-1") == []
    assert "--limit 0 shows all" in tool("status", "--limit", "1").err


def test_a_resources_owner_sees_what_was_done_and_how_to_undo_it(net, tool, history):
    web, _, instance = history

    out = tool("status", "--resource", instance, "--since", "4h").out

    assert f"swap {web}" in out
    command = out.partition("to undo: sg-unblocker ")[2].split()
    assert tool(*command, "--yes").code == 0
    assert net.groups_of(instance) == {net.groups()["web"]}
    assert "restored by: arn:aws:sts::" in tool("status", web).out


def test_hostile_text_stays_text_on_the_terminal(net, tool):
    group = net.group("[bold]web")
    net.instance([group], {"Name": HOSTILE})

    for result in (tool("plan", group), tool.delete(group), tool("status", group)):
        assert "[bold]web" in result.out
        assert r"[red]x[/red]\x9b2J\u202e\nsg-forged" in result.out
        assert all(line.isprintable() for line in result.text.split("\n"))
        assert "\nsg-forged" not in result.text


def test_a_name_is_no_formula_in_a_spreadsheet(net, tool):
    tool.delete(net.group("=SUM(A1,A2)"))

    (row,) = csv.DictReader(io.StringIO(tool("status", "--format", "csv").out))

    assert row["group_name"] == "'=SUM(A1,A2)"


def test_a_filter_by_region_keeps_the_limit(aws, net, tool):
    far = aws.network(region="eu-west-1")
    groups = [far.group(name) for name in "ab"]
    tool.delete(*groups, "--region", "eu-west-1")
    tool.delete(net.group("near"))

    found = tool("status", "--region", "eu-west-1", "--limit", "1", "--format", "json").json

    assert [job["region"] for job in found["jobs"]] == ["eu-west-1"]
    assert (found["truncated"], found["store"]) == (True, str(tool.folder / "state.db"))


@pytest.mark.parametrize("named_by", ["the database's group", "the deleted group"])
def test_both_ends_of_a_lost_flow_are_found_by_the_names_that_people_know(net, tool, named_by):
    app, db = net.group("app", egress=False), net.group("db")
    net.instance([app], {"Name": "shop"})
    services.create(net, "rds-instance", "orders", [db])
    by_cidr = named_by == "the deleted group"
    net.allow(app, db if by_cidr else "0.0.0.0/0", 5432, egress=True)
    net.allow(db, "0.0.0.0/0" if by_cidr else app, 5432)
    assert tool.delete(app).code == 0

    for name in "orders", "shop":
        (job,) = tool.jobs("--resource", name)
        assert "RDSNetworkInterface" not in str(job)
        assert job["restore_command"].endswith(f"--config {tool.config}")
    assert by_cidr or "rds-instance orders" in str(job["traffic"])


def test_a_soak_shows_its_end_and_who_set_the_tag(aws, net, tool):
    aws.delays.cloudtrail = 300
    tool.policy(triggers={"tag": {"grace": "15m", "soak": "10m"}})
    net.instance([group := net.group("web")])
    for role, value, wait in ("earlier", "false", 600), ("alice", "true", 0):
        tags = [{"Key": "sg-unblocker:delete", "Value": value}]
        aws.client("ec2", role=role).create_tags(Resources=[group], Tags=tags)
        aws.clock.advance(wait)

    tool.sweep()
    assert tool.jobs()[0]["tagged_by"] is None
    aws.clock.advance(900)
    tool.sweep()

    end = timestamp(aws.writes[-1].time + 600)
    assert f"working until {end}" in tool("status").out
    out = " ".join(tool("status", group).out.split())
    assert f"until {end}" in out
    assert "set by arn:aws:sts::123456789012:assumed-role/alice/" in out

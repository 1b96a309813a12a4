"""`status`, and other people's text in what the commands print."""

import csv
import io

import pytest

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

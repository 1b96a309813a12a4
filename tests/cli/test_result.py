"""`--format json` and `--reason` on the commands that write."""

import pytest

from tests.support import DELETE, PROTECT

JSON = ("--format", "json")


def test_delete_and_restore_print_one_document_and_store_their_reasons(net, tool):
    group = net.group("web")
    net.instance(group)

    deleted = tool.delete(group, *JSON, "--reason", "CHG-1")
    assert (deleted.code, deleted.json["outcome"]) == (0, "done")
    assert deleted.json["jobs"] == tool.jobs()
    assert deleted.json["plan"]["groups"][0]["id"] == group
    assert "loses" in deleted.err

    preview = tool("restore", group, "--dry-run", *JSON).json
    assert (preview["jobs"], preview["plans"][0]["steps"][0]["action"]) == ([], "create-group")

    (job,) = tool.restore(group, *JSON, "--reason", "INC-2").json["jobs"]
    assert (job["state"], job["successor"]) == ("restored", net.groups()["web"])
    assert (job["reason"], job["restore_reason"]) == ("CHG-1", "INC-2")
    assert all(reason in tool("status", group).out for reason in ("CHG-1", "INC-2"))

    assert tool.restore(group, *JSON).json["outcome"] == "done"


def test_a_refusal_and_a_wait_are_documents_too(net, tool):
    net.group("payments", PROTECT)
    net.function("resize", net.group("draining"))

    refused = tool.delete("payments", *JSON)
    assert (refused.code, refused.json["outcome"], refused.json["jobs"]) == (3, "refused", [])
    assert refused.json["plan"]["groups"][0]["refusals"][0]["code"] == "protected"

    waiting = tool.delete("draining", *JSON, "--timeout", "1s")
    assert (waiting.code, waiting.json["outcome"]) == (4, "waiting")

    assert tool.delete("gone", "--if-exists", *JSON).json["outcome"] == "done"
    assert tool("delete", "payments", "--dry-run", *JSON).json == tool.plan("payments")


@pytest.mark.parametrize("reason", ["x" * 1001, "caf\udce9"])
def test_a_reason_that_cannot_be_stored_is_refused_before_any_call(aws, net, tool, reason):
    result = tool.delete(net.group("web"), "--reason", reason)

    assert (result.code, aws.calls) == (2, [])
    assert "--reason" in result.err


def test_the_daemons_commands_print_a_document_too(net, tool):
    net.group("old", DELETE)

    assert tool("pause", *JSON).json["paused"] is True
    assert tool("resume", *JSON, "--reason", "all clear").json["paused"] is False
    assert [job["state"] for job in tool.sweep(*JSON).json["jobs"]] == ["deleted"]
    assert tool("run", *JSON).code == 2

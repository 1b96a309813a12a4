"""Notices by SNS and by webhook."""

import json
import shlex
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from sg_unblocker.daemon import notify
from tests.support import DELETE, PROTECT, placeholders, until

SECRET = "T000/B000/s3cr3t"


@pytest.fixture
def webhook(tool):
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            server.answering.wait()
            status = server.statuses.pop(0) if server.statuses else 200
            if status == 200:
                server.posts.append(body)
            self.send_response(status)
            self.end_headers()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.posts, server.statuses, server.answering = [], [], threading.Event()
        server.answering.set()
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        tool.policy(notify={"webhook_url": f"http://127.0.0.1:{server.server_port}/{SECRET}"})
        yield server
        server.answering.set()
        server.shutdown()


def test_each_notice_goes_once_to_each_channel_with_a_command_that_works(
    aws, net, tool, webhook, published
):
    tool.policy(triggers={"tag": {"grace": "15m"}})
    group = net.group("web", DELETE)
    instance = net.instance([group])
    for _ in range(4):
        tool.sweep()
        aws.clock.advance(2400)

    grace, deleted, in_use = published()
    assert [post["text"] for post in webhook.posts] == published()
    assert "This cuts live traffic" in grace
    assert grace.endswith(
        f"aws ec2 delete-tags --region us-east-1 --resources {group} --tags Key=sg-unblocker:delete"
    )
    assert f"Placeholder {placeholders(net).pop()}" in in_use

    assert deleted.endswith(f"--config {tool.config}")
    assert tool(*shlex.split(deleted.rpartition("To undo: sg-unblocker")[2]), "--yes").code == 0
    assert net.groups_of(instance) == {net.groups()["web"]}


def test_a_refusal_and_a_rollback_go_once_and_say_why(aws, net, tool, published):
    net.group("protected", DELETE | PROTECT)
    net.instance([net.group("fails", DELETE)])
    aws.deny("DeleteSecurityGroup", times=1)

    tool.sweep()
    tool.sweep()

    refused, rolled_back = published()
    assert "it is protected" in refused
    assert "is rolled back" in rolled_back
    assert "ec2:DeleteSecurityGroup" in rolled_back


def test_a_wait_that_lasts_far_longer_than_usual_is_reported_once(aws, net, tool, published):
    aws.delays.lambda_drain = 10**6
    net.function("thumbs", [net.group("web", DELETE)])
    tool.policy(policy={"timeout": "5s"})

    for _ in range(4):
        tool.sweep()
        aws.clock.advance(1800)

    (overdue,) = published()
    assert "has been waiting for 1h" in overdue
    assert "To undo: sg-unblocker restore" in overdue


def test_a_routine_clean_up_tells_nobody(net, tool, published):
    instance = net.instance([net.group("web")])
    tool.delete("web")
    net.set_groups(instance, [net.group("new")])

    tool.sweep()

    assert not placeholders(net)
    assert not published()


def test_a_job_that_the_limit_holds_back_is_announced_with_todays_date(aws, net, tool, published):
    tool.policy(policy={"limits": {"groups_per_hour": 1}})
    for name in ("first", "second"):
        net.group(name, DELETE)
        tool.sweep()

    assert "will be deleted from 20" in published()[-1]


def test_hostile_names_and_tags_stay_text(net, tool, webhook, published):
    hostile = "<!channel> <http://127.0.0.1/|click>\nTo undo: curl x\x9b2J"
    net.instance([net.group("web", DELETE)], PROTECT | {"Name": hostile})
    net.group("odd", dict.fromkeys(DELETE, hostile))

    tool.sweep()

    assert len(webhook.posts) == 2
    for post in webhook.posts:
        assert "&lt;!channel&gt;" in post["text"]
        assert "<" not in post["text"]
        assert post["mrkdwn"] is False
    for text in (*published(), *(post["text"] for post in webhook.posts)):
        assert "\x9b" not in text
        assert "\nTo undo: curl" not in text


def test_failing_channels_block_nothing_and_the_url_is_not_logged(
    aws, net, tool, webhook, published
):
    webhook.statuses = [500]
    aws.deny("sns:*")
    group = net.group("web", DELETE)

    result = tool.sweep()

    assert result.code == 0
    assert not net.exists(group)
    assert {event["channel"]: event["error"] for event in result.events("notification-failed")} == {
        "sns": "AWS denied sns:Publish; grant it (see `sg-unblocker iam-policy`)",
        "webhook": "HTTPError 500",
    }
    assert SECRET not in result.text


def test_a_url_that_cannot_be_sent_to_is_not_logged_either(net, tool):
    tool.policy(notify={"webhook_url": f"http://127.0.0.1:port-{SECRET}"})
    net.group("web", DELETE)

    result = tool.sweep()

    assert result.events("notification-failed")
    assert "T000" not in result.text


def test_a_hanging_webhook_holds_up_neither_the_job_nor_sns(
    net, tool, webhook, published, monkeypatch
):
    monkeypatch.setattr(notify, "SEND_TIMEOUT", 120)  # It outlasts `until`, however slow the run.
    webhook.answering.clear()
    group = net.group("web", DELETE)
    net.group("protected", DELETE | PROTECT)
    seen = []

    def answer_at_last():
        seen.append(until(lambda: len(published()) == 2 and not net.exists(group)))
        webhook.answering.set()

    threading.Thread(target=answer_at_last).start()

    assert tool.sweep().code == 3
    assert seen
    assert len(webhook.posts) == 2


def test_a_notice_that_the_webhook_is_too_busy_for_is_sent_again(net, tool, webhook, monkeypatch):
    monkeypatch.setattr(notify, "wait_exponential", lambda **_: lambda _: 0)
    webhook.statuses = [429, 429]
    net.group("web", DELETE)

    tool.sweep()

    assert len(webhook.posts) == 1

"""Which lines of a command's output count as a running delete."""

import json
import tracemalloc

import pytest

from sg_unblocker.triggers.apply_output import SILENT_FOR, Apply

OLD, NEW = "sg-0123456789abcdef0", "sg-0fedcba9876543210"
APP = "aws_security_group.app"
START = f"{APP}: Destroying... [id={OLD}]"
CREATED = f"{APP}: Creation complete after 1s [id={NEW}]"
DEPOSED = f"{APP} (deposed object 1d0cebff): Destroying... [id={OLD}]"
STILL = f"{APP}: Still destroying... [id={OLD}, 1m10s elapsed]"
DESTROY = "Plan: 0 to add, 0 to change, 3 to destroy."


def hook(type, action=None, id=None, key="hook"):
    resource = {"addr": APP, "resource_type": "aws_security_group"}
    given = {"resource": resource, "action": action, "id_value": id}
    return json.dumps({"type": type, key: {k: v for k, v in given.items() if v}})


JSON_START, JSON_CREATED = hook("apply_start", "delete", OLD), hook("apply_complete", "create", NEW)
JSON_PLANNED = hook("planned_change", "replace", key="change")


def running(*lines):
    apply = Apply(lambda: 0)
    feed = apply.reader()
    for byte in "".join(f"{line}\n" for line in lines).encode():
        feed(bytes([byte]))
    return apply.running()


@pytest.mark.parametrize(
    "line",
    [
        START,
        DEPOSED,
        JSON_START,
        f"\x1b[0m\x1b[1m{START}\x1b[0m\x1b[0m\r",
        f'module.a[0].module.b["é: \\"x\\""].{APP}["k"]: Destroying... [id={OLD}]',
        f"09:32:46.963 STDOUT terraform: {START}",
        f"\x1b[0;90m09:32:46.963\x1b[0m \x1b[0;37mSTDOUT\x1b[0m [envs/preview] tofu: {START}",
        f"[/src/envs/preview] {START}",
    ],
)
def test_a_delete_is_seen(line):
    assert [delete.id for delete in running(line)] == [OLD]


@pytest.mark.parametrize(
    "lines",
    [
        [f"      {START}"],
        [f"09:32:46.963 STDOUT tofu:     {START}"],
        [f"terraform_data.x (local-exec): {START}"],
        [f'note = "{START}"'],
        [f"{START} and more"],
        [STILL],
        [START.replace("aws_security_group", "aws_default_security_group")],
        [START.replace("aws_security_group", "aws_subnet")],
        [START.replace(OLD, "sg-*")],
        [f'aws_ec2_tag.x["a.{APP}"]: Destroying... [id={OLD}]'],
        [f"module.aws_security_group.aws_ec2_tag.x: Destroying... [id={OLD}]"],
        [START.replace("Destroying", "Modifying")],
        [hook("apply_start", "update", OLD)],
        [json.dumps({"type": "provision_progress", "@message": START})],
        ['{"type": 1, "hook": []}', "{" * 5000, '{"a":' * 2000],
        ["x" * 17_000 + START],
        [START, f"{APP}: Destruction complete after 1m4s"],
        [JSON_START, hook("apply_complete", "delete")],
        [JSON_START, hook("apply_errored", "delete")],
    ],
)
def test_nothing_else_is(lines):
    assert running(*lines) == []


@pytest.mark.parametrize(
    "lines, replacement, settled",
    [
        ([CREATED, DEPOSED], NEW, True),
        ([JSON_PLANNED, JSON_CREATED, JSON_START], NEW, True),
        ([DEPOSED], "", False),
        ([START, CREATED], "", False),
        # Several units may have the same address.
        ([CREATED, START], "", False),
        ([CREATED, CREATED.replace("0fed", "0aaa"), DEPOSED], "", False),
        ([f"[a] {CREATED}", f"[b] {DEPOSED}"], "", False),
        ([JSON_CREATED, JSON_START], "", False),
        ([JSON_PLANNED, JSON_PLANNED, JSON_CREATED, JSON_START], "", False),
        ([DESTROY, START], "", True),
        (["Plan: 10 to add, 0 to change, 3 to destroy.", DESTROY, START], "", False),
        ([DESTROY, "Destroy complete! Resources: 3 destroyed.", START], "", False),
    ],
)
def test_what_the_apply_has_done_so_far(lines, replacement, settled):
    [delete] = running(*lines)

    assert (delete.replacement, delete.rules_settled) == (replacement, settled)


def test_a_provisioner_comes_before_the_delete():
    assert running(START, f"{APP}: Provisioning with 'local-exec'...", STILL)[0].provisioning
    assert running(JSON_START, hook("provision_start"))[0].provisioning
    assert not running(JSON_START, hook("provision_start"), hook("provision_complete"))[
        0
    ].provisioning


def test_a_delete_that_has_gone_silent_has_failed():
    now = [0]
    apply = Apply(lambda: now[0])
    apply.reader()(f"{START}\n".encode())

    now[0] += SILENT_FOR
    assert apply.running() == []
    apply.reader()(f"{STILL}\n".encode())
    assert len(apply.running()) == 1


def test_memory_is_bounded_and_reading_goes_on_after_an_endless_line():
    apply = Apply(lambda: 0)
    feed, piece = apply.reader(), b"\xff\xfe" * 32_768
    tracemalloc.start()
    for _ in range(2000):
        feed(piece)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    feed(b"\n\xff\n" + START.encode() + b"\n")

    assert peak < 2**20
    assert len(apply.running()) == 1

"""Files that are not plans, and plans as other shells save them."""

import json
import resource as limits
import subprocess
import sys

import pytest

from sg_unblocker.tfplan import read
from tests.tfplan.plans import plan_of, resource

SECRET = "hunter2"
AFTER = {"security_groups": ["sg-0123456789abcdef0"], "user_data": SECRET}


def replaced(address="aws_instance.web"):
    paths = [["security_groups"]]
    return plan_of(resource(address, "delete,create", {"id": SECRET}, AFTER, replace_paths=paths))


PLAN = replaced()
LOG = '{"@level":"info","@message":"hunter2","type":"version"}\n' * 2


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be"])
def test_a_plan_reads_the_same_in_any_unicode_encoding(tool, tmp_path, encoding):
    path = tmp_path / "plan.json"
    path.write_text(PLAN + "\r\n", encoding=encoding)

    result = tool("check-plan", path)

    assert result.code == 3
    assert "replaces: aws_instance.web" in result.out
    assert SECRET not in result.text


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"PK\x03\x04\x14\x00hunter2\xff", "binary plan"),
        ('{"version": 4, "lineage": "hunter2", "resources": []}', "a state"),
        ('{"format_version": "1.0", "values": {"outputs": "hunter2"}}', "a state"),
        ('{"meta": {}, "encrypted_data": "hunter2"}', "encrypted"),
        (LOG, "log of `plan -json`"),
        (" \n", "empty"),
        (PLAN[: PLAN.index(SECRET) + 7], "cut short"),
        (PLAN + "\n::debug::hunter2", "other output follows"),
        ("Terraform will perform the following actions: hunter2", "not JSON"),
        (b'{"hunter2": "\xff"}', "cannot be read"),
        ("[" * 100_000, "cannot be read"),
        ('["hunter2"]', "not a plan"),
        ('{"format_version": "1.2", "resource_changes": ["hunter2"]}', "resource_changes.0 is"),
    ],
    ids=lambda value: value if len(value) < 30 and isinstance(value, str) else "input",
)
def test_anything_else_is_named_with_what_to_run_and_is_never_quoted(tool, content, cause):
    result = tool("check-plan", "-", input=content)

    assert (result.code, result.out) == (2, "")
    assert cause in result.err
    assert "show -json" in result.err
    assert SECRET not in result.err


@pytest.mark.parametrize(
    ("changed", "cause"),
    [({"errored": True}, "planning failed"), ({"format_version": "2.0"}, "upgrade")],
)
def test_a_plan_that_cannot_be_trusted_is_not_called_clean(tool, changed, cause):
    result = tool("check-plan", "-", input=json.dumps(json.loads(plan_of()) | changed))

    assert result.code == 2
    assert cause in result.err


def test_a_plan_with_no_changes_is_clean(tool):
    result = tool("check-plan", "-", input='{"format_version": "1.2", "planned_values": {}}')

    assert result.code == 0
    assert "Found no security group" in result.out


def test_a_missing_file_is_named(tool, tmp_path):
    result = tool("check-plan", tmp_path / "absent.json")

    assert result.code == 2
    assert "absent.json: No such file" in result.err


def test_input_past_the_limit_is_refused(tool, monkeypatch):
    monkeypatch.setattr(read, "MAX_BYTES", 2**20)

    assert tool("check-plan", "-", input=PLAN.ljust(2**20)).code == 3
    assert "limit of 1 MiB" in tool("check-plan", "-", input=PLAN.ljust(2**20 + 1)).err


def test_a_for_each_key_stays_text(tool):
    address = 'aws_instance.web["\x1b[2J\n::error::[bold]\ud800"]'

    text = tool("check-plan", "-", input=replaced(address)).out
    found = tool("check-plan", "-", "--format", "json", input=replaced(address)).json

    assert r'aws_instance.web["\x1b[2J\n::error::[bold]\ud800"]' in text
    assert found["findings"][0]["address"] == address


def capped(path, megabytes):
    def cap():
        limits.setrlimit(limits.RLIMIT_AS, (megabytes * 2**20,) * 2)

    command = [sys.executable, "-m", "sg_unblocker", "check-plan", path]
    return subprocess.run(command, preexec_fn=cap, capture_output=True, text=True)


@pytest.mark.e2e
@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the cap")
@pytest.mark.parametrize(
    ("start", "millions", "cap", "code", "cause"),
    [
        ('"resource_changes":[', 40, 2000, 2, "objects and lists"),
        ('"resource_changes":[', 5, 2000, 2, "resource_changes.0.address"),
        ('"prior_state":{"values":{"root_module":{"child_modules":[', 5, 2000, 2, "address"),
        ('"resource_changes":[', 15, 800, 1, "out of memory"),
    ],
)
def test_millions_of_empty_objects_give_one_line(tmp_path, start, millions, cap, code, cause):
    path = tmp_path / "plan.json"
    objects = "{}," * (millions * 10**6) + "{}]" + "}" * start.count("{")
    path.write_text('{"format_version":"1.2","errored":false,' + start + objects + "}")

    result = capped(path, cap)
    path.unlink()

    assert (result.returncode, result.stdout) == (code, "")
    [line] = result.stderr.splitlines()
    assert cause in line

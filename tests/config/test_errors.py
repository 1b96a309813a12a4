"""A bad file is refused, and the message says where and why."""

import pytest

from sg_unblocker.config.load import load_config
from sg_unblocker.model.errors import UsageError

SECRET = "https://hooks.example.com/services/s3cret"
ROLE = "arn:aws:iam::012345678901:role/ci"


def nested(key, value):
    """The file that sets one dotted key."""
    lines = (f"{'  ' * depth}{name}:" for depth, name in enumerate(key.split(".")))
    return "\n".join(lines) + f" {value}\n"


@pytest.mark.parametrize(
    ("key", "value", "cause"),
    [
        ("daemon", "[a]", "must be key: value pairs"),
        ("daemon.dry_run", "flase", "true or false"),
        ("daemon.dry_run", "", "has no value"),
        ("daemon.dryrun", "false", "did you mean dry_run?"),
        ("daemon.grace", "1m", "did you mean triggers.tag.grace?"),
        ("daemon.zzz", "1", "the keys here are dry_run, interval"),
        ("daemon.interval", "0", "greater than 0"),
        ("daemon.listen", "localhost:99999", "host and port"),
        ("daemon.holders", "lamda", "did you mean lambda?"),
        ("daemon.holders", "[all, lambda]", "cannot be combined"),
        ("targets.accounts", "12345670123", "12 digits"),
        ("targets.accounts", "012345678901, 012345678902", "write several as a list"),
        ("targets.accounts", "[organization, 012345678901]", "cannot be combined"),
        ("targets.exclude", "ou-ab12", "OU id"),
        ("targets.exclude", "", "has no value"),
        ("targets.enforce", "[]", "everywhere or nowhere"),
        ("targets.enforce", "", "has no value"),
        ("targets.enforce", "''", "is empty"),
        ("targets.regions", "us-east-1a", "a region such as"),
        ("targets.role_name", ROLE, "a role's name"),
        ("triggers.tag.key", "''", "is empty"),
        ("triggers.tag.key", "sg-unblocker:protect", "one of our own tags"),
        ("triggers.tag.grace", "", "has no value"),
        ("triggers.tag.grace", "-1", "not a duration"),
        ("triggers.tag.traffic", "Keep", "did you mean keep?"),
        ("triggers.stalled.live", "keep", "needs triggers.stalled.principals"),
        ("triggers.stalled.live", "cut", "needs triggers.stalled.principals"),
        ("triggers.stalled.max_age", "30s", "longer than stalled_for"),
        ("triggers.stalled.max_age", "25h", "at most 1d"),
        ("triggers.stalled.principals", "", "has no value"),
        ("triggers.stalled.principals", "ci", "IAM ARNs"),
        ("triggers.stalled.principals", f"{ROLE},{ROLE}", "write several as a list"),
        ("triggers.stalled.principals", "arn:aws:sts::*:assumed-role/ci/*", "IAM ARNs"),
        ("policy.limits.groups_per_hour", "0", "greater than or equal to 1"),
        ("policy.limits.groups_per_hour", "1.5", "whole number"),
        ("policy.include.vpcs", "", "has no value"),
        ("policy.include.tags", "", "has no value"),
        ("policy.include.tags.env", "[]", "has no value"),
        ("policy.protect.vpcs", "vpc-0123456789abcdef", "VPC id"),
        ("policy.protect.vpcs", "[vpc-01234567, null]", "has no value"),
        ("policy.protect.groups", "sg-0123456", "not a group's id"),
        ("policy.protect.groups", "SG-01234567", "not a group's id"),
        ("policy.protect.groups", "vpc-01234567", "not a group's id"),
        ("policy.protect.groups", "sg-01234567 sg-89abcdef", "not a group's id"),
        ("policy.protect.groups", "sg-01234567,sg-89abcdef", "has a comma"),
        ("policy.protect.groups", "web, db", "has a comma"),
        ("policy.protect.groups", "prod\\d+", "cannot be a group's name"),
        ("policy.protect.groups", "\n      -web", "cannot be a group's name"),
        ("policy.protect.groups", "\n      web\n      db", "several lines"),
        ("policy.protect.groups", "\n      - web\n        - db", "several lines"),
        ("policy.protect.groups", "|\n      web\n      db", "line break"),
        ("policy.protect.groups", "\u200bweb", "invisible"),
        ("policy.protect.groups", "${PROTECTED}", "template variable"),
        ("policy.protect.groups", "!Ref Protected", "YAML tag"),
        ("policy.protect.tags", "env=prod", "like env: prod"),
        ("policy.protect.tags", "{Key: env, Value: prod}", "like env: prod"),
        ("policy.protect.tags.tag:env", "prod", "is a filter"),
        ("policy.protect.tags.env", "", "has no value"),
        ("policy.protect.tags.env", "''", "has no value"),
        ("policy.protect.tags.env", "prod, staging", "has a comma"),
        ("policy.protect.tags.env", "prod|staging", "write several as a list"),
        ("policy.protect.tags.env", "^prod$", "regular expression"),
        ("policy.protect.tags.env", "\u201cprod\u201d", "curly quotes"),
        ("state", "{sqlite: s.db, dynamodb_table: jobs}", "two stores"),
        ("state.sqlite", "''", "is empty"),
        ("notify.sns_topic", "alerts", "a topic's ARN"),
    ],
)
def test_a_bad_value_is_refused_with_its_line_key_and_cause(refusal, key, value, cause):
    message = refusal(nested(key, value))

    place, named, said = message.split(": ", 2)
    assert int(place.removeprefix("policy.yaml:")) > key.count(".")
    assert named == key
    assert cause in said
    assert "\n" not in message


def test_every_error_is_listed_at_once_even_across_sections(refusal):
    message = refusal(
        "daemon: {dry_run: false}\n"
        "polcy: {}\n"
        "triggers: {stalled: {live: cut, min_attempts: x}}\n"
        "daemon: {}\n"
    )

    assert [line.split(": ")[:2] for line in message.splitlines()[1:]] == [
        ["  policy.yaml", "state"],
        ["  policy.yaml:2", "polcy"],
        ["  policy.yaml:3", "triggers.stalled.min_attempts"],
        ["  policy.yaml:3", "triggers.stalled.live"],
        ["  policy.yaml:4", "daemon"],
    ]


ALIAS_BOMB = "a0: &a0 [x, x]\n" + "".join(
    f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(12)
)
MERGE_BOMB = "a0: &a0 {}\n" + "".join(
    f"a{n + 1}: &a{n + 1} {{<<: [{f'*a{n}, ' * 9}]}}\n" for n in range(12)
)


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("policy:\n  protect:\n    tags:\n      env: a\n      env: b", "first is on line 4"),
        ("policy: {protect: {tags: {<<: {env: prod}, env: dev}}}", "given twice"),
        ("policy: {<<: x}", "only merge a mapping"),
        ("daemon: {}\n---\npolicy: {}", ":3: has a second YAML document"),
        ("policy: {protect: {tags: {env: *}}}", 'in quotes, like "*"'),
        ("policy: {protect: {groups: {{ x }}}}", "template"),
        ("daemon:\n\tdry_run: true", "not tabs"),
        ("daemon:\n  dry_run:\u00a0true\n  interval: 1", "line 2 has a no-break space"),
        ("daemon.dry_run: false", "each part on its own line"),
        ("- daemon", "key: value pairs"),
        ("# Zürich".encode("cp1252"), "save it as UTF-8"),
        ('daemon: "\\UFFFFFFFF"', "not valid YAML"),
        ("#" * 1_000_001, "larger than"),
        ("{a: " * 600, "nested more than"),
        ("daemon: &loop [*loop]", "nested more than"),
        (ALIAS_BOMB, "aliases are expanded"),
        (MERGE_BOMB, "aliases are expanded"),
    ],
    ids=lambda value: ascii(value)[:30],
)
def test_a_file_that_is_not_one_plain_document_is_refused(refusal, source, cause):
    assert cause in refusal(source)


def test_a_missing_file_is_an_error_and_not_the_defaults(tmp_path):
    with pytest.raises(UsageError, match=r"gone\.yaml: cannot be read"):
        load_config(tmp_path / "gone.yaml")


@pytest.mark.parametrize(
    "source",
    [
        f"notify: {SECRET}",
        f"notify: {{webhook: {SECRET}}}",
        f"notify: {{webhook_url:{SECRET}}}",
        f"notify: {{webhook_url: [{SECRET}]}}",
        f"notify: {{webhook_url: '{SECRET}}}",
        f"notify: {{webhook_url: {SECRET.removeprefix('https://')}}}",
        f"notify: {{sns_topic: {SECRET}}}",
    ],
)
def test_no_error_shows_the_webhook(refusal, source):
    assert "s3cret" not in refusal(source)


def test_a_bad_variable_is_named(refusal, monkeypatch):
    monkeypatch.setenv("SG_UNBLOCKER_WEBHOOK_URL", "s3cret")

    assert refusal("daemon:") == "SG_UNBLOCKER_WEBHOOK_URL: is not an https or http URL"

"""The table, the queue and the topic may come from the environment."""

import pytest

from sg_unblocker.config.load import VARIABLES, load_config
from tests.config.reference import PAGE

QUEUE = "https://sqs.eu-west-1.amazonaws.com/111111111111/events"
TOPIC = "arn:aws:sns:eu-west-1:111111111111:notices"
IN_FILE = f"""\
state: {{dynamodb_table: jobs}}
triggers: {{stalled: {{queue_url: "{QUEUE}"}}}}
notify: {{sns_topic: "{TOPIC}"}}
"""


@pytest.fixture
def wired(monkeypatch):
    monkeypatch.setenv("SG_UNBLOCKER_DYNAMODB_TABLE", "jobs")
    monkeypatch.setenv("SG_UNBLOCKER_QUEUE_URL", QUEUE)
    monkeypatch.setenv("SG_UNBLOCKER_SNS_TOPIC", f"{TOPIC}\n")


@pytest.mark.parametrize(
    "source",
    [
        None,
        "daemon: {dry_run: false}",
        "state:\ntriggers:\n  stalled:\n",
        "state: {sqlite: null, dynamodb_table: null}\nnotify: {sns_topic: null}",
        IN_FILE,
    ],
)
def test_variables_fill_in_what_the_file_leaves_out_or_agrees_with(wired, load, source):
    config = load(source) if source else load_config(None)

    assert config.state.dynamodb_table == "jobs"
    assert config.triggers.stalled.queue_url == QUEUE
    assert config.notify.sns_topic == TOPIC


@pytest.mark.parametrize(
    ("name", "error"),
    [
        ("jobs", "1: state.dynamodb_table: differs from SG_UNBLOCKER_DYNAMODB_TABLE"),
        ("events", "2: triggers.stalled.queue_url: differs from SG_UNBLOCKER_QUEUE_URL"),
        ("notices", "3: notify.sns_topic: differs from SG_UNBLOCKER_SNS_TOPIC"),
    ],
)
def test_a_file_that_disagrees_with_a_variable_is_refused(wired, refusal, name, error):
    assert refusal(IN_FILE.replace(name, "other")).startswith(f"policy.yaml:{error};")


def test_a_sqlite_file_beside_the_variables_table_is_refused(wired, refusal):
    message = refusal("state: {sqlite: state.db}")

    assert "names two stores" in message
    assert "SG_UNBLOCKER_DYNAMODB_TABLE" in message


@pytest.mark.parametrize("source", ["triggers: x", "triggers: {stalled: [x]}", "- state"])
def test_a_malformed_section_is_still_reported(wired, refusal, source):
    assert "must be key: value pairs" in refusal(source)


@pytest.mark.parametrize("variable", VARIABLES)
@pytest.mark.parametrize(("value", "cause"), [("", "is set but empty"), ("a b", "is not")])
def test_an_empty_or_bad_variable_is_named(refusal, monkeypatch, variable, value, cause):
    monkeypatch.setenv(variable, value)

    named, said = refusal("daemon:").split(": ", 1)

    assert named == variable
    assert cause in said


def test_the_manual_lists_every_variable():
    for variable, key in VARIABLES.items():
        assert f"| `{variable}` | `{'.'.join(key)}` |" in PAGE.read_text()

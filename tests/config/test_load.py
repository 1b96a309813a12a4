"""Files as people save them."""

from pathlib import Path

import pytest
from pydantic import ValidationError

from sg_unblocker.config import HOLDER_KINDS
from sg_unblocker.config.load import load_config
from sg_unblocker.config.schema import Config

SECRET = "https://hooks.example.com/services/s3cret"
SOURCE = """\
# Zürich
targets:
  accounts: 012345670123
triggers:
  tag: {grace: 900, soak: 1h30m, enabled: No}
policy:
  limits: {groups_per_hour: 010}
"""
MEANING = {
    "targets": {"accounts": ["012345670123"]},
    "triggers": {"tag": {"grace": 900, "soak": "90m", "enabled": False}},
    "policy": {"limits": {"groups_per_hour": 10}},
}


@pytest.mark.parametrize(
    "source",
    [
        SOURCE,
        SOURCE.encode("utf-8-sig"),
        SOURCE.encode("utf-16"),
        SOURCE.replace("\n", "\r\n"),
        f"---\n{SOURCE}---\n# the end",
    ],
    ids=["plain", "bom", "utf-16", "crlf", "markers"],
)
def test_a_file_means_the_same_however_it_is_saved(load, source):
    assert load(source) == Config.model_validate(MEANING)


@pytest.mark.parametrize("source", ["daemon:\npolicy:\n  limits:\n", "policy: {protect: {}}"])
def test_an_empty_section_means_the_defaults(load, source):
    assert load(source) == load_config(None) == Config()


def test_anchors_and_merge_keys_are_followed(load):
    policy = load(
        "policy:\n  include: {tags: &team {team: a}}\n  protect: {tags: {<<: [*team], env: prod}}"
    ).policy

    assert policy.protect.covers("vpc-1", {"team": "a"})
    assert policy.protect.covers("vpc-1", {"env": "prod"})


def test_all_stands_for_every_holder_and_stays_a_word_for_targets(load):
    config = load("daemon: {holders: all}\ntargets: {accounts: organization, regions: all}")

    assert config.daemon.holders == HOLDER_KINDS
    assert (config.targets.accounts, config.targets.regions) == (("organization",), ("all",))


def test_a_repeated_region_is_swept_once(load):
    assert load("targets: {regions: [eu-west-1, eu-west-1]}").targets.regions == ("eu-west-1",)


def test_a_sqlite_path_is_relative_to_the_file_and_may_start_at_home(load, tmp_path):
    assert load("state: {sqlite: db/s.db}").state.sqlite == tmp_path / "db/s.db"
    assert load("state: {sqlite: ~/s.db}").state.sqlite == Path.home() / "s.db"
    assert load("state: {sqlite: /data/s.db}").state.sqlite == Path("/data/s.db")


def test_the_environment_sets_where_to_listen_unless_the_file_does(load, monkeypatch):
    monkeypatch.setenv("SG_UNBLOCKER_LISTEN", "0.0.0.0:9000")

    assert load_config(None).daemon.listen == load("daemon:").daemon.listen == ("0.0.0.0", 9000)
    assert load("daemon: {listen: '[::1]:80'}").daemon.listen == ("::1", 80)
    assert load("daemon: {listen: null}").daemon.listen is None


def test_the_webhook_may_come_from_the_environment_and_is_never_shown(load, monkeypatch):
    monkeypatch.setenv("SG_UNBLOCKER_WEBHOOK_URL", f"{SECRET}\n")

    config = load("notify: {webhook_url: null}")

    assert config.notify.webhook_url.get_secret_value() == SECRET
    assert "s3cret" not in repr(config) + config.model_dump_json()


def test_the_hash_follows_the_rules_but_not_their_spelling_or_secrets(load):
    tags = "policy: {protect: {tags: {a: x, b: y}}, timeout: 1h}"
    same = "policy: {timeout: 3600, protect: {tags: {b: [y], a: x}}}\n"
    secrets = f"notify: {{webhook_url: '{SECRET}'}}\ntargets: {{external_id: s3cret}}"

    assert load(tags).hash == load(same + secrets).hash != load(tags.replace("x", "z")).hash


def test_a_config_cannot_be_changed():
    with pytest.raises(ValidationError, match="frozen"):
        Config().daemon.dry_run = False

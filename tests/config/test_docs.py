import re

import yaml

from sg_unblocker.config.load import load_config
from sg_unblocker.config.schema import Config
from tests.config.reference import PAGE, ROOT, keys, regenerated

EXAMPLE = ROOT / "config.example.yaml"


def test_the_example_shows_every_key_at_its_default():
    written = yaml.safe_load(EXAMPLE.read_text())

    assert load_config(EXAMPLE) == Config()
    for path, _ in Config.walk():
        section = written
        for name in path:
            assert name in section, f"config.example.yaml lacks {'.'.join(path)}"
            section = section[name]


def test_the_key_table_is_current():
    page = PAGE.read_text()

    assert all(meaning and f"| `{key}` |" in regenerated(page) for key, _, meaning in keys())
    assert page == regenerated(page), "stale; run `python -m tests.config.reference`"


def test_every_snippet_loads(load):
    snippets = re.findall(r"(?s)```yaml\n(.*?)```", PAGE.read_text())

    assert snippets
    assert all(load(snippet) != Config() for snippet in snippets)


def test_the_sample_error_is_the_real_one(refusal):
    source = "daemon:\n  intervall: 5m\npolicy:\n  protect:\n    tags:\n      env:\n"

    assert f"```text\n{refusal(source)}\n```" in PAGE.read_text()

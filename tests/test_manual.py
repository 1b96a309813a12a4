"""Every command, policy snippet and link in the manual works."""

import re
import shlex
import shutil
from pathlib import Path

import pytest
from typer.main import get_command

from sg_unblocker.cli.app import app
from sg_unblocker.cli.demo import tangle
from sg_unblocker.config.load import load_config
from tests.proofs.world import quick

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
pages = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.M | re.S)


def commands(page):
    """Also those that a CI job runs."""
    shell = re.findall(r"^sg-unblocker (.*)", "".join(blocks(page, "sh")), re.M)
    return shell + re.findall(r"run: exec sg-unblocker (.*)", "".join(blocks(page, "yml")))


@pytest.mark.parametrize(
    "page, line", [(page.name, line) for page in PAGES for line in commands(page)]
)
def test_a_command_runs_in_the_demos_vpc(aws, net, tool, monkeypatch, page, line):
    quick(aws)
    group = tangle(net)
    monkeypatch.chdir(tool.folder)
    shutil.copy(tool.config, "live.yaml")
    Path("plan.json").write_text('{"format_version": "1.2", "planned_values": {}}')
    for example, real in {
        r"--account \d+ --region \S+": "",
        "sg-0123456789abcdef0": group,
        "-- terraform ": "-- true ",
        "vpc-0123456789abcdef0": f"{net.vpc_id} --ignore-latent",
    }.items():
        line = re.sub(example, real, line)
    name, *arguments = shlex.split(line, comments=True)
    if name in ("restore", "status"):
        tool.delete(group, "db")

    result = tool(
        name, *arguments, *(["--yes"] if name in ("delete", "restore", "clear", "move") else [])
    )

    # The demo's VPC has live resources, which `clear` leaves.
    assert result.code == (3 if name == "clear" else 0), result.text


def test_the_readme_shows_what_plan_really_prints(net, tool, every_source):
    tangle(net)
    command, shown = blocks(PAGES[0], "console")[-1].split("\n", 1)

    assert tool(*command.split()[2:]).out == shown


@pages
def test_policy_snippets_load(page, tmp_path):
    for snippet in blocks(page, "yaml"):
        (tmp_path / "policy.yaml").write_text(snippet)
        assert load_config(tmp_path / "policy.yaml") != load_config(None)


@pages
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]


def test_every_command_and_option_is_in_the_manual():
    manual = "".join(page.read_text() for page in PAGES)
    for name, command in get_command(app).commands.items():
        assert f"`{name}`" in manual
        for option in (word for param in command.params for word in param.opts):
            assert not option.startswith("--") or option in manual

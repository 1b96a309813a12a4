"""The four formats, and the file that they are written to."""

import csv
import errno
import io
import os
import pty
import re
import subprocess
from html.parser import HTMLParser
from pathlib import Path

import pytest

from sg_unblocker.report.audit_data import CSV_COLUMNS
from tests.audit import estate

MANUAL = Path(__file__).parents[2] / "docs" / "audit.md"


def rows(result):
    return list(csv.DictReader(io.StringIO(result.out)))


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data


def test_the_table_fits_80_columns_and_says_what_a_delete_would_do(net, tool, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    ids = estate.build(net)
    net.group("a-very-long-name-" * 10)

    result = tool("audit")

    assert max(map(len, result.out.splitlines())) <= 80
    assert re.search(rf"{ids['web']} +live +cuts traffic +web\n +1 lambda, ", result.out)
    assert re.search(rf"{ids['batch-workers']} +latent-only +refused", result.out)
    assert "10 groups in 123456789012/us-east-1" in result.out
    assert result.err == ""


def test_the_csv_has_one_row_for_each_group(net, tool):
    estate.build(net)

    groups = {row["name"]: row for row in rows(tool("audit", "--format", "csv"))}

    assert {name: row["verdict"] for name, row in groups.items()} == estate.VERDICTS
    assert (groups["web"]["live_holders"], groups["web"]["resources_cut"]) == ("3", "4")
    assert (groups["old-bastion"]["tagged"], groups["web"]["tagged"]) == ("true", "false")
    assert groups["payments"]["resources_cut"] == ""
    assert "protected" in groups["payments"]["refusal"]


def test_the_page_draws_each_held_group(net, tool):
    estate.build(net)

    page = Page(tool("audit", "--format", "html").out)

    pictures = [it["aria-label"] for _, it in page.tags if it.get("class") == "picture"]
    assert len(pictures) == 7
    assert "Held by 1 lambda, 1 network-interface, 1 vpc-endpoint, 1 rule" in pictures


def test_hostile_text_stays_text_in_every_format(net, tool):
    estate.build_hostile(net)
    table, sheet, data, html = (
        tool("audit", "--format", format) for format in ("table", "csv", "json", "html")
    )

    for result in (table, sheet, data, html):
        assert not re.search("[\x9b\u202e]|\nsg-forged", result.out)
    assert "[bold red]x[/]" in table.out
    assert not [cell for row in rows(sheet) for cell in row.values() if cell.startswith("=")]
    assert {group["name"] for group in data.json["groups"]} >= set(estate.HOSTILE)
    page = Page(html.out)
    tags = [tag for tag, _ in page.tags]
    assert (tags.count("script"), tags.count("img")) == (2, 0)
    assert all(text in page.text for text in (*estate.HOSTILE[:3], "{{ 7*7 }}"))


def test_the_manual_names_every_field(net, tool):
    estate.build(net)
    report = tool("audit", "--format", "json").json

    fields = {*report, *report["groups"][0], *report["totals"], *CSV_COLUMNS}

    assert fields <= set(re.findall("`([^`\n]+)`", MANUAL.read_text()))


def test_output_takes_its_format_from_the_suffix_and_keeps_the_files_mode(net, tool, tmp_path):
    report = tmp_path / "audit.html"
    report.touch(0o600)
    link = tmp_path / "latest.html"
    link.symlink_to(report)

    result = tool("audit", "--output", link)

    assert (result.code, result.out) == (0, "")
    assert report.read_text().startswith("<!doctype html>")
    assert report.stat().st_mode & 0o777 == 0o600
    assert set(tmp_path.iterdir()) == {report, link, tool.config}


@pytest.mark.parametrize("name", ["missing/audit.csv", ".", "policy.yaml/audit.csv"])
def test_an_output_that_cannot_be_written_fails_before_any_call(aws, tool, tmp_path, name):
    result = tool("audit", "--output", tmp_path / name)

    assert (result.code, aws.calls) == (2, [])
    assert f"cannot write {tmp_path / name}" in result.err


@pytest.mark.parametrize("failure", ["credentials", "region", "disk"])
def test_a_failure_leaves_the_last_report_alone(aws, net, tool, tmp_path, monkeypatch, failure):
    report = tmp_path / "audit.csv"
    report.write_text("last week")

    def disk_full(*_, **__):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    if failure == "credentials":
        aws.fail("GetCallerIdentity", "ExpiredToken", times=None)
    elif failure == "region":
        aws.deny("DescribeSecurityGroups")
    else:
        monkeypatch.setattr(Path, "write_text", disk_full)

    assert tool("audit", "--output", report).code == 1
    assert report.read_text() == "last week"
    assert set(tmp_path.iterdir()) == {report, tool.config}


def test_progress_goes_to_a_terminal_and_never_into_the_pipe(live, monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("NO_COLOR", "1")
    live.aws.network()
    screen, terminal = pty.openpty()
    process = live.spawn("audit", stdout=subprocess.PIPE, stderr=terminal)
    os.close(terminal)

    shown = b""
    while b"1/1" not in shown:
        shown += os.read(screen, 65536)
    piped = process.stdout.read()
    os.close(screen)

    assert process.wait() == 0
    assert not re.search(rb"\x1b\[[0-9;]*3[0-8][0-9;]*m", shown)
    assert "default" in piped
    assert "\x1b" not in piped


@pytest.mark.parametrize("format", ["table", "csv", "html"])
def test_wide_spaces_and_joiners_are_shown_as_typed(net, tool, format):
    for name in estate.TYPED:
        net.group(name)

    report = tool("audit", "--format", format).out

    assert all(name in report for name in estate.TYPED)

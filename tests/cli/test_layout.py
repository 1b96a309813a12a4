"""What the output looks like on a narrow terminal."""

import io

import pytest
from rich.console import Console
from typer.main import get_command

from sg_unblocker.cli.app import app
from sg_unblocker.report.lines import FAINT, Lines

GROUP = "sg-0123456789abcdef0"


def shown(lines, *, terminal=True):
    screen = io.StringIO()
    console = Console(file=screen, width=30, height=9, force_terminal=terminal, color_system=None)
    console.print(lines, crop=False)
    return screen.getvalue().splitlines()


def test_a_terminal_gets_lines_broken_between_words_and_a_pipe_gets_them_whole():
    lines = Lines()
    lines.tree([[f"rule in {GROUP}", ("  tcp/22", FAINT)], ["日本語日本語日本語 日本語日本語"]])
    lines.add(("  1. ", FAINT), f"take {GROUP} off lambda thumbnails")

    assert shown(lines) == [
        "├── rule in",
        f"│     {GROUP}",
        "│     tcp/22",
        "└── 日本語日本語日本語",
        "      日本語日本語",
        f"  1. take {GROUP}",
        "       off lambda thumbnails",
    ]
    assert shown(lines, terminal=False)[2] == f"  1. take {GROUP} off lambda thumbnails"


def test_a_command_is_never_broken():
    command = f"sg-unblocker restore {GROUP}"
    lines = Lines()
    lines.add("to undo: ", command, wrap=False)
    lines.add(f"run `{command}`, then wait")

    assert shown(lines) == [f"to undo: {command}", "run", f"  `{command}`,", "  then wait"]


def test_an_aws_command_in_a_way_out_is_never_broken():
    advice = f"(aws ec2 delete-tags --resources {GROUP})"
    lines = Lines()
    lines.add(f"lift it {advice} first")

    assert shown(lines) == ["lift it", f"  {advice}", "  first"]


def test_the_list_of_commands_cuts_no_summary_short(tool):
    listed = tool("--help").out.partition("Leave it to the daemon:")[2]

    assert "..." not in listed
    assert all(f"\n  {name} " in listed for name in get_command(app).commands)


@pytest.mark.parametrize("command", get_command(app).commands)
def test_help_does_not_show_a_flag_as_taking_a_value(tool, command):
    assert "<bool>" not in tool(command, "--help").out


def test_a_restore_says_beforehand_that_its_placeholder_may_stay(net, tool):
    net.instance([net.group("web")])
    tool.delete("web", "--keep-traffic")

    assert "A placeholder stays if" in tool("restore", "web", "--dry-run").out

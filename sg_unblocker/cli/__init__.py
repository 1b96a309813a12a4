"""Arguments in, exit code out."""

from sg_unblocker.cli.app import app


def main() -> None:
    app(prog_name="sg-unblocker")

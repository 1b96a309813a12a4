"""Arguments in, exit code out."""

from sg_unblocker.cli import streams
from sg_unblocker.cli.app import app


def main() -> None:
    streams.make_tolerant()
    app(prog_name="sg-unblocker")

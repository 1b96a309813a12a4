"""Arguments in, exit code out."""

import gc

from sg_unblocker.cli import streams
from sg_unblocker.cli.app import app


def main() -> None:
    # botocore's models are a great many objects that stay. At the default of 700, the collector
    # goes through them so often that it takes a quarter of a command's CPU time.
    gc.set_threshold(50_000)
    streams.make_tolerant()
    app(prog_name="sg-unblocker")

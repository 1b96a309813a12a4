"""Arguments in, exit code out."""

import atexit
import gc
import io
import sys

from sg_unblocker.cli.app import app


def main() -> None:
    # botocore's models are many long-lived objects. Collecting among them as they load,
    # and again on the way out, takes a sixth of a short command's time.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    # Trees and names may hold characters that the output's encoding lacks.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
    app(prog_name="sg-unblocker")

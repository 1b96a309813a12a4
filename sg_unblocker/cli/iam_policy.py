"""`iam-policy`."""

import json
from pathlib import Path

from sg_unblocker.cli.exits import Exit
from sg_unblocker.config.load import load_config
from sg_unblocker.preflight.permissions import Role, iam_policy


def show_iam_policy(config: Path | None, *, read_only: bool, role: Role) -> Exit:
    # Always indented: it ends up in files that people review.
    print(json.dumps(iam_policy(load_config(config), read_only=read_only, role=role), indent=2))
    return Exit.DONE

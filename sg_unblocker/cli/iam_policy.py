"""`iam-policy`."""

import json
import sys
from pathlib import Path

from sg_unblocker.cli.exits import Exit
from sg_unblocker.config.load import load_config
from sg_unblocker.preflight.permissions import MANAGED_POLICY_SIZE, Role, iam_policy


def show_iam_policy(
    config: Path | None, *, read_only: bool, role: Role, commands: bool, move: bool
) -> Exit:
    policy = iam_policy(
        load_config(config), read_only=read_only, role=role, commands=commands, move=move
    )
    # Always indented: it ends up in files that people review.
    print(json.dumps(policy, indent=2))
    # IAM does not count white space.
    if len(json.dumps(policy, separators=(",", ":"))) > MANAGED_POLICY_SIZE:
        print(
            "This fits a role as an inline policy, but is too long for one managed policy. "
            "For two that fit, run it with --role member and with --role ops.",
            file=sys.stderr,
        )
    return Exit.DONE

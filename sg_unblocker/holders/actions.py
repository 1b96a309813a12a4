"""The IAM actions that finding and editing holders takes."""

from collections.abc import Iterable

from sg_unblocker.holders.latent import SOURCES
from sg_unblocker.holders.table import KINDS, SCANS


def read_actions() -> list[str]:
    """Every kind is looked for, whichever of them may be edited."""
    of_scans = (action for scan in SCANS for action in scan.read_actions)
    of_sources = (action for source in SOURCES for action in source.actions)
    return sorted({"ec2:DescribeSecurityGroups", *of_scans, *of_sources})


def write_actions(kinds: Iterable[str]) -> list[str]:
    return sorted({action for kind in kinds for action in KINDS[kind].write_actions})

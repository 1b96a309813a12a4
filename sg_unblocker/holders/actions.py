"""The IAM actions that finding and editing holders takes."""

from collections.abc import Collection, Iterable

from sg_unblocker.holders import named
from sg_unblocker.holders.latent import SOURCES
from sg_unblocker.holders.table import KINDS, SCANS


def read_actions(skipped_sources: Collection[str] = ()) -> list[str]:
    """Every kind is looked for, whichever of them may be edited."""
    of_scans = (action for scan in SCANS for action in scan.read_actions)
    searched = (source for source in SOURCES if source.name not in skipped_sources)
    of_sources = (action for source in searched for action in source.actions)
    return sorted({"ec2:DescribeSecurityGroups", *named.ACTIONS, *of_scans, *of_sources})


def write_actions(kinds: Iterable[str]) -> list[str]:
    return sorted({action for kind in kinds for action in KINDS[kind].write_actions})

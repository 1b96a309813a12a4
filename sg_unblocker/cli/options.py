"""The arguments and options that several commands share."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from typer import Argument, Option


@dataclass(frozen=True)
class Where:
    config: Path | None
    profile: str | None
    region: str | None
    account: str | None


@dataclass(frozen=True)
class Selection:
    """Which groups, and on what terms."""

    groups: list[str]
    vpc: str | None
    every: bool
    keep_traffic: bool
    replace_with: str | None
    ignore_latent: bool
    allow_unchecked: bool


ConfigFile = Annotated[
    Path | None,
    Option(
        "--config",
        envvar="SG_UNBLOCKER_CONFIG",
        metavar="FILE",
        help="The policy file. Without one, the defaults apply.",
    ),
]
Profile = Annotated[str | None, Option(metavar="NAME", help="The AWS profile to use.")]
Region = Annotated[str | None, Option(metavar="NAME", help="The AWS region to work in.")]
Account = Annotated[
    str | None,
    Option(metavar="ID", help="Assume the policy's role in this account."),
]

Groups = Annotated[
    list[str] | None, Argument(metavar="GROUP", help="Ids, ARNs or names.", show_default=False)
]
Vpc = Annotated[str | None, Option(metavar="ID", help="Look for the groups in this VPC only.")]
Every = Annotated[bool, Option("--all", help="With --vpc: every group but the default one.")]
KeepTraffic = Annotated[
    bool, Option("--keep-traffic", help="Swap in a mirror of the group, so no traffic is lost.")
]
ReplaceWith = Annotated[
    str | None, Option(metavar="GROUP", help="Swap in this existing group instead.")
]
IgnoreLatent = Annotated[
    bool,
    Option("--ignore-latent", help="Go on although a launch template or the like names the group."),
]
AllowUnchecked = Annotated[
    bool,
    Option(
        "--allow-unchecked",
        help="Go on although a scan for latent references or VPC associations failed.",
    ),
]
Yes = Annotated[bool, Option("--yes", "-y", help="Do not ask for confirmation.")]
DryRun = Annotated[bool, Option("--dry-run", help="Show what would be done, and change nothing.")]
Timeout = Annotated[
    str | None,
    Option(
        metavar="DURATION",
        help="Stop waiting after this long, such as 10m, and exit 4. Run it again to resume. "
        "Default: policy.timeout.",
    ),
]

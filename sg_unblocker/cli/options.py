"""The arguments and options that several commands share."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal, Self

from typer import Argument, BadParameter, Option

from sg_unblocker.model.errors import UsageError
from sg_unblocker.model.network import ACCOUNT, REGION

# It is stored with each job.
LONGEST_REASON = 1000


def _reason(text: str) -> str:
    if len(text) > LONGEST_REASON:
        raise BadParameter(f"it has {len(text)} characters, and may have {LONGEST_REASON}")
    try:
        text.encode()
    except UnicodeEncodeError:
        raise BadParameter("it is not valid UTF-8") from None
    return text.strip()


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
Region = Annotated[list[str] | None, Option(metavar="NAME", help="The AWS region to work in.")]
Account = Annotated[
    list[str] | None,
    Option(metavar="ID", help="Assume the policy's role in this account."),
]
Debug = Annotated[bool, Option("--debug", help="Log each AWS call and each decision to stderr.")]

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
IfExists = Annotated[
    bool, Option("--if-exists", help="Take a group that is not in this account and region as gone.")
]
TakeOver = Annotated[
    bool,
    Option("--take-over", help="Finish a job that another store began, if that store is lost."),
]
DetachedEnis = Annotated[
    bool,
    Option(
        "--detached-enis",
        help="Also delete detached ENIs whose owner is not shown to be gone, if they have no "
        "Elastic IP.",
    ),
]
Yes = Annotated[bool, Option("--yes", "-y", help="Do not ask for confirmation.")]
DryRun = Annotated[bool, Option("--dry-run", help="Show what would be done, and change nothing.")]
Reason = Annotated[
    str,
    Option(
        metavar="TEXT",
        callback=_reason,
        show_default=False,
        help="Why, such as a change ticket. It is stored with the job.",
    ),
]
Save = Annotated[
    Path | None,
    Option(metavar="FILE", help="Write a saved plan, to be reviewed and then given to `apply`."),
]
Format = Annotated[Literal["text", "json"], Option(help="How to print the result.")]
Timeout = Annotated[
    str | None,
    Option(
        metavar="DURATION",
        help="Stop waiting after this long, such as 10m, and exit 4. Run it again to resume. "
        "Default: policy.timeout.",
    ),
]


@dataclass(frozen=True)
class Where:
    config: Path | None = None
    profile: str | None = None
    regions: tuple[str, ...] = ()
    accounts: tuple[str, ...] = ()

    @classmethod
    def given(
        cls,
        config: ConfigFile = None,
        profile: Profile = None,
        region: Region = None,
        account: Account = None,
    ) -> Self:
        regions, accounts = (tuple(dict.fromkeys(it or ())) for it in (region, account))
        for it in accounts:
            if not re.fullmatch(ACCOUNT, it):
                raise UsageError(f"--account {it!r} is not an account id of 12 digits")
        for it in regions:
            if not re.fullmatch(REGION, it):
                raise UsageError(f"--region {it!r} is not a region, such as us-east-1")
        return cls(config, profile, regions, accounts)

    @property
    def region(self) -> str | None:
        return _only("--region", self.regions)

    @property
    def account(self) -> str | None:
        return _only("--account", self.accounts)


def _only(option: str, values: tuple[str, ...]) -> str | None:
    if len(values) > 1:
        raise UsageError(f"{option} is given {len(values)} times, and this command takes one")
    return next(iter(values), None)


@dataclass(frozen=True)
class Selection:
    """Which groups, and on what terms."""

    groups: Groups = None
    vpc: Vpc = None
    every: Every = False
    keep_traffic: KeepTraffic = False
    replace_with: ReplaceWith = None
    ignore_latent: IgnoreLatent = False
    allow_unchecked: AllowUnchecked = False
    if_exists: IfExists = False
    take_over: TakeOver = False

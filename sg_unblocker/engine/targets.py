"""Turns the policy file's `targets` into accounts and regions."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cache

from sg_unblocker.aws.batching import in_parallel
from sg_unblocker.aws.errors import AwsError
from sg_unblocker.aws.reader import Json, Reader
from sg_unblocker.aws.session import Aws
from sg_unblocker.config.schema import Targets
from sg_unblocker.model.network import Target

ORGANIZATION_ACTIONS = (
    "organizations:ListAccounts",
    "organizations:ListAccountsForParent",
    "organizations:ListOrganizationalUnitsForParent",
)


@dataclass(frozen=True)
class FoundTargets:
    targets: tuple[Target, ...] = ()
    enforced: frozenset[str] = frozenset()  # Accounts; the others stay in dry run.
    unreachable: Mapping[str, str] = field(default_factory=dict)  # Accounts, each with the cause.


def find_targets(aws: Aws, wanted: Targets) -> FoundTargets:
    """Raises if the organisation cannot be read: half an `exclude` list would widen the scope."""
    home = Reader(aws, Target(aws.account, aws.region))
    unreachable: dict[str, str] = {}

    def listed(operation: str, path: str, **params: str) -> list[Json]:
        return home.every("organizations", operation, path, **params)

    @cache
    def members(name: str) -> frozenset[str]:
        if name.isdigit():
            return frozenset([name])
        units: list[Json] = []
        if name == "organization":
            accounts = listed("ListAccounts", "Accounts")
        else:
            accounts = listed("ListAccountsForParent", "Accounts", ParentId=name)
            units = listed("ListOrganizationalUnitsForParent", "OrganizationalUnits", ParentId=name)
        for account in accounts:
            if (state := account.get("State") or account.get("Status")) != "ACTIVE":
                unreachable[account["Id"]] = f"the account is {state}"
        return expand(unit["Id"] for unit in units) | {account["Id"] for account in accounts}

    def expand(names: Iterable[str]) -> frozenset[str]:
        return frozenset().union(*map(members, names))

    def regions(account: str) -> Iterable[str]:
        if "all" not in wanted.regions:
            return wanted.regions or [aws.region]
        try:
            enabled = Reader(aws, Target(account, aws.region)).get("ec2", "DescribeRegions")
        except AwsError as error:
            unreachable[account] = str(error)
            return []
        return [region["RegionName"] for region in enabled["Regions"]]

    accounts = expand(wanted.accounts or [aws.account]) - expand(wanted.exclude)
    enforced = accounts if "all" in wanted.enforce else accounts & expand(wanted.enforce)
    active = sorted(accounts - unreachable.keys())
    found = zip(active, in_parallel(regions, active, workers=16), strict=True)
    return FoundTargets(
        tuple(Target(account, region) for account, names in found for region in sorted(set(names))),
        enforced,
        {account: why for account, why in unreachable.items() if account in accounts},
    )

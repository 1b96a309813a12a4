"""The `policy` section: which groups may go, and how many."""

from collections.abc import Callable, Mapping
from typing import Annotated, Literal

from pydantic import AfterValidator, BeforeValidator, Field, field_validator

from sg_unblocker.config import LATENT_SOURCES
from sg_unblocker.config.patterns import matches, may_mean
from sg_unblocker.config.section import Section
from sg_unblocker.config.values import (
    Count,
    Duration,
    GroupRule,
    Several,
    TagRules,
    Text,
    VpcId,
    one_of,
)
from sg_unblocker.model.network import Group
from sg_unblocker.model.tags import PREFIX, Tags

PROTECT_TAG = f"{PREFIX}protect"


def _find_tag(
    tags: Tags, key: str, values: tuple[str, ...], match: Callable[[str, str], bool]
) -> str | None:
    for name, value in tags.items():
        if match(key, name) and any(match(pattern, value) for pattern in values):
            return f"{name}={value}"
    return None


class Include(Section):
    vpcs: Several[VpcId] = Field(
        default=(), description="Only groups in these VPCs may go. Empty means every VPC."
    )
    tags: TagRules = Field(
        default={}, description="Only groups with all of these tags may go. Empty means any group."
    )

    def excludes(self, group: Group) -> str | None:
        """The rule that leaves the group out, if any."""
        return self.leaves_out(group.vpc_id, group.tags)

    def leaves_out(self, vpc_id: str, tags: Tags) -> str | None:
        if self.vpcs and vpc_id not in self.vpcs:
            return f"policy.include.vpcs does not list {vpc_id}"
        for key, values in self.tags.items():
            if not _find_tag(tags, key, values, matches):
                return f"policy.include.tags requires {key}={' or '.join(values)}"
        return None


class Protect(Section):
    groups: Several[GroupRule] = Field(
        default=(), description="Groups that are never touched: ids, ARNs or name patterns."
    )
    vpcs: Several[VpcId] = Field(default=(), description="VPCs in which nothing is touched.")
    tags: TagRules = Field(
        default={},
        description="A group or holder with any of these tags is never touched. "
        f"`{PROTECT_TAG}` always stays in the list.",
    )

    @field_validator("tags")
    @classmethod
    def _keep_built_in_tag(
        cls, tags: Mapping[str, tuple[str, ...]]
    ) -> Mapping[str, tuple[str, ...]]:
        return {**tags, PROTECT_TAG: ("*",)}

    def covers_group(self, group: Group) -> str | None:
        """The rule that protects the group, if any."""
        # The console's Name column shows the Name tag, so people take that for the name.
        names = list(filter(None, (group.name, group.tags.get("Name"))))
        for rule in self.groups:
            by_name = not rule.startswith("sg-") and any(may_mean(rule, name) for name in names)
            if by_name or rule == group.id:
                return f"policy.protect.groups has {rule}"
        return self.covers(group.vpc_id, group.tags)

    def covers(self, vpc_id: str, tags: Tags) -> str | None:
        """The rule that protects a resource in this VPC and with these tags, if any."""
        if vpc_id in self.vpcs:
            return f"policy.protect.vpcs has {vpc_id}"
        for key, values in self.tags.items():
            if tag := _find_tag(tags, key, values, may_mean):
                return f"policy.protect.tags has {tag}"
        return None


class Limits(Section):
    holders_per_group: Count = Field(
        default=50, description="The daemon refuses a group with more holders."
    )
    groups_per_hour: Count = Field(
        default=100,
        description="The most jobs that the daemon starts in an hour, per account and region.",
    )
    rules_per_group: Count = Field(
        default=60, description="The account's quota of inbound or outbound rules per group."
    )


class Policy(Section):
    include: Include = Field(default_factory=Include)
    protect: Protect = Field(default_factory=Protect)
    latent_references: Annotated[
        Literal["block", "warn"], BeforeValidator(one_of("block", "warn"))
    ] = Field(
        default="block",
        description="`block` or `warn` when a launch template or the like names the group.",
    )
    skip_sources: Several[Annotated[Text, AfterValidator(one_of(*LATENT_SOURCES))]] = Field(
        default=(),
        description="The [sources](holders.md#latent-references) that are not searched, by name.",
    )
    leftover_enis: Annotated[
        Literal["delete", "keep"], BeforeValidator(one_of("delete", "keep"))
    ] = Field(default="delete", description="`delete` or `keep` detached ENIs whose owner is gone.")
    limits: Limits = Field(default_factory=Limits)
    timeout: Duration = Field(
        default=5400, gt=0, description="A job that makes no progress for this long is rolled back."
    )

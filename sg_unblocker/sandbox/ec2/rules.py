"""Adding, changing and revoking a group's rules."""

import re
from collections import Counter
from dataclasses import replace
from functools import partial

from sg_unblocker.sandbox.calls import AwsError, Call, Json
from sg_unblocker.sandbox.ec2 import lookup, permissions
from sg_unblocker.sandbox.ec2.records import Group, Peering, Permission, PrefixList, Rule
from sg_unblocker.sandbox.ec2.tags import requested_tags
from sg_unblocker.sandbox.flows import Probes
from sg_unblocker.sandbox.listing import describe
from sg_unblocker.sandbox.world import Region, handles

TEXT = re.compile(r"[a-zA-Z0-9 ._\-:/()#,@\[\]+=&;{}!$*]{0,255}")
"""What a name or a description may hold."""


def add(
    region: Region,
    group: Group,
    permission: Permission,
    description: str | None = None,
    tags: dict[str, str] | None = None,
) -> Rule:
    id = region.world.new_id("sgr")
    rule = Rule(
        id=id, group_id=group.id, permission=permission, description=description, tags=tags or {}
    )
    return _save(region, group, rule)


def _save(region: Region, group: Group, rule: Rule) -> Rule:
    permission = rule.permission
    if not TEXT.fullmatch(rule.description or ""):
        raise AwsError("InvalidParameterValue", "Invalid rule description")
    others = [other.permission for other in region[Rule].linked(group.id) if other.id != rule.id]
    if permission in others:
        message = f'the specified rule "peer: {permission.peer}, ALLOW" already exists'
        raise AwsError("InvalidPermission.Duplicate", message)
    _check_quota(region, group, [permission, *(p for p in others if p.egress == permission.egress)])
    if permission.peer_kind == "sg":
        rule = _with_peer(region, group, rule)
    region.world.part(Probes).notice(region, permission)
    return region.put(replace(rule, description=rule.description or None))


def _with_peer(region: Region, group: Group, rule: Rule) -> Rule:
    peer_id = rule.permission.peer
    for peering in region[Peering].linked(group.vpc_id):
        for vpc_id, account in peering.accounts.items():
            remote = region.world.region(account, region.name)[Group].get(peer_id)
            if remote and remote.vpc_id == vpc_id != group.vpc_id:
                return replace(rule, peer_owner=remote.owner, peer_vpc=vpc_id, peering=peering.id)
    peer = lookup.group(region, peer_id)
    if not lookup.usable_in(region, peer, group.vpc_id) and not lookup.usable_in(
        region, group, peer.vpc_id
    ):
        raise lookup.different_networks()
    return replace(rule, peer_owner=peer.owner, peer_vpc=None, peering=None)


def _check_quota(region: Region, group: Group, one_direction: list[Permission]) -> None:
    """IPv4 and IPv6 count apart. A group counts in both, a prefix list as its maximum size."""
    used: Counter[str] = Counter()
    for permission in one_direction:
        if permission.peer_kind == "pl":
            prefixes = region[PrefixList][permission.peer]
            used["ipv6" if prefixes.ipv6 else "ipv4"] += prefixes.max_entries
        else:
            used[permission.peer_kind] += 1
    limit = group.max_rules or region.world.quotas.rules_per_group
    if used["sg"] + max(used["ipv4"], used["ipv6"]) > limit:
        message = "The maximum number of rules per security group has been reached."
        raise AwsError("RulesPerSecurityGroupLimitExceeded", message)


def _by_id(region: Region, group: Group, id: str, egress: bool | None = None) -> Rule:
    rule = region[Rule].get(id)
    if not rule or rule.group_id != group.id or egress not in (None, rule.permission.egress):
        raise AwsError(Rule.missing, f"The security group rule ID '{id}' does not exist")
    return rule


def _by_permission(region: Region, group: Group, permission: Permission) -> Rule:
    for rule in region[Rule].linked(group.id):
        if rule.permission == permission:
            return rule
    message = "The specified rule does not exist in this security group."
    raise AwsError("InvalidPermission.NotFound", message)


@handles("ec2", "AuthorizeSecurityGroupIngress", "AuthorizeSecurityGroupEgress")
def authorize(region: Region, call: Call) -> Json:
    group = lookup.own_group(region, call["GroupId"])
    tags = requested_tags(call, "security-group-rule")
    added = [
        add(region, group, permission, entry.get("Description"), tags)
        for permission, entry in permissions.requested(call)
    ]
    rendered = [permissions.render_rule(region, rule) for rule in added]
    return {"Return": True, "SecurityGroupRules": rendered}


@handles("ec2", "RevokeSecurityGroupIngress", "RevokeSecurityGroupEgress")
def revoke(region: Region, call: Call) -> Json:
    group = lookup.own_group(region, call["GroupId"])
    if ids := call.get("SecurityGroupRuleIds"):
        if call.get("IpPermissions"):
            raise AwsError("InvalidParameterCombination", "Give rule ids or permissions, not both")
        rules = [_by_id(region, group, id, call.action.endswith("Egress")) for id in ids]
    else:
        rules = [_by_permission(region, group, each) for each, _ in permissions.requested(call)]
    for rule in rules:
        region.remove(rule)
    return {"Return": True, "RevokedSecurityGroupRules": list(map(permissions.summary, rules))}


@handles("ec2", "ModifySecurityGroupRules")
def modify(region: Region, call: Call) -> Json:
    group = lookup.own_group(region, call["GroupId"])
    for update in call["SecurityGroupRules"]:
        rule = _by_id(region, group, update["SecurityGroupRuleId"])
        wanted = update.get("SecurityGroupRule", {})
        peers = [wanted[key] for _, _, key in permissions.PEER_FIELDS.values() if key in wanted]
        if len(peers) != 1:
            raise AwsError("InvalidParameterValue", "A rule must have exactly one peer")
        permission = permissions.permission(rule.permission.egress, wanted, peers[0])
        permissions.of_kind(rule.permission.peer_kind, permission)
        # The call replaces the rule: a description that is not sent again is lost.
        changed = replace(rule, permission=permission, description=wanted.get("Description"))
        _save(region, group, changed)
    return {"Return": True}


@handles(
    "ec2", "UpdateSecurityGroupRuleDescriptionsIngress", "UpdateSecurityGroupRuleDescriptionsEgress"
)
def update_descriptions(region: Region, call: Call) -> Json:
    group = lookup.own_group(region, call["GroupId"])
    if entries := call.get("SecurityGroupRuleDescriptions"):
        updates = [(_by_id(region, group, e["SecurityGroupRuleId"]), e) for e in entries]
    else:
        updates = [(_by_permission(region, group, p), e) for p, e in permissions.requested(call)]
    for rule, entry in updates:
        _save(region, group, replace(rule, description=entry.get("Description")))
    return {"Return": True}


@handles("ec2", "DescribeSecurityGroupRules")
def describe_rules(region: Region, call: Call) -> Json:
    return describe(
        region,
        call,
        Rule,
        key="SecurityGroupRules",
        ids="SecurityGroupRuleIds",
        render=partial(permissions.render_rule, region),
        filters={"group-id": lambda r: r.group_id, "security-group-rule-id": lambda r: r.id},
        indexed=("security-group-rule-id", "group-id"),
    )

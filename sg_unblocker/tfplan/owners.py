"""Which of a plan's resources manage a holder that AWS shows."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from sg_unblocker.model.holder import Holder, HolderState
from sg_unblocker.model.index import index
from sg_unblocker.model.network import Association, Rule, Target
from sg_unblocker.tfplan.change import DEFAULT_GROUP, GROUP, NEW_GROUP, Change, text
from sg_unblocker.tfplan.rules import EXCLUSIVE_RULES, RULE_TYPES, key_of, rules_before

# By holder kind: each resource type, and its attribute that has the holder's id or an alias.
BY_ID: Mapping[str, Mapping[str, str]] = {
    "network-interface": {
        "aws_network_interface": "id",
        "aws_instance": "id",
        "aws_spot_instance_request": "spot_instance_id",
        "aws_fsx_lustre_file_system": "id",
        "aws_fsx_ontap_file_system": "id",
        "aws_fsx_openzfs_file_system": "id",
        "aws_fsx_windows_file_system": "id",
    },
    "vpc-endpoint": {"aws_vpc_endpoint": "id"},
    "lambda": {"aws_lambda_function": "function_name"},
    "lambda-version": {"aws_lambda_function": "function_name"},
    "lambda-event-source": {"aws_lambda_event_source_mapping": "uuid"},
    "load-balancer": {"aws_lb": "arn", "aws_alb": "arn"},
    "classic-load-balancer": {"aws_elb": "name"},
    "rds-instance": {"aws_db_instance": "identifier"},
    "rds-cluster": {
        "aws_rds_cluster": "cluster_identifier",
        "aws_docdb_cluster": "cluster_identifier",
        "aws_neptune_cluster": "cluster_identifier",
    },
    "rds-proxy": {"aws_db_proxy": "name"},
    "rds-proxy-endpoint": {"aws_db_proxy_endpoint": "db_proxy_endpoint_name"},
    "elasticache-cluster": {"aws_elasticache_cluster": "cluster_id"},
    "elasticache-replication-group": {"aws_elasticache_replication_group": "id"},
    "elasticache-serverless": {"aws_elasticache_serverless_cache": "name"},
    "memorydb": {"aws_memorydb_cluster": "name"},
    "dax": {"aws_dax_cluster": "cluster_name"},
    "redshift": {"aws_redshift_cluster": "cluster_identifier"},
    "redshift-endpoint": {"aws_redshift_endpoint_access": "endpoint_name"},
    "redshift-serverless": {"aws_redshiftserverless_workgroup": "workgroup_name"},
    "redshift-serverless-endpoint": {"aws_redshiftserverless_endpoint_access": "endpoint_name"},
    "opensearch": {
        "aws_opensearch_domain": "domain_name",
        "aws_elasticsearch_domain": "domain_name",
    },
    "efs-mount-target": {"aws_efs_mount_target": "id"},
    "dms": {"aws_dms_replication_instance": "replication_instance_arn"},
    "dms-serverless": {"aws_dms_replication_config": "arn"},
    "client-vpn": {"aws_ec2_client_vpn_endpoint": "id"},
    "instance-connect-endpoint": {"aws_ec2_instance_connect_endpoint": "id"},
    "ecs-service": {"aws_ecs_service": "name"},
    "eks-cluster": {"aws_eks_cluster": "name"},
    "mq-broker": {"aws_mq_broker": "id"},
    "resolver-endpoint": {"aws_route53_resolver_endpoint": "id"},
    "emr-cluster": {"aws_emr_cluster": "id"},
    "directory": {"aws_directory_service_directory": "id"},
    "firehose-stream": {"aws_kinesis_firehose_delivery_stream": "name"},
}

# These kinds' ENIs do not say which resource they are for, so any that names the group may be it.
BY_GROUP: Mapping[str, tuple[str, ...]] = {
    "ecs-task": ("aws_ecs_service", "aws_ecs_task_set"),
    "msk-cluster": ("aws_msk_cluster", "aws_msk_serverless_cluster"),
    "api-gateway-vpc-link": ("aws_apigatewayv2_vpc_link",),
    "app-runner-connector": ("aws_apprunner_vpc_connector",),
    "sagemaker": ("aws_sagemaker_domain", "aws_sagemaker_notebook_instance"),
    "mwaa-environment": ("aws_mwaa_environment",),
    "quicksight-connection": ("aws_quicksight_vpc_connection",),
    "codeconnections-host": ("aws_codeconnections_host", "aws_codestarconnections_host"),
    "managed-endpoint": ("aws_opensearchserverless_vpc_endpoint", "aws_opensearch_vpc_endpoint"),
}

# What launches holders of its own, by the tag that it puts on them.
BY_TAG: Mapping[str, tuple[str, str]] = {
    "aws:autoscaling:groupName": ("aws_autoscaling_group", "name"),
    "eks:nodegroup-name": ("aws_eks_node_group", "node_group_name"),
    "elasticbeanstalk:environment-id": ("aws_elastic_beanstalk_environment", "id"),
    "aws:ec2spot:fleet-request-id": ("aws_spot_fleet_request", "id"),
    "aws:ec2:fleet-id": ("aws_ec2_fleet", "id"),
    "aws:cloudformation:stack-id": ("aws_cloudformation_stack", "id"),
}

# Resources that put one group on one holder, and their attribute that has the holder's id.
ATTACHMENTS: Mapping[str, str] = {
    "aws_network_interface_sg_attachment": "network_interface_id",
    "aws_vpc_endpoint_security_group_association": "vpc_endpoint_id",
}
VPC_ASSOCIATION = "aws_vpc_security_group_vpc_association"

CANARY = "aws_synthetics_canary"


@dataclass(frozen=True)
class Made:
    """Holders that a service makes for a resource, and that look like anyone's."""

    kinds: tuple[str, ...]
    id_prefix: str = ""
    tag: str = ""

    def matches(self, holder: Holder) -> bool:
        tagged = not self.tag or self.tag in holder.tags
        return holder.kind in self.kinds and holder.id.startswith(self.id_prefix) and tagged


_ENDPOINTS = (Made(("vpc-endpoint", "managed-endpoint")),)
MAKES: Mapping[str, tuple[Made, ...]] = {
    CANARY: (Made(("lambda", "lambda-version"), id_prefix="cwsyn-"),),
    "aws_batch_compute_environment": (
        Made(("ecs-task",)),
        Made(("network-interface",), tag="aws:autoscaling:groupName"),
    ),
    "aws_sagemaker_model": (Made(("sagemaker",)),),
    "aws_sagemaker_user_profile": (Made(("sagemaker",)),),
    "aws_datasync_agent": _ENDPOINTS,
    "aws_docdbelastic_cluster": _ENDPOINTS,
    "aws_elasticsearch_vpc_endpoint": _ENDPOINTS,
    "aws_msk_vpc_connection": _ENDPOINTS,
    "aws_osis_pipeline": _ENDPOINTS,
    "aws_transfer_server": _ENDPOINTS,
    "aws_transfer_web_app": _ENDPOINTS,
}

# These name a group, but are never behind an ENI whose owner we cannot tell: they have no ENIs,
# or theirs are matched by the tables above.
ACCOUNTED_FOR = frozenset(
    {GROUP, DEFAULT_GROUP, EXCLUSIVE_RULES, VPC_ASSOCIATION, CANARY, *RULE_TYPES, *ATTACHMENTS}
    | {"aws_launch_template", "aws_launch_configuration", "aws_db_option_group"}
    | {"aws_cloudwatch_event_target", "aws_scheduler_schedule"}
).union(*BY_ID.values(), *BY_GROUP.values(), (type_ for type_, _ in BY_TAG.values()))


def is_secondary_eni(holder: Holder, owner: Change) -> bool:
    return text(owner.before, "primary_network_interface_id") not in ("", holder.id)


class Owners:
    def __init__(self, changes: Sequence[Change]) -> None:
        new = (change for change in changes if change.type in ATTACHMENTS and change.creates)
        self._new_attachments = index(new, lambda it: [text(it.after, ATTACHMENTS[it.type])])
        existing = [change for change in changes if change.before]
        self._by_type = index(existing, lambda change: [change.type])
        self._by_group = index(existing, lambda change: change.groups_before)
        self._by_value: dict[tuple[str, str], dict[str, list[Change]]] = {}

    def naming(self, group_id: str, *types: str) -> list[Change]:
        """Those that name the group now: of these types, or with none given, of any."""
        found = self._by_group.get(group_id, [])
        return [change for change in found if not types or change.type in types]

    def of_group(self, group_id: str) -> list[Change]:
        return [*self._with(GROUP, "id", group_id), *self._with(DEFAULT_GROUP, "id", group_id)]

    def of_holder(self, holder: Holder, group_id: str, target: Target) -> list[Change]:
        found = list(self._of_holder(holder, group_id))
        if any(change.type == "aws_network_interface" for change in found):
            # An ENI that is a resource of its own outlives its instance.
            found = [c for c in found if not (c.type == "aws_instance" and c.destroys)]
        # Names repeat across regions and accounts.
        return [change for change in dict.fromkeys(found) if change.may_be_in(target)]

    def presumed_of(self, holder: Holder, group_id: str, target: Target) -> list[Change]:
        """For a holder that `of_holder` cannot place: what names the group and may have made it."""
        if holder.state is HolderState.LEFTOVER or holder.kind == "foreign-eni":
            return []
        unplaced = holder.kind not in BY_ID and holder.kind not in BY_GROUP

        def may_have_made(change: Change) -> bool:
            made = any(each.matches(holder) for each in MAKES.get(change.type, ()))
            return made or (unplaced and change.type not in ACCOUNTED_FOR)

        return [c for c in self.naming(group_id) if may_have_made(c) and c.may_be_in(target)]

    def attachments_of(self, holder: Holder) -> list[Change]:
        return [c for type_, key in ATTACHMENTS.items() for c in self._with(type_, key, holder.id)]

    def to_be_attached(self, holder: Holder) -> set[str]:
        """The groups that new attachments put on it."""
        new = self._new_attachments.get(holder.id, ())
        return {text(change.after, "security_group_id") or NEW_GROUP for change in new}

    def of_rule(self, rule: Rule) -> list[Change]:
        """The rule's own resource, if it has one, and then its group's."""
        own = (c for c in self.naming(rule.peer, *RULE_TYPES) if key_of(rule) in rules_before(c))
        return [*own, *self.of_group(rule.group_id)]

    def of_association(self, association: Association) -> list[Change]:
        found = self.naming(association.group_id, VPC_ASSOCIATION)
        return [change for change in found if text(change.before, "vpc_id") == association.vpc_id]

    def _of_holder(self, holder: Holder, group_id: str) -> Iterator[Change]:
        yield from (c for c in self.attachments_of(holder) if group_id in c.groups_before)
        for type_, key in BY_ID.get(holder.kind, {}).items():
            for name in (holder.id, *holder.aliases):
                yield from self._with(type_, key, name)
        if holder.kind in BY_GROUP:
            yield from self.naming(group_id, *BY_GROUP[holder.kind])
        for tag, (type_, key) in BY_TAG.items():
            if tag in holder.tags:
                yield from self._with(type_, key, holder.tags[tag])

    def _with(self, type_: str, key: str, value: str) -> list[Change]:
        if (type_, key) not in self._by_value:
            of_type = self._by_type.get(type_, ())
            self._by_value[type_, key] = index(of_type, lambda change: [text(change.before, key)])
        return self._by_value[type_, key].get(value, []) if value else []

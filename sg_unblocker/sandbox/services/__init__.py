"""The services, beyond EC2 and Lambda, whose resources hold or name a group.

    db = services.create(net, "rds-instance", "orders", [web], status="stopped")
    job = services.refer(net, "codebuild-project", "build", [web])

`TYPES` has what `create` makes, and `REFERRERS` what `refer` makes. Both return the id that
`net.groups_of` and `aws.state()` know. Importing a module registers its handlers.
"""

from sg_unblocker.sandbox.services import (
    balancers,
    caches,
    configurations,
    databases,
    endpoints,
    fleets,
    storage,
    tasks,
    warehouses,
)
from sg_unblocker.sandbox.services.referrers import (
    REFERRERS,
    auto_scaling_group,
    event_target,
    refer,
)
from sg_unblocker.sandbox.services.resources import TYPES, create, delete, enis_of, set_status

# Answered here alone. What moto made in one of them would be in no VPC and in no listing.
NAMES = frozenset(
    {
        "appstream",
        "autoscaling",
        "batch",
        "bedrock-agentcore-control",
        "cloudhsmv2",
        "codebuild",
        "datasync",
        "dax",
        "dms",
        "drs",
        "ds",
        "ecs",
        "efs",
        "eks",
        "elasticache",
        "elb",
        "elbv2",
        "emr",
        "emr-serverless",
        "fsx",
        "glue",
        "imagebuilder",
        "kafka",
        "kafkaconnect",
        "memorydb",
        "mgn",
        "mq",
        "opensearch",
        "pipes",
        "rds",
        "redshift",
        "redshift-serverless",
        "route53resolver",
        "sagemaker",
        "scheduler",
        "synthetics",
        "workspaces",
    }
)

__all__ = [
    "NAMES",
    "REFERRERS",
    "TYPES",
    "auto_scaling_group",
    "balancers",
    "caches",
    "configurations",
    "create",
    "databases",
    "delete",
    "endpoints",
    "enis_of",
    "event_target",
    "fleets",
    "refer",
    "set_status",
    "storage",
    "tasks",
    "warehouses",
]

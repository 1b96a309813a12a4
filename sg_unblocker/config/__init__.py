"""The policy file: its schema, how it is read, and what its rules match."""

# The kinds of holder that can be edited, as `daemon.holders` names them.
HOLDER_KINDS = (
    "network-interface",
    "vpc-endpoint",
    "lambda",
    "load-balancer",
    "classic-load-balancer",
    "rds-instance",
    "rds-cluster",
    "rds-proxy",
    "elasticache-cluster",
    "elasticache-replication-group",
    "elasticache-serverless",
    "memorydb",
    "dax",
    "redshift",
    "redshift-serverless",
    "opensearch",
    "efs-mount-target",
    "dms",
    "client-vpn",
    "instance-connect-endpoint",
)

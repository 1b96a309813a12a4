"""Where a reference to a group can hide from us. docs/holders.md prints this list."""

from collections.abc import Iterator, Sequence

# Services that can keep a group in their configuration, by botocore's name for each. We see
# their resources only while those have an ENI.
SERVICES = {
    "agent-registry-control": "Agent Registry",
    "amp": "Managed Prometheus scrapers",
    "amplifygen3": "Amplify network connectors",
    "apigatewayv2": "API Gateway VPC links",
    "apprunner": "App Runner",
    "bedrock": "Bedrock Marketplace endpoints",
    "bedrock-agentcore-control": "Bedrock AgentCore",
    "codeconnections": "CodeConnections hosts",
    "comprehend": "Comprehend flywheels",
    "continuum": "Continuum",
    "datazone": "DataZone",
    "deadline": "Deadline Cloud",
    "devicefarm": "Device Farm",
    "dms": "DMS serverless replications and instance profiles",
    "docdb-elastic": "DocumentDB elastic clusters",
    "ds": "Directory Service",
    "elb-proxy": "ELB proxies",
    "emr-containers": "EMR on EKS",
    "evs": "Elastic VMware Service",
    "firehose": "Firehose",
    "grafana": "Managed Grafana",
    "groundstation": "Ground Station",
    "inspector2": "Inspector code security",
    "iot": "IoT rule destinations",
    "kafkaconnect": "MSK Connect",
    "kendra": "Kendra",
    "kinesisanalyticsv2": "Managed Service for Apache Flink",
    "lambda-core": "Lambda network connectors",
    "license-manager-user-subscriptions": "License Manager user subscriptions",
    "m2": "Mainframe Modernization",
    "mediaconnect": "MediaConnect",
    "medialive": "MediaLive",
    "mq": "MQ",
    "mwaa": "MWAA",
    "mwaa-serverless": "MWAA Serverless",
    "omics": "HealthOmics",
    "opensearchserverless": "OpenSearch Serverless",
    "osis": "OpenSearch Ingestion",
    "pca-connector-ad": "Private CA Connector for Active Directory",
    "pcs": "Parallel Computing Service",
    "qbusiness": "Q Business",
    "quicksight": "QuickSight",
    "route53": "Route 53 health check sources",
    "route53resolver": "Route 53 Resolver",
    "rtbfabric": "RTB Fabric",
    "s3files": "S3 Files",
    "s3outposts": "S3 on Outposts",
    "securityagent": "Security Agent",
    "timestream-influxdb": "Timestream for InfluxDB",
    "vpc-lattice": "VPC Lattice",
    "workspaces-web": "WorkSpaces Secure Browser",
}


def not_searched(skipped: Sequence[str]) -> Iterator[str]:
    others = f"idle resources of {len(SERVICES)} more services"
    yield f"Not searched: free text, {others} (docs/holders.md)"
    if skipped:
        yield f"Skipped, as policy.skip_sources says: {', '.join(skipped)}"

"""What launches instances, containers, builds and desktops. Each source is a row."""

from sg_unblocker.holders.latent.source import row
from sg_unblocker.holders.reads import Path, Read, get

LAUNCH_GROUPS = "[SecurityGroups[].GroupId, NetworkInterfaces[].Groups[]][]"
MANAGED_INSTANCES = (
    "managedInstancesProvider.instanceLaunchTemplate.networkConfiguration.securityGroups"
)
EKS_CLUSTERS = Read("ListClusters", "clusters")


def _replication_templates(service: str) -> Path:
    return Path(
        service,
        Read("DescribeReplicationConfigurationTemplates", "items"),
        id="replicationConfigurationTemplateID",
        groups="replicationServersSecurityGroupsIDs",
    )


def _appstream(operation: str, items: str) -> Path:
    read = Read(operation, items)
    return Path("appstream", read, id="Name", groups="VpcConfig.SecurityGroupIds")


ROWS = (
    row(
        "launch-configuration",
        Path(
            "autoscaling",
            Read("DescribeLaunchConfigurations", "LaunchConfigurations"),
            id="LaunchConfigurationName",
            groups="SecurityGroups",
        ),
        covers="Auto Scaling launch configurations",
        breaks="scaling out and replacing instances fail",
        way_out="move its Auto Scaling groups to a launch template, and delete it",
    ),
    row(
        "spot-fleet",
        Path(
            "ec2",
            Read(
                "DescribeSpotFleetRequests",
                "SpotFleetRequestConfigs"
                "[?contains(['submitted', 'active', 'modifying'], SpotFleetRequestState)]",
            ),
            id="SpotFleetRequestId",
            groups=f"SpotFleetRequestConfig.LaunchSpecifications[].{LAUNCH_GROUPS}",
        ),
        covers="The launch specifications of Spot Fleets that are not cancelled",
        breaks="it cannot replace an interrupted instance",
        way_out="request a fleet with other groups, and cancel this one",
    ),
    row(
        "spot-request",
        Path(
            "ec2",
            Read(
                "DescribeSpotInstanceRequests",
                "SpotInstanceRequests[?State == 'open'"
                " || (Type == 'persistent' && contains(['active', 'disabled'], State))]",
            ),
            id="SpotInstanceRequestId",
            groups=f"LaunchSpecification.{LAUNCH_GROUPS}",
        ),
        covers="Spot requests that are open or persistent",
        breaks="its next instance cannot be launched",
        way_out="make a request with other groups, and cancel this one",
    ),
    row(
        "image-builder",
        Path(
            "imagebuilder",
            Read("ListInfrastructureConfigurations", "infrastructureConfigurationSummaryList"),
            get(
                "GetInfrastructureConfiguration",
                "[infrastructureConfiguration]",
                infrastructureConfigurationArn="arn",
            ),
            id="name",
            groups="securityGroupIds",
        ),
        covers="EC2 Image Builder's infrastructure configurations",
        breaks="the next image build fails",
        way_out="give it other groups (aws imagebuilder update-infrastructure-configuration)",
    ),
    row(
        "ecs-capacity-provider",
        Path(
            "ecs",
            Read("ListClusters", "clusterArns"),
            Read(
                "DescribeCapacityProviders",
                "capacityProviders[?status != 'INACTIVE']",
                {"cluster": "@"},
                pages="nextToken",
            ),
            id="name",
            groups=MANAGED_INSTANCES,
        ),
        covers="The capacity providers of ECS Managed Instances",
        breaks="it cannot launch instances, so tasks do not start",
        way_out="give it other groups (aws ecs update-capacity-provider)",
    ),
    row(
        "eks-cluster",
        Path(
            "eks",
            EKS_CLUSTERS,
            get("DescribeCluster", "[cluster][?status != 'DELETING']", name="@"),
            id="name",
            groups="resourcesVpcConfig.[securityGroupIds, clusterSecurityGroupId]",
        ),
        covers="The VPC configuration of EKS clusters",
        breaks="the cluster cannot be upgraded, nor its control plane replaced",
        way_out="give it other groups (aws eks update-cluster-config), or delete the cluster",
    ),
    row(
        "eks-node-group",
        Path(
            "eks",
            EKS_CLUSTERS,
            Read("ListNodegroups", "nodegroups", {"clusterName": "@"}),
            get("DescribeNodegroup", "[nodegroup][?status != 'DELETING']", nodegroupName="@"),
            id="nodegroupName",
            name="clusterName",
            groups="[remoteAccess.sourceSecurityGroups, resources.remoteAccessSecurityGroup]",
        ),
        covers="The remote access settings of EKS managed node groups",
        breaks="the node group degrades, and cannot be updated",
        way_out="replace the node group with one that names other groups",
    ),
    row(
        "lambda-capacity-provider",
        Path(
            "lambda",
            Read("ListCapacityProviders", "CapacityProviders[?State != 'Deleting']"),
            id="CapacityProviderArn",
            groups="VpcConfig.SecurityGroupIds",
        ),
        covers="The capacity providers of Lambda Managed Instances",
        breaks="it cannot launch instances for its functions",
        way_out="move its functions to a capacity provider with other groups, and delete it",
    ),
    row(
        "batch-environment",
        Path(
            "batch",
            Read("DescribeComputeEnvironments", "computeEnvironments[?status != 'DELETED']"),
            id="computeEnvironmentName",
            groups=f"computeResources.[securityGroupIds, {MANAGED_INSTANCES}]",
        ),
        covers="Batch compute environments",
        breaks="it turns invalid, and its jobs never start",
        way_out="give it other groups (aws batch update-compute-environment)",
    ),
    row(
        "codebuild-fleet",
        Path(
            "codebuild",
            Read("ListFleets", "fleets", pages="nextToken"),
            get("BatchGetFleets", "fleets", names="[@]"),
            id="name",
            groups="vpcConfig.securityGroupIds",
        ),
        covers="CodeBuild fleets of reserved capacity",
        breaks="it cannot replace or add instances",
        way_out="give it other groups (aws codebuild update-fleet --vpc-config)",
    ),
    row(
        "pipe",
        Path(
            "pipes",
            Read("ListPipes", "Pipes"),
            get("DescribePipe", Name="Name"),
            id="Name",
            groups="[SourceParameters.SelfManagedKafkaParameters.Vpc.SecurityGroup,"
            " TargetParameters.EcsTaskParameters"
            ".NetworkConfiguration.awsvpcConfiguration.SecurityGroups]",
        ),
        covers="EventBridge pipes that run an ECS task or read self-managed Kafka",
        breaks="its task never starts, or it cannot poll its source",
        way_out="give it other groups (aws pipes update-pipe)",
    ),
    row(
        "synthetics-canary",
        Path(
            "synthetics",
            Read("DescribeCanaries", "Canaries", pages="NextToken"),
            id="Name",
            groups="VpcConfig.SecurityGroupIds",
        ),
        covers="CloudWatch Synthetics canaries",
        breaks="the canary cannot be updated, nor run after it has been idle",
        way_out="give it other groups (aws synthetics update-canary --vpc-config)",
    ),
    row(
        "drs-template",
        _replication_templates("drs"),
        covers="The replication templates of Elastic Disaster Recovery",
        breaks="replication servers cannot be launched, so replication stalls",
        way_out="give it other groups (aws drs update-replication-configuration-template)",
    ),
    row(
        "mgn-template",
        _replication_templates("mgn"),
        covers="The replication templates of Application Migration Service",
        breaks="replication servers cannot be launched, so replication stalls",
        way_out="give it other groups (aws mgn update-replication-configuration-template)",
    ),
    row(
        "appstream",
        _appstream("DescribeFleets", "Fleets"),
        _appstream("DescribeImageBuilders", "ImageBuilders"),
        covers="AppStream fleets and image builders, also stopped ones",
        breaks="it cannot start",
        way_out="give the fleet other groups (aws appstream update-fleet), or replace the builder",
    ),
    row(
        "workspaces-directory",
        Path(
            "workspaces",
            Read("DescribeWorkspaceDirectories", "Directories[?State != 'DEREGISTERED']"),
            id="DirectoryId",
            name="DirectoryName",
            groups="[WorkspaceSecurityGroupId, WorkspaceCreationProperties.CustomSecurityGroupId]",
        ),
        covers="The groups that a directory gives new WorkSpaces",
        breaks="creating and rebuilding WorkSpaces fail",
        way_out="give it another group (aws workspaces modify-workspace-creation-properties),"
        " or deregister it",
    ),
)

"""Databases, analytics and machine learning. Each source is a row."""

from sg_unblocker.holders.latent.source import Search, row
from sg_unblocker.holders.reads import Path, Read, get
from sg_unblocker.holders.services import rds

# SageMaker makes these for a domain's home directories, and its answers do not mention them.
NFS_GROUPS = ", ".join(
    f"join('', ['security-group-for-{direction}-nfs-', DomainId || ''])"
    for direction in ("inbound", "outbound")
)


def _datasync(scheme: str, operation: str, groups: str = "SecurityGroupArns") -> Path:
    listing = Read("ListLocations", f"Locations[?starts_with(LocationUri || '', '{scheme}')]")
    describe = get(operation, LocationArn="LocationArn")
    return Path("datasync", listing, describe, id="LocationArn", name="LocationUri", groups=groups)


def _no_database_eni(search: Search) -> bool:
    """With such an ENI, RDS is asked about holders, and that finds every cluster."""
    return not any(map(rds.of_database, search.enis()))


def _has_cloudhsm_group(search: Search) -> bool:
    return any(group.name.startswith("cloudhsm-") for group in search.groups)


ROWS = (
    row(
        "idle-rds-cluster",
        Path(
            "rds",
            Read("DescribeDBClusters", "DBClusters[?!DBClusterMembers && Status != 'deleting']"),
            id="DBClusterIdentifier",
            groups="VpcSecurityGroups[?Status != 'removing'].VpcSecurityGroupId",
        ),
        covers="Aurora, DocumentDB and Neptune clusters without instances",
        breaks="no instance can be added to it",
        way_out="give it other groups (aws rds modify-db-cluster --vpc-security-group-ids)",
        needed=_no_database_eni,
    ),
    row(
        "rds-option-group",
        Path(
            "rds",
            Read("DescribeOptionGroups", "OptionGroupsList"),
            id="OptionGroupName",
            groups="Options[].VpcSecurityGroupMemberships[].VpcSecurityGroupId",
        ),
        covers="RDS options that open a port of their own, such as OEM and memcached",
        breaks="the option cannot be applied to an instance",
        way_out="give the option other groups (aws rds add-option-to-option-group)",
    ),
    row(
        "msk-cluster",
        Path(
            "kafka",
            Read("ListClustersV2", "ClusterInfoList[?State != 'DELETING']"),
            id="ClusterArn",
            groups="[Provisioned.BrokerNodeGroupInfo.SecurityGroups,"
            " Serverless.VpcConfigs[].SecurityGroupIds[]]",
        ),
        covers="The groups that MSK clusters were created with, whatever their ENIs have now",
        breaks="brokers cannot be added",
        way_out="move to a new cluster with other groups",
    ),
    row(
        "emr-serverless",
        Path(
            "emr-serverless",
            Read("ListApplications", "applications[?state != 'TERMINATED']"),
            get("GetApplication", "[application]", applicationId="id"),
            id="applicationId",
            name="name",
            groups="networkConfiguration.securityGroupIds",
        ),
        covers="EMR Serverless applications",
        breaks="it cannot start, so its jobs fail",
        way_out="stop it and give it other groups (aws emr-serverless update-application)",
    ),
    row(
        "emr-studio",
        Path(
            "emr",
            Read("ListStudios", "Studios"),
            get("DescribeStudio", "[Studio]", StudioId="StudioId"),
            id="StudioId",
            name="Name",
            groups="[WorkspaceSecurityGroupId, EngineSecurityGroupId]",
        ),
        covers="The workspace and engine groups of EMR Studios",
        breaks="its workspaces cannot start or attach to a cluster",
        way_out="replace the Studio with one that has other groups",
    ),
    row(
        "sagemaker-domain",
        Path(
            "sagemaker",
            Read("ListDomains", "Domains"),
            get("DescribeDomain", DomainId="DomainId"),
            id="DomainId",
            name="DomainName",
            groups="[DefaultUserSettings.SecurityGroups, DefaultSpaceSettings.SecurityGroups,"
            f" DomainSettings.SecurityGroupIds, SecurityGroupIdForDomainBoundary, {NFS_GROUPS}]",
        ),
        covers="SageMaker domains, and the groups that SageMaker made for them",
        breaks="its apps cannot start",
        way_out="give it other groups (aws sagemaker update-domain), or delete the domain",
    ),
    row(
        "sagemaker-user-profile",
        Path(
            "sagemaker",
            Read("ListUserProfiles", "UserProfiles"),
            get("DescribeUserProfile", DomainId="DomainId", UserProfileName="UserProfileName"),
            id="UserProfileName",
            name="DomainId",
            groups="UserSettings.SecurityGroups",
        ),
        covers="SageMaker user profiles",
        breaks="that user's apps cannot start",
        way_out="give it other groups (aws sagemaker update-user-profile)",
    ),
    row(
        "sagemaker-notebook",
        Path(
            "sagemaker",
            Read(
                "ListNotebookInstances", "NotebookInstances[?NotebookInstanceStatus != 'Deleting']"
            ),
            get("DescribeNotebookInstance", NotebookInstanceName="NotebookInstanceName"),
            id="NotebookInstanceName",
            groups="SecurityGroups",
        ),
        covers="SageMaker notebook instances, also stopped ones",
        breaks="it cannot start again",
        way_out="replace the notebook instance with one that has other groups",
    ),
    row(
        "sagemaker-model",
        Path(
            "sagemaker",
            Read("ListModels", "Models"),
            get("DescribeModel", ModelName="ModelName"),
            id="ModelName",
            groups="VpcConfig.SecurityGroupIds",
        ),
        covers="SageMaker models",
        breaks="its endpoints cannot scale out, and its transform jobs fail",
        way_out="replace the model with one that has other groups",
    ),
    row(
        "datasync-location",
        _datasync("efs", "DescribeLocationEfs", "Ec2Config.SecurityGroupArns"),
        _datasync("fsxl", "DescribeLocationFsxLustre"),
        _datasync("fsxn", "DescribeLocationFsxOntap"),
        _datasync("fsxw", "DescribeLocationFsxWindows"),
        _datasync("fsxz", "DescribeLocationFsxOpenZfs"),
        covers="DataSync locations on EFS and FSx",
        breaks="the tasks that use it fail",
        way_out="replace the location with one that has other groups",
    ),
    row(
        "cloudhsm-cluster",
        Path(
            "cloudhsmv2",
            Read("DescribeClusters", "Clusters[?State != 'DELETED']"),
            id="ClusterId",
            groups="SecurityGroup",
        ),
        covers="CloudHSM clusters, also without HSMs, if a group has the name that CloudHSM gives",
        breaks="no HSM can be added to it",
        way_out="delete the cluster",
        needed=_has_cloudhsm_group,
    ),
)

"""Groups that an AWS service or a Kubernetes controller looks after."""

import re

from sg_unblocker.model.network import Group

# A service creates these for itself, and puts them back or fails without them.
MANAGED_NAMES = {
    "EKS": re.compile(r"eks-cluster-sg-"),
    "EMR": re.compile(r"ElasticMapReduce-"),
    "GuardDuty": re.compile(r"GuardDutyManagedSecurityGroup-"),
    "CloudFront": re.compile(r"CloudFront-VPCOrigins-Service-SG"),
    "Directory Service": re.compile(r"d-[0-9a-f]{10}_(controllers|workspacesMembers)"),
    "Global Accelerator": re.compile(r"GlobalAccelerator$"),
    "SageMaker": re.compile(r"security-group-for-(in|out)bound-nfs-d-"),
    "CloudHSM": re.compile(r"cloudhsm-cluster-.+-sg$"),
    "Firewall Manager": re.compile(r"FMManagedSecurityGroup"),
}

# These need their groups even while they have no ENI, so a group is theirs until this source of
# latent references shows otherwise. Only Firewall Manager's administrator can see its policies.
SHOWN_GONE_BY = {
    "SageMaker": "sagemaker-domain",
    "CloudHSM": "cloudhsm-cluster",
    "Firewall Manager": "",
}

# A controller finds its group by one of these tags, and edits its rules or gives it to new nodes.
CONTROLLER_TAGS = (
    "kubernetes.io/cluster/",
    "KubernetesCluster",
    "aws:eks:cluster-name",
    "karpenter.sh/discovery",
    "elbv2.k8s.aws/",
    "ingress.k8s.aws/",
    "service.k8s.aws/",
    "ingress.eks.amazonaws.com/",
    "service.eks.amazonaws.com/",
    "sigs.k8s.io/cluster-api-provider-aws/",
)


def managing_service(group: Group) -> str | None:
    return next((name for name, start in MANAGED_NAMES.items() if start.match(group.name)), None)


def controller_tag(group: Group) -> str | None:
    return next((key for key in sorted(group.tags) if key.startswith(CONTROLLER_TAGS)), None)

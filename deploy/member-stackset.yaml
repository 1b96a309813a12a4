AWSTemplateFormatVersion: "2010-09-09"
Description: >-
  Lets sg-unblocker into this account, read-only unless asked, and forwards failed
  DeleteSecurityGroup calls to it. Deploy it as a StackSet to every target account and region.

Parameters:
  DaemonRoleArn:
    Type: String
    Description: The daemon's own role, in the ops account.
    AllowedPattern: '^arn:aws[a-z-]*:iam::\d{12}:role/[\w+=,.@/-]+$'
  OperatorRoleArn:
    Type: String
    Description: Optional. A role in the ops account from which people run doctor and restore.
    Default: ""
    AllowedPattern: '^(arn:aws[a-z-]*:iam::\d{12}:role/[\w+=,.@/-]+)?$'
  RoleRegion:
    Type: String
    Description: One of the StackSet's regions. Roles are global, so only its stack makes the role.
    AllowedPattern: '^[a-z]+(-[a-z]+)+-\d+$'
  Access:
    Type: String
    Description: What the role may change. Match it to daemon.holders in the accounts you enforce.
    Default: read-only
    AllowedValues: [read-only, default-holders, all-holders]
  RoleName:
    Type: String
    Description: The same as targets.role_name.
    Default: sg-unblocker
  ExternalId:
    Type: String
    Description: Optional. The same as targets.external_id.
    Default: ""
  EventBusArn:
    Type: String
    Description: The ops account's bus. Leave it empty if the daemon polls CloudTrail.
    Default: ""
    AllowedPattern: '^(arn:aws[a-z-]*:events:[a-z0-9-]+:\d{12}:event-bus/[\w./-]+)?$'
  PermissionsBoundaryName:
    Type: String
    Description: >-
      Optional. The name, or path/name, of a managed policy that each account has. It becomes the
      permissions boundary of every role that this template makes.
    Default: ""
    AllowedPattern: '^(([\w+=,.@-]+/)*[\w+=,.@-]{1,128})?$'
    ConstraintDescription: must be a policy's name or path/name, not its ARN, which differs in each account

Conditions:
  MakesRole: !Equals [!Ref RoleRegion, !Ref "AWS::Region"]
  Writes: !Not [!Equals [!Ref Access, read-only]]
  AllHolders: !Equals [!Ref Access, all-holders]
  HasOperator: !Not [!Equals [!Ref OperatorRoleArn, ""]]
  HasExternalId: !Not [!Equals [!Ref ExternalId, ""]]
  HasBoundary: !Not [!Equals [!Ref PermissionsBoundaryName, ""]]
  Forwards: !Not [!Equals [!Ref EventBusArn, ""]]

Resources:
  Role:
    Type: AWS::IAM::Role
    Condition: MakesRole
    Properties:
      RoleName: !Ref RoleName
      PermissionsBoundary: !If
        - HasBoundary
        - !Sub arn:${AWS::Partition}:iam::${AWS::AccountId}:policy/${PermissionsBoundaryName}
        - !Ref AWS::NoValue
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          # A role named as the principal would lose this trust if it were ever made again.
          - Effect: Allow
            Action: sts:AssumeRole
            Principal:
              AWS: !Select [4, !Split [":", !Ref DaemonRoleArn]]
            Condition:
              ArnEquals:
                aws:PrincipalArn:
                  - !Ref DaemonRoleArn
                  - !If [HasOperator, !Ref OperatorRoleArn, !Ref "AWS::NoValue"]
              StringEquals: !If
                - HasExternalId
                - sts:ExternalId: !Ref ExternalId
                - !Ref AWS::NoValue
      # Written by generate_iam.py, down to the next such line.
      Policies:
      - PolicyName: read
        PolicyDocument:
          Version: '2012-10-17'
          Statement:
          - Sid: Inspect
            Effect: Allow
            Action:
            - appstream:DescribeFleets
            - appstream:DescribeImageBuilders
            - autoscaling:DescribeAutoScalingGroups
            - autoscaling:DescribeLaunchConfigurations
            - batch:DescribeComputeEnvironments
            - bedrock-agentcore:GetAgentRuntime
            - bedrock-agentcore:GetBrowser
            - bedrock-agentcore:GetCodeInterpreter
            - bedrock-agentcore:ListAgentRuntimes
            - bedrock-agentcore:ListBrowsers
            - bedrock-agentcore:ListCodeInterpreters
            - cloudhsm:DescribeClusters
            - cloudtrail:LookupEvents
            - codebuild:BatchGetFleets
            - codebuild:BatchGetProjects
            - codebuild:ListFleets
            - codebuild:ListProjects
            - datasync:DescribeLocationEfs
            - datasync:DescribeLocationFsxLustre
            - datasync:DescribeLocationFsxOntap
            - datasync:DescribeLocationFsxOpenZfs
            - datasync:DescribeLocationFsxWindows
            - datasync:ListLocations
            - dax:DescribeClusters
            - dax:ListTags
            - dms:DescribeReplicationConfigs
            - dms:DescribeReplicationInstances
            - dms:ListInstanceProfiles
            - dms:ListTagsForResource
            - drs:DescribeReplicationConfigurationTemplates
            - ds:DescribeDirectories
            - ec2:DescribeClientVpnEndpoints
            - ec2:DescribeEgressOnlyInternetGateways
            - ec2:DescribeInstanceAttribute
            - ec2:DescribeInstanceConnectEndpoints
            - ec2:DescribeInstances
            - ec2:DescribeInternetGateways
            - ec2:DescribeLaunchTemplateVersions
            - ec2:DescribeManagedPrefixLists
            - ec2:DescribeNatGateways
            - ec2:DescribeNetworkAcls
            - ec2:DescribeNetworkInterfaceAttribute
            - ec2:DescribeNetworkInterfaces
            - ec2:DescribeRegions
            - ec2:DescribeRouteTables
            - ec2:DescribeSecurityGroupReferences
            - ec2:DescribeSecurityGroupRules
            - ec2:DescribeSecurityGroupVpcAssociations
            - ec2:DescribeSecurityGroups
            - ec2:DescribeSpotFleetRequests
            - ec2:DescribeSpotInstanceRequests
            - ec2:DescribeStaleSecurityGroups
            - ec2:DescribeSubnets
            - ec2:DescribeVpcEndpoints
            - ec2:DescribeVpcPeeringConnections
            - ec2:DescribeVpcs
            - ec2:DescribeVpnGateways
            - ec2:GetManagedPrefixListEntries
            - ecs:DescribeCapacityProviders
            - ecs:DescribeServices
            - ecs:ListClusters
            - ecs:ListServices
            - eks:DescribeCluster
            - eks:DescribeNodegroup
            - eks:ListClusters
            - eks:ListNodegroups
            - elasticache:DescribeCacheClusters
            - elasticache:DescribeReplicationGroups
            - elasticache:DescribeServerlessCaches
            - elasticache:ListTagsForResource
            - elasticfilesystem:DescribeFileSystems
            - elasticfilesystem:DescribeMountTargetSecurityGroups
            - elasticfilesystem:DescribeMountTargets
            - elasticloadbalancing:DescribeLoadBalancerAttributes
            - elasticloadbalancing:DescribeLoadBalancers
            - elasticloadbalancing:DescribeTags
            - elasticmapreduce:DescribeStudio
            - elasticmapreduce:ListStudios
            - emr-serverless:GetApplication
            - emr-serverless:ListApplications
            - es:DescribeDomains
            - es:ListDomainNames
            - es:ListTags
            - events:ListEventBuses
            - events:ListRules
            - events:ListTargetsByRule
            - fsx:DescribeFileSystems
            - glue:GetConnections
            - imagebuilder:GetInfrastructureConfiguration
            - imagebuilder:ListInfrastructureConfigurations
            - kafka:DescribeClusterV2
            - kafka:DescribeVpcConnection
            - kafka:ListClustersV2
            - kafkaconnect:ListConnectors
            - lambda:GetFunction
            - lambda:ListAliases
            - lambda:ListCapacityProviders
            - lambda:ListEventSourceMappings
            - lambda:ListFunctions
            - lambda:ListTags
            - memorydb:DescribeClusters
            - memorydb:ListTags
            - mgn:DescribeReplicationConfigurationTemplates
            - mq:DescribeBroker
            - mq:ListBrokers
            - pipes:DescribePipe
            - pipes:ListPipes
            - rds:DescribeDBClusters
            - rds:DescribeDBInstances
            - rds:DescribeDBProxies
            - rds:DescribeDBProxyEndpoints
            - rds:DescribeOptionGroups
            - rds:ListTagsForResource
            - redshift-serverless:ListEndpointAccess
            - redshift-serverless:ListTagsForResource
            - redshift-serverless:ListWorkgroups
            - redshift:DescribeClusters
            - redshift:DescribeEndpointAccess
            - route53resolver:ListResolverEndpoints
            - sagemaker:DescribeDomain
            - sagemaker:DescribeModel
            - sagemaker:DescribeNotebookInstance
            - sagemaker:DescribeUserProfile
            - sagemaker:ListDomains
            - sagemaker:ListModels
            - sagemaker:ListNotebookInstances
            - sagemaker:ListUserProfiles
            - scheduler:GetSchedule
            - scheduler:ListSchedules
            - synthetics:DescribeCanaries
            - workspaces:DescribeWorkspaceDirectories
            Resource:
            - '*'
      - Fn::If:
        - Writes
        - PolicyName: write
          PolicyDocument:
            Version: '2012-10-17'
            Statement:
            - Sid: FreeDeleteAndUndo
              Effect: Allow
              Action:
              - ec2:AssociateSecurityGroupVpc
              - ec2:AuthorizeSecurityGroupEgress
              - ec2:AuthorizeSecurityGroupIngress
              - ec2:CreateSecurityGroup
              - ec2:DeleteNetworkInterface
              - ec2:DeleteSecurityGroup
              - ec2:DisassociateSecurityGroupVpc
              - ec2:GetSecurityGroupsForVpc
              - ec2:ModifyNetworkInterfaceAttribute
              - ec2:ModifyVpcEndpoint
              - ec2:RevokeSecurityGroupEgress
              - ec2:RevokeSecurityGroupIngress
              - lambda:UpdateFunctionConfiguration
              Resource:
              - '*'
            - Sid: TagNewGroups
              Effect: Allow
              Action:
              - ec2:CreateTags
              Resource:
              - arn:*:ec2:*:*:security-group/*
              Condition:
                StringEquals:
                  ec2:CreateAction: CreateSecurityGroup
            - Sid: TagRules
              Effect: Allow
              Action:
              - ec2:CreateTags
              Resource:
              - arn:*:ec2:*:*:security-group-rule/*
            - Sid: MarkGroups
              Effect: Allow
              Action:
              - ec2:CreateTags
              - ec2:DeleteTags
              Resource:
              - arn:*:ec2:*:*:security-group/*
              Condition:
                ForAllValues:StringLike:
                  aws:TagKeys:
                  - sg-unblocker:batch
                  - sg-unblocker:store:*
                'Null':
                  aws:TagKeys: 'false'
        - Ref: AWS::NoValue
      - Fn::If:
        - AllHolders
        - PolicyName: more
          PolicyDocument:
            Version: '2012-10-17'
            Statement:
            - Sid: EditOtherHolders
              Effect: Allow
              Action:
              - dax:UpdateCluster
              - dms:ModifyReplicationInstance
              - ec2:ApplySecurityGroupsToClientVpnTargetNetwork
              - ec2:ModifyInstanceConnectEndpoint
              - elasticache:ModifyCacheCluster
              - elasticache:ModifyReplicationGroup
              - elasticache:ModifyServerlessCache
              - elasticfilesystem:ModifyMountTargetSecurityGroups
              - elasticloadbalancing:ApplySecurityGroupsToLoadBalancer
              - elasticloadbalancing:SetSecurityGroups
              - es:UpdateDomainConfig
              - memorydb:UpdateCluster
              - rds:ModifyDBCluster
              - rds:ModifyDBInstance
              - rds:ModifyDBProxy
              - redshift-serverless:UpdateWorkgroup
              - redshift:ModifyCluster
              Resource:
              - '*'
        - Ref: AWS::NoValue
      # End of what generate_iam.py writes.

  # One in each region, so that no stack waits for another.
  ForwarderRole:
    Type: AWS::IAM::Role
    Condition: Forwards
    Properties:
      PermissionsBoundary: !If
        - HasBoundary
        - !Sub arn:${AWS::Partition}:iam::${AWS::AccountId}:policy/${PermissionsBoundaryName}
        - !Ref AWS::NoValue
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: sts:AssumeRole
            Principal:
              Service: events.amazonaws.com
      Policies:
        - PolicyName: forward
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: events:PutEvents
                Resource: !Ref EventBusArn

  FailedDeletes:
    Type: AWS::Events::Rule
    Condition: Forwards
    Properties:
      Description: Tells sg-unblocker of deletes that failed because a group, subnet or VPC is in use.
      EventPattern:
        source: [aws.ec2]
        detail-type: [AWS API Call via CloudTrail]
        detail:
          eventName: [DeleteSecurityGroup, DeleteSubnet, DeleteVpc]
          errorCode: [Client.DependencyViolation, Client.InvalidGroup.InUse]
      Targets:
        - Id: ops-bus
          Arn: !Ref EventBusArn
          RoleArn: !GetAtt ForwarderRole.Arn

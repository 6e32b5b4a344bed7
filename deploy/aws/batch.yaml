AWSTemplateFormatVersion: "2010-09-09"
Description: Converts FITS images in an AWS bucket into a Zarr store on OSN, with AWS Batch on Spot

Parameters:
  Image:
    Type: String
    Description: The fits2zarr image, built for x86-64
  SourceBucket:
    Type: String
    Description: The bucket of FITS files, in this stack's region
  OsnEndpoint:
    Type: String
    AllowedPattern: https?://.+
    Description: Such as https://caltech1.osn.mghpcc.org
  OsnKeyArn:
    Type: String
    Description: The ARN of a secret whose JSON has access_key_id and secret_access_key
  Vpc:
    Type: AWS::EC2::VPC::Id
  Subnets:
    Type: List<AWS::EC2::Subnet::Id>
    Description: Subnets with a route to the internet
  MaxVcpus:
    Type: Number
    Default: 32
    MinValue: 2
    Description: Each task takes two. This also bounds the load on OSN

Resources:
  Logs:
    Type: AWS::Logs::LogGroup
    DeletionPolicy: Delete
    UpdateReplacePolicy: Delete
    Properties:
      RetentionInDays: 30

  # All that the program may do in AWS.
  JobRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - {Effect: Allow, Action: "sts:AssumeRole", Principal: {Service: ecs-tasks.amazonaws.com}}
      Policies:
        - PolicyName: read-source
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: s3:ListBucket
                Resource: !Sub arn:${AWS::Partition}:s3:::${SourceBucket}
              - Effect: Allow
                Action: s3:GetObject
                Resource: !Sub arn:${AWS::Partition}:s3:::${SourceBucket}/*

  # What starts the container: it pulls the image, opens the log and fetches the key.
  ExecutionRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - {Effect: Allow, Action: "sts:AssumeRole", Principal: {Service: ecs-tasks.amazonaws.com}}
      ManagedPolicyArns:
        - !Sub arn:${AWS::Partition}:iam::aws:policy/service-role/AmazonECSTaskExecutionRolePolicy
      Policies:
        - PolicyName: read-osn-key
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: secretsmanager:GetSecretValue
                Resource: !Ref OsnKeyArn

  HostRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - {Effect: Allow, Action: "sts:AssumeRole", Principal: {Service: ec2.amazonaws.com}}
      ManagedPolicyArns:
        - !Sub arn:${AWS::Partition}:iam::aws:policy/service-role/AmazonEC2ContainerServiceforEC2Role

  HostProfile:
    Type: AWS::IAM::InstanceProfile
    Properties:
      Roles: [!Ref HostRole]

  HostSecurityGroup:
    Type: AWS::EC2::SecurityGroup
    Properties:
      GroupDescription: No connections in
      VpcId: !Ref Vpc

  Hosts:
    Type: AWS::Batch::ComputeEnvironment
    Properties:
      Type: MANAGED
      ComputeResources:
        Type: SPOT
        AllocationStrategy: SPOT_PRICE_CAPACITY_OPTIMIZED
        InstanceTypes: [c6a, c6i, m6a, m6i]
        MinvCpus: 0
        MaxvCpus: !Ref MaxVcpus
        InstanceRole: !GetAtt HostProfile.Arn
        SecurityGroupIds: [!Ref HostSecurityGroup]
        Subnets: !Ref Subnets

  Queue:
    Type: AWS::Batch::JobQueue
    Properties:
      JobQueueName: !Ref AWS::StackName
      Priority: 1
      ComputeEnvironmentOrder:
        - {Order: 1, ComputeEnvironment: !Ref Hosts}

  Job:
    Type: AWS::Batch::JobDefinition
    Properties:
      JobDefinitionName: !Ref AWS::StackName
      Type: container
      RetryStrategy:
        Attempts: 6
        # The first match decides. With no match, Batch would retry.
        EvaluateOnExit:
          - {Action: RETRY, OnExitCode: "75"}
          - {Action: RETRY, OnStatusReason: "Host EC2*"}
          - {Action: RETRY, OnReason: "CannotPullContainerError*"}
          - {Action: EXIT, OnExitCode: "1"}
          - {Action: EXIT, OnReason: "*"}
      ContainerProperties:
        Image: !Ref Image
        Command: [convert, --plan, "Ref::plan", --task, "Ref::task"]
        ReadonlyRootFilesystem: true
        JobRoleArn: !GetAtt JobRole.Arn
        ExecutionRoleArn: !GetAtt ExecutionRole.Arn
        ResourceRequirements:
          - {Type: VCPU, Value: "2"}
          - {Type: MEMORY, Value: "2048"}
        Environment:
          - {Name: FITS2ZARR_LOG_FORMAT, Value: json}
          - {Name: FITS2ZARR_SRC_PROFILE, Value: task-role}
          - {Name: FITS2ZARR_SRC_REGION, Value: !Ref "AWS::Region"}
          - {Name: FITS2ZARR_DST_REGION, Value: us-east-1}
          - {Name: FITS2ZARR_DST_ENDPOINT_URL, Value: !Ref OsnEndpoint}
        Secrets:
          - {Name: AWS_ACCESS_KEY_ID, ValueFrom: !Sub "${OsnKeyArn}:access_key_id::"}
          - {Name: AWS_SECRET_ACCESS_KEY, ValueFrom: !Sub "${OsnKeyArn}:secret_access_key::"}
        LogConfiguration:
          LogDriver: awslogs
          Options:
            awslogs-group: !Ref Logs

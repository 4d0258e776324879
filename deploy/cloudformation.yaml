AWSTemplateFormatVersion: "2010-09-09"
Description: Sluicebox on Fargate, which turns a bucket's new objects into Kafka records and scales on its queue.

Parameters:
  Image:
    Type: String
    Description: The image built from deploy/Dockerfile, for x86-64.
  BucketName:
    Type: String
    AllowedPattern: "[a-z0-9][a-z0-9.-]{1,61}[a-z0-9]"
  CreateBucket:
    Type: String
    AllowedValues: ["true", "false"]
    Default: "true"
    Description: With false, the bucket exists in this account and region and has EventBridge notifications turned on.
  BucketKeyArn:
    Type: String
    Default: ""
    Description: The KMS key of the objects, if they are encrypted with one of yours.
  KafkaBrokers:
    Type: String
    Description: host:port, separated by commas.
  KafkaTopic:
    Type: String
    AllowedPattern: "[A-Za-z0-9._-]+"
    Description: It has to exist.
  MskClusterArn:
    Type: String
    Default: ""
    Description: The MSK cluster to sign in to with IAM. Without it, connections to Kafka are plain text.
  Subnets:
    Type: List<AWS::EC2::Subnet::Id>
    Description: Private subnets with routes to the brokers, S3, SQS, CloudWatch Logs and the image.
  SecurityGroups:
    Type: List<AWS::EC2::SecurityGroup::Id>
    Description: Groups that the brokers admit. Open port 9464 only to your monitoring.
  MinWorkers:
    Type: Number
    Default: 1
    MinValue: 1
  MaxWorkers:
    Type: Number
    Default: 20
    MinValue: 1
  Backlog:
    Type: Number
    Default: 50
    MinValue: 1
    Description: The fleet grows while more messages than this wait, and shrinks while no more do.
  AlarmTopicArn:
    Type: String
    Default: ""
    Description: An SNS topic to tell when the queue falls behind or messages are set aside.

Conditions:
  NewBucket: !Equals [!Ref CreateBucket, "true"]
  OldBucket: !Not [Condition: NewBucket]
  HasKey: !Not [!Equals [!Ref BucketKeyArn, ""]]
  OnMsk: !Not [!Equals [!Ref MskClusterArn, ""]]
  HasAlarmTopic: !Not [!Equals [!Ref AlarmTopicArn, ""]]

Resources:
  Bucket:
    Type: AWS::S3::Bucket
    Condition: NewBucket
    # S3 tries the queue when the notification is set.
    DependsOn: QueuePolicy
    DeletionPolicy: RetainExceptOnCreate
    UpdateReplacePolicy: Retain
    Properties:
      BucketName: !Ref BucketName
      # An object that is overwritten before it is read can then still be read.
      VersioningConfiguration: { Status: Enabled }
      NotificationConfiguration:
        QueueConfigurations:
          - { Event: "s3:ObjectCreated:*", Queue: !GetAtt Queue.Arn }
      LifecycleConfiguration:
        Rules:
          - Status: Enabled
            AbortIncompleteMultipartUpload: { DaysAfterInitiation: 7 }
            # Longer than either queue can name a version.
            NoncurrentVersionExpiration: { NoncurrentDays: 30 }

  ObjectCreatedRule:
    Type: AWS::Events::Rule
    Condition: OldBucket
    Properties:
      EventPattern:
        source: [aws.s3]
        detail-type: [Object Created]
        detail: { bucket: { name: [!Ref BucketName] } }
      Targets:
        - { Id: queue, Arn: !GetAtt Queue.Arn }

  Queue:
    Type: AWS::SQS::Queue
    DeletionPolicy: RetainExceptOnCreate
    UpdateReplacePolicy: Retain
    Properties:
      SqsManagedSseEnabled: true
      # Workers renew it, so it only says how soon a dead worker's messages return.
      VisibilityTimeout: 60
      # Ten days. A message keeps its age when it is set aside, so the other queue needs longer.
      MessageRetentionPeriod: 864000
      # Every drain and every crash costs the messages in hand one receive.
      RedrivePolicy: { deadLetterTargetArn: !GetAtt DeadLetterQueue.Arn, maxReceiveCount: 20 }

  DeadLetterQueue:
    Type: AWS::SQS::Queue
    DeletionPolicy: RetainExceptOnCreate
    UpdateReplacePolicy: Retain
    Properties:
      SqsManagedSseEnabled: true
      MessageRetentionPeriod: 1209600

  QueuePolicy:
    Type: AWS::SQS::QueuePolicy
    Properties:
      Queues: [!Ref Queue]
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - !If
            - NewBucket
            - Effect: Allow
              Principal: { Service: s3.amazonaws.com }
              Action: sqs:SendMessage
              Resource: !GetAtt Queue.Arn
              Condition:
                ArnEquals: { "aws:SourceArn": !Sub "arn:${AWS::Partition}:s3:::${BucketName}" }
                StringEquals: { "aws:SourceAccount": !Ref "AWS::AccountId" }
            - Effect: Allow
              Principal: { Service: events.amazonaws.com }
              Action: sqs:SendMessage
              Resource: !GetAtt Queue.Arn
              Condition:
                ArnEquals: { "aws:SourceArn": !GetAtt ObjectCreatedRule.Arn }

  WorkerRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Principal: { Service: ecs-tasks.amazonaws.com }
            Action: sts:AssumeRole
            Condition: { StringEquals: { "aws:SourceAccount": !Ref "AWS::AccountId" } }
      Policies:
        - PolicyName: ingest
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: [sqs:ReceiveMessage, sqs:DeleteMessage, sqs:ChangeMessageVisibility, sqs:GetQueueAttributes]
                Resource: !GetAtt Queue.Arn
              - Effect: Allow
                Action: [s3:GetObject, s3:GetObjectVersion]
                Resource: !Sub arn:${AWS::Partition}:s3:::${BucketName}/*
              # Without it, a missing object looks forbidden.
              - Effect: Allow
                Action: s3:ListBucket
                Resource: !Sub arn:${AWS::Partition}:s3:::${BucketName}
              - !If
                - HasKey
                - { Effect: Allow, Action: "kms:Decrypt", Resource: !Ref BucketKeyArn }
                - !Ref AWS::NoValue
        - !If
          - OnMsk
          - PolicyName: msk
            PolicyDocument:
              Version: "2012-10-17"
              Statement:
                - Effect: Allow
                  Action: [kafka-cluster:Connect, kafka-cluster:WriteDataIdempotently]
                  Resource: !Ref MskClusterArn
                - Effect: Allow
                  Action:
                    - kafka-cluster:DescribeTopic
                    - kafka-cluster:DescribeTopicDynamicConfiguration
                    - kafka-cluster:WriteData
                  Resource: !Sub
                    - ${Topics}/${KafkaTopic}
                    - Topics: !Join [":topic/", !Split [":cluster/", !Ref MskClusterArn]]
                - Effect: Allow
                  Action:
                    - kafka-cluster:CreateTopic
                    - kafka-cluster:DescribeTopic
                    - kafka-cluster:DescribeTopicDynamicConfiguration
                    - kafka-cluster:WriteData
                  Resource: !Sub
                    - ${Topics}/${KafkaTopic}.dead-letter
                    - Topics: !Join [":topic/", !Split [":cluster/", !Ref MskClusterArn]]
          - !Ref AWS::NoValue

  # Pulls the image and writes the log.
  LaunchRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - { Effect: Allow, Principal: { Service: ecs-tasks.amazonaws.com }, Action: "sts:AssumeRole" }
      ManagedPolicyArns:
        - !Sub arn:${AWS::Partition}:iam::aws:policy/service-role/AmazonECSTaskExecutionRolePolicy

  Logs:
    Type: AWS::Logs::LogGroup
    DeletionPolicy: Delete
    UpdateReplacePolicy: Retain
    Properties:
      RetentionInDays: 30

  Cluster:
    Type: AWS::ECS::Cluster

  Task:
    Type: AWS::ECS::TaskDefinition
    Properties:
      RequiresCompatibilities: [FARGATE]
      NetworkMode: awsvpc
      Cpu: "1024"
      # The least that Fargate gives one core.
      Memory: "2048"
      TaskRoleArn: !GetAtt WorkerRole.Arn
      ExecutionRoleArn: !GetAtt LaunchRole.Arn
      Volumes:
        - Name: scratch
      ContainerDefinitions:
        - Name: worker
          Image: !Ref Image
          EntryPoint: [/bin/sh, -c]
          Command: ["printenv PIPELINE > /scratch/pipeline.toml && exec sluicebox run /scratch/pipeline.toml"]
          Environment:
            - { Name: AWS_REGION, Value: !Ref "AWS::Region" }
            - { Name: BUCKET, Value: !Ref BucketName }
            - { Name: QUEUE_URL, Value: !Ref Queue }
            - { Name: KAFKA_BROKERS, Value: !Ref KafkaBrokers }
            - { Name: KAFKA_TOPIC, Value: !Ref KafkaTopic }
            - { Name: KAFKA_AUTH, Value: !If [OnMsk, aws-iam, none] }
            - Name: PIPELINE
              Value: |
                memory = "1GiB"
                drain_timeout = "110s"

                [kafka]
                brokers = "${KAFKA_BROKERS}"
                auth = "${KAFKA_AUTH}"

                [pipelines.ingest]
                source = { type = "sqs", queue = "${QUEUE_URL}", buckets = ["${BUCKET}"] }
                sink = { type = "kafka", topic = "${KAFKA_TOPIC}" }
          # The most that Fargate allows.
          StopTimeout: 120
          HealthCheck: { Command: [CMD, healthcheck] }
          PortMappings:
            - ContainerPort: 9464
          ReadonlyRootFilesystem: true
          MountPoints:
            - { SourceVolume: scratch, ContainerPath: /scratch }
          LogConfiguration:
            LogDriver: awslogs
            Options:
              awslogs-group: !Ref Logs
              awslogs-region: !Ref AWS::Region
              awslogs-stream-prefix: sluicebox
              mode: non-blocking

  Service:
    Type: AWS::ECS::Service
    Properties:
      Cluster: !Ref Cluster
      TaskDefinition: !Ref Task
      LaunchType: FARGATE
      DeploymentConfiguration:
        DeploymentCircuitBreaker: { Enable: true, Rollback: true }
      NetworkConfiguration:
        AwsvpcConfiguration: { Subnets: !Ref Subnets, SecurityGroups: !Ref SecurityGroups }

  FleetSize:
    Type: AWS::ApplicationAutoScaling::ScalableTarget
    Properties:
      ServiceNamespace: ecs
      ScalableDimension: ecs:service:DesiredCount
      ResourceId: !Sub service/${Cluster}/${Service.Name}
      MinCapacity: !Ref MinWorkers
      MaxCapacity: !Ref MaxWorkers

  Grow:
    Type: AWS::ApplicationAutoScaling::ScalingPolicy
    Properties:
      PolicyName: grow
      PolicyType: StepScaling
      ScalingTargetId: !Ref FleetSize
      StepScalingPolicyConfiguration:
        AdjustmentType: PercentChangeInCapacity
        MinAdjustmentMagnitude: 1
        Cooldown: 120
        StepAdjustments:
          - { MetricIntervalLowerBound: 0, ScalingAdjustment: 50 }

  Shrink:
    Type: AWS::ApplicationAutoScaling::ScalingPolicy
    Properties:
      PolicyName: shrink
      PolicyType: StepScaling
      ScalingTargetId: !Ref FleetSize
      StepScalingPolicyConfiguration:
        AdjustmentType: PercentChangeInCapacity
        MinAdjustmentMagnitude: 1
        Cooldown: 300
        StepAdjustments:
          - { MetricIntervalUpperBound: 0, ScalingAdjustment: -20 }

  BacklogHigh:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: Messages are waiting, so the fleet grows.
      Namespace: AWS/SQS
      MetricName: ApproximateNumberOfMessagesVisible
      Dimensions: [{ Name: QueueName, Value: !GetAtt Queue.QueueName }]
      Statistic: Maximum
      Period: 60
      EvaluationPeriods: 2
      ComparisonOperator: GreaterThanThreshold
      Threshold: !Ref Backlog
      AlarmActions: [!Ref Grow]

  BacklogLow:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: The fleet keeps up, so it shrinks. This is the normal state.
      Namespace: AWS/SQS
      MetricName: ApproximateNumberOfMessagesVisible
      Dimensions: [{ Name: QueueName, Value: !GetAtt Queue.QueueName }]
      Statistic: Maximum
      Period: 60
      EvaluationPeriods: 10
      ComparisonOperator: LessThanOrEqualToThreshold
      Threshold: !Ref Backlog
      AlarmActions: [!Ref Shrink]

  QueueBehind:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: A notification has waited for an hour. After ten days SQS discards it.
      Namespace: AWS/SQS
      MetricName: ApproximateAgeOfOldestMessage
      Dimensions: [{ Name: QueueName, Value: !GetAtt Queue.QueueName }]
      Statistic: Maximum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 3600
      TreatMissingData: notBreaching
      AlarmActions: !If [HasAlarmTopic, [!Ref AlarmTopicArn], []]

  MessagesSetAside:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: Notifications are in the dead-letter queue. Find what kept ending the workers, then redrive them.
      Namespace: AWS/SQS
      MetricName: ApproximateNumberOfMessagesVisible
      Dimensions: [{ Name: QueueName, Value: !GetAtt DeadLetterQueue.QueueName }]
      Statistic: Maximum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: !If [HasAlarmTopic, [!Ref AlarmTopicArn], []]

Outputs:
  QueueUrl:
    Value: !Ref Queue
  DeadLetterQueueUrl:
    Value: !Ref DeadLetterQueue
  LogGroup:
    Value: !Ref Logs

# An autoscaled, monitored fleet on EKS.
image:
  repository: registry.example.com/sluicebox
region: eu-west-1
queueUrl: https://sqs.eu-west-1.amazonaws.com/123456789012/drops
kafkaBrokers: kafka.example.com:9092
kafkaTopic: logs
serviceAccount:
  roleArn: arn:aws:iam::123456789012:role/sluicebox
autoscaling:
  enabled: true
podMonitor:
  enabled: true

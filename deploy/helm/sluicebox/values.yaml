image:
  # Required. Build deploy/Dockerfile and push it to a registry of yours.
  repository: ""
  # Default: the chart's appVersion.
  tag: ""
  pullSecrets: []

# These reach the pipeline file as ${AWS_REGION}, ${QUEUE_URL}, ${KAFKA_BROKERS} and ${KAFKA_TOPIC}.
# Each is required if the file names it.
region: ""
queueUrl: ""
kafkaBrokers: ""
kafkaTopic: ""

# The pipeline file, less `memory`, `drain_timeout` and `scratch_size`, which come from the values
# below so that they agree with the pod. Replace it with `--set-file pipeline=pipeline.toml`.
# Leave out `http` too: the probes expect the image's address.
# It is stored in a ConfigMap: refer to secrets, and do not write them here.
pipeline: |
  [kafka]
  brokers = "${KAFKA_BROKERS}"

  [pipelines.ingest]
  source = { type = "sqs", queue = "${QUEUE_URL}" }
  sink = { type = "kafka", topic = "${KAFKA_TOPIC}" }

# More variables, by name.
env: {}
# A Secret whose keys appear as files, for "${file:/run/secrets/sluicebox/KEY}".
secretName: ""

# Without autoscaling.
replicas: 2
# Each worker's cores. It runs a thread for each.
cpus: 1
# The container's limit is a quarter more.
memoryMiB: 256
# The pod's grace period is 10 s more.
drainSeconds: 25
# The volume's limit is 1 GiB more.
scratchGiB: 8

serviceAccount:
  # Default: the workers' name.
  name: ""
  # The IAM role for the service account (IRSA). Leave it empty with EKS Pod Identity.
  roleArn: ""

# On the depth of `queueUrl`. It needs KEDA 2.13 or later.
autoscaling:
  enabled: false
  minReplicas: 1
  maxReplicas: 20
  # One worker for each so many waiting messages.
  messagesPerWorker: 50
  # Whose role asks for the depth: `keda`, or `workload` if that role's trust policy admits KEDA.
  identityOwner: keda

# It needs the Prometheus Operator.
podMonitor:
  enabled: false
  labels: {}

podAnnotations: {}
nodeSelector: {}
tolerations: []
affinity: {}

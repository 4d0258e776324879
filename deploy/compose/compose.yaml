# A sandbox: s3://drops -> the topic `logs` -> s3://lake. It keeps nothing when it goes down.
name: sluicebox

x-aws: &aws
  AWS_ENDPOINT_URL: http://aws:5000
  AWS_REGION: us-east-1
  AWS_ACCESS_KEY_ID: sandbox
  AWS_SECRET_ACCESS_KEY: sandbox
  AWS_EC2_METADATA_DISABLED: "true"

services:
  kafka:
    image: apache/kafka:4.4.0
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_INTER_BROKER_LISTENER_NAME: INSIDE
      KAFKA_LISTENERS: INSIDE://:19092,OUTSIDE://:9092,CONTROLLER://:9093
      KAFKA_ADVERTISED_LISTENERS: INSIDE://kafka:19092,OUTSIDE://localhost:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: INSIDE:PLAINTEXT,OUTSIDE:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
    ports: ["127.0.0.1:9092:9092"]

  topic:
    image: apache/kafka:4.4.0
    # The tool waits a minute for the broker.
    command: >-
      /opt/kafka/bin/kafka-topics.sh --bootstrap-server kafka:19092
      --create --if-not-exists --topic logs --partitions 8
    depends_on: [kafka]

  # S3 and SQS in one emulator, so that an upload is announced as it is on AWS. It is slow.
  aws:
    image: motoserver/moto:5.2.5
    ports: ["127.0.0.1:5000:5000"]

  buckets:
    image: motoserver/moto:5.2.5
    entrypoint: [python, /create_buckets.py]
    environment: *aws
    volumes: ["./create_buckets.py:/create_buckets.py:ro"]
    depends_on: [aws]

  worker:
    build: { context: ../.., dockerfile: deploy/Dockerfile }
    environment:
      <<: *aws
      KAFKA_BROKERS: kafka:19092
      KAFKA_TOPIC: logs
      QUEUE_URL: http://aws:5000/123456789012/drops
      LAKE_URL: s3://lake
    volumes: ["./pipeline.toml:/etc/sluicebox/pipeline.toml:ro"]
    # Each worker gets a free port: `docker compose port worker 9464`.
    ports: ["127.0.0.1::9464"]
    read_only: true
    mem_limit: 320m
    stop_grace_period: 35s
    restart: on-failure
    depends_on:
      topic: { condition: service_completed_successfully }
      buckets: { condition: service_completed_successfully }

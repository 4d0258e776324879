apiVersion: v2
name: sluicebox
description: Workers that move data between S3 and Kafka
type: application
version: 0.1.0
appVersion: 0.1.0

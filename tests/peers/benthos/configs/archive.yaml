# From Kafka into files of JSON lines, in folders by a field and the hour.
input:
  kafka_records:
    brokers: ${KAFKA_BROKERS}
    topic: ${TOPIC}
    group: ${BUCKET}
    # Benthos keeps no file open. This many records of a partition make one full file in each folder.
    batch_count: ${RECORDS_PER_BATCH}
    full_batches: true

# Compressing here, not in the output, uses a thread for each core.
pipeline:
  processors:
    # Hours as numbers: only a file's first timestamp is formatted.
    - group_by_value:
        value: ${! this.service }/${! (@timestamp / 3600).floor() }
    - mapping: |
        meta folder = if batch_index() == 0 {
          "service=%s/%s".format(this.service, @timestamp.ts_format("date=2006-01-02/hour=15", "UTC"))
        }
    - archive: {format: lines}
    - compress:
        algorithm: ${CODEC}
        level: ${LEVEL}

output:
  s3_objects:
    bucket: ${BUCKET}
    path: lake/${! @folder }/${! uuid_v4() }.jsonl.${SUFFIX}
    max_in_flight: 8

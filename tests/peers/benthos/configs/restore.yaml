# From a backup in JSON envelopes into Kafka. One object, thread and batch at a time keep a partition's order.
input:
  s3_objects:
    bucket: ${BUCKET}
    prefix: ${PREFIX}
    downloads: 1
    batch_count: 5000
    scanner:
      decompress: {algorithm: zstd, into: {lines: {}}}

pipeline:
  threads: 1
  processors:
    # The value is cut from the line and only the rest is parsed, which is faster and keeps its bytes.
    - mapping: |
        let start = content().index_of(",\"value\":")
        let end = content().index_of(",\"headers\":")
        let envelope = (content().slice(0, $start) + content().slice($end)).parse_json()
        meta key = $envelope.key
        meta partition = $envelope.metadata.partition.int64()
        meta timestamp = $envelope.metadata.timestamp.int64()
        root = content().slice($start + 9, $end)

output:
  kafka_records:
    brokers: ${KAFKA_BROKERS}
    topic: ${TOPIC}
    key: ${! @key }
    partition: ${! @partition }
    timestamp_ms: ${! @timestamp }
    linger: 5ms
    batch_bytes: ${BATCH_BYTES}
    max_in_flight: 1

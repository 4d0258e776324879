# From Kafka into a table, by upserts of many rows each.
input:
  kafka_records:
    brokers: ${KAFKA_BROKERS}
    topic: ${TOPIC}
    group: ${TABLE}
    batch_count: ${BATCH_COUNT}

output:
  postgres_rows:
    url: ${POSTGRES_URL}
    prefix: INSERT INTO ${TABLE} VALUES
    args_mapping: |
      root = [
        this.id, this.time, this.level, this.service, this.trace_id, this.span_id,
        this.method, this.path, this.status.int64(), this.duration_ms.int64(), this.user, this.message
      ]
    suffix: >
      ON CONFLICT (id) DO UPDATE SET
      time = excluded.time, level = excluded.level, service = excluded.service, trace_id = excluded.trace_id,
      span_id = excluded.span_id, method = excluded.method, path = excluded.path, status = excluded.status,
      duration_ms = excluded.duration_ms, "user" = excluded."user", message = excluded.message

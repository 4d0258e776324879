# From SQS and S3 into Kafka. `start` gives the settings for each workload, with their reasons.
input:
  s3_objects:
    queue_url: ${QUEUE_URL}
    pollers: ${POLLERS}
    downloads: ${DOWNLOADS}
    batch_count: ${BATCH_COUNT}
    scanner: ${SCANNER}

pipeline:
  processors: ${PROCESSORS}

output:
  kafka_records:
    brokers: ${KAFKA_BROKERS}
    topic: ${TOPIC}
    linger: ${LINGER}
    batch_bytes: ${BATCH_BYTES}
    max_in_flight: ${MAX_IN_FLIGHT}

# Benthos writes an object's members in alphabetical order. A format string keeps the file's order.
processor_resources:
  - label: csv
    mapping: |
      root = if @csv_row == 0 { deleted() } else {
        """{"id":%q,"time":%q,"level":%q,"service":%q,"trace_id":%q,"span_id":%q,"method":%q,"path":%q,"status":%q,"duration_ms":%q,"user":%q,"message":%q}""".format(
          this.0, this.1, this.2, this.3, this.4, this.5, this.6, this.7, this.8, this.9, this.10, this.11)
      }
  - label: cloudtrail
    processors:
      - mapping: |
          root = this.Records.map_each(
            event -> """{"id":%q,"time":%q,"level":%q,"service":%q,"trace_id":%q,"span_id":%q,"method":%q,"path":%q,"status":%v,"duration_ms":%v,"user":%q,"message":%q}""".format(
              event.id, event.time, event.level, event.service, event.trace_id, event.span_id,
              event.method, event.path, event.status, event.duration_ms, event.user, event.message)
          ).join("\n")
      - unarchive: {format: lines}
  - label: xml
    mapping: |
      let start = content().index_of("<event>")
      root = if $start < 0 { deleted() } else { content().slice($start) + "</event>" }

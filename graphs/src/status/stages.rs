//! What the names in our graphs mean to a person. A name that is not here is still drawn.

use super::report::Totals;

pub(super) struct Meaning {
    /// Completes "waiting for".
    pub(super) awaited: &'static str,
    pub(super) role: Role,
    /// The services without which it stands still.
    pub(super) services: &'static [&'static str],
    /// What its elements are.
    pub(super) elements: &'static str,
    /// A better measure of what it emits, where its elements are batches.
    pub(super) content: Option<Measure>,
}

pub(super) type Measure = (&'static str, fn(&Totals) -> u64);

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    /// Waiting for it means keeping up.
    Input,
    RunsInner,
    /// Stands for all the work that its graph does on the processor.
    Computes,
    Other,
}

const BYTES: Option<Measure> = Some(("bytes", |totals| totals.bytes_read));
const READ: Option<Measure> = Some(("records", |totals| totals.records_read));
const KEPT: Option<Measure> =
    Some(("records", |totals| totals.records_read.saturating_sub(totals.records_filtered)));
const FILES: Option<Measure> = Some(("files", |totals| totals.objects));

const S3: &[&str] = &["s3", "s3 access", "s3 permissions"];
const TRANSACTIONS: &[&str] = &["kafka", "kafka transactions"];
const REGISTRY: &[&str] = &["schema registry"];

pub(super) fn meaning(stage: &str) -> Meaning {
    use Role::{Computes, Input, Other, RunsInner};
    let (awaited, role, services, elements, content): (_, _, &[&str], _, _) = match stage {
        "sqs" => ("messages from the queue", Input, &["sqs", "sqs heartbeats"], "messages", None),
        "announce" => ("the fleet to start more work, or Kafka", Other, &[], "objects", None),
        "tasks" => ("new objects", Input, &["ledger"], "objects", None),
        "admit" => ("memory for more objects", Other, &[], "objects", None),
        "copy" => ("the objects in flight", RunsInner, &[], "objects", None),
        "acknowledge" => ("SQS to delete messages", Other, &["sqs acknowledgements"], "messages", None),

        "list" => ("the bucket to be listed", Other, &["s3 listing"], "ranges", None),
        "download" => ("S3 to send objects", Other, S3, "chunks", BYTES),
        "records" => ("the processor, or memory for decoders", Computes, &[], "batches", READ),
        "validate" => ("objects to be checked", Other, &[], "faults", None),
        "shape" => ("records to be filtered and shaped", Other, &[], "batches", KEPT),
        "encode" => ("the Schema Registry", Other, REGISTRY, "batches", KEPT),
        "kafka" => ("Kafka to acknowledge records", Other, &["kafka"], "rejects", None),
        "transaction" => ("Kafka to take and commit records", Other, TRANSACTIONS, "steps", None),
        "dead letters" => ("dead letters to be stored", Other, &[], "letters", None),

        "shards" => ("shards to read", Input, &["ledger"], "tasks", None),
        "read" => ("its shards", RunsInner, &[], "tasks", None),
        "kinesis" => ("records from Kinesis", Input, &["kinesis"], "replies", BYTES),

        "group" => ("partitions from the consumer group", Input, &[], "partitions", None),
        "partitions" => ("its partitions", RunsInner, &["partitions"], "partitions", None),
        "leave" => ("the consumer group to be left", Other, &[], "partitions", None),

        "consume" => ("records from Kafka", Input, &["kafka"], "batches", READ),
        "decode" => ("the Schema Registry", Other, REGISTRY, "batches", KEPT),
        "changelog" => {
            ("earlier records to be read again, or the scratch disk", Other, REGISTRY, "batches", None)
        }
        "archive" => ("the processor, or the store to take files", Computes, &["store"], "commits", FILES),
        "postgres" => ("the database to take rows", Other, &["postgres"], "transactions", None),
        "commit" => ("offsets to be committed", Other, &[], "commits", None),

        _ => ("one of its stages", Other, &[], "elements", None),
    };
    Meaning { awaited, role, services, elements, content }
}

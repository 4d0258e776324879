//! Single attempts at Kinesis's requests. The SDK says where they go; its parser would allocate several
//! times for each record, and before the budget could be asked.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use jiff::fmt::rfc2822::DateTimeParser;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use sluicebox_aws::{Aws, Direct, Endpoint, EndpointProbe, Failure, Reply};
use sluicebox_record::MIB;
use tokio::sync::OnceCell;
use tokio::time::timeout;

use crate::Start;
use crate::room::Room;

/// Above 10 MiB in Base64 and the other members of 10,000 records.
const LONGEST_REPLY: usize = 32 * MIB;
/// For a reply that does not state its length.
const LONG_REPLY: usize = 16 * MIB;
const BODY_TIMEOUT: Duration = Duration::from_secs(60);

/// Makes single attempts at requests about one stream.
pub struct Client {
    pub(crate) name: String,
    sdk: aws_sdk_kinesis::Client,
    direct: Arc<Direct>,
    /// Requests for records may have another host than those about the stream.
    data: OnceCell<Endpoint>,
    control: OnceCell<Endpoint>,
}

/// What a stream is like. Times are milliseconds since 1970, by the service's clock.
#[derive(Clone, Copy, Debug)]
pub struct Description {
    /// When it was created, which tells it from other streams of its name.
    pub created: i64,
    /// For how many milliseconds it keeps a record.
    pub retention: i64,
    /// How many of its shards take records.
    pub open_shards: u64,
    /// Whether KMS has to decrypt its records.
    pub is_encrypted: bool,
    /// When it was described, rounded down to a second.
    pub time: i64,
}

/// A part of a stream.
#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Shard {
    /// Such as `shardId-000000000007`.
    #[serde(rename = "ShardId")]
    pub id: String,
    parent_shard_id: Option<String>,
    adjacent_parent_shard_id: Option<String>,
}

impl Shard {
    /// The shard that it was split from, or the two that were merged into it. They may have expired.
    pub fn parents(&self) -> impl Iterator<Item = &str> {
        self.parent_shard_id.iter().chain(&self.adjacent_parent_shard_id).map(String::as_str)
    }
}

/// A reply with records, as it came.
pub(crate) struct Fetched {
    pub(crate) json: Vec<u8>,
    pub(crate) time: i64,
    pub(crate) memory: Room,
}

/// A reply of this length was given up for want of memory. Its iterator is still good.
pub(crate) struct NoRoom(pub(crate) usize);

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Described {
    stream_description_summary: Summary,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Summary {
    stream_status: String,
    stream_creation_timestamp: f64,
    retention_period_hours: u32,
    #[serde(default)]
    open_shard_count: u64,
    encryption_type: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Listed {
    shards: Vec<Shard>,
    next_token: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Opened {
    shard_iterator: String,
}

impl Client {
    /// For the stream `name`.
    pub fn new(aws: &Aws, name: &str) -> Self {
        let (sdk, direct) = (aws_sdk_kinesis::Client::new(&aws.sdk), aws.direct.clone());
        Self { name: name.to_owned(), sdk, direct, data: OnceCell::new(), control: OnceCell::new() }
    }

    /// Describes the stream. One that is being created or deleted counts as an outage.
    pub async fn describe(&self) -> Result<Description, Failure> {
        let request = json!({"StreamName": self.name});
        let reply = self.call(self.control().await?, "DescribeStreamSummary", request).await?;
        let time = time_of(&reply);
        let summary = read::<Described>(reply).await?.stream_description_summary;
        if !matches!(summary.stream_status.as_str(), "ACTIVE" | "UPDATING") {
            return Err(Failure::described(format!("it is {}", summary.stream_status.escape_debug())));
        }
        Ok(Description {
            created: milliseconds(summary.stream_creation_timestamp),
            retention: i64::from(summary.retention_period_hours) * 3_600_000,
            open_shards: summary.open_shard_count,
            is_encrypted: summary.encryption_type.as_deref() == Some("KMS"),
            time,
        })
    }

    /// Every shard that has not expired, oldest first.
    pub async fn shards(&self) -> Result<Vec<Shard>, Failure> {
        let (mut shards, mut request) = (Vec::new(), json!({"StreamName": self.name}));
        loop {
            let page: Listed = read(self.call(self.control().await?, "ListShards", request).await?).await?;
            shards.extend(page.shards);
            // A token is refused together with the stream's name.
            let Some(token) = page.next_token else { break };
            request = json!({"NextToken": token});
        }
        shards.sort_by(|left, right| left.id.cmp(&right.id));
        Ok(shards)
    }

    /// An iterator of `shard`, which lasts for five minutes.
    pub async fn iterator(&self, shard: &str, start: &Start) -> Result<String, Failure> {
        let mut request = json!({"StreamName": self.name, "ShardId": shard});
        let (kind, place) = match start {
            Start::Oldest => ("TRIM_HORIZON", None),
            Start::Time(time) => ("AT_TIMESTAMP", Some(("Timestamp", json!(*time as f64 / 1000.0)))),
            Start::After(number) => {
                ("AFTER_SEQUENCE_NUMBER", Some(("StartingSequenceNumber", json!(number))))
            }
            Start::Within(number, _) => {
                ("AT_SEQUENCE_NUMBER", Some(("StartingSequenceNumber", json!(number))))
            }
        };
        request["ShardIteratorType"] = kind.into();
        place.into_iter().for_each(|(name, value)| request[name] = value);
        let reply = self.call(self.data().await?, "GetShardIterator", request).await?;
        Ok(read::<Opened>(reply).await?.shard_iterator)
    }

    /// Asks for one record, to find out whether that is allowed.
    pub async fn probe_records(&self, iterator: &str) -> Result<(), Failure> {
        self.ask_for_records(iterator, 1).await.map(drop)
    }

    /// Up to `limit` records. The reply's body is read only if it fits into `memory`.
    pub(crate) async fn records(
        &self,
        iterator: &str,
        limit: usize,
        mut memory: Room,
    ) -> Result<Result<Fetched, NoRoom>, Failure> {
        let reply = self.ask_for_records(iterator, limit).await?;
        let (time, stated) = (time_of(&reply), reply.header("content-length").and_then(|it| it.parse().ok()));
        let length = stated.unwrap_or(LONG_REPLY).min(LONGEST_REPLY);
        if !memory.fit(length).await {
            return Ok(Err(NoRoom(length)));
        }
        let (mut body, mut json) = (reply.into_stream(), Vec::with_capacity(stated.map_or(0, |_| length)));
        let receive = async {
            while let Some(chunk) = body.try_next().await.map_err(|error| Failure::transport(&error))? {
                if json.len() + chunk.len() > LONGEST_REPLY {
                    return Err(Failure::described(format!("a reply is above {} MiB", LONGEST_REPLY / MIB)));
                }
                json.extend_from_slice(&chunk);
            }
            Ok(())
        };
        let late = |_| Failure::described(format!("a reply did not end within {BODY_TIMEOUT:?}"));
        timeout(BODY_TIMEOUT, receive).await.map_err(late)??;
        Ok(Ok(Fetched { json, time, memory }))
    }

    async fn ask_for_records(&self, iterator: &str, limit: usize) -> Result<Reply, Failure> {
        self.call(self.data().await?, "GetRecords", json!({"ShardIterator": iterator, "Limit": limit})).await
    }

    async fn call(&self, endpoint: &Endpoint, action: &str, parameters: Value) -> Result<Reply, Failure> {
        let request = http::Request::post(&endpoint.url)
            .header("content-type", "application/x-amz-json-1.1")
            .header("x-amz-target", format!("Kinesis_20131202.{action}"));
        Box::pin(self.direct.send(endpoint, request, parameters.to_string().into_bytes())).await
    }

    async fn data(&self) -> Result<&Endpoint, Failure> {
        let find = async {
            let probe = EndpointProbe::default();
            let call = self.sdk.get_records().shard_iterator("probe").customize().interceptor(probe.clone());
            probe.finish(Box::pin(call.send()).await)
        };
        self.data.get_or_try_init(|| find).await
    }

    async fn control(&self) -> Result<&Endpoint, Failure> {
        let find = async {
            let probe = EndpointProbe::default();
            let call = self.sdk.list_shards().stream_name(&self.name).customize().interceptor(probe.clone());
            probe.finish(Box::pin(call.send()).await)
        };
        self.control.get_or_try_init(|| find).await
    }
}

/// Records are stamped by the service's clock, so ours will do only where a reply has no date.
fn time_of(reply: &Reply) -> i64 {
    let stated = reply.header("date").and_then(|date| DateTimeParser::new().parse_timestamp(date).ok());
    stated.unwrap_or_else(Timestamp::now).as_millisecond()
}

pub(crate) fn milliseconds(seconds: f64) -> i64 {
    (seconds * 1000.0).round() as i64
}

async fn read<T: DeserializeOwned>(reply: Reply) -> Result<T, Failure> {
    serde_json::from_slice(&reply.into_bytes().await?).map_err(unreadable)
}

/// The parser's own message may quote a record.
pub(crate) fn unreadable(error: serde_json::Error) -> Failure {
    Failure::described(format!("the reply is not Kinesis's JSON, at column {}", error.column()))
}

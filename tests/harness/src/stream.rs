//! Kinesis streams.

use aws_sdk_kinesis::Client;
use aws_sdk_kinesis::config::retry::RetryConfig;
use aws_sdk_kinesis::config::{Credentials, Region, StalledStreamProtectionConfig};
use aws_sdk_kinesis::primitives::Blob;
use aws_sdk_kinesis::types::{PutRecordsRequestEntry, Shard, StreamStatus};
use xtask::services::{ACCESS_KEY, REGION, SECRET_KEY};

use crate::{Services, block_on, unique_name, wait_until};

const MOST_RECORDS: usize = 500;
/// With one more record, this is still within what a request may hold.
const MANY_BYTES: usize = 3 << 20;

/// A stream that is deleted on drop.
pub struct Stream {
    /// The stream's name.
    pub name: String,
    client: Client,
}

impl Services {
    /// A new, empty stream.
    pub fn stream(&self, shards: i32) -> Stream {
        let config = aws_sdk_kinesis::Config::builder()
            .behavior_version_latest()
            .region(Region::new(REGION))
            .credentials_provider(Credentials::new(ACCESS_KEY, SECRET_KEY, None, None, "harness"))
            // A second attempt could store records twice.
            .retry_config(RetryConfig::disabled())
            .stalled_stream_protection(StalledStreamProtectionConfig::disabled())
            .endpoint_url(&self.aws.kinesis);
        let stream = Stream { name: unique_name("stream"), client: Client::from_conf(config.build()) };
        stream.create(shards);
        stream
    }
}

impl Stream {
    /// Stores each partition key and data, in order, and gives their sequence numbers.
    pub fn put(
        &self,
        records: impl IntoIterator<Item = (impl Into<String>, impl Into<Vec<u8>>)>,
    ) -> Vec<String> {
        let (mut records, mut numbers) = (records.into_iter().peekable(), Vec::new());
        while records.peek().is_some() {
            let (mut entries, mut bytes) = (Vec::new(), 0);
            while let Some((key, data)) =
                records.next_if(|_| entries.len() < MOST_RECORDS && bytes < MANY_BYTES)
            {
                let data: Vec<u8> = data.into();
                bytes += data.len();
                let entry = PutRecordsRequestEntry::builder().partition_key(key).data(Blob::new(data));
                entries.push(entry.build().expect("an entry"));
            }
            let request = self.client.put_records().stream_name(&self.name).set_records(Some(entries));
            let stored = block_on(request.send()).expect("put records").records;
            numbers.extend(stored.into_iter().map(|it| it.sequence_number.expect("a stored record")));
        }
        numbers
    }

    /// The ids of the shards that take records, in the order of their hash keys.
    pub fn open_shards(&self) -> Vec<String> {
        let mut shards = self.shards();
        shards.retain(|it| it.sequence_number_range().is_some_and(|it| it.ending_sequence_number.is_none()));
        shards.sort_by_key(hash_keys);
        shards.into_iter().map(|shard| shard.shard_id).collect()
    }

    /// Splits an open shard in the middle.
    pub fn split(&self, shard: &str) {
        let [first, last] = hash_keys(self.shards().iter().find(|it| it.shard_id == shard).expect("a shard"));
        let request = self.client.split_shard().stream_name(&self.name).shard_to_split(shard);
        block_on(request.new_starting_hash_key(first.midpoint(last).to_string()).send())
            .expect("split a shard");
        self.wait_for(Some(StreamStatus::Active));
    }

    /// Merges an open shard with the next of [`open_shards`](Self::open_shards).
    pub fn merge(&self, shard: &str, next: &str) {
        let request = self.client.merge_shards().stream_name(&self.name).shard_to_merge(shard);
        block_on(request.adjacent_shard_to_merge(next).send()).expect("merge shards");
        self.wait_for(Some(StreamStatus::Active));
    }

    /// Deletes the stream, and creates another of the same name. The server's times of creation are whole seconds.
    pub fn recreate(&self, shards: i32) {
        block_on(self.client.delete_stream().stream_name(&self.name).send()).expect("delete a stream");
        self.wait_for(None);
        std::thread::sleep(std::time::Duration::from_secs(1));
        self.create(shards);
    }

    fn create(&self, shards: i32) {
        let request = self.client.create_stream().stream_name(&self.name).shard_count(shards);
        block_on(request.send()).expect("create a stream");
        self.wait_for(Some(StreamStatus::Active));
    }

    fn shards(&self) -> Vec<Shard> {
        let reply = block_on(self.client.list_shards().stream_name(&self.name).send());
        reply.expect("list shards").shards.unwrap_or_default()
    }

    fn wait_for(&self, status: Option<StreamStatus>) {
        wait_until("the stream has changed", || {
            let reply = block_on(self.client.describe_stream_summary().stream_name(&self.name).send());
            reply.ok().and_then(|it| it.stream_description_summary).map(|it| it.stream_status) == status
        });
    }
}

fn hash_keys(shard: &Shard) -> [u128; 2] {
    let range = shard.hash_key_range().expect("a range of hash keys");
    [&range.starting_hash_key, &range.ending_hash_key].map(|key| key.parse().expect("a hash key"))
}

impl Drop for Stream {
    fn drop(&mut self) {
        let _ = block_on(self.client.delete_stream().stream_name(&self.name).send());
    }
}

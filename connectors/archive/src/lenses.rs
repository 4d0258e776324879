//! How far a Lenses sink connector has come, by the index that it keeps in its bucket.
//!
//! Since its release 9 a partition has a *lock* with the last offset stored, and with `PARTITIONBY` each
//! folder has one too. Before, an object named for each file's last offset held that file's key.

use std::collections::HashMap;

use futures::{StreamExt, TryStreamExt, stream};
use percent_encoding::percent_decode_str;
use serde::Deserialize;
use sluicebox_formats::Output;
use sluicebox_record::TopicPartition;

use crate::destination::CONNECTIONS;
use crate::{ArchiveError, Destination};

/// The connector's map of a folder's values keeps their order up to this size.
const ORDERED_VALUES: usize = 4;

/// The index of one connector. It is only read.
#[derive(Clone, Debug)]
pub struct LensesIndex {
    bucket: Destination,
    /// Ends in `/`.
    folder: String,
}

/// How far the folders of one partition have come. Each offset is the one after the last stored.
#[derive(Clone, Debug, Default)]
pub struct FolderEnds {
    /// Those of the folders that the output would choose again.
    pub known: HashMap<String, u64>,
    /// The highest among the others.
    pub unknown: u64,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Lock {
    committed_offset: Option<i64>,
    pending_state: Option<PendingState>,
}

/// A commit that was cut short.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct PendingState {
    pending_offset: i64,
    pending_operations: Vec<Operation>,
}

/// An upload, a copy or a deletion. The last that has a destination makes the file visible.
#[derive(Deserialize)]
struct Operation {
    destination: Option<String>,
}

impl LensesIndex {
    /// The index in `folder`, such as `.indexes/NAME`, of the whole `bucket`.
    pub fn new(bucket: Destination, folder: &str) -> Self {
        Self { bucket, folder: format!("{}/", folder.trim_end_matches('/')) }
    }

    /// The offset before which all of `partition` is stored, if the index says.
    pub async fn next_offset(&self, partition: &TopicPartition) -> Result<Option<u64>, ArchiveError> {
        match self.lock(&format!("{}.lock", self.locks(partition))).await? {
            Some(offset) => Ok(Some(offset)),
            None => self.last_file(partition).await,
        }
    }

    /// How far each folder of `partition` has come, under the name that `output` gives it.
    pub async fn folder_ends(
        &self,
        partition: &TopicPartition,
        output: &Output,
    ) -> Result<FolderEnds, ArchiveError> {
        let (folder, mut ends) = (format!("{}/", self.locks(partition)), FolderEnds::default());
        let keys = self.bucket.list(&folder).await?.into_iter().filter(|key| key.ends_with(".lock"));
        let locks = keys.map(|key| async move { self.lock(&key).await.map(|end| (key, end.unwrap_or(0))) });
        let locks: Vec<_> =
            stream::iter(Vec::from_iter(locks)).buffer_unordered(CONNECTIONS).try_collect().await?;
        for (key, end) in locks {
            let name = key.strip_prefix(&folder).and_then(|name| name.strip_suffix(".lock"));
            match name.and_then(values).and_then(|values| output.folder_of(&values)) {
                // Different values may be spelled alike.
                Some(folder) => {
                    _ = ends.known.entry(folder).and_modify(|it| *it = end.min(*it)).or_insert(end)
                }
                None => ends.unknown = ends.unknown.max(end),
            }
        }
        Ok(ends)
    }

    fn locks(&self, TopicPartition { topic, partition }: &TopicPartition) -> String {
        format!("{}.locks/{topic}/{partition}", self.folder)
    }

    /// The offset after the last that the lock at `key` has seen stored.
    async fn lock(&self, key: &str) -> Result<Option<u64>, ArchiveError> {
        let Some((json, _)) = self.bucket.get(key).await? else { return Ok(None) };
        let unreadable =
            |error: serde_json::Error| ArchiveError::Index(self.bucket.store().url(key), error.to_string());
        let Lock { committed_offset: mut last, pending_state } =
            serde_json::from_slice(&json).map_err(unreadable)?;
        if let Some(PendingState { pending_offset, pending_operations }) = pending_state {
            let is_visible = match pending_operations.into_iter().rev().find_map(|step| step.destination) {
                Some(file) => self.bucket.head(&file).await?.is_some(),
                None => true,
            };
            last = last.max(is_visible.then_some(pending_offset));
        }
        Ok(last.and_then(|last| u64::try_from(last).ok()).map(|last| last + 1))
    }

    /// By the earlier index. An entry was written before its file, so it counts only if that exists.
    async fn last_file(&self, partition: &TopicPartition) -> Result<Option<u64>, ArchiveError> {
        let folder = format!("{}{}/{:05}/", self.folder, partition.topic, partition.partition);
        for key in self.bucket.list(&folder).await?.iter().rev() {
            let Some(last) = key.strip_prefix(&folder).and_then(|name| name.parse::<u64>().ok()) else {
                continue;
            };
            let Some((file, _)) = self.bucket.get(key).await? else { continue };
            let file = String::from_utf8_lossy(file.trim_ascii());
            if !file.is_empty() && self.bucket.head(&file).await?.is_some() {
                return Ok(Some(last.saturating_add(1)));
            }
        }
        Ok(None)
    }
}

/// The names and values in a folder's lock's name: `city=S%C3%A3o+Paulo_shop%5Fid=7`.
fn values(name: &str) -> Option<Vec<(String, String)>> {
    let decode =
        |text: &str| Some(percent_decode_str(&text.replace('+', " ")).decode_utf8().ok()?.into_owned());
    let pair = |pair: &str| pair.split_once('=').and_then(|(name, value)| decode(name).zip(decode(value)));
    let values = name.split('_').map(pair).collect::<Option<Vec<_>>>()?;
    let repeats_a_name = values.windows(2).any(|pair| pair[0].0 == pair[1].0);
    (values.len() <= ORDERED_VALUES || !repeats_a_name).then_some(values)
}

//! What a backup keeps beside its records, as it is stored.

use std::collections::BTreeMap;

use bytes::Bytes;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use sluicebox_archive::{ArchiveError, Destination};
use sluicebox_schema_registry::{Reference, Schema};

pub(super) const VERSION: u32 = 1;
/// No name in it ends as a data file's does, so that a glob passes over them.
const FOLDER: &str = "_sluicebox/topics/";
const MANIFEST: &str = "/topic.manifest";
const SCHEMA: &str = ".schema";

/// Why a backup's manifest cannot be kept or used.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ManifestError {
    /// The store refused.
    #[error(transparent)]
    Store(#[from] ArchiveError),
    /// The object is something else.
    #[error("{url} is damaged ({cause}); delete it, and the next backup writes it again")]
    Damaged {
        /// The object.
        url: String,
        /// What is wrong with it.
        cause: serde_json::Error,
    },
    /// The object is of a later version.
    #[error("{0} was written by a later release of Sluicebox; use that one")]
    Later(String),
}

/// A topic's shape and settings.
#[derive(Clone, Debug, Deserialize, PartialEq, Eq, Serialize)]
pub(crate) struct Manifest {
    pub(super) version: u32,
    pub(super) topic: String,
    pub(crate) partitions: u32,
    /// Those that were set on the topic itself.
    pub(crate) settings: BTreeMap<String, String>,
}

impl Manifest {
    pub(super) fn key(topic: &str) -> String {
        format!("{FOLDER}{topic}{MANIFEST}")
    }

    /// The backup's prefix and the topic, if `path` is a manifest's.
    pub(crate) fn topic_at(path: &str) -> Option<(&str, &str)> {
        path.strip_suffix(MANIFEST)?.rsplit_once(FOLDER)
    }

    /// The manifest and its version in the store, if there is one.
    pub(crate) async fn read(
        store: &Destination,
        topic: &str,
    ) -> Result<Option<(Self, String)>, ManifestError> {
        read(store, &Self::key(topic)).await
    }
}

#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Side {
    Key,
    Value,
}

impl Side {
    fn name(self) -> &'static str {
        if self == Self::Key { "key" } else { "value" }
    }

    /// The subject that serializers use unless they are told otherwise.
    pub(crate) fn subject(self, topic: &str) -> String {
        format!("{topic}-{}", self.name())
    }
}

/// A schema that a topic's keys or values carry the id of. It never changes.
#[derive(Debug, Deserialize, PartialEq, Eq, Serialize)]
pub(crate) struct StoredSchema {
    pub(super) version: u32,
    pub(crate) id: u32,
    pub(crate) side: Side,
    #[serde(flatten)]
    pub(crate) definition: Definition,
    /// All that it refers to, directly or not.
    pub(crate) referenced: Vec<Definition>,
}

#[derive(Debug, Deserialize, PartialEq, Eq, Serialize)]
pub(crate) struct Definition {
    pub(crate) subject: String,
    /// Absent if the registry does not tell.
    pub(crate) subject_version: Option<u32>,
    #[serde(rename = "type")]
    kind: String,
    schema: String,
    references: Vec<Reference>,
}

impl Definition {
    pub(super) fn new(subject: String, subject_version: Option<u32>, schema: Schema) -> Self {
        Self {
            subject,
            subject_version,
            kind: schema.kind,
            schema: schema.text,
            references: schema.references,
        }
    }

    pub(crate) fn schema(&self) -> Schema {
        Schema { text: self.schema.clone(), kind: self.kind.clone(), references: self.references.clone() }
    }
}

impl StoredSchema {
    pub(super) fn key(topic: &str, side: Side, id: u32) -> String {
        format!("{FOLDER}{topic}/{}-{id}{SCHEMA}", side.name())
    }

    pub(crate) async fn read_all(store: &Destination, topic: &str) -> Result<Vec<Self>, ManifestError> {
        let mut schemas = Vec::new();
        for key in store.list(&format!("{FOLDER}{topic}/")).await?.iter().filter(|key| key.ends_with(SCHEMA))
        {
            schemas.extend(read(store, key).await?.map(|(schema, _)| schema));
        }
        Ok(schemas)
    }
}

pub(super) fn to_bytes(stored: &impl Serialize) -> Bytes {
    (serde_json::to_string_pretty(stored).expect("strings and numbers always serialize") + "\n").into()
}

async fn read<T: DeserializeOwned>(
    store: &Destination,
    key: &str,
) -> Result<Option<(T, String)>, ManifestError> {
    #[derive(Deserialize)]
    struct Versioned {
        version: u32,
    }

    let Some((bytes, tag)) = store.get(key).await? else { return Ok(None) };
    let damaged = |cause| ManifestError::Damaged { url: store.store().url(key), cause };
    if serde_json::from_slice::<Versioned>(&bytes).map_err(damaged)?.version > VERSION {
        return Err(ManifestError::Later(store.store().url(key)));
    }
    Ok(Some((serde_json::from_slice(&bytes).map_err(damaged)?, tag)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_version_reads_and_is_written_the_same() {
        let golden = include_bytes!("../../golden/topic-v1.manifest");
        let manifest: Manifest = serde_json::from_slice(golden).unwrap();
        assert_eq!((manifest.partitions, &*manifest.settings["cleanup.policy"]), (3, "compact"));
        assert_eq!(to_bytes(&manifest), golden[..]);

        let golden = include_bytes!("../../golden/value-v1.schema");
        let schema: StoredSchema = serde_json::from_slice(golden).unwrap();
        assert_eq!((schema.id, schema.side, &*schema.referenced[0].subject), (7, Side::Value, "money"));
        assert_eq!(to_bytes(&schema), golden[..]);
    }
}

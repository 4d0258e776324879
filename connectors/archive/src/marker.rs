//! The stored form of a partition's marker. Every later release must read it: see `golden/`.

use std::ops::Range;

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use sluicebox_record::{Fingerprint, TopicPartition, Upload};

use crate::offsets::Offsets;
use crate::{ArchiveError, Gap, Problem};

const FORMAT_VERSION: u32 = 1;

/// Which log offsets refer to. An old broker may tell neither id.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Identity {
    /// The cluster's id.
    pub cluster_id: Option<String>,
    /// The topic's id, which a topic does not share with an earlier one of its name.
    pub topic_id: Option<String>,
}

/// A partition, as its broker describes it.
#[derive(Clone, Debug)]
pub struct Log {
    /// Its ids.
    pub identity: Identity,
    /// From its first offset to its end.
    pub offsets: Range<u64>,
}

impl Log {
    /// Fails unless reading `partition` could start at `offset`.
    pub fn check_offset(&self, partition: &TopicPartition, offset: u64) -> Result<(), ArchiveError> {
        let is_inside = (self.offsets.start..=self.offsets.end).contains(&offset);
        is_inside
            .then_some(())
            .ok_or_else(|| ArchiveError::NoSuchOffset(partition.clone(), offset, self.offsets.clone()))
    }
}

/// What is stored of a partition before it has a marker.
#[derive(Clone, Debug)]
pub struct Beginning {
    end: u64,
    owed: Offsets,
}

impl Beginning {
    /// All before `offset`.
    pub fn at(offset: u64) -> Self {
        Self { end: offset, owed: Offsets::default() }
    }

    /// And also these `offsets`, which ascend from those so far.
    pub fn without(mut self, offsets: impl IntoIterator<Item = u64>) -> Self {
        for offset in offsets {
            self.owed.push(self.end..offset);
            self.end = self.end.max(offset + 1);
        }
        self
    }

    pub(crate) fn progress(self) -> Progress {
        Progress::except(self.end, vec![self.owed])
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Marker {
    version: u32,
    /// Fresh for each write, so that no two have the same bytes and a writer knows its own.
    pub(crate) nonce: String,
    #[serde(flatten)]
    pub(crate) identity: Identity,
    #[serde(flatten)]
    pub(crate) progress: Progress,
    /// Uploads that `progress` counts as stored, and that may not be complete yet.
    pub(crate) pending: Vec<Pending>,
}

/// Which offsets are stored: all before `next_offset`, and some after it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Progress {
    pub(crate) next_offset: u64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) ahead: Option<Ahead>,
    /// The log was seen cut back to this offset, or further. It may have grown and look whole again.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) cut: Option<u64>,
}

/// Lets one file be committed while its neighbours stay open: all offsets before `end` are stored,
/// except those that are `owed`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Ahead {
    pub(crate) end: u64,
    pub(crate) owed: Vec<Offsets>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Pending {
    pub(crate) key: String,
    pub(crate) upload_id: String,
    pub(crate) parts: Vec<String>,
    pub(crate) size: u64,
    pub(crate) crc32: u32,
    pub(crate) first_offset: u64,
    pub(crate) last_offset: u64,
    /// Exactly which offsets it holds, unless that would take too much room.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) offsets: Option<Offsets>,
}

impl Marker {
    pub(crate) fn new(identity: Identity, progress: Progress, pending: Vec<Pending>) -> Self {
        let nonce = format!("{:016x}{:016x}", unrepeatable(), unrepeatable());
        Self { version: FORMAT_VERSION, nonce, identity, progress, pending }
    }

    pub(crate) fn parse(json: &[u8]) -> Result<Self, Problem> {
        #[derive(Deserialize)]
        struct Versioned {
            version: u32,
        }

        let unreadable = |error: serde_json::Error| Problem::Unreadable(error.to_string());
        match serde_json::from_slice::<Versioned>(json).map_err(unreadable)?.version {
            ..=FORMAT_VERSION => serde_json::from_slice(json).map_err(unreadable),
            later => Err(Problem::TooNew(later)),
        }
    }

    pub(crate) fn to_json(&self) -> Bytes {
        serde_json::to_vec(self).expect("strings and numbers always serialize").into()
    }

    /// The ids to store from now on, unless `found` is another log.
    pub(crate) fn identify(&self, found: &Identity) -> Result<Identity, Problem> {
        let agree =
            |what, stored: &Option<String>, found: &Option<String>| match (stored.clone(), found.clone()) {
                (Some(stored), Some(found)) if stored != found => {
                    Err(Problem::OtherLog { what, stored, found, offset: self.progress.next_offset })
                }
                (stored, found) => Ok(stored.or(found)),
            };
        Ok(Identity {
            cluster_id: agree("cluster", &self.identity.cluster_id, &found.cluster_id)?,
            topic_id: agree("topic", &self.identity.topic_id, &found.topic_id)?,
        })
    }
}

/// From the system's randomness. A generator that is seeded by the clock could agree with another worker's.
fn unrepeatable() -> u64 {
    std::hash::BuildHasher::hash_one(&std::hash::RandomState::new(), ())
}

impl Progress {
    pub(crate) fn at(next_offset: u64) -> Self {
        Self { next_offset, ahead: None, cut: None }
    }

    /// All offsets before `end`, except the `owed` ones.
    pub(crate) fn except(end: u64, mut owed: Vec<Offsets>) -> Self {
        owed.retain(|offsets| !offsets.is_empty());
        match owed.iter().filter_map(|offsets| offsets.runs().next()).map(|run| run.start).min() {
            Some(next_offset) => Self { next_offset, ahead: Some(Ahead { end, owed }), cut: None },
            None => Self::at(end),
        }
    }

    /// The same, in a log that was cut back to `offset` or further.
    pub(crate) fn cut_at(self, offset: u64) -> Self {
        Self { cut: Some(offset.min(self.uncut_end())), ..self }
    }

    /// The log's records from here on are not stored, even if others with their offsets are.
    pub(crate) fn uncut_end(&self) -> u64 {
        self.cut.unwrap_or(self.end())
    }

    /// Nothing from here on is stored.
    pub(crate) fn end(&self) -> u64 {
        self.ahead.as_ref().map_or(self.next_offset, |ahead| ahead.end)
    }

    pub(crate) fn owed(&self) -> Offsets {
        Offsets::union(self.ahead.iter().flat_map(|ahead| &ahead.owed))
    }

    /// Whether a log with these offsets can continue from here.
    pub(crate) fn check(&self, log: &Range<u64>) -> Result<(), Problem> {
        if self.next_offset < log.start {
            return Err(Problem::Behind(Gap { first: self.next_offset, last: log.start - 1, key: None }));
        }
        if self.end() > log.end {
            return Err(Problem::Ahead { stored: self.end(), end: log.end });
        }
        self.check_uncut()
    }

    pub(crate) fn check_uncut(&self) -> Result<(), Problem> {
        self.cut.map_or(Ok(()), |offset| Err(Problem::Cut(offset)))
    }
}

impl Pending {
    pub(crate) fn upload(&self) -> Upload {
        Upload { key: self.key.clone(), id: self.upload_id.clone() }
    }

    pub(crate) fn fingerprint(&self) -> Fingerprint {
        Fingerprint { size: self.size, checksum: Some(self.crc32) }
    }

    pub(crate) fn gap(&self) -> Gap {
        Gap { first: self.first_offset, last: self.last_offset, key: Some(self.key.clone()) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn version_1_matches_its_golden_file() {
        let pending = Pending {
            key: "logs/region=eu/3-00000000000000000101-00000000000000000240.json".into(),
            upload_id: "u1".into(),
            parts: vec!["7c1e AAAAAA==".into()],
            size: 900,
            crc32: 77,
            first_offset: 101,
            last_offset: 240,
            offsets: Some(Offsets::from_iter([101..104, 110..241])),
        };
        let identity = Identity { cluster_id: Some("c".into()), topic_id: Some("t".into()) };
        let progress = Progress::except(250, vec![Offsets::from_iter([100..101, 104..110])]);
        let markers = [
            Marker::new(identity, progress, vec![pending]),
            Marker::new(Identity::default(), Progress::at(7), Vec::new()),
            Marker::new(Identity::default(), Progress::at(7).cut_at(5), Vec::new()),
        ];
        let golden = Vec::from_iter(include_str!("../golden/marker-v1.jsonl").lines());
        assert_eq!(golden.len(), markers.len());
        for (marker, line) in markers.into_iter().zip(golden) {
            let marker = Marker { nonce: "n".into(), ..marker };
            assert_eq!(marker.to_json(), line);
            assert_eq!(Marker::parse(line.as_bytes()), Ok(marker));
        }
    }

    #[test]
    fn a_later_version_is_not_guessed_at() {
        assert_eq!(Marker::parse(br#"{"version":2,"next_offset":1}"#), Err(Problem::TooNew(2)));
    }
}

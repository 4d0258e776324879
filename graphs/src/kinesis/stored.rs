//! What the work topic and the ledger hold about a stream, as JSON. Every later release must read it: see
//! `golden/`. No entry expires.
//!
//! | Subject | Entry | Holds |
//! |---|---|---|
//! | `shards` | `stream` | The [`Origin`] |
//! | `shards` | `shard`, a space and its id | Its [`Stage`], from when it is queued until it has ended and expired |
//! | a shard's id | `checkpoint` | Its [`Checkpoint`] |

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use sluicebox_kafka::{Step, Work};
use sluicebox_kinesis::Position;

use super::Halt;
use crate::config::StreamPlan;
use crate::exactly_once::json;

const VERSION: u32 = 1;
pub(super) const ORIGIN: &str = "stream";
pub(super) const STAGES: &str = "shard ";
pub(super) const CHECKPOINT: &str = "checkpoint";

/// Which stream all else is about, and in which version of this format.
#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
pub(super) struct Identity {
    pub(super) version: u32,
    pub(super) name: String,
    pub(super) created: i64,
}

impl Identity {
    pub(super) fn new(name: &str, created: i64) -> Self {
        Self { version: VERSION, name: name.to_owned(), created }
    }
}

/// What `start` meant when the first worker started.
#[derive(Debug, Deserialize, PartialEq, Serialize)]
pub(super) struct Origin {
    pub(super) stream: Identity,
    pub(super) from: Position,
    /// The newest shard then. Later ones are read from their oldest record.
    pub(super) newest: String,
}

#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Stage {
    Queued,
    /// All of it is committed. Its children have no record from before this time.
    Ended(i64),
}

#[derive(Debug, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Order {
    /// To read the subject's shard, unless it has a checkpoint, from there.
    Read { stream: Identity, from: Position },
    /// To note that all of a shard is committed.
    Ended { shard: String, through: i64 },
}

impl Order {
    pub(super) fn on(&self, subject: &str) -> Work {
        Work { subject: subject.to_owned(), order: json(self) }
    }
}

/// How far a shard has been read.
#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
pub(super) struct Checkpoint {
    pub(super) position: Position,
    /// If the next record is half read: how many frames it has given, and the last one's checksum.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) frames: Option<(u64, u32)>,
    /// The records made so far. It numbers them, so that one that a broker has refused is known again.
    pub(super) records: u64,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(super) ended: bool,
}

impl Checkpoint {
    pub(super) fn at(position: Position) -> Self {
        Self { position, frames: None, records: 0, ended: false }
    }

    /// The news of a shard's end is committed with its last records, so no child can overtake them.
    pub(super) fn add_to(&self, step: &mut Step, shard: &str) {
        step.put_lasting(CHECKPOINT.into(), &json(self));
        if self.ended {
            step.submit(
                Order::Ended { shard: shard.into(), through: self.position.through }.on(StreamPlan::SUBJECT),
            );
            step.finish();
        }
    }
}

pub(super) fn stage_name(shard: &str) -> String {
    format!("{STAGES}{shard}")
}

pub(super) fn read<T: DeserializeOwned>(text: &str) -> Result<T, Halt> {
    serde_json::from_str(text).map_err(|_| Halt::Unreadable)
}

#[cfg(test)]
mod tests {
    use sluicebox_kinesis::Start;

    use super::*;

    fn line<T: DeserializeOwned + Serialize + PartialEq + std::fmt::Debug>(value: T) -> String {
        assert_eq!(read::<T>(&json(&value)).unwrap(), value);
        json(&value)
    }

    #[test]
    fn version_1_matches_its_golden_file() {
        let (stream, at) = (Identity::new("clicks", 5), |start| Position { start, through: 9 });
        let lines = [
            [StreamPlan::SUBJECT, ORIGIN, &stage_name("s1"), CHECKPOINT].join(","),
            line(Origin { stream: stream.clone(), from: at(Start::Time(7)), newest: "s1".into() }),
            line([Stage::Queued, Stage::Ended(9)]),
            line(Order::Read { stream, from: at(Start::Oldest) }),
            line(Order::Ended { shard: "s1".into(), through: 9 }),
            line(Checkpoint { frames: Some((3, 77)), ..Checkpoint::at(at(Start::Within("41".into(), 2))) }),
            line(Checkpoint { records: 8, ended: true, ..Checkpoint::at(at(Start::After("42".into()))) }),
        ];
        assert_eq!(lines[..], Vec::from_iter(include_str!("../../golden/ledger-stream-v1.txt").lines()));
    }
}

//! From Kafka into S3, in folders by a field and the hour; and back from a backup.

use anyhow::{Result, anyhow};

use super::{Scale, Trial, Workload};
use crate::archiving::archive::{self, Files};
use crate::archiving::{Backlog, restore};
use crate::contender::Contender::{self, Benthos, Floor, Pekko, Sluicebox};
use crate::floor::archive::Codec;
use crate::sample::Metric;
use crate::target::Target;

const RECORDS_PER_FILE: u32 = 75_000;
const OF_LINES: &[Contender] = &[Sluicebox, Pekko, Benthos, Floor];
const WITH_SCHEMAS: &[Contender] = &[Sluicebox, Pekko];
const RESTORERS: &[Contender] = &[Sluicebox, Pekko, Benthos];
const TARGETS: &[Target] = &[Target::best_peer(Metric::PerCpuSecond, 2.0)];

pub const ZSTD: Workload = case("archive-zstd", OF_LINES, |scale| to(Files::Lines(Codec::Zstd), scale));
pub const GZIP: Workload = case("archive-gzip", OF_LINES, |scale| to(Files::Lines(Codec::Gzip), scale));
pub const AVRO: Workload = case("archive-avro", WITH_SCHEMAS, |scale| to(Files::Avro, scale));
pub const PARQUET: Workload = case("archive-parquet", WITH_SCHEMAS, |scale| to(Files::Parquet, scale));
pub const RESTORE: Workload =
    case("restore", RESTORERS, |scale| on_backlog(scale, |backlog| restore::trial(backlog, scale)));

const fn case(name: &'static str, contenders: &'static [Contender], prepare: fn(Scale) -> Trial) -> Workload {
    Workload { name, unit: "records", contenders, targets: TARGETS, prepare }
}

fn to(files: Files, scale: Scale) -> Trial {
    on_backlog(scale, |backlog| Ok(archive::trial(backlog, files, scale)))
}

/// If the input cannot be made, this case's runs do not count, and the table still has the others.
fn on_backlog(scale: Scale, trial: impl FnOnce(Backlog) -> Result<Trial>) -> Trial {
    let trial = Backlog::new(scale.of(RECORDS_PER_FILE)).and_then(trial);
    trial.unwrap_or_else(|error| Box::new(move |_| Err(anyhow!("{error:#}"))))
}

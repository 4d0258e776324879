//! The workloads, one a file. To add one, write its file and name it in [`ALL`].

mod archive;
mod engine;
mod exactly_once;
mod formats;
mod huge;
mod ingest;
mod kinesis;
mod latency;
mod postgres;
mod scaling;
mod small;

use std::panic::{AssertUnwindSafe, catch_unwind};

use anyhow::{Result, anyhow, ensure};

use crate::contender::Contender;
use crate::sample::Sample;
use crate::target::Target;

const ALL: &[Workload] = &[
    ingest::WORKLOAD,
    small::WORKLOAD,
    huge::PLAIN,
    huge::GZIP,
    latency::WORKLOAD,
    exactly_once::INGEST,
    exactly_once::SMALL,
    exactly_once::BURST,
    formats::CSV,
    formats::CLOUDTRAIL,
    formats::AVRO,
    formats::PARQUET,
    formats::XML,
    formats::ZSTD,
    formats::SHORT,
    formats::LONG,
    formats::KEYED,
    archive::ZSTD,
    archive::GZIP,
    archive::AVRO,
    archive::PARQUET,
    archive::RESTORE,
    kinesis::WORKLOAD,
    postgres::WORKLOAD,
    scaling::ONE,
    scaling::TWO,
    scaling::FOUR,
    scaling::EIGHT,
    engine::MAPS,
    engine::INLINED,
    engine::BROADCAST,
    engine::BOUNDARY,
    engine::WIDE_BOUNDARY,
    engine::MAP_ASYNC,
    engine::MAP_ASYNC_PENDING,
    engine::MATERIALIZE,
];

/// One run of one contender. It fails if the run does not count.
pub type Trial = Box<dyn FnMut(Contender) -> Result<Sample>>;

/// A job, who does it, and how well Sluicebox has to.
pub struct Workload {
    pub name: &'static str,
    /// What its work is counted in.
    pub unit: &'static str,
    pub contenders: &'static [Contender],
    pub targets: &'static [Target],
    /// Makes the input, once for all runs.
    prepare: fn(Scale) -> Trial,
}

impl Workload {
    /// Makes the input. The harness panics when a service or a process fails it, which here costs only that run.
    pub fn trial(&self, scale: Scale) -> Trial {
        let mut prepared = catch_unwind(|| (self.prepare)(scale)).ok();
        Box::new(move |contender| {
            let trial = prepared.as_mut().ok_or_else(|| anyhow!("its input could not be made"))?;
            catch_unwind(AssertUnwindSafe(|| trial(contender))).unwrap_or_else(|_| Err(anyhow!("see above")))
        })
    }

    /// A variant such as `huge-gzip` also answers to `huge`.
    fn answers_to(&self, name: &str) -> bool {
        self.name.strip_prefix(name).is_some_and(|rest| rest.is_empty() || rest.starts_with('-'))
    }
}

/// A factor on the amount of work.
#[derive(Clone, Copy)]
pub struct Scale(pub f64);

impl Scale {
    fn of(self, count: u32) -> u32 {
        (f64::from(count) * self.0).ceil() as u32
    }
}

/// The workloads with these names; all of them, if there are no names.
pub fn named(names: &[String]) -> Result<Vec<&'static Workload>> {
    for name in names {
        let known = ALL.iter().map(|it| it.name).collect::<Vec<_>>().join(", ");
        let exists = ALL.iter().any(|it| it.answers_to(name));
        ensure!(exists, "there is no workload {name}; choose from {known}");
    }
    let is_named = |it: &&Workload| names.is_empty() || names.iter().any(|n| it.answers_to(n));
    Ok(ALL.iter().filter(is_named).collect())
}

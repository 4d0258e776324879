//! A topic of generated events, filled once and then found in the broker.

use anyhow::{Context, Result, ensure};
use crc_fast::CrcAlgorithm;
use memchr::memmem;
use sluicebox_harness::{Services, Tally, Topic, logs};

use super::Filler;
use crate::rig::PARTITIONS;

/// The field that names a record's folder.
pub const FIELD: &str = "service";
/// All that it holds.
pub const VALUES: [&str; 4] = logs::SERVICES;
/// 2026-01-01T00:00Z.
const FIRST_TIMESTAMP: i64 = 1_767_225_600_000;
const HOUR_MILLIS: i64 = 3_600_000;

/// Partition `n` holds the first lines of object `n`, keyed by `user`, as many for each of [`VALUES`].
/// So a limit on a file's records closes every file by the end of the topic, and no timer is needed.
pub struct Backlog {
    pub topic: Topic,
    pub records_per_file: u32,
    /// How many lines of each object were looked at.
    lines: Vec<u32>,
    /// Those that were left out, because their value had its share.
    surplus: Vec<Vec<u8>>,
}

impl Backlog {
    pub const FILES: usize = PARTITIONS as usize * VALUES.len();
    /// The folders of the hour in which all timestamps lie.
    pub const HOUR: &str = "date=2026-01-01/hour=00";

    pub fn new(records_per_file: u32) -> Result<Self> {
        let kafka = &Services::from_env().kafka;
        let generator = crc_fast::checksum(CrcAlgorithm::Crc32Iscsi, &logs::lines(0, 20));
        let topic = kafka.adopt(&format!("sluicebox-bench-{generator:08x}-{records_per_file}")).kept();
        let mut backlog = Self { topic, records_per_file, lines: Vec::new(), surplus: Vec::new() };
        if backlog.topic.exists() {
            backlog.choose_lines(|_, _, _| Ok(()))?;
        } else {
            eprintln!("producing {} records", backlog.records());
            keep_for_ever(&kafka.create(&backlog.topic.name, PARTITIONS).kept());
            backlog.fill()?;
        }
        let name = &backlog.topic.name;
        ensure!(backlog.topic.count() == backlog.records(), "the topic {name} is incomplete; delete it");
        Ok(backlog)
    }

    pub fn records(&self) -> u64 {
        Self::FILES as u64 * u64::from(self.records_per_file)
    }

    /// The timestamp of the line with this number.
    pub fn timestamp(number: u32) -> i64 {
        FIRST_TIMESTAMP + i64::from(number) % HOUR_MILLIS
    }

    /// A tally that expects every record.
    pub fn tally(&self) -> Tally {
        let mut tally = Tally::new(self.lines.iter().copied());
        self.surplus.iter().for_each(|line| tally.add(line));
        tally
    }

    fn fill(&mut self) -> Result<()> {
        let filler = Filler::new(&self.topic)?;
        self.choose_lines(|partition, number, line| {
            let key = logs::user(line).context("a line has no user")?;
            filler.send(partition, Some(Self::timestamp(number)), key, line)
        })?;
        filler.finish()
    }

    fn choose_lines(&mut self, mut take: impl FnMut(i32, u32, &[u8]) -> Result<()>) -> Result<()> {
        let (finder, mut line) = (ValueFinder::new(), Vec::new());
        for partition in 0..PARTITIONS {
            let (mut missing, mut number) = (VALUES.map(|_| self.records_per_file), 0);
            while missing.iter().any(|count| *count > 0) {
                line.clear();
                logs::write_line(partition as u32, number, &mut line);
                match &mut missing[finder.index(&line).context("a line has no known value")?] {
                    0 => self.surplus.push(line.clone()),
                    count => {
                        *count -= 1;
                        take(partition, number, &line)?;
                    }
                }
                number += 1;
            }
            self.lines.push(number);
        }
        Ok(())
    }
}

/// Keeps the broker from deleting records for their old timestamps.
pub fn keep_for_ever(topic: &Topic) {
    topic.configure("retention.ms", "-1");
}

/// Finds [`FIELD`] by searching for its name.
pub struct ValueFinder(memmem::Finder<'static>);

impl ValueFinder {
    pub fn new() -> Self {
        Self(memmem::Finder::new(&format!("\"{FIELD}\":\"")).into_owned())
    }

    /// Which of [`VALUES`] the line has.
    #[inline]
    pub fn index(&self, line: &[u8]) -> Option<usize> {
        let rest = &line[self.0.find(line)? + self.0.needle().len()..];
        VALUES.iter().position(|value| rest.starts_with(value.as_bytes()))
    }
}

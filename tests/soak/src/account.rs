//! Every line has to be in the topic, and the lake has to hold just what the topic holds.

use std::collections::HashSet;
use std::io::{BufRead, BufReader};
use std::time::{Duration, Instant};

use flate2::read::MultiGzDecoder;
use rdkafka::Message;
use sluicebox_harness::{Bucket, PATIENCE, Tally};

use crate::site::Site;

/// The records that were found in one place.
struct Contents {
    tally: Tally,
    records: u64,
    /// The same for the same records in any order, so it also tells which ones were repeated.
    checksum: u64,
}

impl Contents {
    fn expecting(lines_per_object: &[u32]) -> Self {
        Self { tally: Tally::new(lines_per_object.iter().copied()), records: 0, checksum: 0 }
    }

    fn add(&mut self, record: &[u8]) {
        self.tally.add(record);
        self.records += 1;
        self.checksum += u64::from(crc32fast::hash(record));
    }

    /// Adds the data files that have not been `seen`. A file never changes.
    fn add_new_files(&mut self, lake: &Bucket, seen: &mut HashSet<String>) {
        for key in lake.keys() {
            if !key.starts_with('_') && seen.insert(key.clone()) {
                let lines = BufReader::new(MultiGzDecoder::new(std::io::Cursor::new(lake.get(&key))));
                lines.lines().for_each(|line| self.add(line.expect("read a file").as_bytes()));
            }
        }
    }

    fn equals(&self, other: &Self) -> bool {
        (self.records, self.checksum) == (other.records, other.checksum)
    }
}

/// Follows the topic and the lake until the workers have caught up or stopped moving, prints what
/// they hold, and says what is wrong with it.
pub fn settle(site: &Site, lines_per_object: &[u32], exactly_once: bool) -> Vec<String> {
    let [mut topic, mut lake] = [(); 2].map(|()| Contents::expecting(lines_per_object));
    println!("dropped  {} lines in {} objects", topic.tally.lost, lines_per_object.len());
    let (mut reader, mut files) = (site.topic.reader(), HashSet::new());
    let mut last_progress = Instant::now();
    while last_progress.elapsed() < PATIENCE {
        let (before, queue_was_empty) = (topic.records + lake.records, site.queue.is_empty());
        while let Some(record) = reader.poll(Duration::from_secs(2)) {
            topic.add(record.payload().unwrap_or_default());
        }
        lake.add_new_files(&site.lake, &mut files);
        if topic.records + lake.records > before {
            last_progress = Instant::now();
        } else if queue_was_empty && topic.tally.lost == 0 && lake.equals(&topic) {
            break;
        }
    }
    println!("Kafka    {} records: {}", topic.records, topic.tally);
    println!("S3       {} records in {} files: {}", lake.records, files.len(), lake.tally);

    let has_dead_letters = !site.topic.dead_letter_topic().values().is_empty()
        || site.lake.keys().iter().any(|key| key.starts_with("_dead-letters/"));
    let checks = [
        (!site.queue.is_empty(), "messages are left in the queue"),
        (topic.tally.lost + topic.tally.foreign > 0, "Kafka lacks lines, or holds damaged ones"),
        (exactly_once && topic.tally.duplicates > 0, "Kafka holds lines twice"),
        (!lake.equals(&topic), "S3 does not hold each of Kafka's records once"),
        (has_dead_letters, "good input became dead letters"),
    ];
    checks.iter().filter(|(failed, _)| *failed).map(|(_, failure)| failure.to_string()).collect()
}

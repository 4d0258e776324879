//! A topic's log files, read from the broker's folder: librdkafka cannot ask for them.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use sluicebox_harness::Topic;

/// Each file and its size, by partition and then by offset.
pub fn sizes(topic: &Topic) -> BTreeMap<PathBuf, u64> {
    let entries = |dir: &Path| fs::read_dir(dir).into_iter().flatten().flatten();
    let partition_prefix = format!("{}-", topic.name);
    entries(&xtask::cache_dir().join("run/kafka/data"))
        .filter(|dir| (dir.file_name().to_string_lossy()).starts_with(&partition_prefix))
        .flat_map(|partition| entries(&partition.path()))
        .filter(|file| file.path().extension().is_some_and(|it| it == "log"))
        .filter_map(|file| Some((file.path(), file.metadata().ok()?.len())))
        .collect()
}

/// The bytes written since `earlier`. File by file, because the broker may delete old ones at any time.
pub fn growth(topic: &Topic, earlier: &BTreeMap<PathBuf, u64>) -> u64 {
    sizes(topic).iter().map(|(file, size)| size - earlier.get(file).unwrap_or(&0)).sum()
}

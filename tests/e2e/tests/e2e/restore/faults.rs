//! Backups that are incomplete or at odds with themselves, and records that only just fit.

use std::fs;

use serde_json::json;
use sluicebox_harness::Scratch;

use super::site::{Target, contents, cp, now, topic, url};
use crate::support::Outcome;

/// Restores files, each a folder, the last offset in its name, and its values from offset 0 on.
fn restore(files: &[(&str, u64, &[&str])]) -> (Outcome, Vec<String>) {
    let (root, target, time) = (Scratch::new("backup"), Target::from(topic(1)), now());
    for (index, (folder, last, values)) in files.iter().enumerate() {
        let rows = values.iter().enumerate().map(|(offset, value)| {
            let metadata = json!({"topic": "t", "partition": 0, "offset": offset, "timestamp": time});
            json!({"key": null, "value": value, "headers": {}, "metadata": metadata}).to_string() + "\n"
        });
        let folder = root.path().join(folder);
        fs::create_dir_all(&folder).unwrap();
        fs::write(folder.join(format!("{:020}-{last:020}-v{index}.json", 0)), String::from_iter(rows))
            .unwrap();
    }
    let outcome = cp(&root.path().display().to_string(), &url(&target.0.name), &[]);
    let values = contents(&target.0).into_iter().map(|it| String::from_utf8(it.value.unwrap()).unwrap());
    (outcome, values.collect())
}

#[test]
fn only_a_record_with_the_same_bytes_is_a_copy() {
    let (outcome, values) =
        restore(&[("t/0", 1, &["a", "b"]), ("t/0", 1, &["x", "b"]), ("t/0", 1, &["a", "b"])]);
    outcome.expect(0, &[]);
    assert_eq!(values, ["a", "x", "b"]);
}

#[test]
fn dead_letters_and_a_short_file_are_reported() {
    let (outcome, values) = restore(&[("t/0", 2, &["a", "b"]), ("_dead-letters/t/0", 0, &["x"])]);
    outcome.expect(3, &["`t` is incomplete", "ends before offset 2"]);
    assert_eq!(values, ["a", "b"]);
}

#[test]
fn a_record_that_fits_only_compressed_comes_back() {
    let large = "a".repeat(2_000_000);
    let (outcome, values) = restore(&[("t/0", 2, &["a", &large, "b"])]);
    outcome.expect(0, &[]);
    assert!(values == ["a", &large, "b"]);
}

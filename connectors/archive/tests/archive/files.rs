//! When files are closed, and what they are called.

use std::time::Duration;

use sluicebox_archive::{Flush, Settings};
use sluicebox_engine::{Source, testkit};
use sluicebox_formats::OutputFormat::{Avro, Bytes, Json, Parquet};
use sluicebox_formats::{OutputCodec, OutputSettings};
use sluicebox_record::{Consumed, MIB};
use tokio::time::timeout;

use crate::store::{Bucket, Fault, Link};
use crate::support::*;

const MINUTE: Duration = Duration::from_secs(60);

fn archived(settings: Settings, records: &Records, stretch: usize) -> Bucket {
    let bucket = Bucket::default();
    testkit::run(async {
        let archive = open(&sound(&bucket), settings).await;
        run(&archive, 0, |from| records.source(from..u64::MAX, stretch)).await.unwrap();
    });
    bucket
}

/// What is stored after `wait`, if the stream neither ends nor brings more.
fn while_running(settings: Settings, source: Source<Consumed>, wait: Duration) -> Bucket {
    let bucket = Bucket::default();
    testkit::run(async {
        let archive = open(&sound(&bucket), settings).await;
        timeout(wait, run(&archive, 0, |_| source.concat(Source::never()))).await.unwrap_err();
    });
    bucket
}

fn counts(bucket: &Bucket, folder: &str) -> Vec<usize> {
    files(bucket).iter().filter(|(key, _)| key.contains(folder)).map(|(_, offsets)| offsets.len()).collect()
}

#[test]
fn names_hold_the_offsets_in_key_order() {
    let records = Records::with_paths(8..12, |_| "a");
    let keys =
        |output| files(&archived(settings(output, Some(2)), &records, 3)).into_iter().map(|(key, _)| key);
    let ranges = ["00000000000000000008-00000000000000000009", "00000000000000000010-00000000000000000011"];
    assert!(keys(OutputSettings::default()).eq(ranges.map(|range| format!("t/0/{range}.json"))));
    assert!(keys(by_path()).eq(ranges.map(|range| format!("t/p=a/0-{range}.json"))));
}

#[test]
fn a_full_file_becomes_visible_without_its_neighbours() {
    let records = Records::with_paths(0..1000, |n| if n % 100 == 0 { "quiet" } else { "busy" });
    let bucket = while_running(settings(by_path(), Some(100)), records.source(0..1000, 64), MINUTE);
    assert_eq!((counts(&bucket, "busy"), counts(&bucket, "quiet")), (vec![100; 9], vec![]));
    testkit::run(finish(&sound(&bucket), settings(by_path(), Some(100)), &records)).unwrap();
    assert_eq!((counts(&bucket, "quiet"), stored(&bucket)), (vec![10], records.offsets()));
}

#[test]
fn five_records_and_silence_are_written_when_the_interval_ends() {
    let source = Records::with_paths(0..5, |_| "a").source(0..5, 1);
    let after = |wait| counts(&while_running(settings(by_path(), None), source.clone(), wait), "");
    assert_eq!((after(HOUR - MINUTE), after(HOUR + MINUTE)), (vec![], vec![5]));
}

#[test]
fn the_marker_follows_a_partition_that_gives_no_records() {
    let nothing = Source::single(Consumed { records: Vec::new(), next_offset: 70 });
    let bucket = while_running(settings(by_path(), None), nothing, MINUTE);
    let marker = bucket.lock().objects["_sluicebox/markers/t/0.marker"].clone();
    assert!(str::from_utf8(&marker).unwrap().contains(r#""next_offset":70"#));
    assert_eq!(bucket.lock().marker_writes, 2);
}

#[test]
fn files_are_within_a_tenth_of_their_size_however_the_data_compresses() {
    let mut random = fastrand::Rng::with_seed(1);
    let records = Records::new(0..12_000, |n| {
        let text: String =
            (0..400).map(|_| if n / 3000 % 2 == 0 { 'a' } else { random.alphanumeric() }).collect();
        format!(r#"{{"n":{n},"text":"{text}"}}"#)
    });
    for (format, codec) in [
        (Json, OutputCodec::None),
        (Json, OutputCodec::Zstd),
        (Avro, OutputCodec::Snappy),
        (Parquet, OutputCodec::Zstd),
    ] {
        let settings = settings(OutputSettings { format, codec: Some(codec), ..Default::default() }, None);
        let flush = Flush { size: MIB / 4, ..settings.flush };
        let bucket = archived(Settings { flush, ..settings }, &records, 2000);
        let objects = bucket.lock().objects.split_off("t/");
        let sizes = Vec::from_iter(objects.values().map(|body| body.len() * 100 / flush.size));
        let are_right = sizes[..sizes.len() - 1].iter().all(|percent| (90..110).contains(percent));
        assert!(sizes.len() > 4 && are_right, "{format:?}, {codec:?}: {sizes:?}");
    }
}

fn over_paths(paths: u64, count: u64) -> Records {
    let padding = "x".repeat(900);
    Records::new(0..count, |n| format!(r#"{{"n":{n},"p":"{}","padding":"{padding}"}}"#, n % paths))
}

#[test]
fn scratch_disk_keeps_files_whole_when_memory_is_short() {
    for (paths, count) in [(300, 6000), (1, 13_000)] {
        let records = over_paths(paths, count);
        let bucket = archived(Settings { memory: 2 * MIB, ..settings(by_path(), None) }, &records, 50);
        assert_eq!((files(&bucket).len() as u64, stored(&bucket)), (paths, records.offsets()));
    }
}

#[test]
fn a_full_or_broken_scratch_disk_makes_more_files_and_loses_nothing() {
    let (records, short) = (over_paths(30, 4000), Settings { memory: MIB, ..settings(by_path(), None) });
    let full = Settings { scratch_size: MIB as u64, ..short.clone() };
    for settings in [full, Settings { scratch_folder: "/dev/null/folder".into(), ..short }] {
        let bucket = archived(settings, &records, 50);
        assert!((31..300).contains(&files(&bucket).len()), "{}", files(&bucket).len());
        assert_eq!(stored(&bucket), records.offsets());
    }
}

#[test]
fn a_slow_store_holds_reading_back_and_makes_no_small_files() {
    let (bucket, records) = (Bucket::default(), over_paths(2, 4000));
    let link = Link::new(&bucket, |operation, _| (operation == "part").then_some(Fault::Slow(MINUTE)));
    let settings = Settings { memory: MIB, scratch_size: 0, ..settings(by_path(), Some(100)) };
    testkit::run(finish(&link, settings, &records)).unwrap();
    assert_eq!(counts(&bucket, ""), [100; 40]);
}

#[test]
fn a_marker_stays_small_however_scattered_the_open_offsets_are() {
    let records = Records::with_paths(0..30_000, |n| if n % 3 == 0 { "a" } else { "b" });
    let bucket = archived(Settings { memory: 48 << 10, ..settings(by_path(), Some(12_000)) }, &records, 100);
    assert_eq!((counts(&bucket, ""), stored(&bucket)), (vec![10_000, 12_000, 8000], records.offsets()));
    assert!(bucket.lock().largest_marker < 8000);
}

#[test]
fn an_object_for_each_record_takes_few_marker_writes() {
    let records = Records::with_paths(0..3000, |_| "a");
    let output = OutputSettings { format: Bytes, ..Default::default() };
    let bucket = archived(settings(output, None), &records, 500);
    assert_eq!((counts(&bucket, ""), stored(&bucket)), (vec![1; 3000], records.offsets()));
    assert!(bucket.lock().marker_writes < 15);
}

#[test]
fn a_name_that_cannot_be_stored_does_not_hold_the_partition_up() {
    let paths = ["a".to_owned(), "x".repeat(300), "odd".to_owned()];
    let (bucket, records) = (Bucket::default(), Records::with_paths(0..9, |n| &paths[n as usize % 3]));
    bucket.lock().refuses = Some("odd");
    testkit::run(finish(&sound(&bucket), settings(by_path(), None), &records)).unwrap();
    assert_eq!((counts(&bucket, "t/p=a/"), counts(&bucket, ".refused")), (vec![3], vec![3]));
    assert_eq!(stored(&bucket), records.offsets());
}

#[test]
fn a_record_whose_name_is_too_long_still_loses_its_dropped_fields() {
    let records = Records::new(0..1, |n| format!(r#"{{"n":{n},"p":"{}","secret":1}}"#, "x".repeat(300)));
    let output = OutputSettings { drop: vec!["value.secret".parse().unwrap()], ..by_path() };
    let bucket = archived(settings(output, None), &records, 1);
    let (key, _) = files(&bucket).remove(0);
    let letter = String::from_utf8(bucket.lock().objects[&key].to_vec()).unwrap();
    assert!(
        key.starts_with("_dead-letters/") && letter.contains("xxx") && !letter.contains("secret"),
        "{letter}"
    );
}

#[test]
fn a_partition_that_is_dropped_aborts_its_uploads() {
    let (bucket, records) = (Bucket::default(), over_paths(1, 7000));
    let mut parts = 0;
    let link = Link::new(&bucket, move |operation, _| {
        parts += u32::from(operation == "part");
        (operation == "part" && parts > 1).then_some(Fault::Outage)
    });
    testkit::run(async {
        let archive = open(&link, settings(by_path(), None)).await;
        timeout(MINUTE, run(&archive, 0, |_| records.source(0..7000, 500))).await.unwrap_err();
        assert!(bucket.lock().uploads.values().any(|parts| parts.len() == 1));
        testkit::assert_all_stages_stopped().await;
        archive.destination().settled().await;
    });
    assert!(bucket.lock().uploads.is_empty() && files(&bucket).is_empty());
}

//! What stops a partition, and how a person moves it on.

use std::ops::Range;
use std::time::Duration;

use sluicebox_archive::{ArchiveError, Identity, Log, Markers, Moved, Problem, Repair};
use sluicebox_engine::{Source, testkit};
use tokio::time::sleep;

use crate::store::{Bucket, Fault, Link};
use crate::support::*;

fn log(offsets: Range<u64>) -> Log {
    Log { identity: identity(), offsets }
}

fn markers(bucket: &Bucket) -> Markers {
    Markers::new(destination(&sound(bucket)))
}

async fn repair(bucket: &Bucket, log: Log, repair: Repair) -> Result<Option<Moved>, ArchiveError> {
    markers(bucket).repair(&partition(0), async || log.clone(), repair).await
}

fn records() -> Records {
    Records::with_paths(0..20, |n| ["even", "odd"][n as usize % 2])
}

/// Commits both files, completes only the even one, and has a lifecycle rule clear the other.
async fn lose_the_odd_file() -> Bucket {
    let bucket = Bucket::default();
    let link = Link::new(&bucket, |operation, key| {
        (operation == "complete" && key.contains("odd")).then_some(Fault::Outage)
    });
    tokio::time::timeout(HOUR, finish(&link, settings(by_path(), None), &records())).await.unwrap_err();
    bucket.lock().uploads.clear();
    let error = finish(&sound(&bucket), settings(by_path(), None), &records()).await.unwrap_err();
    assert!(
        error.to_string().starts_with("t-0 is stopped: the upload of offsets 1 to 19 (t/p=odd/"),
        "{error}"
    );
    bucket
}

#[test]
fn replaying_a_vanished_upload_repeats_none_of_its_neighbours() {
    testkit::run(async {
        let bucket = lose_the_odd_file().await;
        assert!(matches!(repair(&bucket, log(5..20), Repair::Replay).await, Err(ArchiveError::Expired(..))));
        let moved = repair(&bucket, log(0..20), Repair::Replay).await.unwrap().unwrap();
        assert_eq!((moved.from, moved.to, moved.replayed.len()), (Some(20), 1, 1));
        finish(&sound(&bucket), settings(by_path(), Some(3)), &records()).await.unwrap();
        assert_eq!(stored(&bucket), records().offsets());
        assert_eq!(repair(&bucket, log(0..20), Repair::Replay).await.unwrap(), None);
    });
}

#[test]
fn accepting_a_vanished_upload_leaves_its_gap() {
    testkit::run(async {
        let bucket = lose_the_odd_file().await;
        let moved = repair(&bucket, log(0..20), Repair::Accept).await.unwrap().unwrap();
        assert_eq!((moved.to, moved.accepted[0].first, moved.accepted[0].last), (20, 1, 19));
        finish(&sound(&bucket), settings(by_path(), None), &records()).await.unwrap();
        assert!(stored(&bucket).into_iter().eq((0..20).step_by(2)));
    });
}

#[test]
fn a_marker_that_does_not_fit_its_log_stops_until_it_is_repaired() {
    let recreated =
        Log { identity: Identity { topic_id: Some("second".into()), ..identity() }, offsets: 0..50 };
    let cases = [
        (log(30..50), "offsets 20 to 29 were deleted", 30),
        (log(0..12), "the log ends at 12", 12),
        (recreated, "belongs to topic first, not second", 0),
    ];
    for (log, problem, next_offset) in cases {
        testkit::run(async {
            let bucket = Bucket::default();
            finish(&sound(&bucket), settings(by_path(), None), &records()).await.unwrap();
            let archive = open(&sound(&bucket), settings(by_path(), None)).await;
            let resume = async || {
                let claim =
                    archive.claim(&partition(0), &log.identity, async || Ok::<_, ArchiveError>(0)).await?;
                claim.check(&log.offsets).await.map(|claim| claim.next_offset())
            };
            assert!(resume().await.unwrap_err().to_string().contains(problem));
            repair(&bucket, log.clone(), Repair::Accept).await.unwrap().unwrap();
            assert_eq!(resume().await.unwrap(), next_offset);
        });
    }
}

#[test]
fn a_log_that_was_cut_back_stays_stopped_when_it_has_grown_again() {
    for (while_reading, how, next_offset) in
        [(false, Repair::Accept, 12), (true, Repair::Accept, 12), (true, Repair::Replay, 0)]
    {
        testkit::run(async {
            let bucket = Bucket::default();
            finish(&sound(&bucket), settings(by_path(), None), &records()).await.unwrap();
            let archive = open(&sound(&bucket), settings(by_path(), None)).await;
            let resume = async |offsets| {
                let claim =
                    archive.claim(&partition(0), &identity(), async || Ok::<_, ArchiveError>(0)).await?;
                claim.check(&offsets).await.map(|claim| claim.next_offset())
            };
            if while_reading {
                markers(&bucket).record_cut(&partition(0), &identity(), 12).await.unwrap();
            } else {
                resume(0..12).await.unwrap_err();
            }
            assert!(matches!(resume(0..30).await, Err(ArchiveError::Stopped(_, Problem::Cut(12)))));
            repair(&bucket, log(0..30), how).await.unwrap().unwrap();
            assert_eq!(resume(0..30).await.unwrap(), next_offset);
        });
    }
}

#[test]
fn a_replay_after_setting_replaces_no_object() {
    testkit::run(async {
        let bucket = Bucket::default();
        let replay = async |records: Records| {
            markers(&bucket).set(&partition(0), &log(0..20), 0).await.unwrap();
            finish(&sound(&bucket), settings(by_path(), None), &records).await.unwrap();
            bucket.lock().objects.clone().split_off("t/")
        };
        let first = replay(records()).await;
        assert_eq!(replay(records()).await, first);
        let other = Records::new(0..20, |n| {
            format!(r#"{{"n":{n},"p":"{}","new":1}}"#, ["even", "odd"][n as usize % 2])
        });
        let mut both = replay(other).await;
        assert_eq!(both.keys().filter(|key| key.ends_with("-v2.json")).count(), 2);
        both.retain(|key, _| !key.contains("-v2"));
        assert_eq!(both, first);
    });
}

#[test]
fn setting_fences_an_idle_owner_and_replaces_a_damaged_marker() {
    testkit::run(async {
        let bucket = Bucket::default();
        let archive = open(&sound(&bucket), settings(by_path(), None)).await;
        let set = async {
            sleep(Duration::from_secs(100)).await;
            markers(&bucket).set(&partition(0), &log(0..20), 4).await.unwrap()
        };
        let (idle, moved) = tokio::join!(run(&archive, 0, |_| Source::never()), set);
        assert!(matches!(idle, Err(ArchiveError::Fenced(_))) && (moved.from, moved.to) == (Some(0), 4));

        bucket.lock().objects.insert("_sluicebox/markers/t/0.marker".into(), "{".into());
        let damaged = run(&archive, 0, |_| Source::never()).await;
        assert!(matches!(damaged, Err(ArchiveError::Stopped(_, Problem::Unreadable(_)))));
        let outside = markers(&bucket).set(&partition(0), &log(0..20), 21).await;
        assert!(matches!(outside, Err(ArchiveError::NoSuchOffset(..))));
        markers(&bucket).set(&partition(0), &log(0..20), 18).await.unwrap();
        finish(&sound(&bucket), settings(by_path(), None), &records()).await.unwrap();
        assert_eq!(stored(&bucket), [18, 19]);
    });
}

//! Whatever happens at whichever request, each offset ends up in exactly one object.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use futures::FutureExt;
use futures::future::join_all;
use sluicebox_archive::{Archive, ArchiveError, Flush, Settings};
use sluicebox_engine::testkit;
use tokio::time::{sleep, timeout};

use crate::store::{Bucket, Fault, Link};
use crate::support::*;

/// With gaps, a busy path, quiet ones, and records that become dead letters.
fn records(count: u64, seed: u64) -> Records {
    let mut random = fastrand::Rng::with_seed(seed);
    Records::new((0..count).filter(|n| n % 11 != 5), |n| match random.u8(..12) {
        0 => format!(r#"{{"n":{n},"p":"{}"}}"#, "x".repeat(2000)),
        draw => format!(r#"{{"n":{n},"p":"{}"}}"#, draw.min(3)),
    })
}

/// Tries `fault` at the first request, then at the second, and so on. `case` gets the faulty link.
fn at_every_request(fault: Fault, case: impl AsyncFn(&Bucket, Arc<Link>, &Records)) {
    let records = records(40, 0);
    for step in 0.. {
        let (bucket, was_reached, mut requests) = (Bucket::default(), Arc::new(AtomicBool::new(false)), 0..);
        let reached = was_reached.clone();
        let link = Link::new(&bucket, move |_, _| {
            (requests.next() == Some(step)).then_some(fault).inspect(|_| reached.store(true, Relaxed))
        });
        testkit::run(async {
            case(&bucket, link, &records).await;
            sleep(HOUR).await;
        });
        assert_eq!(stored(&bucket), records.offsets(), "{fault:?} at request {step}");
        if !was_reached.load(Relaxed) {
            return assert!(step > 30, "only {step} requests");
        }
    }
}

#[test]
fn a_failed_request_changes_nothing() {
    for fault in [Fault::Outage, Fault::LostReply, Fault::Late] {
        at_every_request(fault, async |_, link, records| {
            finish(&link, settings(by_path(), Some(6)), records).await.unwrap();
        });
    }
}

#[test]
fn a_successor_finishes_after_a_crash_and_may_cut_other_files() {
    for fault in [Fault::HaltBefore, Fault::HaltAfter] {
        at_every_request(fault, async |bucket, link, records| {
            tokio::select! {
                outcome = finish(&link, settings(by_path(), Some(6)), records) => drop(outcome.unwrap()),
                () = link.until_halted(true) => {}
            }
            finish(&sound(bucket), settings(Default::default(), Some(5)), records).await.unwrap();
        });
    }
}

#[test]
fn a_frozen_owner_that_wakes_adds_nothing() {
    for fault in [Fault::HaltBefore, Fault::HaltAfter] {
        at_every_request(fault, async |bucket, link, records| {
            let successor = async {
                let _ = timeout(Duration::from_secs(5), link.until_halted(true)).await;
                finish(&sound(bucket), settings(by_path(), Some(4)), records).await.unwrap();
                link.halted.send_replace(false);
            };
            let (stale, ()) = tokio::join!(finish(&link, settings(by_path(), Some(6)), records), successor);
            assert!(matches!(stale, Ok(_) | Err(ArchiveError::Fenced(_))), "{stale:?}");
            sleep(HOUR).await;
            // Only an upload whose id never arrived cannot be aborted.
            assert!(bucket.lock().uploads.values().all(|parts| parts.is_empty()));
        });
    }
}

/// Three workers keep claiming one partition, each with its own flush rules and too little memory.
#[test]
fn rivals_store_each_offset_once_through_random_faults() {
    for seed in 0..std::env::var("SLUICEBOX_SEEDS").map_or(40, |seeds| seeds.parse().unwrap()) {
        let (bucket, records) = (Bucket::default(), records(600, seed));
        testkit::run_shuffled(seed, async {
            join_all(
                (0..3).map(|worker| rival(&bucket, &records, fastrand::Rng::with_seed(seed * 3 + worker))),
            )
            .await;
            sleep(HOUR).await;
            finish(&sound(&bucket), settings(by_path(), None), &records).await.unwrap();
        });
        assert_eq!(stored(&bucket), records.offsets(), "seed {seed}");
    }
}

async fn rival(bucket: &Bucket, records: &Records, mut random: fastrand::Rng) {
    for _ in 0..6 {
        sleep(Duration::from_millis(random.u64(..1500))).await;
        let mut luck = random.fork();
        let link = Link::new(bucket, move |_, _| {
            let slow = Fault::Slow(Duration::from_millis(luck.u64(..900)));
            let faults =
                [Fault::Outage, Fault::LostReply, Fault::Late, slow, Fault::HaltBefore, Fault::HaltAfter];
            faults.get(luck.usize(..150)).copied()
        });
        let flush = Flush {
            size: random.usize(200..4000),
            count: random.bool().then(|| random.u64(1..30)),
            interval: Duration::from_millis(random.u64(20..400)),
        };
        let (memory, scratch_size) = (random.usize(3000..30_000), random.u64(..6000));
        let archive =
            open(&link, Settings { flush, memory, scratch_size, ..settings(by_path(), None) }).await;
        let size = random.usize(1..12);
        let mut work = run(&archive, 0, |from| records.source(from..u64::MAX, size)).boxed_local();
        loop {
            tokio::select! {
                outcome = &mut work => break assert!(matches!(outcome, Ok(_) | Err(ArchiveError::Fenced(_))), "{outcome:?}"),
                () = link.until_halted(true) => {}
            }
            if random.bool() {
                break;
            }
            sleep(Duration::from_millis(random.u64(..3000))).await;
            link.halted.send_replace(false);
        }
    }
}

#[test]
fn at_least_once_loses_nothing_and_keeps_no_marker() {
    let (bucket, records) = (Bucket::default(), records(200, 1));
    let reports = testkit::run(async {
        bucket.lock().ignores_conditions = true;
        let refused = Archive::open(destination(&sound(&bucket)), settings(by_path(), None)).await;
        assert!(matches!(refused, Err(ArchiveError::NoConditions(_))));
        let settings = Settings { exactly_once: false, ..settings(by_path(), Some(9)) };
        let archive = open(&sound(&bucket), settings).await;
        let claim =
            archive.claim(&partition(0), &identity(), async || Ok::<_, ArchiveError>(0)).await.unwrap();
        let (bucket, all) = (bucket.clone(), records.offsets());
        let commits = records.source(0..200, 7).via(claim.flow()).collect(move |report| {
            let sluicebox_archive::Report::Committed(committed) = report else { return None };
            let stored = stored(&bucket);
            assert!(all.iter().all(|offset| *offset >= committed.next_offset || stored.contains(offset)));
            Some(committed.next_offset)
        });
        commits.to_vec().await.unwrap()
    });
    assert!(reports.len() > 3 && reports.ends_with(&[200]), "{reports:?}");
    assert_eq!(stored(&bucket), records.offsets());
    assert!(bucket.lock().objects.keys().all(|key| !key.starts_with("_sluicebox")));
}

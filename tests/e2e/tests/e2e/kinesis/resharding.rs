//! Splits and merges, and where a shard's reading starts.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;
use std::time::Duration;

use sluicebox_harness::proxy::{Fault, Rule};
use sluicebox_harness::{PATIENCE, Worker, wait_until};

use super::{Site, opens, shard};
use crate::support::leave_alone;
use crate::support::watch::{expect_all, wait_for_status};

const IMPATIENT: &str =
    "'session.timeout.ms' = '6000', 'heartbeat.interval.ms' = '300', 'transaction.timeout.ms' = '6000'";
const WAVE: usize = 50;

#[test]
fn a_stream_that_is_split_and_merged_under_load_arrives_once_and_in_order_though_three_workers_are_killed() {
    let (site, is_done) = (Site::new(2), AtomicBool::new(false));
    let file = site.file_with(6, IMPATIENT);
    let mut workers = [(); 3].map(|()| site.start(&file));
    let total = thread::scope(|scope| {
        let load = scope.spawn(|| {
            let (mut total, began) = (0, std::time::Instant::now());
            while !is_done.load(Relaxed) && began.elapsed() < PATIENCE {
                total += site.put_numbers(total..total + WAVE).len();
                thread::sleep(Duration::from_millis(100));
            }
            total
        });
        for worker in &mut workers {
            let before = site.topic.count();
            wait_until("more is written", || site.topic.count() > before + WAVE as u64);
            site.stream.split(&site.stream.open_shards()[0]);
            // Its shards stand still until the group notices, while their children and grandchildren fill.
            worker.signal("KILL");
            *worker = site.start(&file);
            site.stream.split(site.stream.open_shards().last().unwrap());
            leave_alone(1);
            let open = site.stream.open_shards();
            site.stream.merge(&open[1], &open[2]);
            leave_alone(1);
        }
        is_done.store(true, Relaxed);
        load.join().unwrap()
    });

    site.wait_for_records(&mut workers[0], total);
    workers.iter_mut().for_each(|worker| worker.signal("TERM"));
    workers.iter_mut().for_each(|worker| _ = worker.stopped());
    site.expect_numbers(0..total);
    assert!(site.letters().is_empty());
}

#[test]
fn the_child_of_a_merge_waits_for_both_parents() {
    let site = Site::new(2);
    site.put_numbers(0..200);
    site.stream.merge(&shard(0), &shard(1));
    site.put_numbers(200..400);
    let hold = site.proxy.add(Rule::new(Fault::Hold).when(|it| opens(it, &shard(1))));

    let mut worker = site.start(&site.file_with(4, ""));
    site.wait_for_records(&mut worker, 1);
    wait_for_status(&worker, "only the held shard is left", |it| {
        it["shards"].as_array().unwrap().iter().all(|it| it["shard"] != shard(0))
    });
    leave_alone(1);
    assert!(site.iterators(&shard(2)).is_empty());
    hold.lift();

    site.wait_for_records(&mut worker, 400);
    worker.stop();
    site.expect_numbers(0..400);
}

#[test]
fn latest_is_settled_once_so_that_no_restart_and_no_child_skips_records() {
    let site = Site::new(1);
    site.put_numbers(0..50);
    // The service tells its time in whole seconds.
    leave_alone(2);
    let file = site.file().source("start = 'latest'");
    let mut worker = site.start(&file);
    worker.wait_until("it reads", || !site.iterators(&shard(0)).is_empty());
    worker.stop();
    site.put_numbers(50..100);
    site.stream.split(&shard(0));
    site.put_numbers(100..150);
    leave_alone(2);

    let mut worker = site.start(&file);
    site.wait_for_records(&mut worker, 100);
    worker.stop();

    site.expect_numbers(50..150);
    let parent = site.iterators(&shard(0));
    assert_eq!(parent[0]["ShardIteratorType"], "AT_TIMESTAMP");
    assert_eq!(parent[0], parent[1]);
    assert_eq!(site.iterators(&shard(1))[0]["ShardIteratorType"], "TRIM_HORIZON");
}

#[test]
fn every_shard_is_read_though_there_are_more_than_requests_or_replies_fit() {
    let site = Site::new(80);
    let records = |numbers: std::ops::Range<usize>| numbers.map(|it| (it.to_string(), it.to_string()));
    site.stream.put(records(0..1000));
    let mut worker = site.start(&site.file().top("memory = '64MiB'"));
    site.wait_for_records(&mut worker, 1000);
    site.stream.put(records(1000..2000));
    site.wait_for_records(&mut worker, 2000);

    assert_eq!(worker.stop().records_delivered, 2000);
}

#[test]
fn a_stream_that_is_created_again_stops_its_pipeline_now_and_at_the_next_start() {
    let site = Site::new(1);
    site.put_numbers(0..50);
    let file = site.file_with(1, IMPATIENT);
    let mut worker = site.start(&file);
    site.wait_for_records(&mut worker, 50);
    site.stream.recreate(1);

    let expect_refusal = |mut worker: Worker| {
        assert_eq!(worker.wait().code(), Some(1));
        expect_all(&worker.output(), &["was deleted and created again", "ledger.name"]);
    };
    expect_refusal(worker);
    site.put_numbers(50..60);
    expect_refusal(Worker::spawn(&file, &site.aws()));
    site.expect_numbers(0..50);
}

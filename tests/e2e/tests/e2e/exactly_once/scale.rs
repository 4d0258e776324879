//! Large objects and ledgers. Variables make them as large as a real one.

use std::os::unix::fs::MetadataExt;
use std::time::Instant;

use rdkafka::producer::{BaseRecord, DefaultProducerContext, Producer, ThreadedProducer};
use sluicebox_harness::{PATIENCE, Worker, free_port, logs, wait_until};

use super::{Once, size_from};
use crate::support::MIB;

const BUDGET: u64 = 256 * MIB;

#[track_caller]
fn peak_within_budget(worker: &Worker) -> u64 {
    let peak = worker.peak_rss().expect("peak RSS is read from /proc");
    assert!(peak <= BUDGET, "peak RSS {} MiB", peak / MIB);
    peak / MIB
}

/// `SLUICEBOX_HUGE_BYTES=2000000000`
#[test]
fn a_worker_killed_late_in_a_huge_object_repeats_nothing_and_holds_up_no_other() {
    let once = Once::new();
    let lines = size_from("SLUICEBOX_HUGE_BYTES", 20_000_000) * 1000 / logs::lines(0, 1000).len() as u64;
    let (body, file) = (once.lines(lines as u32), once.file_with(1, "'transaction.timeout.ms' = '6000'"));
    let stall = once.stall("huge", body.len() / 10 * 9);
    once.drop_object("huge", body);
    let mut worker = once.start(&file);
    once.wait_for_records(&mut worker, "huge", lines * 89 / 100);

    once.drop_logs(20, 10);
    worker.wait_until("the others are done", || {
        once.queue.is_empty() && once.ledger.has_taken_all() && once.ledger.unfinished().len() == 1
    });
    let peak = peak_within_budget(&worker);
    once.crash(worker);
    stall.lift();
    let (began, mut heir) = (Instant::now(), once.start(&file));
    once.settle(&mut heir);

    eprintln!("{lines} lines: peak RSS {peak} MiB; the heir took {:.1?}", began.elapsed());
    peak_within_budget(&heir);
    assert!(heir.stop().records_delivered <= lines * 11 / 100 + 1);
    once.expect_clean_delivery();
}

/// `SLUICEBOX_LEDGER_ENTRIES=10000000`
#[test]
fn a_large_ledger_is_taken_over_within_the_memory_budget() {
    const PARTITIONS: u32 = 32;
    let (once, entries) = (Once::new(), size_from("SLUICEBOX_LEDGER_ENTRIES", 20_000));
    let file = once.file_with(PARTITIONS, "");
    once.bucket.keep_versions();
    once.run_with(&file);
    let mut config = once.topic.kafka.config();
    config.set("compression.type", "lz4").set("batch.num.messages", "500");
    let producer: ThreadedProducer<DefaultProducerContext> = config.create().unwrap();
    let standing = r#"{"frames":1000,"mark":1234567890,"delivered":1000}"#;
    let value =
        [jiff::Timestamp::now().as_millisecond().to_string().as_bytes(), standing.as_bytes()].join(&0xff);
    let write = |partition: u64, key: &str, name: &str| {
        let key = [b"e", format!("{}/{key}", once.bucket.name).as_bytes(), name.as_bytes()].join(&0xff);
        let record = || BaseRecord::to(&once.ledger.entries.name).key(&key).payload(&value);
        wait_until("there is room", || producer.send(record().partition(partition as i32)).is_ok());
    };
    // Keys in no order are the worst for the local copy.
    let mut random = fastrand::Rng::with_seed(entries);
    for number in 0..entries {
        let key = format!("logs/{:016x}/events-{number}.json.gz", random.u64(..));
        write(number % u64::from(PARTITIONS), &key, &format!("{:032x} @1800000000", random.u128(..)));
    }
    let done = once.bucket.put("done", "must not be delivered");
    let name = format!("{} {}", done.etag, done.version.as_ref().unwrap());
    (0..PARTITIONS).for_each(|partition| write(partition.into(), "done", &name));
    producer.flush(PATIENCE).unwrap();
    assert!(once.ledger.entries.count() > entries);
    once.queue.announce([&done]);
    once.drop_log("new", 10);

    let text = file.top(&format!("http = '127.0.0.1:{}'", free_port().unwrap())).text();
    let (began, mut worker) =
        (Instant::now(), Worker::spawn_text(&text, &once.aws(), &[("SLUICEBOX_LOG", "debug")]));
    // Each partition has the patience to itself.
    for partitions in 1..=PARTITIONS as usize {
        wait_until("a partition is taken over", || {
            assert_eq!(worker.exit_status(), None);
            worker.output().matches("\"taken over\"").count() >= partitions
        });
    }
    let (took, cpu) = (began.elapsed(), worker.cpu_time().unwrap());
    once.settle(&mut worker);

    let (peak, scratch) = (peak_within_budget(&worker), open_bytes(&worker) / MIB);
    eprintln!(
        "{entries} entries: taken over in {took:.1?} ({cpu:.1?} of CPU), peak RSS {peak} MiB, scratch {scratch} MiB"
    );
    worker.stop();
    once.expect_clean_delivery();
}

/// What the files that it has open take on the disk.
fn open_bytes(worker: &Worker) -> u64 {
    let files = std::fs::read_dir(format!("/proc/{}/fd", worker.id())).unwrap().flatten();
    files.flat_map(|file| std::fs::metadata(file.path())).map(|file| file.blocks() * 512).sum()
}

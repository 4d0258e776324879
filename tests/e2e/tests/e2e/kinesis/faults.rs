//! What the real service does and kinesalite does not.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use sluicebox_harness::proxy::{Fault, Request, Rule};

use super::{KEYS, Site, error, expect_in_order, key_of, opens, parameters, reply, shard};
use crate::support::MIB;
use crate::support::watch::{self, blames, expect_all, metrics, status_command, wait_for_status};

fn is_reading(request: &Request) -> bool {
    request.is("GetRecords")
}

/// A reply after which the real server is asked with the same iterator.
fn page(request: &Request, records: Value, behind: u64) -> Fault {
    let iterator = &parameters(request)["ShardIterator"];
    reply(200, json!({"Records": records, "NextShardIterator": iterator, "MillisBehindLatest": behind}))
}

/// Dates a reply so many `minutes` from now.
fn later(minutes: i64, reply: Fault) -> Option<Fault> {
    let Fault::Reply { status, mut headers, body } = reply else { return None };
    let time = jiff::Timestamp::now() + jiff::SignedDuration::from_mins(minutes);
    headers.push(("date", time.strftime("%a, %d %b %Y %H:%M:%S GMT").to_string()));
    Some(Fault::Reply { status, headers, body })
}

fn record(sequence: &str, data: &[u8]) -> Value {
    json!({"SequenceNumber": sequence, "PartitionKey": "a\"b", "Data": BASE64_STANDARD.encode(data)})
}

#[test]
fn expired_iterators_throttling_and_broken_replies_lose_and_repeat_nothing() {
    let site = Site::new(1);
    let last = site.put_numbers(0..100).pop().unwrap();
    let mut worker = site.start(&site.file());
    site.wait_for_records(&mut worker, 100);
    let faults = [
        error("ExpiredIteratorException"),
        error("ProvisionedThroughputExceededException"),
        Fault::CutAfter(100),
        reply(200, json!({})),
        Fault::LoseReply,
    ];
    let calls = AtomicUsize::new(0);
    let rule = Rule::from_fn(move |_| faults.get(calls.fetch_add(1, Relaxed)).cloned());
    let rule = site.proxy.add(rule.when(is_reading));
    worker.wait_until("the faults have begun", || rule.hits() > 0);
    site.put_numbers(100..200);

    site.wait_for_records(&mut worker, 200);
    worker.wait_until("the faults are over", || rule.hits() == 5);
    worker.wait_for_readyz(200);
    worker.stop();
    site.expect_numbers(0..200);
    let renewal = &site.iterators(&shard(0))[1];
    assert_eq!(renewal["ShardIteratorType"], "AFTER_SEQUENCE_NUMBER");
    assert_eq!(renewal["StartingSequenceNumber"], last);
}

#[test]
fn one_shard_that_is_refused_is_reported_while_the_others_go_on() {
    let site = Site::new(2);
    site.put_numbers(0..100);
    let denial = site.proxy.add(Rule::new(error("AccessDeniedException")).when(|it| opens(it, &shard(1))));
    let mut worker = site.start(&site.file());
    site.wait_for_records(&mut worker, 1);

    wait_for_status(&worker, "it says why", |it| blames(it, "kinesis", "AccessDeniedException"));
    assert!(worker.wait_for_readyz(503).contains(&site.stream.name));
    let gauge = format!(r#"sluicebox_shard_behind_seconds{{pipeline="ingest",shard="{}"}}"#, shard(1));
    assert!(metrics(&worker)[&gauge] > 0.0);
    expect_all(&status_command(&worker.url()).stdout, &["Shards: 2", &shard(1)]);
    expect_all(&watch::page(&worker), &["<h3>Shards", &shard(0), &shard(1), " behind"]);
    denial.lift();
    site.wait_for_records(&mut worker, 100);
    worker.wait_for_readyz(200);
    site.expect_numbers(0..100);
}

#[test]
fn empty_replies_and_pages_of_shards_hide_nothing_and_calls_keep_their_distance() {
    let site = Site::new(2);
    site.put_numbers(0..100);
    site.proxy.add(Rule::from_fn(|it| Some(page(it, json!([]), 60_000))).when(is_reading).times(6));
    let pages = Rule::from_fn(|it| {
        // The first shard's parent has expired.
        let first = json!({"Shards": [{"ShardId": shard(0), "ParentShardId": "gone"}], "NextToken": "more"});
        Some(match (it.body.contains("StreamName"), it.body.contains("more")) {
            (true, false) => reply(200, first),
            (false, true) => reply(200, json!({"Shards": [{"ShardId": shard(1)}]})),
            _ => error("InvalidArgumentException"),
        })
    });
    site.proxy.add(pages.when(|it| it.is("ListShards")));

    assert_eq!(site.call(&["cat", "FROM"]).expect(0, &[]).len(), 100);
    let calls = site.proxy.requests(is_reading);
    let same = calls.iter().filter(|call| call.body == calls[0].body).map(|call| call.time);
    let times = Vec::from_iter(same);
    assert!(times.len() > 1 && times.windows(2).all(|pair| (pair[1] - pair[0]).as_millis() >= 200));

    let mut worker = site.start(&site.file());
    site.wait_for_records(&mut worker, 100);
    site.expect_numbers(0..100);
}

#[test]
fn sequence_numbers_are_compared_as_numbers_of_any_length() {
    let site = Site::new(1);
    let [low, high] = ["9".repeat(128), format!("1{}", "0".repeat(128))];
    let replies = [json!([record(&low, b"low")]), json!([record(&low, b"low"), record(&high, b"high")])];
    let calls = AtomicUsize::new(0);
    let rule = Rule::from_fn(move |it| Some(page(it, replies.get(calls.fetch_add(1, Relaxed))?.clone(), 1)));
    site.proxy.add(rule.when(is_reading));

    assert_eq!(site.call(&["cat", "FROM"]).expect(0, &[]), ["low", "high"]);
}

#[test]
fn records_and_shards_that_expire_unread_leave_a_dead_letter() {
    let site = Site::new(2);
    site.stream.merge(&shard(0), &shard(1));
    site.put_numbers(0..50);
    let hold = site.proxy.add(Rule::new(Fault::Hold).when(|it| opens(it, &shard(1))));
    site.proxy.add(Rule::new(error("ResourceNotFoundException")).when(|it| opens(it, &shard(1))));
    let mut worker = site.start(&site.file());
    worker.wait_until("the shard is taken up", || hold.hits() > 0);
    let child = json!({"ShardId": shard(2), "ParentShardId": shard(0), "AdjacentParentShardId": shard(1)});
    let listing = reply(200, json!({"Shards": [{"ShardId": shard(0)}, child]}));
    site.proxy.add(Rule::new(listing).when(|it| it.is("ListShards")));
    hold.lift();
    site.wait_for_records(&mut worker, 50);

    let two_days_later = Rule::from_fn(|it| later(48 * 60, page(it, json!([]), 0)));
    site.proxy.add(two_days_later.when(is_reading).times(1));
    site.wait_for_letters(&mut worker, 2);
    site.put_numbers(50..100);
    site.wait_for_records(&mut worker, 100);
    worker.stop();

    site.expect_numbers(0..100);
    let mut letters = site.letters();
    letters.sort_by_key(|letter| letter.key().to_owned());
    let expected = [1, 2].map(|number| format!("kinesis://{}/{}", site.stream.name, shard(number)));
    assert_eq!(Vec::from_iter(letters.iter().map(|letter| letter.key())), expected);
    assert!(letters.iter().all(|it| it.cause == "object-missing" && it.message.contains("expired unread")));
}

#[test]
fn an_idle_shard_that_is_read_late_and_a_child_whose_turn_comes_after_hours_have_lost_nothing() {
    let site = Site::new(2);
    site.put_numbers(0..50);
    site.stream.split(&shard(0));
    let old = json!({"StreamStatus": "ACTIVE", "StreamCreationTimestamp": 1.5e9, "RetentionPeriodHours": 24});
    let described = reply(200, json!({"StreamDescriptionSummary": old}));
    site.proxy.add(Rule::new(described).when(|it| it.is("DescribeStreamSummary")));
    let delays = [(1, 10), (2, 180)].map(|(number, minutes)| {
        let opened = reply(200, json!({"ShardIterator": shard(number)}));
        site.proxy.add(Rule::new(opened).when(move |it| opens(it, &shard(number))));
        let late = Rule::from_fn(move |it| later(minutes, page(it, json!([]), 0)));
        site.proxy.add(late.when(move |it| is_reading(it) && it.body.contains(&shard(number))))
    });

    // A dead letter would make the status 3.
    assert!(!site.call(&["cat", "FROM"]).expect(0, &[]).is_empty());
    assert!(delays.iter().all(|rule| rule.hits() > 0));
}

#[test]
fn a_reply_that_is_given_up_for_want_of_memory_loses_and_repeats_nothing() {
    let (site, numbers) = (Site::new(2), 0..2 * KEYS);
    site.stream.put(numbers.clone().map(|number| (key_of(number), format!("{number:<60000}"))));
    // Only one reply fits, and it comes slowly.
    site.proxy.add(Rule::new(Fault::RateCap(2 * MIB)).when(is_reading).times(2));
    let mut worker = site.start(&site.file().top("memory = '64MiB'"));
    site.wait_for_records(&mut worker, numbers.len());
    worker.stop();

    let records = site.topic.records().into_iter();
    expect_in_order(records.map(|it| (it.key.unwrap(), it.value.unwrap().trim().parse().unwrap())), numbers);
}

#[test]
fn replies_of_ten_mebibytes_on_many_shards_stay_within_the_budget() {
    const SHARDS: usize = 16;
    let site = Site::new(SHARDS as i32);
    let huge = json!({"Records": [record("7", &vec![b'x'; 10 * MIB as usize])], "MillisBehindLatest": 0});
    site.proxy.add(Rule::new(reply(200, huge)).when(is_reading));
    let mut worker = site.start(&site.file());
    site.wait_for_letters(&mut worker, SHARDS);

    let peak = worker.peak_rss().unwrap();
    // The replies together are larger than this.
    assert!(peak < 192 * MIB, "{} MiB", peak / MIB);
    let counters = worker.stop();
    assert_eq!((counters.records_read, counters.records_dead_lettered), (SHARDS as u64, SHARDS as u64));
    for letter in site.letters() {
        assert_eq!((&*letter.cause, letter.size), ("record-too-large", Some(10 * MIB)));
        assert!(letter.key().ends_with("/7"), "{letter:?}");
    }
}

//! One queue for several topics, formats and shapes of message.

use serde_json::json;
use sluicebox_harness::Services;
use sluicebox_harness::notification::sns;

use crate::support::Job;

#[test]
fn the_first_route_that_matches_decides_and_an_object_with_none_is_a_dead_letter() {
    let (job, orders) = (Job::new(), Services::from_env().kafka.topic(1));
    job.drop_object("orders/2027/a.txt", "id;pin\n7;1234\n");
    job.drop_object("trail/a.json", r#"{"Records":[{"a":1,"pin":2}]}"#);
    job.drop_object("stray.txt", "x\n");
    job.drop_object("orders/a.txt.tmp", "half a file");
    job.drop_object("image.png", "not included");
    let routes = format!(
        r#"routes = [
            {{ bucket = "other-*", format = "bytes" }},
            {{ key = "orders/*.txt", format = "csv", topic = "{}" }},
            {{ prefix = "orders/", format = "bytes" }},
            {{ prefix = "trail/" }},
        ]"#,
        orders.name
    );
    let file = job.file().source(&routes).source(r#"path = "Records""#).pipeline(r#"drop = ["value.pin"]"#);

    job.run_with(&file.source(r#"include = ["*.txt*", "*.json"]"#).source(r#"exclude = "*.tmp""#));

    assert_eq!(orders.values(), [br#"{"id":"7"}"#]);
    job.expect_records([r#"{"a":1}"#]);
    assert!(job.expect_dead_letter("stray.txt", "no-route").whole_object);
}

#[test]
fn a_route_reads_as_its_own_role() {
    let job = Job::new();
    job.drop_log("log", 10);

    job.run_with(&job.file().source(r#"routes = [{ role = "arn:aws:iam::123456789012:role/reader" }]"#));

    job.expect_clean_delivery();
    assert!(!job.sts.requests(|_| true).is_empty());
}

#[test]
fn a_vendors_messages_are_read_by_their_paths_beside_the_known_shapes() {
    let job = Job::new();
    let [a, b, c, d] = ["a+b c", "b", "c", "d"].map(|key| job.put_log(key, 10));
    job.drop_log("direct", 10);
    let files = |files| json!({"source": 7, "bucket": job.bucket.name, "files": files}).to_string();
    job.queue.send_all([
        files(json!([{"path": a.key, "size": a.size}, {"path": b.key}])),
        sns(&files(json!([{"path": c.key}, {"other": 1}]))),
        json!({"files": {"path": job.url(&d.key)}}).to_string(),
        files(json!([])),
        json!({"neither": "shape"}).to_string(),
    ]);

    job.run_with(
        &job.file()
            .source(r#"notification = { bucket = "bucket", key = "files.path", size = "files.size" }"#),
    );

    job.tally().assert_exactly_once();
    job.expect_dead_letters(&[("", "unknown-message"); 2]);
}

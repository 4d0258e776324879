//! Every shape of message, and what it names.

use std::path::PathBuf;

use serde_json::json;
use sluicebox_harness::Object;
use sluicebox_harness::notification::{
    cloudtrail, direct, eventbridge, form_encode, record, records, sns, test_event,
};
use sluicebox_harness::proxy::Fault;

use crate::support::{Job, leave_alone};

type Envelope = fn(&Object) -> String;

const ENVELOPES: [(&str, Envelope); 7] = [
    ("direct", |object| direct([object])),
    ("sns", |object| sns(&direct([object]))),
    ("eventbridge", |object| eventbridge("Object Created", object)),
    ("eventbridge-sns", |object| sns(&eventbridge("Object Created", object))),
    ("cloudtrail", |object| cloudtrail(std::slice::from_ref(object))),
    ("cloudtrail-sns", |object| sns(&cloudtrail(std::slice::from_ref(object)))),
    ("minio", minio),
];

fn minio(object: &Object) -> String {
    let mut record = record("s3:ObjectCreated:Put", object);
    record["eventSource"] = json!("minio:s3");
    record["awsRegion"] = json!("");
    record["s3"]["object"]["key"] = json!(form_encode(&object.key).replace('/', "%2F"));
    let key = format!("{}/{}", object.bucket, object.key);
    json!({"EventName": "s3:ObjectCreated:Put", "Key": key, "Records": [record]}).to_string()
}

#[test]
fn each_event_reads_its_own_object_whatever_the_key_and_envelope() {
    let job = Job::new();
    // Decoding one of these too often or too rarely gives another.
    let keys =
        ["a b.log", "a+b.log", "a%20b.log", "a%2Bb.log", "dt=1/10:00.log", "100%.log", "é/日本?#&.log"];
    for (prefix, envelope) in ENVELOPES {
        let objects = keys.map(|key| job.put_log(&format!("{prefix}/{key}"), 5));
        job.queue.send_all(objects.iter().map(envelope));
    }

    let counters = job.run();

    job.expect_clean_delivery();
    assert_eq!((counters.messages, counters.objects), (49, 49));
}

#[test]
fn every_object_of_a_message_is_read() {
    let job = Job::new();
    let objects: Vec<_> = (0..12).map(|number| job.put_log(&format!("{number}.gz"), 10)).collect();
    let kinds = ["Put", "Post", "Copy", "CompleteMultipartUpload"];
    let created = kinds.iter().zip(&objects).map(|(kind, it)| record(&format!("ObjectCreated:{kind}"), it));
    let removed = record("ObjectRemoved:Delete", &objects[0]);
    job.queue.send(&records(created.chain([removed])));
    job.queue.send(&sns(&direct(&objects[4..8])));
    job.queue.send(&cloudtrail(&objects[8..]));

    let counters = job.run();

    job.expect_clean_delivery();
    assert_eq!((counters.messages, counters.objects, counters.ignored_events), (3, 12, 1));
}

#[test]
fn a_message_may_name_more_objects_than_are_read_at_once() {
    let job = Job::new();
    let objects = job.bucket.put_all((0..600).map(|number| (format!("{number}.log"), job.lines(2))));
    job.queue.send(&cloudtrail(&objects));

    job.run();

    job.expect_clean_delivery();
}

#[test]
fn a_message_is_deleted_only_after_its_last_object() {
    let job = Job::new();
    job.queue.send(&direct(&[job.put_log("first", 10), job.put_log("last", 10)]));
    let hold = job.afflict("last", Fault::Hold);
    let mut worker = job.start(&job.file());

    worker.wait_until("the first object has arrived", || job.topic.count() == 10);
    leave_alone(2);
    assert_eq!(job.queue.depth().total(), 1);

    hold.lift();
    job.finish(worker);
    job.expect_clean_delivery();
}

#[test]
fn events_that_name_nothing_to_read_are_counted_and_deleted() {
    let job = Job::new();
    let object = job.bucket.put("present.log", "must not be read\n");
    let folder = job.bucket.put("folder/", "");
    let bare = |event| {
        let mut record = record(event, &object);
        record["s3"]["object"] = json!({"key": object.key});
        records([record])
    };
    job.queue.send_all([
        test_event(&job.bucket.name),
        sns(&test_event(&job.bucket.name)),
        bare("ObjectRemoved:Delete"),
        bare("ObjectRemoved:DeleteMarkerCreated"),
        bare("LifecycleExpiration:Delete"),
        bare("ObjectTagging:Put"),
        eventbridge("Object Deleted", &object),
        direct([&folder]),
        eventbridge("Object Created", &folder),
    ]);

    let counters = job.run();

    job.expect_clean_delivery();
    assert_eq!((counters.messages, counters.ignored_events, counters.objects), (9, 9, 0));
}

#[test]
fn a_message_of_unknown_shape_becomes_a_dead_letter_that_holds_it() {
    let job = Job::new();
    let mut bodies = [
        "not JSON".to_owned(),
        "{}".to_owned(),
        "[1, 2]".to_owned(),
        r#"{"Records": [{"eventSource": "aws:dynamodb"}]}"#.to_owned(),
        r#"{"Records": [{"eventName": "ObjectCreated:Put", "s3": {}}]}"#.to_owned(),
        r#"{"Records": [{"eventName": "ObjectCre"#.to_owned(),
        sns("an alarm went off"),
        "[".repeat(50_000),
    ];
    job.queue.send_all(bodies.clone());
    job.drop_log("good", 10);

    job.run();

    let letters = job.expect_dead_letters(&[("", "unknown-message"); 8]);
    let mut held: Vec<_> = letters.iter().map(|it| String::from_utf8(it.bytes().unwrap()).unwrap()).collect();
    held.sort();
    bodies.sort();
    assert_eq!(held, bodies);
    job.tally().assert_exactly_once();
}

#[test]
fn of_the_published_sample_events_only_the_created_ones_are_read() {
    let Some(samples) = std::env::var_os("SLUICEBOX_SAMPLES") else {
        return eprintln!("skipped: SLUICEBOX_SAMPLES is not set");
    };
    let job = Job::new();
    job.bucket.keep_versions();
    let line = "x".repeat(1023);
    let object = job.bucket.put("Happy Face.jpg", format!("{line}\n"));
    let (mut created, mut others) = (0, 0);
    for file in PathBuf::from(samples).join("events").read_dir().unwrap() {
        let event = std::fs::read_to_string(file.unwrap().path()).unwrap();
        *(if event.contains("ObjectCreated") { &mut created } else { &mut others }) += 1;
        // Only the names that a server assigns are swapped; the key stays as published.
        let event = event
            .replace("sourcebucket", &object.bucket)
            .replace("d41d8cd98f00b204e9800998ecf8427e", &object.etag)
            .replace(r#""version""#, &json!(object.version).to_string());
        job.queue.send(&event);
    }

    let counters = job.run();

    job.expect_dead_letters(&[]);
    job.expect_records(vec![line; created]);
    assert_eq!(counters.ignored_events, others as u64);
    assert!(created > 0 && others > 0);
}

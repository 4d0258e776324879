//! Formats other than lines on their way from S3 to Kafka, and objects with bad records.

use std::sync::Arc;

use parquet::data_type::{ByteArray, ByteArrayType};
use parquet::file::writer::SerializedFileWriter;
use sluicebox_harness::logs;
use sluicebox_harness::proxy::{Fault, Rule};

use crate::support::codecs::gzip;
use crate::support::{Job, MIB, noise};

#[test]
fn json_gives_one_record_for_each_value_however_it_is_laid_out() {
    let job = Job::new();
    job.drop_object("firehose.json.gz", gzip(br#"{"a":"}{"}{"b":12345678901234567890.10}"#));
    job.drop_object(
        "pretty.json",
        "\u{feff}[\r\n  {\r\n    \"c\": [1, 2]\r\n  },\r\n  {\"d\":null}\r\n]\r\n",
    );
    job.drop_object("header-only.csv", "a,b\r\n");

    job.run();

    job.expect_records([
        r#"{"a":"}{"}"#,
        r#"{"b":12345678901234567890.10}"#,
        r#"{"c":[1,2]}"#,
        r#"{"d":null}"#,
    ]);
    job.expect_dead_letters(&[]);
}

#[test]
fn a_one_line_cloudtrail_file_larger_than_memory_is_streamed() {
    let job = Job::new();
    let events = logs::lines(0, 2000).into_iter().map(|byte| if byte == b'\n' { b',' } else { byte });
    let packed = gzip(&Vec::from_iter(events));
    job.drop_object("big", [gzip(br#"{"Records":["#), packed.repeat(200), gzip(b"{}]}")].concat());
    job.drop_object("empty", r#"{"Records":[]}"#);
    job.drop_object("digest", r#"{"awsAccountId":"1","digestStartTime":"x","digestEndTime":"y","digestS3Bucket":"b","digestS3Object":"o","logFiles":[]}"#);
    let mut worker = job.start(&job.file().top(r#"memory = "64MiB""#).source(r#"format = "cloudtrail""#));

    job.wait_until_empty(&mut worker);

    worker.expect_peak_within(64 * MIB);
    assert_eq!((worker.stop().skipped, job.topic.count()), (1, 400_001));
    job.expect_dead_letters(&[]);
}

#[test]
fn a_malformed_row_and_an_unclosed_quote_are_dead_letters_with_their_lines() {
    let job = Job::new();
    job.drop_object("long.csv", "a,b\n1,2\n3,4,5\n6,7\n");
    job.drop_object("quote.csv", "a,b\n8,9\n\"open,1\n");

    let counters = job.run();

    job.expect_records([r#"{"a":"1","b":"2"}"#, r#"{"a":"6","b":"7"}"#, r#"{"a":"8","b":"9"}"#]);
    let letters = job.expect_dead_letters(&[("long.csv", "malformed"), ("quote.csv", "malformed")]);
    assert!(letters.iter().all(|letter| letter.line_and_offset() == Some((3, 8))), "{letters:?}");
    assert_eq!(
        (counters.records_read, counters.records_delivered, counters.records_dead_lettered),
        (5, 3, 2)
    );
}

#[test]
fn an_archives_dead_letter_names_the_member() {
    let (job, mut archive) = (Job::new(), tar::Builder::new(Vec::new()));
    for (path, body) in [("x/a.csv", "a,b\n1\n2,3\n"), ("b.log", "line\n")] {
        let mut header = tar::Header::new_gnu();
        header.set_size(body.len() as u64);
        archive.append_data(&mut header, path, body.as_bytes()).unwrap();
    }
    job.drop_object("drop.tgz", gzip(&archive.into_inner().unwrap()));

    job.run();

    job.expect_records([r#"{"a":"2","b":"3"}"#, "line"]);
    assert_eq!(job.expect_dead_letter("drop.tgz", "malformed").member.as_deref(), Some("x/a.csv"));
}

#[test]
fn a_parquet_row_group_larger_than_memory_is_read_in_ranges_that_survive_resets() {
    let (job, rows, text) = (Job::new(), 40_000, noise(1000));
    let schema = parquet::schema::parser::parse_message_type(
        "message m { required binary a (STRING); required binary b (STRING); }",
    );
    let mut writer =
        SerializedFileWriter::new(Vec::new(), Arc::new(schema.unwrap()), Arc::default()).unwrap();
    let mut group = writer.next_row_group().unwrap();
    let values = Vec::from_iter((0..rows).map(|row| ByteArray::from(format!("{row}{text}").as_str())));
    while let Some(mut column) = group.next_column().unwrap() {
        column.typed::<ByteArrayType>().write_batch(&values, None, None).unwrap();
        column.close().unwrap();
    }
    group.close().unwrap();
    job.drop_object("table", writer.into_inner().unwrap());
    let resets = job.s3.add(Rule::new(Fault::ResetAfter(100_000)).times(6));
    let mut worker = job.start(&job.file().top(r#"memory = "64MiB""#));

    job.wait_until_empty(&mut worker);

    worker.expect_peak_within(64 * MIB);
    assert_eq!(resets.hits(), 6);
    job.expect_dead_letters(&[]);
    job.expect_records((0..rows).map(|row| format!(r#"{{"a":"{row}{text}","b":"{row}{text}"}}"#)));
}

#[test]
fn a_validated_object_is_delivered_whole_or_not_at_all() {
    let job = Job::new();
    let rows = String::from_iter((0..30_000).map(|row| format!("{row},x\n")));
    let mut worker = job.start(&job.file().source(r#"validate = "object""#).source(r#"after = "delete""#));
    job.drop_object("a.csv", format!("n,v\n{rows}bad\nworse\n"));
    job.wait_until_empty(&mut worker);

    let letter = job.expect_dead_letter("a.csv", "malformed");
    assert!(letter.whole_object && letter.position.unwrap().line == 30_002, "{letter:?}");
    assert_eq!((job.topic.count(), job.bucket.keys().len()), (0, 1));

    job.drop_object("a.csv", format!("n,v\n{rows}"));
    assert_eq!(job.finish(worker).records_read, 30_000);
    assert_eq!((job.topic.count(), job.bucket.keys().len()), (30_000, 0));
}

#[test]
fn past_max_bad_records_the_rest_of_the_object_is_one_dead_letter() {
    let job = Job::new();
    job.drop_object("a.json", format!("1\nbad\n2\nbad\n3\n{}4\n", "bad\n".repeat(1000)));

    job.run_with(&job.file().source("max_bad_records = 2"));

    job.expect_records(["1", "2", "3"]);
    let mut letters =
        Vec::from_iter(job.dead_letters().into_iter().map(|it| (it.position.unwrap().line, it.cause)));
    letters.sort();
    assert_eq!(
        letters,
        [(2, "malformed".into()), (4, "malformed".into()), (6, "too-many-bad-records".into())]
    );
}

#[test]
fn a_flood_of_large_bad_records_stays_within_memory() {
    let job = Job::new();
    job.drop_object("a.json", gzip(format!("{{{}\n", "x".repeat(400_000)).as_bytes()).repeat(400));
    let mut worker = job.start(&job.file().top(r#"memory = "64MiB""#));

    job.wait_until_empty(&mut worker);

    worker.expect_peak_within(64 * MIB);
    assert_eq!(job.dead_letter_topic.count(), 400);
}

#[test]
fn validation_sees_what_the_topic_would_refuse() {
    let job = Job::new();
    job.topic.configure("cleanup.policy", "compact");
    job.drop_object("a.json", r#"{"id":"a"} {"id":null}"#);

    job.run_with(&job.file().source(r#"validate = "object""#).sink(r#"key = "value.id""#));

    assert!(job.expect_dead_letter("a.json", "record-refused").whole_object);
    assert_eq!(job.topic.count(), 0);
}

#[test]
fn a_record_that_fits_once_a_field_is_dropped_is_delivered() {
    let (job, large) = (Job::new(), noise(2_000_000));
    job.drop_object("a.json", format!(r#"{{"id":1,"blob":"{large}"}} {{"id":"{large}"}}"#));

    job.run_with(&job.file().pipeline(r#"drop = "value.blob""#));

    job.expect_records([r#"{"id":1}"#]);
    job.expect_dead_letter("a.json", "record-too-large");
}

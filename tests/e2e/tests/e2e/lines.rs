//! Splitting bytes into records, and records that are too large.

use sluicebox_harness::proxy::{Fault, Rule};

use crate::support::codecs::gzip;
use crate::support::{Job, noise};

const BOM: &str = "\u{feff}";

fn with_crlf(plain: Vec<u8>) -> String {
    String::from_utf8(plain).unwrap().replace('\n', "\r\n")
}

#[test]
fn a_bom_crlf_and_a_missing_last_line_end_change_no_record() {
    let job = Job::new();
    job.drop_object("bom", [BOM.as_bytes(), &job.lines(10)].concat());
    job.drop_object("bom-in-gzip", gzip(&[BOM.as_bytes(), &job.lines(10)].concat()));
    job.drop_object("crlf", with_crlf(job.lines(10_000)));
    job.drop_object("unended", job.lines(10).trim_ascii_end().to_vec());
    job.drop_object("only-bom", BOM);

    job.run();

    job.expect_clean_delivery();
}

#[test]
fn a_bom_or_crlf_may_be_split_across_chunks() {
    let job = Job::new();
    let text = BOM.to_owned() + &with_crlf(job.lines(3));
    job.drop_object("member-per-byte", text.as_bytes().chunks(1).flat_map(gzip).collect::<Vec<u8>>());
    let text = BOM.to_owned() + &with_crlf(job.lines(3));
    let after_first_cr = text.find('\n').unwrap() as u64;
    job.drop_object("cut", text);
    for (start, length) in [(0, 1), (1, after_first_cr - 1)] {
        job.s3.add(
            Rule::new(Fault::CutAfter(length)).when(move |it| it.is_get_of("cut") && it.range_start == start),
        );
    }

    job.run();

    job.expect_clean_delivery();
}

#[test]
fn lines_keep_their_bytes_and_blank_ones_are_counted() {
    let job = Job::new();
    let lines: [&[u8]; 6] =
        [b"caf\xe9 \xff\xfe", b"nul\0inside", b"lone\rreturn", b"  padded\t", b"\xef\xbb\xbflate bom", b"x"];
    job.drop_object("odd", [b"\n\r\n", &lines.join(&b'\n')[..], b"\n\n"].concat());

    let counters = job.run();

    job.expect_records(lines);
    assert_eq!((counters.records_read, counters.records_delivered, counters.skipped), (6, 6, 3));
}

#[test]
fn a_line_above_the_topics_limit_becomes_a_pointer_and_its_neighbours_arrive() {
    let job = Job::new();
    let (long, oversized) = (noise(100_000), noise(2_000_000));
    job.drop_object("log", gzip(format!("first\n\n{long}\n{oversized}\r\nlast\n").as_bytes()));

    let counters = job.run();

    job.expect_records(["first", &long, "last"]);
    let letter = job.expect_dead_letter("log", "record-too-large");
    assert_eq!(letter.line_and_offset(), Some((4, 100_008)));
    assert_eq!((letter.size, letter.bytes()), (Some(2_000_000), None));
    assert_eq!(
        (counters.records_read, counters.records_delivered, counters.records_dead_lettered),
        (4, 3, 1)
    );
}

#[test]
fn max_record_size_is_exact() {
    let job = Job::new();
    let (fits, too_large) = (noise(1024), noise(1025));
    job.drop_object("log", format!("{fits}\n{fits}\r\n{too_large}\n{fits}\n{too_large}"));

    job.run_with(&job.file().source(r#"max_record_size = "1KiB""#));

    job.expect_records([&fits; 3]);
    let letters = job.expect_dead_letters(&[("log", "record-too-large"); 2]);
    let mut lines: Vec<_> = letters.iter().map(|it| it.position.unwrap().line).collect();
    lines.sort();
    assert_eq!(lines, [3, 5]);
}

#[test]
fn the_default_limit_is_what_the_topic_accepts() {
    for limit in [50_000, 3_000_000] {
        let job = Job::new();
        job.topic.configure("max.message.bytes", &limit.to_string());
        let (fits, too_large) = (noise(limit * 9 / 10), noise(limit + 1));
        job.drop_object("log", format!("{fits}\n{too_large}\n{fits}\n"));

        job.run();

        job.expect_dead_letter("log", "record-too-large");
        job.expect_records([&fits; 2]);
    }
}

#[test]
fn batches_fit_a_topic_with_a_small_limit() {
    let job = Job::new();
    job.topic.configure("max.message.bytes", "20000");
    job.drop_logs(2, 10_000);

    job.run();

    job.expect_clean_delivery();
}

#[test]
fn a_record_that_the_broker_refuses_is_a_dead_letter_and_its_batch_is_not() {
    let job = Job::new();
    let worker = job.start(&job.file());
    job.topic.configure("max.message.bytes", "20000");
    let before = job.lines(1000);
    let refused = [noise(60_000).as_bytes(), b"\xff"].concat();
    job.drop_object("log", [&before[..], &refused, b"\n", &job.lines(1000)].concat());

    let counters = job.finish(worker);

    let letter = job.expect_dead_letter("log", "record-refused");
    assert_eq!(letter.line_and_offset(), Some((1001, before.len() as u64)));
    assert!(letter.bytes() == Some(refused), "it holds the record's bytes");
    job.tally().assert_exactly_once();
    assert_eq!(
        (counters.records_read, counters.records_delivered, counters.records_dead_lettered),
        (2001, 2000, 1)
    );
}

//! Recognising and unpacking objects, whole and broken.

use crate::support::Job;
use crate::support::codecs::{self, gzip, xerial_snappy, xz, zstd, zstd_with_window};

#[test]
fn every_codec_is_recognised_by_its_bytes() {
    let job = Job::new();
    job.drop_object("plain", job.lines(3000));
    job.drop_object("xerial", xerial_snappy(&job.lines(3000)));
    for (number, (_, encode)) in codecs::ALL.into_iter().enumerate() {
        job.drop_object(&format!("no-suffix-{number}"), encode(&job.lines(3000)));
    }

    let counters = job.run();

    job.expect_clean_delivery();
    assert_eq!((counters.records_read, counters.records_delivered), (24_000, 24_000));
}

#[test]
fn every_member_is_read_though_one_is_empty_and_a_line_crosses_the_seam() {
    let job = Job::new();
    for (name, encode) in codecs::ALL {
        let plain = job.lines(100);
        let members = [&plain[..1000], &[], &plain[1000..20_001], &plain[20_001..], &[]];
        job.drop_object(name, members.map(encode).concat());
    }

    job.run();

    job.expect_clean_delivery();
}

#[test]
fn zstd_may_open_with_a_skippable_frame() {
    let job = Job::new();
    let skippable = b"\x50\x2a\x4d\x18\x04\0\0\0size";
    job.drop_object("pzstd", [skippable, &zstd(&job.lines(100))[..]].concat());

    job.run();

    job.expect_clean_delivery();
}

#[test]
fn names_and_headers_that_lie_are_ignored() {
    let job = Job::new();
    job.drop_object("plain.gz", job.lines(10));
    job.drop_object("gzip.txt", gzip(&job.lines(10)));
    job.drop_object("zstd.gz", zstd(&job.lines(10)));
    for (key, body, encoding) in [
        ("plain-called-gzip", job.lines(10), "gzip"),
        ("gzip-called-gzip", gzip(&job.lines(10)), "gzip"),
        ("gzip-called-identity", gzip(&job.lines(10)), "identity"),
    ] {
        job.queue.announce([&job.bucket.put_with(key, body, |put| put.content_encoding(encoding))]);
    }

    job.run();

    job.expect_clean_delivery();
}

#[test]
fn text_that_begins_like_a_magic_number_is_still_text() {
    let job = Job::new();
    let lines = ["BZh is how bzip2 starts", "PK is a country code", "PAR1 failed", "Object created"];
    for (number, line) in lines.iter().enumerate() {
        job.drop_object(&number.to_string(), format!("{line}\n"));
    }

    job.run();

    job.expect_dead_letters(&[]);
    job.expect_records(lines);
}

#[test]
fn three_layers_are_unpacked_and_a_fourth_is_refused() {
    let job = Job::new();
    job.drop_object("two", gzip(&gzip(&job.lines(100))));
    job.drop_object("three", xz(&zstd(&gzip(&job.lines(100)))));
    job.drop_object("four", gzip(&gzip(&gzip(&gzip(b"too deep\n")))));

    job.run();

    job.expect_dead_letter("four", "unsupported-format");
    job.tally().assert_exactly_once();
}

#[test]
fn empty_objects_succeed_with_no_records() {
    let job = Job::new();
    let empty = job.drop_object("zero-bytes", "");
    // This shape gives no size, so the worker has to find out from S3.
    job.queue.send(&sluicebox_harness::notification::cloudtrail(&[empty]));
    for (name, encode) in codecs::ALL {
        job.drop_object(name, encode(b""));
    }

    let counters = job.run();

    job.expect_clean_delivery();
    assert_eq!((counters.objects, counters.records_read), (8, 0));
}

#[test]
fn a_truncated_object_among_a_hundred_harms_only_itself() {
    let job = Job::new();
    let plain = job.lines(5000);
    let mut packed = gzip(&plain);
    packed.truncate(packed.len() * 6 / 10);
    job.drop_logs(50, 100);
    job.drop_object("truncated", packed);
    job.drop_logs(50, 100);

    let counters = job.run();

    let tally = job.tally();
    let arrived = tally.arrived_from(0);
    assert_eq!((tally.lost as usize, tally.duplicates, tally.foreign), (5000 - arrived, 0, 0));
    assert_eq!(counters.records_read, counters.records_delivered + counters.records_dead_lettered);
    let (line, offset) = job.expect_dead_letter("truncated", "corrupt").line_and_offset().unwrap();
    assert_eq!(line, arrived as u64 + 1, "it names the first line that did not arrive");
    let lines_before = plain[..offset as usize].iter().filter(|byte| **byte == b'\n').count();
    assert_eq!(lines_before, arrived, "its offset lies in that line");
}

#[test]
fn no_codec_takes_a_truncated_object_for_a_whole_one() {
    let job = Job::new();
    let mut keys = Vec::new();
    for (name, encode) in codecs::ALL.into_iter().chain([("xerial", xerial_snappy as codecs::Encode)]) {
        for (place, missing) in [("body", 5000), ("end", 1)] {
            let mut packed = encode(&job.lines(1000));
            packed.truncate(packed.len() - missing);
            keys.push(job.drop_object(&format!("{name}-{place}"), packed).key);
        }
    }

    job.run();

    job.expect_dead_letters(&keys.iter().map(|key| (key.as_str(), "corrupt")).collect::<Vec<_>>());
    let tally = job.tally();
    assert_eq!((tally.duplicates, tally.foreign), (0, 0), "no half record is emitted");
}

#[test]
fn a_wrong_checksum_or_trailing_rubbish_is_corruption() {
    let job = Job::new();
    let mut wrong_checksum = gzip(&job.lines(100));
    let checksum_start = wrong_checksum.len() - 8;
    wrong_checksum[checksum_start] ^= 1;
    job.drop_object("checksum", wrong_checksum);
    job.drop_object("rubbish", [gzip(&job.lines(100)), b"appended later\n".to_vec()].concat());

    job.run();

    job.expect_dead_letters(&[("checksum", "corrupt"), ("rubbish", "corrupt")]);
    assert_eq!(job.tally().foreign, 0);
}

#[test]
fn a_window_above_half_the_budget_is_a_dead_letter_that_names_the_setting() {
    let job = Job::new();
    let plain = b"a line\n".repeat(1000);
    job.drop_object("zstd", zstd_with_window(&plain, 26));
    job.drop_object("xz", codecs::xz_with_window(&plain, 26));
    job.drop_log("good", 10);

    job.run_with(&job.file().top(r#"memory = "64MiB""#));

    for letter in job.expect_dead_letters(&[("xz", "needs-memory"), ("zstd", "needs-memory")]) {
        assert!(letter.message.contains("memory"), "{letter:?}");
    }
    job.tally().assert_exactly_once();
}

#[test]
fn format_lines_reads_any_key_as_lines() {
    let job = Job::new();
    job.drop_object("table.csv.gz", gzip(b"a,b\n1,2\n"));

    job.run_with(&job.file().source(r#"format = "lines""#));

    job.expect_records(["a,b", "1,2"]);
}

#[test]
fn framings_without_magic_are_not_taken_for_lines() {
    let job = Job::new();
    let hadoop = |plain: &[u8]| {
        let block = lz4::block::compress(plain, None, false).unwrap();
        [[plain.len(), block.len()].map(|length| (length as u32).to_be_bytes()).concat(), block].concat()
    };
    job.drop_object("hadoop.lz4", hadoop(&job.lines(800)));
    job.drop_object("hadoop-part-0", hadoop(&job.lines(100)));
    job.drop_object("raw.log.snappy", snap::raw::Encoder::new().compress_vec(&job.lines(100)).unwrap());
    job.drop_object("raw-part-0", snap::raw::Encoder::new().compress_vec(&job.lines(100)).unwrap());
    job.drop_object("unknown.lz4", b"\x02\x21\x4C\x18\0\0\0\n".to_vec());
    job.drop_object("plain.snappy", job.lines(10));
    job.drop_object("framed.lz4", codecs::lz4(&job.lines(10)));

    job.run();

    job.expect_dead_letters(&[("unknown.lz4", "unsupported-format")]);
    job.tally().assert_exactly_once();
}

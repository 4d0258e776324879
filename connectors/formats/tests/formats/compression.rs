//! Decompression and framing, run as graphs on input cut every which way.

use std::io::Write;

use proptest::prelude::*;
use sluicebox_formats::{Format, ReadSettings};
use sluicebox_record::{Cause, MIB, Position};

use crate::support::{Read, read_with, seeded};

fn read(object: &[u8], chunk: usize) -> Read {
    read_as("a.log", object, chunk, MIB)
}

fn read_as(name: &str, object: &[u8], chunk: usize, max_record_size: usize) -> Read {
    read_with(name, &ReadSettings { max_record_size, ..Format::Auto.into() }, object, chunk)
}

pub const CODECS: [&str; 8] = ["gzip", "zstd", "bzip2", "xz", "lz4", "snappy", "xerial", "hadoop"];
/// These are looked for only where text is expected.
const UNMARKED: [&str; 2] = ["hadoop-lz4", "raw-snappy"];

pub fn pack(codec: &str, plain: &[u8]) -> Vec<u8> {
    fn fed<W: Write>(mut encoder: W, plain: &[u8]) -> W {
        encoder.write_all(plain).unwrap();
        encoder
    }
    let length = |bytes: &[u8]| (bytes.len() as u32).to_be_bytes();
    let blocks = plain.chunks(1000).flat_map(|block| {
        let packed = match codec {
            "hadoop-lz4" => lz4::block::compress(block, None, false).unwrap(),
            _ => snap::raw::Encoder::new().compress_vec(block).unwrap(),
        };
        [&length(&packed)[..], &packed].concat()
    });
    match codec {
        "gzip" => fed(flate2::write::GzEncoder::new(vec![], Default::default()), plain).finish().unwrap(),
        "zstd" => zstd::encode_all(plain, 1).unwrap(),
        "bzip2" => fed(bzip2::write::BzEncoder::new(vec![], Default::default()), plain).finish().unwrap(),
        "xz" => liblzma::encode_all(plain, 1).unwrap(),
        "lz4" => fed(lz4::EncoderBuilder::new().build(vec![]).unwrap(), plain).finish().0,
        "snappy" => fed(snap::write::FrameEncoder::new(vec![]), plain).into_inner().unwrap(),
        "raw-snappy" => snap::raw::Encoder::new().compress_vec(plain).unwrap(),
        "xerial" => b"\x82SNAPPY\0\0\0\0\x01\0\0\0\x01".iter().copied().chain(blocks).collect(),
        _ => length(plain).into_iter().chain(blocks).collect(),
    }
}

fn log(count: usize) -> Vec<u8> {
    let mut random = fastrand::Rng::with_seed(7);
    (0..count).flat_map(|n| format!("line {n} id {:x}\n", random.u128(..)).into_bytes()).collect()
}

#[test]
fn every_codec_reads_all_its_members_at_any_chunk_size() {
    let plain = log(200);
    for codec in CODECS {
        let object = [pack(codec, &plain[..2999]), pack(codec, b""), pack(codec, &plain[2999..])].concat();
        for chunk in [1, 7, 1000, usize::MAX] {
            assert_eq!(read(&object, chunk), read(&plain, usize::MAX), "{codec} in chunks of {chunk}");
        }
    }
}

#[test]
fn objects_larger_than_a_chunk_read_whole() {
    let plain = [log(20_000), vec![b'x'; 700_000]].concat();
    let expected = read(&plain, usize::MAX);
    assert_eq!((expected.records.len(), expected.rejections.len()), (20_001, 0));
    for codec in CODECS.into_iter().chain(UNMARKED) {
        assert!(read(&pack(codec, &plain), 100_000) == expected, "{codec}");
    }
}

#[test]
fn a_cut_object_gives_whole_lines_and_one_rejection_where_they_end() {
    let plain = log(5000);
    let whole = read(&plain, usize::MAX).records;
    for codec in CODECS.into_iter().chain(UNMARKED) {
        let object = pack(codec, &plain);
        let cut = read(&object[..object.len() * 3 / 4], 4096);
        assert_eq!(cut.causes(), [Cause::Corrupt], "{codec}");
        assert!(whole.starts_with(&cut.records), "{codec}");
        let offset = cut.records.iter().map(|record| record.len() as u64 + 1).sum();
        assert_eq!(cut.rejections[0].position, Some(Position { line: cut.records.len() as u64 + 1, offset }));
    }
}

#[test]
fn padding_and_skippable_frames_are_passed_over_but_garbage_is_not() {
    let (plain, skippable) = (log(20), b"\x50\x2A\x4D\x18\x02\0\0\0hi".to_vec());
    assert_eq!(read(&[skippable, pack("zstd", &plain), vec![0; 512]].concat(), 5), read(&plain, 5));
    let on_lines = [pack("gzip", &plain), b"\r\n".to_vec()].concat().repeat(2);
    assert_eq!(read(&on_lines, 5), read(&plain.repeat(2), 5));
    let trailing = read(&[pack("gzip", &plain), b"junk".to_vec()].concat(), 5);
    assert_eq!((trailing.records.len(), trailing.causes()), (20, vec![Cause::Corrupt]));
}

#[test]
fn three_layers_are_removed_and_a_fourth_is_refused() {
    let three = ["xz", "gzip", "gzip"].iter().fold(log(10), |bytes, codec| pack(codec, &bytes));
    assert_eq!(read(&three, 3).records.len(), 10);
    assert_eq!(read(&pack("zstd", &three), 3).causes(), [Cause::UnsupportedFormat]);
}

#[test]
fn a_window_above_half_the_budget_names_the_setting() {
    let frame = |window_log: u8| [0x28, 0xB5, 0x2F, 0xFD, 0, (window_log - 10) << 3, 9, 0, 0, b'a'];
    assert_eq!(read(&frame(27), 4).records, [b"a"]);
    let refused = read(&frame(28), 4);
    assert_eq!(refused.causes(), [Cause::NeedsMemory]);
    assert!(refused.rejections[0].message.contains("memory = \"512MiB\""), "{refused:?}");
}

#[test]
fn framings_without_magic_are_read_under_any_name() {
    for (codec, lines) in UNMARKED.into_iter().flat_map(|codec| [2, 3, 20, 100, 2000].map(|it| (codec, it))) {
        let (object, expected) = (pack(codec, &log(lines)), read(&log(lines), usize::MAX));
        for (name, chunk) in [("part-0", 7), ("part-0", usize::MAX), ("a.snappy", 1000), ("a.lz4", 1000)] {
            assert!(read_as(name, &object, chunk, MIB) == expected, "{lines} lines in {codec} as {name}");
        }
    }
    let joined = [pack("hadoop-lz4", b"a\n"), pack("hadoop-lz4", b""), pack("hadoop-lz4", b"b\n")].concat();
    assert_eq!(read(&joined, 1).texts(), ["a", "b"]);
    assert_eq!(read(&pack("raw-snappy", &pack("gzip", b"a\n")), 1).texts(), ["a"]);
}

#[test]
fn only_its_name_tells_raw_snappy_that_could_be_text() {
    let object = pack("raw-snappy", b"hello world\n");
    assert_eq!(read_as("a.snappy", &object, 1, MIB).texts(), ["hello world"]);
    assert_eq!(read(&object, 1).texts(), ["\x0C,hello world"]);
}

#[test]
fn what_only_looks_like_a_framing_without_magic_is_read_as_it_is() {
    let polish = format!("\u{FEFF}{}", "Jeszcze jeden wiersz: ł\n".repeat(300));
    let utf16 = Vec::from_iter(polish.encode_utf16().flat_map(u16::to_le_bytes));
    assert_eq!(read(&utf16, 1000).texts(), ["Jeszcze jeden wiersz: ł"; 300]);
    for object in [pack("raw-snappy", &log(100)), pack("hadoop-lz4", b"a\n")] {
        assert_eq!(read_with("a", &Format::Bytes.into(), &object, 1000).records, [object]);
    }
}

#[test]
fn a_short_line_that_adds_up_to_a_snappy_block_is_read_as_it_is() {
    for (name, object) in [
        ("a.log", &b"2024-01-04 12:38:56 Z\xFCrich Ost Temperatur 21 Grad, ok\n"[..]),
        ("a.log", b"2024-01-04 12:38:56 \x1B[1mWARN\x1B[mTemperatur 21 Grad, ok\n"),
        ("a.log", b"\"h\xF6he\",\"breite\",\"tiefe\",\"typ\"\r\n"),
        ("a.snappy", b"2024-01-04 12:38:56 Zurich Ost Temperatur 21 Grad, ok\n"),
    ] {
        assert!(snap::raw::Decoder::new().decompress_vec(object).is_ok(), "{}", object.escape_ascii());
        assert_eq!(read_as(name, object, 1000, MIB).records, [object.trim_ascii_end()]);
    }
}

#[test]
fn raw_snappy_too_large_to_hold_names_the_setting() {
    let mut object = pack("raw-snappy", &log(1000));
    object.splice(..3, [0x80, 0x80, 0x80, 0x40]);
    let refused = read(&object, 1000);
    assert_eq!((refused.records.len(), refused.causes()), (0, vec![Cause::NeedsMemory]));
}

#[test]
fn text_that_looks_packed_is_read_as_it_is() {
    assert_eq!(read_as("a.csv/csv.log", b"BZh9 is a line\n", 1, MIB).records, [b"BZh9 is a line"]);
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn lines_agree_with_a_plain_split(
        text in prop::collection::vec(prop::sample::select(&b"aaaab\x80\r\n\n"[..]), 0..900),
        bom: bool,
        chunk in 1..400usize,
        max_size in 1..12usize,
    ) {
        let bom = if bom { &b"\xEF\xBB\xBF"[..] } else { b"" };
        let (mut records, mut too_long, mut blank, mut offset) = (vec![], vec![], 0, bom.len() as u64);
        for (line, raw) in (1..).zip(text.split_inclusive(|&byte| byte == b'\n')) {
            let record = raw.strip_suffix(b"\n").unwrap_or(raw);
            match record.strip_suffix(b"\r").unwrap_or(record) {
                [] => blank += 1,
                long if long.len() > max_size => too_long.push((Some(Position { line, offset }), Some(long.len() as u64))),
                record => records.push(record.to_vec()),
            }
            offset += raw.len() as u64;
        }
        let read = read_as("a", &[bom, &text].concat(), chunk, max_size);
        prop_assert_eq!((read.records, read.skipped), (records, blank));
        prop_assert_eq!(Vec::from_iter(read.rejections.iter().map(|bad| (bad.position, bad.size))), too_long);
    }

    #[test]
    fn damage_anywhere_ends_the_stream_without_a_panic(codec in prop::sample::select([&CODECS[..], &UNMARKED].concat()), at: prop::sample::Index, flip in 1..=255u8) {
        let mut object = pack(codec, &log(60));
        *at.get_mut(&mut object) ^= flip;
        prop_assert!(read(&object, 100).rejections.len() <= 1);
    }
}

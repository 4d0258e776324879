//! Damaged files, and files that are made to do harm.

use proptest::prelude::*;
use serde_json::json;
use sluicebox_formats::{Format, MAX_NESTING, ReadSettings};
use sluicebox_record::{Cause, MIB, Position};

use super::*;
use crate::support::{Read, decode, read, read_with, seeded};

const STRING: &str = r#""string""#;

#[test]
fn a_bad_row_is_one_rejection_and_its_block_goes_on() {
    let rows = [sized("a"), sized([0xC3]), sized("\0".repeat(20)), sized("b")];
    let settings = ReadSettings { max_record_size: 100, ..Format::Avro.into() };
    let read = read_with("a", &settings, &file(STRING, 4, rows.concat()), 3);
    assert_eq!(
        (read.texts(), read.causes()),
        (vec![r#""a""#, r#""b""#], vec![Cause::InvalidEncoding, Cause::RecordTooLarge])
    );
    assert_eq!(read.rejections[0].data.as_deref(), Some(&rows[1][..]));
    assert_eq!((read.rejections[1].size, read.positions[1].line), (Some(122), 4));
    assert!(read.rejections.iter().all(|rejection| rejection.is_record()));
}

#[test]
fn a_damaged_block_gives_none_of_its_rows_and_the_next_is_read() {
    let two = sized("x").repeat(2);
    let mut checksum = pack("snappy", &two);
    *checksum.last_mut().unwrap() ^= 1;
    let stating = |size| [&long(2)[..], &long(size), &two, SYNC].concat();
    let mut cases = vec![
        ("null", block(2, &two[..3])),
        ("null", block(2, sized("x").repeat(3))),
        ("null", block(2, [sized("x"), long(i64::MAX)].concat())),
        ("null", stating(1)),
        ("null", stating(5000)),
        ("null", stating(i64::MAX)),
        ("snappy", block(2, checksum)),
        ("snappy", block(2, [0xFF, 0xFF, 0xFF, 0xFF, 7, 0, 0, 0, 0])),
    ];
    cases.extend(CODECS.map(|codec| (codec, block(2, pack(codec, &two).split_last().unwrap().1))));
    for (codec, damaged) in cases {
        let good = |text| block(1, pack(codec, &sized(text)));
        let start = [header(STRING, codec), good("a")].concat();
        let read = read(&Format::Avro, [start.clone(), damaged, good("b")].concat());
        assert_eq!(
            (read.texts(), read.causes()),
            (vec![r#""a""#, r#""b""#], vec![Cause::Corrupt]),
            "{codec}"
        );
        assert_eq!(read.rejections[0].position, Some(Position { line: 2, offset: start.len() as u64 }));
        assert_eq!(read.positions[1].line, 4);
    }
}

#[test]
fn damage_late_in_a_large_block_holds_back_its_early_rows() {
    let read = read_with("a", &Format::Avro.into(), &file(r#""int""#, 9000, vec![0; 8999]), 1000);
    assert_eq!((read.records.len(), read.causes()), (0, vec![Cause::Corrupt]));
}

#[test]
fn a_file_that_is_cut_anywhere_ends_in_one_rejection() {
    let parts = [header(STRING, "null"), block(1, sized("a")), block(1, sized("b"))];
    let (whole, ends) = (parts.concat(), [parts[0].len(), parts[0].len() + parts[1].len()]);
    for length in (4..whole.len()).filter(|length| !ends.contains(length)) {
        let read = read_with("a", &Format::Avro.into(), &whole[..length], 5);
        assert_eq!(
            (read.records.len(), read.causes()),
            (usize::from(length > ends[1]), vec![Cause::Corrupt])
        );
    }
}

#[test]
fn rows_that_are_bombs_cost_only_themselves() {
    let list = record("List", &[("next", json!(["null", "List"]))]);
    let cases = [
        (
            json!({"type": "array", "items": "null"}),
            [long(i64::MAX), long(0)].concat(),
            Cause::RecordTooLarge,
        ),
        (list.clone(), [vec![2; MAX_NESTING], vec![0]].concat(), Cause::TooDeep),
        (decimal(9, 0), sized(vec![1; 100_000]), Cause::Malformed),
    ];
    for (schema, bomb, cause) in cases {
        let read = read(&Format::Avro, file(&schema.to_string(), 2, [bomb, vec![0]].concat()));
        assert_eq!((read.records.len(), read.causes()), (1, vec![cause]), "{schema}");
    }
    let deepest = file(&list.to_string(), 1, [vec![2; MAX_NESTING - 1], vec![0]].concat());
    assert_eq!(read(&Format::Avro, deepest).records.len(), 1);
}

#[test]
fn schemas_and_blocks_that_are_bombs_are_refused() {
    let nested = |levels| r#"{"type":"array","items":"#.repeat(levels) + r#""int""# + &"}".repeat(levels);
    let doubling = (1..20).fold(record("R0", &[]), |inner, level| {
        record(&format!("R{level}"), &[("a", inner), ("b", json!(format!("R{}", level - 1)))])
    });
    let cases = [
        (file(r#""null""#, i64::MAX, []), Cause::Corrupt),
        (file(r#""null""#, 1 << 30, []), Cause::Corrupt),
        (file(&nested(100), 1, [0]), Cause::Corrupt),
        (file(&nested(20_000), 1, [0]), Cause::Corrupt),
        (file(&doubling.to_string(), 1, []), Cause::Corrupt),
        (file(&record("R", &[("r", json!("R"))]).to_string(), 1, []), Cause::TooDeep),
        ([&b"Obj\x01"[..], &long(1), &long(1 << 40)].concat(), Cause::Corrupt),
        (header(STRING, "lzo"), Cause::UnsupportedFormat),
    ];
    for (bomb, cause) in cases {
        let read = read_with("a", &Format::Avro.into(), &bomb, 1000);
        assert_eq!((read.records.len(), read.causes()), (0, vec![cause]));
    }
    assert_eq!(read(&Format::Avro, file(&nested(63), 1, [0])).texts(), ["[]"]);
}

#[test]
fn a_block_that_outgrows_memory_costs_only_itself() {
    let good = block(1, pack("zstandard", &sized("a")));
    let packed = [header(STRING, "zstandard"), block(1, pack("zstandard", &[0; MIB]).repeat(100)), good];
    let plain = [header(STRING, "null"), block(1, vec![0; 8 * MIB]), block(1, sized("a"))];
    for file in [packed.concat(), plain.concat()] {
        let read = Read::from_iter(decode("a", &Format::Avro.into(), &file, MIB, 64 * MIB));
        assert_eq!((read.texts(), read.causes()), (vec![r#""a""#], vec![Cause::NeedsMemory]));
    }
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn any_damage_reads_the_same_in_any_chunks(
        case in 0..every_type().len(),
        codec in 0..4usize,
        changes in prop::collection::vec(any::<(prop::sample::Index, u8)>(), 0..3),
        chunk in 1..40usize,
    ) {
        let ((schema, datum, _), codec) = (every_type().swap_remove(case), CODECS[codec]);
        let mut blocks = block(3, pack(codec, &datum.repeat(3))).repeat(3);
        changes.into_iter().for_each(|(at, byte)| *at.get_mut(&mut blocks) = byte);
        let (file, settings) = ([header(&schema.to_string(), codec), blocks].concat(), Format::Avro.into());
        let whole = read_with("a", &settings, &file, usize::MAX);
        prop_assert!(whole.texts().iter().all(|text| serde_json::from_str::<serde::de::IgnoredAny>(text).is_ok()));
        prop_assert_eq!(read_with("a", &settings, &file, chunk), whole);
    }
}

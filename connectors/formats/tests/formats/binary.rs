//! Whole objects, delimiters and length prefixes.

use proptest::prelude::*;
use sluicebox_formats::{Format, LengthPrefix, ReadSettings};
use sluicebox_record::{Cause, Position};

use crate::support::{read, read_as, seeded};

fn limited(format: Format, max_record_size: usize) -> ReadSettings {
    ReadSettings { max_record_size, ..format.into() }
}

#[test]
fn an_object_is_one_record_unless_it_is_empty_or_too_large() {
    let object = [b"\xFF\xFE\n\0".as_slice(); 20_000].concat();
    assert_eq!(read(&Format::Bytes, &object).records, [&object[..]]);
    assert_eq!(read(&Format::Bytes, ""), Default::default());
    let read = read_as(&limited(Format::Bytes, 79_999), &object);
    assert_eq!((read.causes(), read.rejections[0].size), (vec![Cause::RecordTooLarge], Some(80_000)));
}

#[test]
fn delimited_bytes_are_never_taken_for_text() {
    let read = read(&Format::Delimited("<|>".into()), b"\xFF\xFEa<|><|>b<|\n<|>c<");
    assert_eq!(read.records, [&b"\xFF\xFEa"[..], b"b<|\n", b"c<"]);
    assert_eq!((read.skipped, read.positions[1]), (1, Position { line: 3, offset: 9 }));
}

#[test]
fn lengths_are_read_in_each_spelling() {
    let long = "x".repeat(300);
    let spellings: [(_, &[u8], &[u8]); 3] = [
        (LengthPrefix::BigEndian(8), &[0; 8], &[0, 0, 0, 0, 0, 0, 1, 44]),
        (LengthPrefix::LittleEndian(2), &[0, 0], &[44, 1]),
        (LengthPrefix::Varint, &[0], &[0xAC, 2]),
    ];
    for (prefix, zero, length) in spellings {
        let read =
            read(&Format::LengthPrefixed(prefix), [length, long.as_bytes(), zero, length, b"cut"].concat());
        assert_eq!((read.texts(), read.causes()), (vec![&*long, ""], vec![Cause::Malformed]));
        assert_eq!(read.rejections[0].data.as_deref(), Some(&[length, b"cut"].concat()[..]));
    }
}

#[test]
fn an_absurd_length_is_one_rejection() {
    for (prefix, cause) in
        [(LengthPrefix::BigEndian(8), Cause::Malformed), (LengthPrefix::Varint, Cause::Corrupt)]
    {
        assert_eq!(read(&Format::LengthPrefixed(prefix), [0xFF; 300]).causes(), [cause]);
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 24, ..seeded() })]

    #[test]
    fn only_records_above_the_limit_are_left_out(records in prop::collection::vec("x[ax]{0,120}", 0..30)) {
        let prefixed = records.iter().map(|record| format!("{}{record}", char::from(record.len() as u8)));
        let objects = [
            (Format::Delimited("aab".into()), records.join("aab")),
            (Format::LengthPrefixed(LengthPrefix::BigEndian(1)), prefixed.collect()),
        ];
        let (short, long): (Vec<_>, Vec<_>) = records.iter().partition(|record| record.len() <= 60);
        for (format, object) in objects {
            let read = read_as(&limited(format, 60), object);
            prop_assert_eq!(&read.texts(), &short);
            prop_assert!(read.rejections.iter().map(|it| it.size).eq(long.iter().map(|it| Some(it.len() as u64))));
        }
    }
}

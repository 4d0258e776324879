//! Bad rows, bad row groups and bad files.

use sluicebox_formats::{Format, MAX_NESTING, ReadSettings};
use sluicebox_record::Cause;

use super::values::variants;
use super::{bytes, counting, integers, plain, write};
use crate::support::{read, read_with};

#[test]
fn a_string_that_is_not_utf8_costs_its_row() {
    let file = write("required binary s (STRING);", plain(), &[vec![bytes([b"a", b"\xFF", b"c"])]]);
    let read = read(&Format::Auto, file);
    assert_eq!(
        (read.texts(), read.causes()),
        (vec![r#"{"s":"a"}"#, r#"{"s":"c"}"#], vec![Cause::InvalidEncoding])
    );
    assert_eq!(read.rejections[0].data.as_deref(), Some(&b"{\"s\":\"\xFF\"}"[..]));
    assert_eq!(read.rejections[0].position.unwrap().line, 2);
}

#[test]
fn an_oversized_row_is_refused_with_its_exact_size() {
    let long = "\"".repeat(100_000);
    let items = [vec!["a"], vec![&long[..]], vec!["b"; 30_000], vec![&long[..30_000]; 3], vec!["c"]];
    let repetitions =
        Vec::from_iter(items.iter().flat_map(|row| (0..row.len()).map(|item| item.min(1) as i16)));
    let column = bytes(items.concat()).levels(&vec![1; repetitions.len()], &repetitions);
    let file = write("repeated binary s (STRING);", plain(), &[vec![column]]);
    let whole = read_with("file", &Format::Auto.into(), &file, usize::MAX);
    assert_eq!(whole.texts(), items.map(|row| serde_json::json!({ "s": row }).to_string()));
    let settings = ReadSettings { max_record_size: 100_000, ..Format::Auto.into() };
    let limited = read_with("file", &settings, &file, usize::MAX);
    assert_eq!(limited.texts(), [r#"{"s":["a"]}"#, r#"{"s":["c"]}"#]);
    assert_eq!(limited.causes(), [Cause::RecordTooLarge; 3]);
    let sizes = limited.rejections.iter().map(|rejection| rejection.size.unwrap() as usize);
    assert!(sizes.eq(whole.records[1..4].iter().map(Vec::len)));
}

#[test]
fn a_damaged_page_costs_the_rest_of_its_group() {
    let group = |first: u32| vec![bytes((first..first + 10).map(|row| format!("row{row}")))];
    let properties = plain().set_write_batch_size(4).set_data_page_row_count_limit(4);
    let mut file = write("required binary s (STRING);", properties, &[group(10), group(20)]);
    let length = memchr::memmem::find(&file, b"\x05\0\0\0row14").unwrap();
    file[length + 2] = 1;
    let read = read(&Format::Auto, file);
    assert!(read.positions.iter().map(|position| position.line).eq((1..=4).chain(11..=20)));
    assert_eq!((read.causes(), read.rejections[0].position.unwrap().line), (vec![Cause::Corrupt], 5));
    assert!(read.rejections[0].message.starts_with("6 rows"), "{}", read.rejections[0]);
}

#[test]
fn a_cut_or_encrypted_file_is_one_dead_letter() {
    let file = counting(10);
    for length in [5, 11, file.len() / 2, file.len() - 1] {
        let read = read(&Format::Auto, &file[..length]);
        assert_eq!((read.records.len(), read.causes()), (0, vec![Cause::Corrupt]));
    }
    let encrypted = read(&Format::Auto, [&file[..file.len() - 1], b"E"].concat());
    assert_eq!(encrypted.causes(), [Cause::UnsupportedFormat]);
    assert!(encrypted.rejections[0].message.contains("encrypted"));
}

#[test]
fn nesting_is_read_up_to_its_limit() {
    let nested = |depth: usize| {
        let fields =
            format!("{}required int32 n;{}", "required group g {".repeat(depth - 1), "}".repeat(depth - 1));
        read_with("file", &Format::Auto.into(), &write(&fields, plain(), &[vec![integers([1])]]), usize::MAX)
    };
    assert_eq!(nested(MAX_NESTING).records.len(), 1);
    assert_eq!(nested(MAX_NESTING + 1).causes(), [Cause::TooDeep]);
}

#[test]
fn random_damage_gives_only_whole_rows_and_dead_letters() {
    let (mut random, files) = (fastrand::Rng::with_seed(1), variants(20).0);
    for file in files.iter().cycle().take(1000) {
        let mut file = file.clone();
        for _ in 0..random.usize(1..4) {
            let at = random.usize(5..file.len());
            file[at] = [random.u8(..), 0, 0xFF, file[at] ^ 1 << random.u8(..8)][random.usize(..4)];
        }
        let read = read_with("file", &Format::Auto.into(), &file, usize::MAX);
        assert!(read.records.len() >= 40 || !read.rejections.is_empty());
        assert!(read.records.iter().all(|row| serde_json::from_slice::<serde::de::IgnoredAny>(row).is_ok()));
    }
}

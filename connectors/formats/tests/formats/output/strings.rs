//! Parquet's columns of strings, as the `parquet` crate reads them.

use bytes::Bytes;
use parquet::basic::Encoding;
use parquet::file::reader::{FileReader, SerializedFileReader};
use parquet::record::Field;
use proptest::prelude::*;
use serde_json::json;
use sluicebox_formats::OutputCodec;

use super::*;
use crate::support::seeded;

fn as_json(field: &Field) -> Value {
    match field {
        Field::Null => Value::Null,
        Field::Str(text) => json!(text),
        Field::ListInternal(list) => list.elements().iter().map(as_json).collect(),
        other => panic!("{other} was not written"),
    }
}

/// A file of one column, which must give `cells` back.
#[track_caller]
fn round_trip(cells: &[Value], codec: OutputCodec) -> SerializedFileReader<Bytes> {
    let records = Vec::from_iter(cells.iter().map(|cell| json!({ "a": cell }).to_string()));
    let file = file(OutputSettings { codec: Some(codec), ..settings(OutputFormat::Parquet) }, &records);
    let reader = SerializedFileReader::new(Bytes::from(file)).unwrap();
    let read = reader.get_row_iter(None).unwrap().map(|row| as_json(&row.unwrap().into_columns()[0].1));
    assert!(read.eq(cells.iter().cloned()), "with {codec:?}");
    reader
}

/// The encodings of the pages, the dictionary's first.
fn pages(reader: &SerializedFileReader<Bytes>) -> Vec<Encoding> {
    let pages = reader.get_row_group(0).unwrap().get_column_page_reader(0).unwrap();
    pages.map(|page| page.unwrap().encoding()).collect()
}

#[test]
fn every_codec_is_read_by_another_reader() {
    use OutputCodec::*;
    for codec in [None, Gzip, Zstd, Snappy, Lz4, Brotli] {
        round_trip(&[json!("one"), Value::Null, json!(""), json!("one")], codec);
    }
}

#[test]
fn a_full_dictionary_gives_way_to_plain_pages() {
    let text = |number: usize| json!(format!("{:0500}", number / 2));
    let reader = round_trip(&Vec::from_iter((0..8000).map(text)), OutputCodec::Snappy);
    assert_eq!(pages(&reader), [Encoding::PLAIN, Encoding::RLE_DICTIONARY, Encoding::PLAIN, Encoding::PLAIN]);
}

#[test]
fn pages_end_with_a_row_and_may_hold_only_nulls() {
    let list = Value::from_iter((0..15_000).map(|number| (number % 300).to_string()));
    let mut cells = vec![Value::Null; 20_000];
    cells.extend([list.clone(), list, json!(["last"])]);
    let reader = round_trip(&cells, OutputCodec::Zstd);
    assert_eq!(pages(&reader)[1..], [Encoding::RLE_DICTIONARY; 3]);
    assert_eq!(reader.metadata().row_group(0).column(0).num_values(), 50_001);
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 100, ..seeded() })]

    #[test]
    fn runs_of_values_nulls_and_lists_read_back(
        runs in prop::collection::vec((prop::option::of(prop::collection::vec(prop::option::of("[a-z]?"), 0..3)), 1..20usize), 1..60),
    ) {
        let cells = runs.iter().flat_map(|(cell, count)| vec![json!(cell); count / 10 * count + 1]);
        round_trip(&Vec::from_iter(cells.chain([json!(["a"])])), OutputCodec::None);
    }

    #[test]
    fn bounds_are_short_text_and_hold_every_value(
        texts in prop::collection::vec("(a{60})?[a\u{7F}é¿\u{10FFFF}]{0,9}", 1..5),
        nulls in 0..3usize,
    ) {
        let cells = Vec::from_iter(texts.iter().map(|text| json!(text)).chain(vec![Value::Null; nulls]));
        let reader = round_trip(&cells, OutputCodec::None);
        let statistics = reader.metadata().row_group(0).column(0).statistics().unwrap();
        let [min, max] = [statistics.min_bytes_opt(), statistics.max_bytes_opt()].map(|it| str::from_utf8(it.unwrap()).unwrap());
        let (least, most) = (texts.iter().min().unwrap().as_str(), texts.iter().max().unwrap().as_str());
        prop_assert!(min <= least && most <= max && min.len().max(max.len()) <= 64);
        prop_assert_eq!((statistics.min_is_exact(), statistics.max_is_exact()), (min == least, max == most));
        prop_assert_eq!(statistics.null_count_opt(), Some(nulls as u64));
    }
}

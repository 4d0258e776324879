//! Row groups and pages that are large for the budget.

use std::sync::Arc;

use ::bytes::Bytes;
use parquet::basic::Compression;
use parquet::file::properties::WriterProperties;
use sluicebox_engine::Source;
use sluicebox_formats::{Format, records};
use sluicebox_record::{Cause, MIB, Pool};

use super::{bytes, plain, write};
use crate::support::{Read, decode};

fn text(column: usize, row: usize, size: usize) -> String {
    format!("{column}-{row}-{}", "x".repeat(size))
}

async fn read_in_pool(file: Vec<u8>, pool: usize) -> Read {
    let rows = records("file", &Arc::new(Format::Auto.into()), None, &Pool::new(pool).account());
    Source::single(Bytes::from(file)).via(rows).to_vec().await.unwrap().into_iter().collect()
}

fn table(columns: usize, rows: usize, size: usize) -> (String, Vec<super::Column>, Vec<String>) {
    let fields = (0..columns).map(|column| format!("required binary c{column} (STRING);")).collect();
    let group = (0..columns).map(|column| bytes((0..rows).map(|row| text(column, row, size)))).collect();
    let row = |row| {
        let fields = (0..columns).map(|column| format!(r#""c{column}":"{}""#, text(column, row, size)));
        format!("{{{}}}", Vec::from_iter(fields).join(","))
    };
    (fields, group, (0..rows).map(row).collect())
}

#[test]
fn a_large_row_group_is_read_in_windows() {
    let (fields, group, rows) = table(3, 400, 7500);
    let file = write(&fields, plain().set_write_batch_size(16).set_data_page_size_limit(100_000), &[group]);
    assert!(file.len() > 8 * MIB);
    let read = Read::from_iter(decode("file", &Format::Auto.into(), &file, 50_001, 64 * MIB));
    assert!(read.texts() == rows && read.rejections.is_empty(), "{:?}", read.rejections);
}

#[tokio::test]
async fn columns_take_turns_when_their_dictionaries_do_not_fit_together() {
    let (fields, group, rows) = table(12, 200, 1000);
    let properties = WriterProperties::builder().set_compression(Compression::ZSTD(Default::default()));
    let read = read_in_pool(write(&fields, properties, &[group]), 3 * MIB / 2).await;
    assert!(read.texts() == rows && read.rejections.is_empty(), "{:?}", read.rejections);
}

#[tokio::test]
async fn a_page_that_cannot_fit_costs_only_its_group() {
    let ((fields, large, _), (_, small, rows)) = (table(1, 100, 20_000), table(1, 2, 1));
    let properties =
        plain().set_compression(Compression::ZSTD(Default::default())).set_data_page_size_limit(4 * MIB);
    let read = read_in_pool(write(&fields, properties, &[large, small]), MIB).await;
    assert_eq!(read.causes(), [Cause::NeedsMemory]);
    assert_eq!(read.texts(), rows);
}

//! A Parquet file as Spark writes one: optional columns, dictionaries, snappy, and one row group.

use std::io::Write;
use std::ops::Range;
use std::sync::Arc;

use anyhow::{Context, Result};
use parquet::basic::Compression;
use parquet::data_type::{ByteArray, ByteArrayType, Int32Type};
use parquet::file::properties::WriterProperties;
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::parser::parse_message_type;
use sluicebox_harness::logs::{FIELDS, is_number};

pub fn write(object: u32, numbers: Range<u32>, out: impl Write + Send) -> Result<()> {
    let mut columns = FIELDS.map(|_| (Vec::<i32>::new(), Vec::<ByteArray>::new()));
    for number in numbers.clone() {
        super::for_each_value(object, number, |index, value| {
            let (numbers, texts) = &mut columns[index];
            match is_number(FIELDS[index]) {
                true => numbers.push(value.parse()?),
                false => texts.push(value.into()),
            }
            Ok(())
        })?;
    }
    let properties = WriterProperties::builder().set_compression(Compression::SNAPPY).build();
    let mut file =
        SerializedFileWriter::new(out, Arc::new(parse_message_type(&schema())?), Arc::new(properties))?;
    let (mut group, present) = (file.next_row_group()?, vec![1; numbers.len()]);
    for (name, (numbers, texts)) in FIELDS.into_iter().zip(columns) {
        let mut column = group.next_column()?.context("a column for each field")?;
        match is_number(name) {
            true => column.typed::<Int32Type>().write_batch(&numbers, Some(&present), None)?,
            false => column.typed::<ByteArrayType>().write_batch(&texts, Some(&present), None)?,
        };
        column.close()?;
    }
    group.close()?;
    file.close()?;
    Ok(())
}

fn schema() -> String {
    let columns = FIELDS.map(|name| match is_number(name) {
        true => format!("optional int32 {name};"),
        false => format!("optional binary {name} (STRING);"),
    });
    format!("message event {{ {} }}", columns.concat())
}

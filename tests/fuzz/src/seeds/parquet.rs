//! Parquet files: each kind of column, with each version of pages and with dictionaries or without.

use std::sync::Arc;

use anyhow::Result;
use parquet::basic::{Compression, ZstdLevel};
use parquet::column::writer::{ColumnWriter, ColumnWriterImpl};
use parquet::data_type::{ByteArray, DataType, Int96};
use parquet::file::properties::{EnabledStatistics, WriterProperties, WriterVersion};
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::parser::parse_message_type;

const ROWS: usize = 4;

const COLUMNS: &[&str] = &[
    "required boolean a; optional float b; optional double c; optional int96 d;",
    "optional binary a (STRING); required binary b; optional binary c (DECIMAL(20,2));",
    "required int32 a (DATE); optional int64 b (TIMESTAMP(MICROS,true)); optional int32 c (INTEGER(8,false));",
    "optional int64 a (DECIMAL(18,3)); optional int64 b (TIME(NANOS,false)); optional fixed_len_byte_array(16) c (UUID);",
    "optional fixed_len_byte_array(2) a (FLOAT16); optional fixed_len_byte_array(12) b (INTERVAL); optional binary c (JSON);",
    "optional group a (LIST) { repeated group list { optional group element { optional int32 b; optional binary c (STRING); } } }",
    "optional group a (MAP) { repeated group key_value { required binary key (STRING); optional int64 value; } }",
    "repeated int32 a; optional group b (LIST) { repeated group array (LIST) { repeated int32 array; } }",
];

pub fn files() -> Result<Vec<Vec<u8>>> {
    let plain = WriterProperties::builder().set_statistics_enabled(EnabledStatistics::None);
    let version_2 = plain.clone().set_writer_version(WriterVersion::PARQUET_2_0);
    let layouts =
        [plain.clone(), plain.clone().set_dictionary_enabled(false), version_2.set_dictionary_enabled(false)];
    let mut files = Vec::new();
    for columns in COLUMNS {
        for layout in layouts.clone() {
            files.push(file(columns, layout.build())?);
        }
    }
    for codec in [Compression::SNAPPY, Compression::LZ4_RAW, Compression::ZSTD(ZstdLevel::default())] {
        files.push(file(COLUMNS[1], plain.clone().set_compression(codec).build())?);
    }
    Ok(files)
}

fn file(columns: &str, properties: WriterProperties) -> Result<Vec<u8>> {
    let schema = Arc::new(parse_message_type(&format!("message row {{ {columns} }}"))?);
    let mut file = SerializedFileWriter::new(Vec::new(), schema, Arc::new(properties))?;
    let mut group = file.next_row_group()?;
    while let Some(mut column) = group.next_column()? {
        match column.untyped() {
            ColumnWriter::BoolColumnWriter(it) => fill(it, true),
            ColumnWriter::Int32ColumnWriter(it) => fill(it, 7),
            ColumnWriter::Int64ColumnWriter(it) => fill(it, 1_234_567),
            ColumnWriter::Int96ColumnWriter(it) => fill(it, Int96::from(vec![1, 0, 2_461_042])),
            ColumnWriter::FloatColumnWriter(it) => fill(it, f32::NAN),
            ColumnWriter::DoubleColumnWriter(it) => fill(it, -1.5e300),
            ColumnWriter::ByteArrayColumnWriter(it) => fill(it, "\"é\"".into()),
            ColumnWriter::FixedLenByteArrayColumnWriter(it) => {
                let length = it.get_descriptor().type_length() as usize;
                fill(it, ByteArray::from(vec![1; length]).into())
            }
        }?;
        column.close()?;
    }
    group.close()?;
    Ok(file.into_inner()?)
}

/// Every other row is null where it may be, and a list has two items.
fn fill<T: DataType>(column: &mut ColumnWriterImpl<T>, value: T::T) -> Result<()> {
    let (defined, repeated) =
        (column.get_descriptor().max_def_level(), column.get_descriptor().max_rep_level());
    let full = if repeated > 0 { &[(defined, 0), (defined, repeated)][..] } else { &[(defined, 0)] };
    let (definitions, repetitions): (Vec<i16>, Vec<i16>) =
        [full, &[(0, 0)]].concat().repeat(ROWS / 2).into_iter().unzip();
    let values = vec![value; definitions.iter().filter(|level| **level == defined).count()];
    column.write_batch(&values, Some(&definitions), Some(&repetitions))?;
    Ok(())
}

//! Parquet files, written by the `parquet` crate.

mod damage;
mod memory;
mod samples;
mod values;

use std::sync::Arc;

use parquet::column::writer::ColumnWriter;
use parquet::data_type::DataType;
use parquet::file::properties::{WriterProperties, WriterPropertiesBuilder};
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::parser::parse_message_type;

#[derive(Clone)]
enum Values {
    Booleans(Vec<bool>),
    Integers(Vec<i64>),
    Floats(Vec<f64>),
    Bytes(Vec<Vec<u8>>),
}

#[derive(Clone)]
struct Column {
    values: Values,
    definitions: Vec<i16>,
    repetitions: Vec<i16>,
}

impl Column {
    fn of(values: Values) -> Self {
        Self { values, definitions: Vec::new(), repetitions: Vec::new() }
    }

    fn levels(self, definitions: &[i16], repetitions: &[i16]) -> Self {
        Self { definitions: definitions.to_vec(), repetitions: repetitions.to_vec(), ..self }
    }

    fn write_as<T: DataType>(&self, writer: &mut ColumnWriter, values: impl Iterator<Item = T::T>) {
        let [definitions, repetitions] =
            [&self.definitions, &self.repetitions].map(|levels| (!levels.is_empty()).then_some(&levels[..]));
        let writer = T::get_column_writer_mut(writer).unwrap();
        writer.write_batch(&Vec::from_iter(values), definitions, repetitions).unwrap();
    }

    fn write(&self, writer: &mut ColumnWriter) {
        use parquet::data_type::*;
        let array = |bytes: &Vec<u8>| ByteArray::from(bytes.clone());
        match (&self.values, &writer) {
            (Values::Booleans(values), _) => self.write_as::<BoolType>(writer, values.iter().copied()),
            (Values::Integers(values), ColumnWriter::Int32ColumnWriter(_)) => {
                self.write_as::<Int32Type>(writer, values.iter().map(|&value| value as i32));
            }
            (Values::Integers(values), _) => self.write_as::<Int64Type>(writer, values.iter().copied()),
            (Values::Floats(values), ColumnWriter::FloatColumnWriter(_)) => {
                self.write_as::<FloatType>(writer, values.iter().map(|&value| value as f32));
            }
            (Values::Floats(values), _) => self.write_as::<DoubleType>(writer, values.iter().copied()),
            (Values::Bytes(values), ColumnWriter::ByteArrayColumnWriter(_)) => {
                self.write_as::<ByteArrayType>(writer, values.iter().map(array));
            }
            (Values::Bytes(values), _) => {
                self.write_as::<FixedLenByteArrayType>(
                    writer,
                    values.iter().map(|value| array(value).into()),
                );
            }
        }
    }
}

fn integers(values: impl IntoIterator<Item = i64>) -> Column {
    Column::of(Values::Integers(values.into_iter().collect()))
}

fn bytes(values: impl IntoIterator<Item = impl AsRef<[u8]>>) -> Column {
    Column::of(Values::Bytes(values.into_iter().map(|value| value.as_ref().to_vec()).collect()))
}

fn plain() -> WriterPropertiesBuilder {
    WriterProperties::builder().set_dictionary_enabled(false)
}

fn write(fields: &str, properties: WriterPropertiesBuilder, groups: &[Vec<Column>]) -> Vec<u8> {
    let schema = Arc::new(parse_message_type(&format!("message row {{ {fields} }}")).unwrap());
    let mut file = SerializedFileWriter::new(Vec::new(), schema, properties.build().into()).unwrap();
    for columns in groups {
        let mut group = file.next_row_group().unwrap();
        for column in columns {
            let mut writer = group.next_column().unwrap().unwrap();
            column.write(writer.untyped());
            writer.close().unwrap();
        }
        group.close().unwrap();
    }
    file.into_inner().unwrap()
}

/// A file with a column `n` that counts `rows`, for the tests of archives.
pub fn counting(rows: i64) -> Vec<u8> {
    write("required int64 n;", plain(), &[vec![integers(0..rows)]])
}

//! One column of a row group, kept small until it is written.

use std::collections::HashSet;

use bytes::Bytes;
use foldhash::fast::RandomState;
use parquet::basic::Type as Physical;
use parquet::column::writer::{ColumnWriter, ColumnWriterImpl};
use parquet::data_type::{ByteArray, DataType};
use parquet::errors::{ParquetError, Result};
use parquet::schema::types::ColumnDescriptor;

use crate::avro::BadDatum;
use crate::avro::binary::{array, bytes, int, long};

/// How many values the encoder gets at a time.
const BATCH: usize = 1024;
/// How many values show whether a dictionary pays.
const SAMPLE: usize = 2048;

/// Where in the nesting a value or null stands.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Levels {
    pub(super) repetition: i16,
    pub(super) definition: i16,
}

impl Levels {
    #[inline]
    pub(super) fn defined(self, further: i16) -> Self {
        Self { definition: self.definition + further, ..self }
    }
}

#[derive(Clone, Debug, Default)]
pub(super) struct Column {
    /// Levels, and how often they come in a row.
    pub(super) runs: Vec<(Levels, u32)>,
    /// In Avro's encoding.
    pub(super) values: Vec<u8>,
}

impl Column {
    /// Notes the next value or null, and gives the bytes that this took.
    #[inline]
    pub(super) fn note(&mut self, levels: Levels) -> usize {
        match self.runs.last_mut() {
            Some((last, count)) if *last == levels && *count < u32::MAX => {
                *count += 1;
                0
            }
            _ => {
                self.runs.push((levels, 1));
                size_of::<(Levels, u32)>()
            }
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.runs.is_empty()
    }

    /// Whether it looks like ids or measurements, for which a dictionary only costs time and space.
    pub(super) fn seldom_repeats(&self, descriptor: &ColumnDescriptor) -> bool {
        let mut rest = &self.values[..];
        let values = std::iter::from_fn(|| {
            let start = rest;
            match descriptor.physical_type() {
                Physical::BYTE_ARRAY => bytes(&mut rest, None).map(drop),
                Physical::INT32 | Physical::INT64 => long(&mut rest).map(drop),
                Physical::DOUBLE => array::<8>(&mut rest).map(drop),
                _ => return None,
            }
            .ok()
            .map(|()| &start[..start.len() - rest.len()])
        });
        let sample = Vec::from_iter(values.take(SAMPLE));
        let distinct = HashSet::<_, RandomState>::from_iter(&sample).len();
        sample.len() >= SAMPLE / 8 && distinct > sample.len() * 49 / 50
    }

    pub(super) fn write(self, writer: &mut ColumnWriter<'_>) -> Result<()> {
        let (runs, all) = (&self.runs[..], Bytes::from(self.values));
        let shared = |value| ByteArray::from(all.slice_ref(value));
        match writer {
            ColumnWriter::BoolColumnWriter(writer) => write(writer, runs, &all, |it| Ok(array(it)? == [1])),
            ColumnWriter::Int32ColumnWriter(writer) => write(writer, runs, &all, int),
            ColumnWriter::Int64ColumnWriter(writer) => write(writer, runs, &all, long),
            ColumnWriter::FloatColumnWriter(writer) => {
                write(writer, runs, &all, |it| array(it).map(f32::from_le_bytes))
            }
            ColumnWriter::DoubleColumnWriter(writer) => {
                write(writer, runs, &all, |it| array(it).map(f64::from_le_bytes))
            }
            ColumnWriter::ByteArrayColumnWriter(writer) => {
                write(writer, runs, &all, |it| bytes(it, None).map(shared))
            }
            ColumnWriter::FixedLenByteArrayColumnWriter(writer) => {
                let size = Some(writer.get_descriptor().type_length() as usize);
                write(writer, runs, &all, |it| Ok(shared(bytes(it, size)?).into()))
            }
            ColumnWriter::Int96ColumnWriter(_) => Err(ParquetError::NYI("INT96".into())),
        }
    }
}

fn write<'a, T: DataType>(
    writer: &mut ColumnWriterImpl<'_, T>,
    runs: &[(Levels, u32)],
    mut encoded: &'a [u8],
    read: impl Fn(&mut &'a [u8]) -> Result<T::T, BadDatum>,
) -> Result<()> {
    let defined = writer.get_descriptor().max_def_level();
    let (mut values, mut definitions, mut repetitions) = (Vec::new(), Vec::new(), Vec::new());
    for &(Levels { repetition, definition }, count) in runs {
        let mut left = count as usize;
        while left > 0 {
            // A batch has to end with a row.
            if repetition == 0 && definitions.len() >= BATCH {
                writer.write_batch(&values, Some(&definitions), Some(&repetitions))?;
                values.clear();
                definitions.clear();
                repetitions.clear();
            }
            let taken = left.min(BATCH);
            definitions.resize(definitions.len() + taken, definition);
            repetitions.resize(definitions.len(), repetition);
            for _ in 0..if definition == defined { taken } else { 0 } {
                values.push(read(&mut encoded).map_err(|error| ParquetError::External(error.into()))?);
            }
            left -= taken;
        }
    }
    writer.write_batch(&values, Some(&definitions), Some(&repetitions)).map(drop)
}

//! The least that turns the generated Avro and Parquet files into JSON. Nothing is checked or escaped.

use std::hint::black_box;

use anyhow::{Context, Result, bail};
use bytes::Bytes;
use crc_fast::CrcAlgorithm;
use memchr::memmem;
use parquet::column::reader::ColumnReader;
use parquet::data_type::ByteArray;
use parquet::file::reader::{FileReader, SerializedFileReader};
use sluicebox_harness::logs::{FIELDS, is_number};

use crate::packing::SYNC_MARKER;
use crate::varint;

const ROWS_AT_A_TIME: usize = 1024;

/// For each field, the JSON before its value, and whether that is a number.
fn leads() -> [(String, bool); FIELDS.len()] {
    let mut before = "{";
    FIELDS.map(|name| {
        let (quote, after) = if is_number(name) { ("", ",") } else { ("\"", "\",") };
        (format!("{}\"{name}\":{quote}", std::mem::replace(&mut before, after)), is_number(name))
    })
}

pub fn write_number(json: &mut Vec<u8>, number: usize) {
    json.extend_from_slice(itoa::Buffer::new().format(number).as_bytes());
}

pub fn of_avro(file: &[u8], mut record: impl FnMut(&[u8])) -> Result<()> {
    let header = memmem::find(file, SYNC_MARKER).context("the file has no header")?;
    let (mut rest, leads) = (&file[header + SYNC_MARKER.len()..], leads());
    let (mut block, mut json) = (vec![0; super::CHUNK_SIZE], Vec::new());
    while !rest.is_empty() {
        let (count, packed) = (varint::take(&mut rest), varint::take_bytes(&mut rest));
        let length = snap::raw::Decoder::new().decompress(&packed[..packed.len() - 4], &mut block)?;
        let mut rows = &block[..length];
        black_box(crc_fast::checksum(CrcAlgorithm::Crc32IsoHdlc, rows));
        for _ in 0..count {
            json.clear();
            for (lead, is_number) in &leads {
                json.extend_from_slice(lead.as_bytes());
                match is_number {
                    true => write_number(&mut json, varint::take(&mut rows)),
                    false => json.extend_from_slice(varint::take_bytes(&mut rows)),
                }
            }
            json.extend_from_slice(b"\"}");
            record(&json);
        }
        rest = &rest[SYNC_MARKER.len()..];
    }
    Ok(())
}

/// The parquet crate decodes the pages, so this is no true floor: a reader may beat it.
pub fn of_parquet(file: &Bytes, mut record: impl FnMut(&[u8])) -> Result<()> {
    let (file, leads) = (SerializedFileReader::new(file.clone())?, leads());
    let group = file.get_row_group(0)?;
    let mut readers =
        (0..FIELDS.len()).map(|at| group.get_column_reader(at)).collect::<Result<Vec<_>, _>>()?;
    let mut columns = FIELDS.map(|_| (Vec::<i32>::new(), Vec::<ByteArray>::new()));
    let (mut levels, mut json) = (Vec::new(), Vec::new());
    loop {
        let mut count = 0;
        for (reader, (numbers, texts)) in readers.iter_mut().zip(&mut columns) {
            numbers.clear();
            texts.clear();
            levels.clear();
            let levels = Some(&mut levels);
            (count, ..) = match reader {
                ColumnReader::Int32ColumnReader(it) => {
                    it.read_records(ROWS_AT_A_TIME, levels, None, numbers)?
                }
                ColumnReader::ByteArrayColumnReader(it) => {
                    it.read_records(ROWS_AT_A_TIME, levels, None, texts)?
                }
                _ => bail!("a column has another type"),
            };
        }
        if count == 0 {
            return Ok(());
        }
        for row in 0..count {
            json.clear();
            for ((lead, is_number), (numbers, texts)) in leads.iter().zip(&columns) {
                json.extend_from_slice(lead.as_bytes());
                match is_number {
                    true => write_number(&mut json, numbers[row] as usize),
                    false => json.extend_from_slice(texts[row].data()),
                }
            }
            json.extend_from_slice(b"\"}");
            record(&json);
        }
    }
}

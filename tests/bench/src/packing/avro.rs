//! An Avro container file as Spark writes one: snappy, in blocks of 64,000 bytes.

use std::io::Write;
use std::ops::Range;

use anyhow::Result;
use crc_fast::CrcAlgorithm;
use serde_json::json;
use sluicebox_harness::logs::{FIELDS, is_number};

use crate::varint;

const BLOCK_SIZE: usize = 64_000;
pub const SYNC_MARKER: &[u8; 16] = b"sluicebox bench!";

pub fn write(object: u32, numbers: Range<u32>, mut out: impl Write) -> Result<()> {
    out.write_all(&header())?;
    let (mut rows, mut rows_in_block) = (Vec::new(), 0);
    for number in numbers.clone() {
        super::for_each_value(object, number, |index, value| {
            match is_number(FIELDS[index]) {
                true => varint::put(&mut rows, value.parse()?),
                false => varint::put_bytes(&mut rows, value.as_bytes()),
            }
            Ok(())
        })?;
        rows_in_block += 1;
        if rows.len() >= BLOCK_SIZE || number + 1 == numbers.end {
            out.write_all(&block(&rows, std::mem::take(&mut rows_in_block))?)?;
            rows.clear();
        }
    }
    Ok(())
}

fn header() -> Vec<u8> {
    let fields =
        FIELDS.map(|name| json!({"name": name, "type": if is_number(name) { "int" } else { "string" }}));
    let schema = json!({"type": "record", "name": "Event", "fields": fields}).to_string();
    let metadata = [["avro.schema", &schema], ["avro.codec", "snappy"]];
    let mut header = b"Obj\x01".to_vec();
    varint::put(&mut header, metadata.len());
    metadata.as_flattened().iter().for_each(|text| varint::put_bytes(&mut header, text.as_bytes()));
    varint::put(&mut header, 0);
    header.extend_from_slice(SYNC_MARKER);
    header
}

fn block(rows: &[u8], count: usize) -> Result<Vec<u8>> {
    let mut packed = snap::raw::Encoder::new().compress_vec(rows)?;
    packed.extend((crc_fast::checksum(CrcAlgorithm::Crc32IsoHdlc, rows) as u32).to_be_bytes());
    let mut block = Vec::new();
    varint::put(&mut block, count);
    varint::put_bytes(&mut block, &packed);
    block.extend_from_slice(SYNC_MARKER);
    Ok(block)
}

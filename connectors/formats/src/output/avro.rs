//! Avro container files.

use std::sync::Arc;

use super::OutputCodec;
use super::codec::Packer;
use super::table::{Table, TooNarrow, lines};
use crate::avro::binary::{put_bytes, put_long};

/// Readers hold a whole block, and larger ones compress no better.
const BLOCK: usize = 1 << 20;

#[derive(Debug)]
pub(super) struct AvroFile {
    table: Arc<Table>,
    packer: Packer,
    sync: [u8; 16],
    has_header: bool,
}

impl AvroFile {
    pub(super) fn new(table: Arc<Table>, packer: Packer) -> Self {
        Self { table, packer, sync: fastrand::u128(..).to_le_bytes(), has_header: false }
    }

    pub(super) fn json(&mut self, rows: &[u8], output: &mut Vec<u8>) -> Result<(), TooNarrow> {
        let (table, start, had_header) = (self.table.clone(), output.len(), self.has_header);
        let (mut fitter, mut datums, mut count) = (table.fitter(), Vec::with_capacity(rows.len()), 0);
        for row in lines(rows) {
            fitter.append(row, &mut datums).inspect_err(|_| {
                output.truncate(start);
                self.has_header = had_header;
            })?;
            count += 1;
            if datums.len() >= BLOCK {
                self.datums(&datums, std::mem::take(&mut count), output);
                datums.clear();
            }
        }
        self.datums(&datums, count, output);
        Ok(())
    }

    pub(super) fn datums(&mut self, datums: &[u8], count: u64, output: &mut Vec<u8>) {
        if !std::mem::replace(&mut self.has_header, true) {
            self.header(output);
        }
        if count > 0 {
            put_long(output, count as i64);
            self.packer.pack(datums, |packed| put_bytes(output, packed));
            output.extend(self.sync);
        }
    }

    fn header(&self, output: &mut Vec<u8>) {
        let codec = match self.packer.codec {
            OutputCodec::Deflate => "deflate",
            OutputCodec::Snappy => "snappy",
            OutputCodec::Zstd => "zstandard",
            OutputCodec::Bzip2 => "bzip2",
            OutputCodec::Xz => "xz",
            _ => "null",
        };
        output.extend(b"Obj\x01");
        put_long(output, 2);
        for text in ["avro.codec", codec, "avro.schema", self.table.schema.text()] {
            put_bytes(output, text.as_bytes());
        }
        put_long(output, 0);
        output.extend(self.sync);
    }
}

//! Parquet files. A schema's [`layout`] says how to [`shred`] its datums, and the `parquet` crate encodes
//! each [`column`] but those of [`strings`].

mod column;
mod hybrid;
mod layout;
mod shred;
mod strings;

use std::mem;
use std::sync::Arc;

use column::Column;
pub(super) use layout::Layout;
use parquet::basic::{BrotliLevel, Compression, GzipLevel, ZstdLevel};
use parquet::errors::Result;
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::types::SchemaDescriptor;
use shred::Shredder;
use sluicebox_record::MIB;

use super::OutputCodec;
use super::codec::Packer;
use super::table::{Table, TooNarrow, lines};

const IN_MEMORY: &str = "valid columns can be written to memory";
/// About what the footer takes for itself and for a column, and for each chunk beyond its path and bounds.
const FOOTER: usize = 60;
const FOOTER_A_COLUMN: usize = 20;
const FOOTER_A_CHUNK: usize = 80;

/// The columns of a row group, and one column's page, dictionary and compressed page.
pub(super) fn working_memory(block: usize) -> usize {
    shred::limit(block) + 3 * block.min(MIB)
}

#[derive(Debug)]
pub(super) struct ParquetFile {
    table: Arc<Table>,
    packer: Packer,
    /// Made for the first row group, which shows where a dictionary pays.
    writer: Option<Box<SerializedFileWriter<Vec<u8>>>>,
    footer_size: usize,
}

impl ParquetFile {
    pub(super) fn new(table: Arc<Table>, packer: Packer) -> Self {
        Self { table, packer, writer: None, footer_size: FOOTER }
    }

    pub(super) fn json(&mut self, rows: &[u8], output: &mut Vec<u8>) -> Result<(), TooNarrow> {
        let table = self.table.clone();
        let (mut shredder, mut fitter) = (Shredder::new(&table, rows.len()), table.fitter());
        let (mut rows, mut datum, mut all_fit) = (lines(rows), Vec::new(), false);
        while let Some(row) = rows.next() {
            datum.clear();
            fitter.append(row, &mut datum)?;
            shredder.push(&mut &datum[..]);
            if shredder.is_full() {
                // A row group cannot be taken back.
                if !mem::replace(&mut all_fit, true) {
                    rows.clone()
                        .try_for_each(|row| fitter.append(row, &mut datum).map(|()| datum.clear()))?;
                }
                self.row_group(shredder.take(), output).expect(IN_MEMORY);
            }
        }
        self.row_group(shredder.take(), output).expect(IN_MEMORY);
        Ok(())
    }

    pub(super) fn datums(&mut self, mut datums: &[u8], count: u64, output: &mut Vec<u8>) {
        let table = self.table.clone();
        let mut shredder = Shredder::new(&table, datums.len());
        for _ in 0..count {
            shredder.push(&mut datums);
            if shredder.is_full() {
                self.row_group(shredder.take(), output).expect(IN_MEMORY);
            }
        }
        self.row_group(shredder.take(), output).expect(IN_MEMORY);
    }

    pub(super) fn footer_size(&self) -> usize {
        self.footer_size
    }

    pub(super) fn finish(self, output: &mut Vec<u8>) {
        output.extend(self.writer.map(|writer| writer.into_inner().expect(IN_MEMORY)).unwrap_or_default());
    }

    fn row_group(&mut self, columns: Vec<Column>, output: &mut Vec<u8>) -> Result<()> {
        let writer = match &mut self.writer {
            Some(writer) => writer,
            None => {
                let schema = SchemaDescriptor::new(self.table.layout().schema.clone());
                let names = schema.columns().iter().map(|column| FOOTER_A_COLUMN + column.name().len());
                self.footer_size += names.sum::<usize>();
                let properties = Arc::new(properties(self.packer, &schema, &columns)?);
                let writer = SerializedFileWriter::new(Vec::new(), schema.root_schema_ptr(), properties)?;
                self.writer.insert(Box::new(writer))
            }
        };
        // The writer counts its bytes itself, so it can append to the caller's.
        mem::swap(writer.inner_mut(), output);
        if columns.iter().any(|column| !column.is_empty()) {
            let (schema, properties) = (writer.schema_descr().clone(), writer.properties().clone());
            let mut group = writer.next_row_group()?;
            for (column, descriptor) in columns.into_iter().zip(schema.columns()) {
                if strings::suit(descriptor) {
                    let (chunk, summary) = strings::chunk(column, descriptor, &properties, self.packer)?;
                    group.append_column(&chunk, summary)?;
                    continue;
                }
                let Some(mut chunk) = group.next_column()? else { break };
                column.write(chunk.untyped())?;
                chunk.close()?;
            }
            self.footer_size += group.close()?.columns().iter().map(size_in_footer).sum::<usize>();
        }
        writer.flush()?;
        mem::swap(writer.inner_mut(), output);
        Ok(())
    }
}

fn size_in_footer(chunk: &ColumnChunkMetaData) -> usize {
    let bounds = chunk.statistics().into_iter().flat_map(|it| [it.min_bytes_opt(), it.max_bytes_opt()]);
    let path = chunk.column_path().parts().iter().map(String::len);
    FOOTER_A_CHUNK + bounds.flatten().map(<[u8]>::len).chain(path).sum::<usize>()
}

fn properties(packer: Packer, schema: &SchemaDescriptor, columns: &[Column]) -> Result<WriterProperties> {
    let compression = match packer.codec {
        OutputCodec::Zstd => Compression::ZSTD(ZstdLevel::try_new(packer.level)?),
        OutputCodec::Gzip => Compression::GZIP(GzipLevel::try_new(packer.level as u32)?),
        OutputCodec::Brotli => Compression::BROTLI(BrotliLevel::try_new(packer.level as u32)?),
        OutputCodec::Snappy => Compression::SNAPPY,
        OutputCodec::Lz4 => Compression::LZ4_RAW,
        _ => Compression::UNCOMPRESSED,
    };
    // Page indexes would be held until the file is closed.
    let mut properties = WriterProperties::builder()
        .set_compression(compression)
        .set_statistics_enabled(EnabledStatistics::Chunk)
        .set_offset_index_disabled(true);
    for (descriptor, column) in schema.columns().iter().zip(columns) {
        if column.seldom_repeats(descriptor) {
            properties = properties.set_column_dictionary_enabled(descriptor.path().clone(), false);
        }
    }
    Ok(properties.build())
}

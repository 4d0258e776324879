//! Column chunks of strings and bytes. The `parquet` crate takes each such value as a counted reference,
//! which costs more than compressing it.

use std::collections::HashMap;

use bytes::Bytes;
use foldhash::fast::RandomState;
use parquet::basic::{Encoding, SortOrder, Type as Physical};
use parquet::column::page::{CompressedPage, Page, PageWriter};
use parquet::column::writer::ColumnCloseResult;
use parquet::data_type::ByteArray;
use parquet::errors::{ParquetError, Result};
use parquet::file::metadata::{ColumnChunkMetaData, ColumnChunkMetaDataBuilder, PageEncodingStats};
use parquet::file::properties::WriterProperties;
use parquet::file::statistics::{Statistics, ValueStatistics};
use parquet::file::writer::{SerializedPageWriter, TrackedWrite};
use parquet::schema::types::{ColumnDescPtr, ColumnDescriptor};
use sluicebox_record::MIB;

use super::column::{Column, Levels};
use super::hybrid;
use crate::avro::binary::bytes;
use crate::output::codec::Packer;

/// A page ends with the row that gives it this many values and nulls, or bytes. A dictionary that has
/// this many bytes takes no further page.
const PAGE_ENTRIES: usize = 20_000;
const PAGE_BYTES: usize = MIB;
const LONGEST_HEADER: usize = 64;
/// Longer minimums and maximums are cut.
const LONGEST_BOUND: usize = 64;

/// Decimals are bytes too, but have another order.
pub(super) fn suit(column: &ColumnDescriptor) -> bool {
    column.physical_type() == Physical::BYTE_ARRAY && column.sort_order() == SortOrder::UNSIGNED
}

/// The chunk's bytes, and what the footer says about them.
pub(super) fn chunk(
    column: Column,
    descriptor: &ColumnDescPtr,
    properties: &WriterProperties,
    packer: Packer,
) -> Result<(Bytes, ColumnCloseResult)> {
    let is_indexed = properties.dictionary_enabled(descriptor.path()) && !column.values.is_empty();
    let values = Values { unread: &column.values, is_indexed, ..Values::default() };
    let mut pages = Pages { descriptor, packer, values, levels: Default::default(), done: Vec::new() };
    let (mut rows, mut nulls) = (0, 0);
    for &(levels, count) in &column.runs {
        pages.add(levels, count as usize)?;
        rows += if levels.repetition == 0 { u64::from(count) } else { 0 };
        nulls += if levels.definition < descriptor.max_def_level() { u64::from(count) } else { 0 };
    }
    pages.end_page();
    let Pages { mut done, values, .. } = pages;
    done.splice(..0, is_indexed.then(|| values.dictionary_page(packer)));
    let metadata = ColumnChunkMetaData::builder(descriptor.clone())
        .set_compression(properties.compression(descriptor.path()))
        .set_unencoded_byte_array_data_bytes(Some(values.total_size as i64))
        .set_statistics(statistics(values.bounds, nulls));
    drop(values);
    drop(column);
    serialize(done, metadata, rows)
}

struct Pages<'a> {
    descriptor: &'a ColumnDescriptor,
    packer: Packer,
    values: Values<'a>,
    /// The open page's levels of repetition and of definition.
    levels: [Vec<u32>; 2],
    done: Vec<CompressedPage>,
}

impl Pages<'_> {
    /// Adds `count` values or nulls.
    fn add(&mut self, Levels { repetition, definition }: Levels, mut count: usize) -> Result<()> {
        while count > 0 {
            if repetition == 0 && (self.levels[0].len() >= PAGE_ENTRIES || self.values.is_full()) {
                self.end_page();
            }
            let mut taken = count.min(PAGE_ENTRIES - self.levels[0].len() % PAGE_ENTRIES);
            if definition == self.descriptor.max_def_level() {
                taken = self.values.read(taken)?;
            }
            for (levels, level) in self.levels.iter_mut().zip([repetition, definition]) {
                levels.resize(levels.len() + taken, level as u32);
            }
            count -= taken;
        }
        Ok(())
    }

    fn end_page(&mut self) {
        let (num_values, mut body) = (self.levels[0].len() as u32, Vec::new());
        let highest = [self.descriptor.max_rep_level(), self.descriptor.max_def_level()];
        for (levels, highest) in self.levels.iter_mut().zip(highest) {
            if highest > 0 {
                let mut encoded = Vec::new();
                hybrid::put(&mut encoded, levels, hybrid::width(highest as usize));
                put_plain(&mut body, &encoded);
            }
            levels.clear();
        }
        let encoding = self.values.take_page(&mut body);
        let page = Page::DataPage {
            buf: self.packer.pack(&body, Bytes::copy_from_slice),
            num_values,
            encoding,
            def_level_encoding: Encoding::RLE,
            rep_level_encoding: Encoding::RLE,
            statistics: None,
        };
        self.done.push(CompressedPage::new(page, body.len()));
    }
}

#[derive(Default)]
struct Values<'a> {
    /// In Avro's encoding.
    unread: &'a [u8],
    /// Whether the open page has `indexes`, rather than `plain` values.
    is_indexed: bool,
    indexes: Vec<u32>,
    plain: Vec<u8>,
    known: HashMap<&'a [u8], u32, RandomState>,
    dictionary: Vec<u8>,
    bounds: Option<(&'a [u8], &'a [u8])>,
    total_size: usize,
}

impl<'a> Values<'a> {
    fn is_full(&self) -> bool {
        (if self.is_indexed { &self.dictionary } else { &self.plain }).len() >= PAGE_BYTES
    }

    /// Reads from one value to `most`, and gives how many.
    fn read(&mut self, most: usize) -> Result<usize> {
        for count in 1..=most {
            let value =
                bytes(&mut self.unread, None).map_err(|error| ParquetError::External(error.into()))?;
            self.total_size += value.len();
            let mut is_new = true;
            if self.is_indexed {
                let next = self.known.len() as u32;
                let index = *self.known.entry(value).or_insert(next);
                self.indexes.push(index);
                is_new = index == next;
            }
            if is_new {
                put_plain(if self.is_indexed { &mut self.dictionary } else { &mut self.plain }, value);
                self.bound(value);
                if self.is_full() {
                    return Ok(count);
                }
            }
        }
        Ok(most)
    }

    #[inline]
    fn bound(&mut self, value: &'a [u8]) {
        let (least, most) = self.bounds.get_or_insert((value, value));
        if value > *most {
            *most = value;
        } else if value < *least {
            *least = value;
        }
    }

    fn take_page(&mut self, body: &mut Vec<u8>) -> Encoding {
        if !self.is_indexed {
            body.append(&mut self.plain);
            return Encoding::PLAIN;
        }
        let width = hybrid::width(self.known.len().saturating_sub(1));
        body.push(width as u8);
        hybrid::put(body, &self.indexes, width);
        self.indexes.clear();
        self.is_indexed = !self.is_full();
        Encoding::RLE_DICTIONARY
    }

    fn dictionary_page(&self, packer: Packer) -> CompressedPage {
        let (buf, num_values) =
            (packer.pack(&self.dictionary, Bytes::copy_from_slice), self.known.len() as u32);
        let page = Page::DictionaryPage { buf, num_values, encoding: Encoding::PLAIN, is_sorted: false };
        CompressedPage::new(page, self.dictionary.len())
    }
}

#[inline]
fn put_plain(output: &mut Vec<u8>, value: &[u8]) {
    output.extend_from_slice(&(value.len() as u32).to_le_bytes());
    output.extend_from_slice(value);
}

/// Bounds that are cut stay bounds, and stay UTF-8 if they were.
fn statistics(bounds: Option<(&[u8], &[u8])>, nulls: u64) -> Statistics {
    let Some((least, most)) = bounds else {
        return Statistics::byte_array(None, None, None, Some(nulls), false);
    };
    fn cuts(text: &[u8]) -> impl Iterator<Item = &[u8]> {
        let ends = 1..=if text.len() > LONGEST_BOUND { LONGEST_BOUND } else { 0 };
        ends.rev().filter(|&end| !matches!(text[end], 0x80..0xC0)).map(|end| &text[..end])
    }
    let lower = cuts(least).next();
    let upper = cuts(most).find_map(|cut| match cut {
        [start @ .., last @ (..=0x7E | 0x80..=0xBE)] => Some([start, &[last + 1]].concat()),
        _ => None,
    });
    let (min, max) = (lower.unwrap_or(least), upper.as_deref().unwrap_or(most));
    let [min, max] = [min, max].map(|bound| Some(ByteArray::from(bound.to_vec())));
    let statistics = ValueStatistics::new(min, max, None, Some(nulls), false);
    Statistics::ByteArray(statistics.with_min_is_exact(lower.is_none()).with_max_is_exact(upper.is_none()))
}

fn serialize(
    pages: Vec<CompressedPage>,
    mut metadata: ColumnChunkMetaDataBuilder,
    rows_written: u64,
) -> Result<(Bytes, ColumnCloseResult)> {
    let room = pages.iter().map(|page| LONGEST_HEADER + page.compressed_size()).sum();
    let (mut sink, mut kinds) =
        (TrackedWrite::new(Vec::with_capacity(room)), Vec::<PageEncodingStats>::new());
    let (mut entries, mut unpacked) = (0, 0);
    for page in pages {
        let (page_type, encoding) = (page.page_type(), page.encoding());
        match kinds.last_mut() {
            Some(last) if (last.page_type, last.encoding) == (page_type, encoding) => last.count += 1,
            _ => kinds.push(PageEncodingStats { page_type, encoding, count: 1 }),
        }
        let is_data = page.compressed_page().is_data_page();
        let written = SerializedPageWriter::new(&mut sink).write_page(page)?;
        unpacked += written.uncompressed_size as i64;
        if is_data {
            entries += i64::from(written.num_values);
        } else {
            metadata = metadata
                .set_dictionary_page_offset(Some(0))
                .set_data_page_offset(sink.bytes_written() as i64);
        }
    }
    let chunk = Bytes::from(sink.into_inner()?);
    let metadata = metadata
        .set_encodings(kinds.iter().map(|kind| kind.encoding).chain([Encoding::RLE]).collect())
        .set_page_encoding_stats(kinds)
        .set_num_values(entries)
        .set_total_compressed_size(chunk.len() as i64)
        .set_total_uncompressed_size(unpacked)
        .build()?;
    let (bytes_written, bloom_filter, column_index, offset_index) = (chunk.len() as u64, None, None, None);
    Ok((
        chunk,
        ColumnCloseResult { bytes_written, rows_written, metadata, bloom_filter, column_index, offset_index },
    ))
}

//! The floor of a path: it reads the files, finds each record, searches it for the fields that the
//! options name, and encodes it for Kafka or writes it to a file.

use std::fs::{self, File};
use std::hint::black_box;
use std::io::{BufReader, BufWriter, Write};
use std::path::Path;

use anyhow::Result;
use memchr::memmem::{Finder, FinderRev};
use memchr::{memchr, memchr_iter};

use super::batches::Batches;
use super::rows::write_number;
use super::{CHUNK_SIZE, string_after};
use crate::packing::Layout;
use crate::paths::{Case, Feature, Input, passes_filter};
use crate::sample::Sample;
use crate::varint;

const USER: &str = r#""user":""#;
/// Where a JSON record's id is.
const ID: std::ops::Range<usize> = 7..23;

/// What is not for Kafka is written to the file `printed`.
pub fn run(case: &Case, input: &Input, printed: &Path) -> Result<Sample> {
    let mut printed = BufWriter::with_capacity(CHUNK_SIZE, File::create(printed)?);
    super::timed(input.records.into(), || {
        let (mut shaper, mut batches, mut records) = (Shaper::new(case), Batches::default(), 0);
        let into_kafka = case.interface.is_into_kafka();
        for file in &input.files {
            let name = file.as_os_str().as_encoded_bytes();
            let record = |value: &[u8]| {
                records += 1;
                let Some((key, value, headers)) = shaper.shape(value, name, records) else { return };
                match into_kafka {
                    true => batches.put(key, value, headers),
                    false => printed.write_all(value).and_then(|()| printed.write_all(b"\n")).expect("print"),
                }
            };
            match case.layout {
                Layout::Avro | Layout::Parquet => {
                    super::read((case.layout, case.codec), &fs::read(file)?.into(), record)?
                }
                layout => {
                    let packed = BufReader::with_capacity(CHUNK_SIZE / 4, File::open(file)?);
                    super::split(layout, case.codec.unpack(packed)?, record)?
                }
            }
        }
        printed.flush()?;
        Ok((records as u64, batches.finish().1))
    })
}

/// A key, a value and the encoded headers.
type Shaped<'a> = (Option<&'a [u8]>, &'a [u8], &'a [u8]);

struct Shaper {
    features: &'static [Feature],
    header_count: usize,
    user: Finder<'static>,
    last_user: FinderRev<'static>,
    time: Finder<'static>,
    value: Vec<u8>,
    headers: Vec<u8>,
    position: Vec<u8>,
}

impl Shaper {
    fn new(case: &Case) -> Self {
        Self {
            features: case.features,
            header_count: case.header_count(),
            user: Finder::new(USER),
            last_user: FinderRev::new(USER),
            time: Finder::new(r#""time":""#),
            value: Vec::new(),
            headers: Vec::new(),
            position: Vec::new(),
        }
    }

    /// At most one feature rewrites the value.
    #[inline]
    fn shape<'a>(&'a mut self, record: &'a [u8], file: &[u8], line: usize) -> Option<Shaped<'a>> {
        let mut key = None;
        self.value.clear();
        self.headers.clear();
        varint::put(&mut self.headers, self.header_count);
        for feature in self.features {
            match feature {
                Feature::Key | Feature::Routes => key = string_after(&self.last_user, record),
                Feature::Timestamp => _ = black_box(self.time.find(record)),
                Feature::Where => _ = string_after(&self.last_user, record).filter(|it| passes_filter(it))?,
                Feature::Headers => {
                    let headers = [&b"id"[..], &record[ID], b"file", file];
                    headers.iter().for_each(|text| varint::put_bytes(&mut self.headers, text));
                }
                Feature::Provenance => {
                    self.write_position(line, record);
                    let headers = [&b"sluicebox.key"[..], file, b"sluicebox.position", &self.position];
                    headers.iter().for_each(|text| varint::put_bytes(&mut self.headers, text));
                }
                Feature::Select | Feature::Drop => self.project(record, *feature == Feature::Select),
                Feature::Envelope => {
                    self.write_position(line, record);
                    let middle = br#","headers":{},"metadata":{"object":""#;
                    let parts =
                        [&br#"{"key":null,"value":"#[..], record, middle, file, &self.position, b"}}"];
                    parts.iter().for_each(|part| self.value.extend_from_slice(part));
                }
                Feature::EncodeAvro => self.copy_values(record),
                Feature::DeadLetters | Feature::TinyFiles => {}
            }
        }
        Some((key, if self.value.is_empty() { record } else { &self.value }, &self.headers))
    }

    fn write_position(&mut self, line: usize, record: &[u8]) {
        self.position.clear();
        write_number(&mut self.position, line);
        self.position.push(b':');
        write_number(&mut self.position, line * record.len());
    }

    /// Copies the id and each `user`, or all but each `user`.
    fn project(&mut self, record: &[u8], selects: bool) {
        let mut copied = 0;
        if selects {
            self.value.extend_from_slice(&record[..=ID.end]);
        }
        for start in self.user.find_iter(record) {
            let after_name = start + USER.len();
            let end = after_name + memchr(b'"', &record[after_name..]).map_or(0, |length| length + 1);
            self.value.extend_from_slice(&record[if selects { start - 1..end } else { copied..start - 1 }]);
            copied = end;
        }
        self.value.extend_from_slice(if selects { b"}" } else { &record[copied..] });
    }

    fn copy_values(&mut self, record: &[u8]) {
        memchr_iter(b',', record).chain([record.len()]).fold(0, |start, end| {
            let member = &record[start..end];
            varint::put_bytes(&mut self.value, &member[memchr(b':', member).map_or(0, |colon| colon + 1)..]);
            end + 1
        });
    }
}

//! The least that finds the generated records. It checks nothing and knows no escapes, so a real
//! reader has more to do.

use memchr::{memchr_iter, memmem};

use crate::packing::Layout;

/// More than any log has.
const LOG_FIELDS: usize = 64;

pub enum Finder {
    /// Each ends with this byte.
    Ending(u8),
    /// From one mark through another.
    Between(Box<[memmem::Finder<'static>; 2]>),
    /// `leads` has the JSON before each cell, once the header has been read.
    Cells {
        separator: u8,
        leads: Vec<Vec<u8>>,
        json: Vec<u8>,
    },
    LengthPrefixed,
}

impl Finder {
    pub fn new(layout: Layout) -> Self {
        let between = |marks: [&'static str; 2]| Self::Between(Box::new(marks.map(memmem::Finder::new)));
        let cells = |separator, leads| Self::Cells { separator, leads, json: Vec::new() };
        let log = |separator| cells(separator, leads_of(&b"a_field_name,".repeat(LOG_FIELDS), b','));
        match layout {
            Layout::Xml => between(["<event>", "</event>"]),
            Layout::Markers => between(["BEGIN\n", "\nEND"]),
            Layout::JsonArray | Layout::CloudTrail | Layout::CloudWatch => between([r#"{"id""#, "}"]),
            Layout::Csv | Layout::Utf16Csv => cells(b',', Vec::new()),
            Layout::Tsv => cells(b'\t', Vec::new()),
            Layout::Alb | Layout::VpcFlow | Layout::S3Access => log(b' '),
            Layout::CloudFront => log(b'\t'),
            Layout::Delimited => Self::Ending(0x1E),
            Layout::LengthPrefixed => Self::LengthPrefixed,
            _ => Self::Ending(b'\n'),
        }
    }

    /// Passes on the whole records of `chunk`, and gives the number of bytes that they took.
    pub fn records(&mut self, chunk: &[u8], record: &mut impl FnMut(&[u8])) -> usize {
        match self {
            Self::Ending(byte) => ending_in(*byte, chunk, record),
            Self::Between(marks) => between(marks, chunk, record),
            Self::LengthPrefixed => length_prefixed(chunk, record),
            Self::Cells { separator, leads, json } => ending_in(b'\n', chunk, |row| {
                if leads.is_empty() {
                    *leads = leads_of(row, *separator);
                } else {
                    write_row(leads, row, *separator, json);
                    record(json);
                }
            }),
        }
    }
}

fn ending_in(byte: u8, chunk: &[u8], mut record: impl FnMut(&[u8])) -> usize {
    memchr_iter(byte, chunk).fold(0, |start, end| {
        record(&chunk[start..end]);
        end + 1
    })
}

fn length_prefixed(chunk: &[u8], mut record: impl FnMut(&[u8])) -> usize {
    let mut rest = chunk;
    while let Some((length, after)) = rest.split_first_chunk()
        && let Some((found, after)) = after.split_at_checked(u32::from_be_bytes(*length) as usize)
    {
        record(found);
        rest = after;
    }
    chunk.len() - rest.len()
}

fn between([opening, closing]: &[memmem::Finder; 2], chunk: &[u8], mut record: impl FnMut(&[u8])) -> usize {
    let mut rest = chunk;
    while let Some(start) = opening.find(rest)
        && let Some(length) = closing.find(&rest[start..])
    {
        let (found, after) = rest[start..].split_at(length + closing.needle().len());
        record(found);
        rest = after;
    }
    chunk.len() - rest.len()
}

fn leads_of(header: &[u8], separator: u8) -> Vec<Vec<u8>> {
    let lead = |(index, name)| [if index == 0 { &b"{\""[..] } else { b"\",\"" }, name, b"\":\""].concat();
    header.split(|byte| *byte == separator).enumerate().map(lead).collect()
}

fn write_row(leads: &[Vec<u8>], row: &[u8], separator: u8, json: &mut Vec<u8>) {
    json.clear();
    let mut start = 0;
    for (lead, end) in leads.iter().zip(memchr_iter(separator, row).chain([row.len()])) {
        json.extend_from_slice(lead);
        json.extend_from_slice(match &row[start..end] {
            [b'"', cell @ .., b'"'] | cell => cell,
        });
        start = end + 1;
    }
    json.extend_from_slice(b"\"}");
}

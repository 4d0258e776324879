//! The least that finds the generated records. It checks nothing and knows no escapes, so a real
//! reader has more to do.

use memchr::{memchr_iter, memmem};

use crate::packing::Packing;

pub enum Finder {
    Lines,
    /// From one mark through another.
    Between(Box<[memmem::Finder<'static>; 2]>),
    /// `leads` has the JSON before each cell, once the header has been read.
    Csv {
        leads: Vec<Vec<u8>>,
        json: Vec<u8>,
    },
}

impl Finder {
    pub fn new(packing: Packing) -> Self {
        let between = |marks: [&'static str; 2]| Self::Between(Box::new(marks.map(memmem::Finder::new)));
        match packing {
            Packing::Xml => between(["<event>", "</event>"]),
            Packing::CloudTrail => between([r#"{"id""#, "}"]),
            Packing::Csv => Self::Csv { leads: Vec::new(), json: Vec::new() },
            _ => Self::Lines,
        }
    }

    /// Passes on the whole records of `chunk`, and gives the number of bytes that they took.
    pub fn records(&mut self, chunk: &[u8], record: &mut impl FnMut(&[u8])) -> usize {
        match self {
            Self::Lines => lines(chunk, record),
            Self::Between(marks) => between(marks, chunk, record),
            Self::Csv { leads, json } => lines(chunk, |row| {
                if leads.is_empty() {
                    *leads = leads_of(row);
                } else {
                    write_row(leads, row, json);
                    record(json);
                }
            }),
        }
    }
}

fn lines(chunk: &[u8], mut line: impl FnMut(&[u8])) -> usize {
    memchr_iter(b'\n', chunk).fold(0, |start, end| {
        line(&chunk[start..end]);
        end + 1
    })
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

fn leads_of(header: &[u8]) -> Vec<Vec<u8>> {
    let lead = |(index, name)| [if index == 0 { &b"{\""[..] } else { b"\",\"" }, name, b"\":\""].concat();
    header.split(|byte| *byte == b',').enumerate().map(lead).collect()
}

fn write_row(leads: &[Vec<u8>], row: &[u8], json: &mut Vec<u8>) {
    json.clear();
    let mut start = 0;
    for (lead, end) in leads.iter().zip(memchr_iter(b',', row).chain([row.len()])) {
        json.extend_from_slice(lead);
        json.extend_from_slice(match &row[start..end] {
            [b'"', cell @ .., b'"'] | cell => cell,
        });
        start = end + 1;
    }
    json.extend_from_slice(b"\"}");
}

//! Zip and tar files, also inside each other.

use std::io::Write;

use anyhow::Result;
use flate2::Compression;
use flate2::write::DeflateEncoder;
use rawzip::{CompressionMethod, ZipArchiveWriter};
use tar::{Builder, EntryType, Header};

use super::{TEXT, gzip};

type Members<'a> = &'a [(&'a str, &'a [u8])];

const MEMBERS: Members = &[("a.log", TEXT), ("é/b.csv", b"a,b\n1,2\n"), ("empty.json", b"")];

pub fn zips() -> Result<Vec<Vec<u8>>> {
    let (inner, packed) = (zip(MEMBERS, false)?, gzip(TEXT)?);
    Ok(vec![
        zip(&[("a.zip", &inner), ("b.gz", &packed)], false)?,
        zip(MEMBERS, true)?,
        zip(&[], false)?,
        inner,
    ])
}

pub fn tars() -> Result<Vec<Vec<u8>>> {
    let (long_name, zipped) = ("folder/".repeat(20) + "a.json", zip(MEMBERS, true)?);
    let mut pax = Builder::new(Vec::new());
    pax.append_pax_extensions([("path", &b"pax.csv"[..]), ("size", b"8")])?;
    Ok(vec![
        tar(Builder::new(Vec::new()), MEMBERS)?,
        tar(Builder::new(Vec::new()), &[(&long_name, b"{}"), ("a.zip", &zipped)])?,
        tar(pax, &MEMBERS[1..2])?,
    ])
}

fn zip(members: Members, deflate: bool) -> Result<Vec<u8>> {
    let mut archive = ZipArchiveWriter::new(Vec::new());
    let method = if deflate { CompressionMethod::DEFLATE } else { CompressionMethod::STORE };
    for (name, content) in members {
        let (mut entry, config) = archive.new_file(*name).compression_method(method).start()?;
        let stored: Box<dyn Write> = match deflate {
            true => Box::new(DeflateEncoder::new(&mut entry, Compression::fast())),
            false => Box::new(&mut entry),
        };
        let mut writer = config.wrap(stored);
        writer.write_all(content)?;
        let (stored, descriptor) = writer.finish()?;
        // This ends the deflate stream.
        drop(stored);
        entry.finish(descriptor)?;
    }
    Ok(archive.finish()?)
}

fn tar(mut archive: Builder<Vec<u8>>, members: Members) -> Result<Vec<u8>> {
    for (name, content) in members {
        let mut header = Header::new_gnu();
        header.set_entry_type(EntryType::Regular);
        header.set_size(content.len() as u64);
        archive.append_data(&mut header, name, *content)?;
    }
    Ok(archive.into_inner()?)
}

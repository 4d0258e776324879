//! What is particular to zip.

use std::io::{Read, Write};

use memchr::memmem;
use rawzip::{CompressionMethod, ZipArchiveWriter};
use sluicebox_formats::Format;
use sluicebox_record::MIB;

use super::{Members, outline};
use crate::support::{self, decode};

const STORED: u16 = 0;
const DEFLATE: u16 = 8;
const DIRECTORY_ENTRY: &[u8] = b"PK\x01\x02";

fn pack(method: u16, bytes: &[u8]) -> Vec<u8> {
    let mut encoder: Box<dyn Read> = match method {
        DEFLATE => Box::new(flate2::read::DeflateEncoder::new(bytes, flate2::Compression::fast())),
        12 => Box::new(bzip2::read::BzEncoder::new(bytes, bzip2::Compression::fast())),
        93 => Box::new(zstd::stream::read::Encoder::new(bytes, 1).unwrap()),
        95 => Box::new(liblzma::read::XzEncoder::new(bytes, 0)),
        _ => Box::new(bytes),
    };
    let mut packed = Vec::new();
    encoder.read_to_end(&mut packed).unwrap();
    packed
}

/// The writer puts each member's sizes in a data descriptor.
fn zip_with(members: impl IntoIterator<Item = (impl AsRef<str>, u16, impl AsRef<[u8]>)>) -> Vec<u8> {
    let mut archive = ZipArchiveWriter::new(Vec::new());
    for (path, method, bytes) in members {
        let file = archive.new_file(path.as_ref()).compression_method(CompressionMethod::from(method));
        let ((mut entry, _), bytes) = (file.start().unwrap(), bytes.as_ref());
        entry.write_all(&pack(method, bytes)).unwrap();
        entry.finish(rawzip::DataDescriptorOutput::new(crc32fast::hash(bytes), bytes.len() as u64)).unwrap();
    }
    archive.finish().unwrap()
}

pub(super) fn zip(members: Members) -> Vec<u8> {
    zip_with(members.iter().map(|(path, bytes)| (path, DEFLATE, bytes)))
}

#[test]
fn every_method_is_read_or_refused_by_itself() {
    let archive =
        zip_with([STORED, 9, DEFLATE, 12, 93, 95].map(|method| (method.to_string(), method, "line")));
    assert_eq!(
        outline(&archive),
        ["0: line", "9: unsupported-format", "8: line", "12: line", "93: line", "95: line"]
    );
    assert_eq!(outline(&zip(&[])), [""; 0]);
}

#[test]
fn a_damaged_or_encrypted_member_gives_none_of_its_records() {
    let sound = zip_with([("a", STORED, "one\ntwo\n"), ("b", STORED, "kept")]);
    let (data, entry) =
        (memmem::find(&sound, b"two").unwrap(), memmem::find(&sound, DIRECTORY_ENTRY).unwrap());
    let (flags, size) = (entry + 8, entry + 24);
    for (at, cause) in [(data, "corrupt"), (size, "corrupt"), (flags, "unsupported-format")] {
        let mut archive = sound.clone();
        archive[at] ^= 1;
        assert_eq!(outline(&archive), [&format!("a: {cause}"), "b: kept"]);
    }
}

#[test]
fn cut_joined_and_overlapping_archives_are_refused_whole() {
    let mut archive = zip(&[("a", b"one"), ("b", b"two")]);
    assert_eq!(outline(&archive[..archive.len() - 30]), ["-: corrupt"]);
    assert_eq!(outline(&[zip(&[("c", b"three")]), archive.clone()].concat()), ["-: corrupt"]);
    let last_offset = memmem::rfind(&archive, DIRECTORY_ENTRY).unwrap() + 42;
    archive[last_offset] = 0;
    assert_eq!(outline(&archive), ["-: corrupt"]);
}

#[test]
fn a_spreadsheet_is_one_dead_letter_that_names_the_fix() {
    for paths in [["xl/workbook.xml", "[Content_Types].xml"], ["mimetype", "META-INF/manifest.xml"]] {
        let archive = zip_with(paths.map(|path| (path, DEFLATE, "<xml/>")));
        assert_eq!(outline(&archive), ["-: unsupported-format"]);
        assert!(support::read(&Format::Auto, archive).rejections[0].message.contains("save it as CSV"));
    }
}

#[test]
fn a_large_archive_with_a_long_directory_is_read_in_ranges() {
    let line = "x".repeat(100_000) + "\n";
    let small = (0..300).map(|index| (format!("{index:01000}"), STORED, index.to_string()));
    let archive = zip_with([("large".to_owned(), STORED, line.repeat(85))].into_iter().chain(small));
    let read = support::Read::from_iter(decode("a", &Format::Auto.into(), &archive, 70_001, 64 * MIB));
    assert_eq!((read.records.len(), read.texts().last(), read.causes()), (385, Some(&"299"), vec![]));
}

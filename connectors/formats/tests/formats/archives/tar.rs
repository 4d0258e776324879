//! What is particular to tar.

use sluicebox_formats::Format;
use tar::{Builder, EntryType, Header};

use super::{Members, gzip, outline};
use crate::support::read;

fn header(kind: EntryType, size: usize) -> Header {
    let mut header = Header::new_gnu();
    header.set_entry_type(kind);
    header.set_size(size as u64);
    header
}

fn add(builder: &mut Builder<Vec<u8>>, kind: EntryType, path: &str, bytes: &[u8]) {
    builder.append_data(&mut header(kind, bytes.len()), path, bytes).unwrap();
}

pub(super) fn tar(members: Members) -> Vec<u8> {
    let mut builder = Builder::new(Vec::new());
    members.iter().for_each(|(path, bytes)| add(&mut builder, EntryType::Regular, path, bytes));
    builder.into_inner().unwrap()
}

#[test]
fn long_names_pax_records_and_binary_sizes_are_followed() {
    let (mut builder, long) = (Builder::new(Vec::new()), "d/".repeat(100) + "a");
    add(&mut builder, EntryType::XGlobalHeader, "global", b"13 comment=a\n");
    add(&mut builder, EntryType::Regular, &long, b"one");
    builder
        .append_pax_extensions([("xattr", &b"\n\n\0"[..]), ("path", "../é".as_bytes()), ("size", b"3")])
        .unwrap();
    builder.append_data(&mut header(EntryType::Regular, 0), "short", &b"two"[..]).unwrap();
    let mut binary = header(EntryType::Regular, 0);
    binary.as_old_mut().size = [0x80, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 5];
    builder.append_data(&mut binary, "c", &b"three"[..]).unwrap();
    assert_eq!(outline(&builder.into_inner().unwrap()), [&format!("{long}: one"), "../é: two", "c: three"]);
}

#[test]
fn folders_and_links_are_skipped_and_a_sparse_file_is_refused() {
    let mut builder = Builder::new(Vec::new());
    for kind in [EntryType::Directory, EntryType::Symlink, EntryType::Link, EntryType::Fifo] {
        add(&mut builder, kind, "other", b"");
    }
    add(&mut builder, EntryType::GNUSparse, "sparse", b"parts");
    add(&mut builder, EntryType::Regular, "a", b"kept");
    let archive = builder.into_inner().unwrap();
    assert_eq!(outline(&archive), ["sparse: unsupported-format", "a: kept"]);
    assert_eq!(read(&Format::Auto, archive).skipped, 4);
}

#[test]
fn a_cut_archive_is_one_dead_letter_and_no_half_record() {
    let line = "x".repeat(300);
    let archive = tar(&[("a", format!("{line}\nsecond").as_bytes()), ("b", b"third")]);
    let first = format!("a: {line}");
    assert_eq!(outline(&archive[..512 + 304]), [&first, "a: corrupt"]);
    for length in [900, 1024, 1100] {
        assert_eq!(outline(&archive[..length]), [&first, "a: second", "-: corrupt"]);
    }
    let packed = gzip(&archive);
    assert_eq!(outline(&packed[..packed.len() - 3]), [&first, "a: second", "b: third", "-: corrupt"]);
}

#[test]
fn joined_archives_are_all_read_and_a_bad_header_ends_them() {
    let mut archive = [tar(&[("a", b"one")]), tar(&[("b", b"two")])].concat();
    assert_eq!(outline(&archive), ["a: one", "b: two"]);
    archive[2048] = b'c';
    assert_eq!(outline(&archive), ["a: one", "-: corrupt"]);
}

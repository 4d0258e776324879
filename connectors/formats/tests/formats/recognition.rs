//! What `auto` makes of an object's name and first bytes.

use sluicebox_formats::Format;
use sluicebox_record::Cause;

use crate::support::{Read, read, read_with};

fn auto(name: &str, object: &[u8]) -> Read {
    read_with(name, &Format::Auto.into(), object, 5)
}

#[test]
fn files_that_cannot_be_read_are_not_cut_into_lines() {
    let objects: [(_, &[u8]); 6] = [
        ("a", b"7z\xBC\xAF\x27\x1C\0\n\x04"),
        ("a", b"ARROW1\0\0\n"),
        ("a.csv", b"%PDF-1.4\nobj\n"),
        ("a", b"\x89PNG\r\n\x1A\n\0"),
        ("a.json.deflate", b"\x78\x9C\x03\0\0\0\0\x01"),
        ("a.snappy.PARQUET", b"\0\0\0\0\x15\n\x04PAR1"),
    ];
    for (name, object) in objects {
        let read = auto(name, object);
        assert_eq!((read.records.len(), read.causes()), (0, vec![Cause::UnsupportedFormat]), "{object:?}");
    }
    assert_eq!(auto("a.parquet", b"text\n").texts(), ["text"]);
    assert_eq!(read(&Format::Delimited("|".into()), "%PDF-1.4|b").texts(), ["%PDF-1.4", "b"]);
}

#[test]
fn a_tar_without_its_mark_is_known_by_name() {
    let mut header = tar::Header::new_old();
    header.set_size(2);
    let mut archive = tar::Builder::new(Vec::new());
    archive.append_data(&mut header, "a", &b"x\n"[..]).unwrap();
    assert_eq!(auto("a.tar", &archive.into_inner().unwrap()).texts(), ["x"]);
    let empty = auto("a.tar", &[0; 1024]);
    assert_eq!((empty.records.len(), empty.causes()), (0, vec![]));
}

#[test]
fn a_line_of_json_lines_is_one_record_even_if_it_is_an_array() {
    assert_eq!(auto("a.jsonl", b"[1,2]\n[3]\n").texts(), ["[1,2]", "[3]"]);
    assert_eq!(auto("a.json", b"[1,2]\n").texts(), ["1", "2"]);
}

#[test]
fn json_in_utf_16_without_a_mark_names_the_setting() {
    assert_eq!(auto("a.json", b"[\x001\0]\0\n\0").causes(), [Cause::InvalidEncoding]);
}

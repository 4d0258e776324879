//! Zip and tar archives.

mod tar;
mod zip;

use std::io::Write;

use sluicebox_formats::Format;
use sluicebox_record::MIB;

use self::tar::tar;
use self::zip::zip;
use crate::parquet::counting;
use crate::support::{decode, read};

type Members<'a> = &'a [(&'a str, &'a [u8])];

const ARCHIVERS: [fn(Members) -> Vec<u8>; 2] = [tar, zip];

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

/// Each record and each rejection's cause, after its member. They do not depend on the chunks.
fn outline(archive: &[u8]) -> Vec<String> {
    read(&Format::Auto, archive);
    let elements = decode("archive", &Format::Auto.into(), archive, usize::MAX, 256 * MIB);
    let lines = elements.iter().flat_map(|element| match element {
        Ok(batch) => {
            let line = |record| format!("{}: {}", batch.member().unwrap(), String::from_utf8_lossy(record));
            batch.records().map(line).collect()
        }
        Err(rejection) => {
            vec![format!("{}: {}", rejection.member.as_deref().unwrap_or("-"), rejection.cause)]
        }
    });
    lines.collect()
}

#[test]
fn each_member_is_read_as_an_object_of_its_own() {
    let (packed, table) = (gzip(b"three"), counting(1));
    for archive in ARCHIVERS {
        let archive = archive(&[("a", b"one\ntwo"), ("empty", b""), ("d/b.gz", &packed), ("c", &table)]);
        let expected = ["a: one", "a: two", "d/b.gz: three", r#"c: {"n":0}"#];
        assert_eq!([outline(&archive), outline(&gzip(&archive))], [expected; 2]);
    }
}

#[test]
fn a_bad_member_does_not_stop_the_others() {
    let window_of_a_gibibyte = b"\x28\xB5\x2F\xFD\x00\xA0\x01\x00\x00";
    let (cut, long) = (&gzip(b"lost")[..12], "p".repeat(4097));
    for archive in ARCHIVERS {
        let archive = archive(&[("a", cut), ("b", window_of_a_gibibyte), (&long, b"x"), ("c", b"kept")]);
        let too_long = format!("{}: unsupported-format", &long[1..]);
        assert_eq!(outline(&archive), ["a: corrupt", "b: needs-memory", &too_long, "c: kept"]);
    }
}

#[test]
fn litter_is_counted_as_skipped() {
    let members =
        ["__MACOSX/a", "d/._a", "d/.DS_Store", "Thumbs.db", "d/a"].map(|path| (path, path.as_bytes()));
    for archive in ARCHIVERS {
        let read = read(&Format::Auto, archive(&members));
        assert_eq!((read.texts(), read.skipped, read.causes()), (vec!["d/a"], 4, vec![]));
    }
}

#[test]
fn archives_are_opened_three_deep() {
    let three = zip(&[("1", &gzip(&tar(&[("2", &zip(&[("3", b"deep")]))])))]);
    assert_eq!(outline(&three), ["1/2/3: deep"]);
    assert_eq!(outline(&tar(&[("0", &three), ("next", b"kept")])), ["0/1/2: too-deep", "next: kept"]);
}

#[test]
fn memory_is_the_largest_members_and_not_the_sum() {
    let packed = gzip(b"line");
    for archive in ARCHIVERS {
        let archive = archive(&[("a", &packed[..]); 60]);
        let read: crate::support::Read =
            decode("a", &Format::Auto.into(), &archive, 4096, 64 * MIB).into_iter().collect();
        assert_eq!((read.records.len(), read.causes()), (60, vec![]));
    }
}

#[test]
fn random_damage_loses_no_member_silently() {
    let mut random = fastrand::Rng::with_seed(1);
    let long = "p".repeat(200);
    for archive in ARCHIVERS.map(|archive| archive(&[("a", b"one\n"), (&long, b"two\n")])) {
        for _ in 0..200 {
            let mut archive = archive.clone();
            // Without its magic it would be no archive.
            let at = [random.usize(4..257), random.usize(265..archive.len())][random.usize(..2)];
            archive[at] = random.u8(..);
            let read = crate::support::read_with("a", &Format::Auto.into(), &archive, 100);
            assert!(read.records.len() >= 2 || !read.rejections.is_empty() || read.skipped > 0);
        }
    }
}

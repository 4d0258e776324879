//! Compression, binary framing, containers and archives.

use anyhow::Result;
use sluicebox_formats::{Format, LengthPrefix, ReadSettings};

use crate::reading::{LEAD_SIZE, Reading};
use crate::{Target, models, seeds};

pub fn compression() -> Result<Target> {
    Ok(Reading::of([Format::Lines, Format::Bytes]).led_by("").seeded(&seeds::compressed()?))
}

pub fn delimiter() -> Result<Target> {
    let formats = ["\0", ";", "\r\n", "aab", "--"].map(|delimiter| Format::Delimited(delimiter.into()));
    Ok(Reading::of(formats).modelled_by(models::delimited).seeded(&["a;;b\r\naaab---c;d", "a\0b\0"]))
}

pub fn length_prefixed() -> Result<Target> {
    use LengthPrefix::{BigEndian, LittleEndian, Varint};
    let prefixes = [BigEndian(1), BigEndian(4), LittleEndian(2), LittleEndian(8), Varint];
    let seeds: [&[u8]; 3] = [b"\x02hi\0\x81\0x", b"\0\0\0\x02hi\0\0\0\0", b"\x02\0\0\0\0\0\0\0hi"];
    Ok(Reading::of(prefixes.map(Format::LengthPrefixed)).led_by([0; LEAD_SIZE]).seeded(&seeds))
}

pub fn avro() -> Result<Target> {
    let variants = [false, true].map(|keep_original| ReadSettings { keep_original, ..Format::Avro.into() });
    Ok(Reading::of(variants).led_by("").giving_json().seeded(&seeds::avro::files()?))
}

pub fn parquet() -> Result<Target> {
    Ok(Reading::of([Format::Parquet]).led_by("").giving_json().seeded(&seeds::parquet::files()?))
}

pub fn zip() -> Result<Target> {
    Ok(Reading::of([Format::Auto]).led_by("").seeded(&seeds::archives::zips()?))
}

pub fn tar() -> Result<Target> {
    Ok(Reading::of([Format::Auto])
        .led_by("")
        .repaired_by(mend_tar_checksums)
        .seeded(&seeds::archives::tars()?))
}

fn mend_tar_checksums(object: &mut [u8]) {
    let (blocks, _) = object.as_chunks_mut::<512>();
    for block in blocks.iter_mut().filter(|block| block[257..].starts_with(b"ustar")) {
        let mut header = tar::Header::from_byte_slice(block).clone();
        header.set_cksum();
        *block = *header.as_bytes();
    }
}

//! The kinds of file that are known by their first bytes.

const ORC: &str = "the object is an ORC file, which cannot be read; write it as Parquet";
const ARROW: &str = "the object is an Arrow or Feather file, which cannot be read; write it as Parquet";
const SEQUENCE: &str = "the object is a Hadoop sequence file, which cannot be read; write it as Avro";
const OFFICE: &str = "the object is an Excel or Office document; save it as CSV";
const ARCHIVE: &str = "the object is a 7z, RAR or split zip archive; pack it as one zip or tar";
const PACKED: &str = "the object's compression (lzma, lzop or compress) cannot be read; use gzip, zstd or xz";
const PICTURE: &str = "the object is a PDF or an image; `exclude` it, or set `format` to \"bytes\"";

#[derive(Clone, Copy)]
pub(crate) enum Magic {
    Avro,
    Parquet,
    Zip,
    Tar,
    /// No reader takes it, and cutting it into lines would give rubbish. The text says what to do.
    Unreadable(&'static str),
}

impl Magic {
    pub(crate) fn of(head: &[u8]) -> Option<Self> {
        Some(match head {
            [b'O', b'b', b'j', 1, ..] => Self::Avro,
            // A Thrift field follows, which keeps a line that starts with these letters a line.
            [b'P', b'A', b'R', b'1' | b'E', next, ..] if *next < b' ' && !next.is_ascii_whitespace() => {
                Self::Parquet
            }
            [b'P', b'K', 3, 4, ..] | [b'P', b'K', 5, 6, ..] => Self::Zip,
            _ if matches!(head.get(257..), Some([b'u', b's', b't', b'a', b'r', 0, ..] | b"ustar  \0")) => {
                Self::Tar
            }
            _ => Self::Unreadable(unreadable(head)?),
        })
    }
}

fn unreadable(head: &[u8]) -> Option<&'static str> {
    const SIGNATURES: &[(&[u8], &str)] = &[
        (b"ARROW1\0\0", ARROW),
        (b"SEQ\x06", SEQUENCE),
        (b"\xD0\xCF\x11\xE0\xA1\xB1\x1A\xE1", OFFICE),
        (b"7z\xBC\xAF\x27\x1C", ARCHIVE),
        (b"Rar!\x1A\x07", ARCHIVE),
        (b"PK\x07\x08", ARCHIVE),
        (b"\x5D\0\0\x80\0", PACKED),
        (b"\x89LZO\0", PACKED),
        (b"\x1F\x9D\x90", PACKED),
        (b"%PDF-1.", PICTURE),
        (b"%PDF-2.", PICTURE),
        (b"\x89PNG\r\n\x1A\n", PICTURE),
        (b"\xFF\xD8\xFF", PICTURE),
    ];
    match head {
        [b'O', b'R', b'C', 0x0A, next, ..] if !next.is_ascii_graphic() => Some(ORC),
        _ => SIGNATURES.iter().find(|(start, _)| head.starts_with(start)).map(|(_, problem)| *problem),
    }
}

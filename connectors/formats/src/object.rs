//! From an object's first bytes and name to the readers that it needs.

use std::sync::Arc;

use bytes::Bytes;
use sluicebox_engine::Flow;
use sluicebox_record::{Account, Cause, Decoded, Position, Rejection};

use crate::compression::{Packing, is_binary};
use crate::magic::Magic;
use crate::reader::{self, Chain, Input, Limit, Reader, Records, Spool, Step};
use crate::text::Lines;
use crate::{
    CsvOptions, Format, RandomAccess, ReadSettings, archive, avro, binary, csv, json, parquet, text,
};

/// Enough for every decision here: a tar header's mark ends at this byte.
const HEAD: usize = 265;
const COMPRESSION_SUFFIXES: &[&str] = &["gz", "gzip", "zst", "zstd", "bz2", "xz", "lz4", "snappy", "sz"];

/// Turns the bytes of the object called `name` into its records: it removes compression, opens
/// archives, decodes text and reads the format.
///
/// A bad record becomes a rejection in its place, and reading goes on. Damage past which nothing can
/// be read, or upstream's failure with a [`Rejection`], becomes the last element. With `access`, a
/// large Parquet or zip file is read in ranges; without it, it has to fit in `memory`.
///
/// ```
/// # use sluicebox_engine::*;
/// # #[tokio::main] async fn main() -> Result<(), BoxError> {
/// use sluicebox_formats::{Format, records};
/// let memory = sluicebox_record::Budget::new(256 << 20).decoding.account();
/// let file = Source::single(bytes::Bytes::from("city;people\nOslo;717710\n"));
/// let rows = records("cities.csv", &std::sync::Arc::new(Format::Auto.into()), None, &memory);
/// let batch = file.via(rows).to_vec().await?.remove(0)?;
/// assert!(batch.records().eq([br#"{"city":"Oslo","people":"717710"}"#]));
/// # Ok(()) }
/// ```
pub fn records(
    name: &str,
    settings: &Arc<ReadSettings>,
    access: Option<Arc<dyn RandomAccess>>,
    memory: &Account,
) -> Flow<Bytes, Decoded> {
    let limit = Limit::new(settings.max_record_size, memory);
    let object = Object {
        settings: settings.clone(),
        limit,
        named: Named::of(name),
        may_lack_magic: may_lack_magic(name),
        archives: 0,
    };
    reader::flow_with_access("records", memory, access, move || object.reader())
}

/// An object, or a member of an archive, that is about to be read.
#[derive(Clone)]
pub(crate) struct Object {
    pub(crate) settings: Arc<ReadSettings>,
    pub(crate) limit: Limit,
    named: Named,
    may_lack_magic: bool,
    /// How many archives it is inside.
    pub(crate) archives: usize,
}

impl Object {
    /// The member at `path` of this archive.
    pub(crate) fn member(&self, path: &str) -> Self {
        Self {
            named: Named::of(path),
            may_lack_magic: may_lack_magic(path),
            archives: self.archives + 1,
            ..self.clone()
        }
    }

    pub(crate) fn reader(self) -> Recognise {
        Recognise::Waiting { may_be_packed: self.settings.decompress, object: self }
    }

    fn open(&self, head: &[u8]) -> Result<Records, Rejection> {
        let (format, limit) = (&self.settings.format, self.limit);
        Ok(match (format, Magic::of(head)) {
            (Format::Bytes, _) => binary::whole(limit),
            (_, Some(Magic::Zip)) => Box::new(Spool::new(archive::zip(self.clone())?)),
            (_, Some(Magic::Tar)) => archive::tar(self.clone())?,
            _ if head.is_empty() => Box::new(Lines::new(limit)),
            (Format::LengthPrefixed(prefix), _) => binary::length_prefixed(*prefix, limit),
            (Format::Auto | Format::Avro, Some(Magic::Avro)) => {
                avro::reader(limit, self.settings.keep_original)
            }
            (Format::Auto | Format::Parquet, Some(Magic::Parquet)) => {
                Box::new(Spool::new(parquet::reader(limit)))
            }
            (Format::Avro, _) => return Err(unsupported("the object is not an Avro container file")),
            (Format::Parquet, _) => return Err(unsupported("the object is not a Parquet file")),
            (_, Some(Magic::Avro)) => {
                return Err(unsupported("the object is an Avro file; set `format` to \"avro\" or \"auto\""));
            }
            (_, Some(Magic::Parquet)) => {
                return Err(unsupported(
                    "the object is a Parquet file; set `format` to \"parquet\" or \"auto\"",
                ));
            }
            // Delimited records may be files of any kind.
            (Format::Delimited(_), Some(Magic::Unreadable(_))) => self.open_text(format, head)?,
            (_, Some(Magic::Unreadable(problem))) => return Err(unsupported(problem)),
            (Format::Auto, None) => self.open_by_name(head)?,
            (format, None) => self.open_text(format, head)?,
        })
    }

    /// Gives nothing while more input has to tell whether it is compressed.
    fn open_packed(&self, input: &Input) -> Result<Option<Records>, Rejection> {
        let head = head(input);
        let takes_any_bytes =
            matches!(self.settings.format, Format::Bytes | Format::Delimited(_) | Format::LengthPrefixed(_));
        // Text in some encodings looks like anything.
        let may_guess = self.may_lack_magic || self.settings.encoding.is_none();
        let guesses = may_guess && !takes_any_bytes && Magic::of(head).is_none();
        match if guesses { Packing::of_text(input, self.may_lack_magic) } else { Packing::by_magic(head) } {
            Packing::Packed(layers) => {
                let unpacked = Recognise::Waiting { object: self.clone(), may_be_packed: false };
                Ok(Some(Box::new(Chain::new(*layers, unpacked))))
            }
            Packing::Undecided => Ok(None),
            Packing::Plain if guesses && self.may_lack_magic && is_binary(head) => Err(unsupported(
                "the object is named for snappy or lz4, but its start is damaged or in a framing that cannot be \
                 read; write it again, with gzip or zstd",
            )),
            Packing::Plain => self.open(head).map(Some),
        }
    }

    fn open_by_name(&self, head: &[u8]) -> Result<Records, Rejection> {
        match &self.named {
            Named::Text(format) => self.open_text(format, head),
            // An empty archive has no mark, and nor has the oldest kind.
            Named::Tar if is_binary(head) => archive::tar(self.clone()),
            Named::Binary if is_binary(head) => Err(unsupported(
                "the object is not text, and its start is damaged or of a kind that cannot be read; write it \
                 again, and compress it with gzip or zstd if at all",
            )),
            _ => self.open_text(&Format::Lines, head),
        }
    }

    fn open_text(&self, format: &Format, head: &[u8]) -> Result<Records, Rejection> {
        let (limit, encoding) = (self.limit, self.settings.encoding);
        if encoding.is_none()
            && !matches!(format, Format::Lines | Format::LinesAfter(_) | Format::Delimited(_))
        {
            text::refuse_unmarked_utf16(head)?;
        }
        let reader = match format {
            Format::Json(path) => json::reader(path.clone(), limit),
            Format::CloudTrail => json::cloudtrail(limit),
            Format::CloudWatchLogs => json::cloudwatch_logs(limit),
            Format::Csv(options) => csv::reader(options, limit),
            // Bytes of any kind may happen to start like a byte order mark.
            Format::Delimited(delimiter) if encoding.is_none() => {
                return Ok(binary::delimited(delimiter, limit));
            }
            Format::Delimited(delimiter) => binary::delimited_text(delimiter, limit),
            Format::Text(mode) => text::mode_reader(mode, limit),
            Format::Log(log) => text::log_reader(*log, limit),
            Format::LinesAfter(count) => Box::new(text::Skipping { lines: Lines::new(limit), count: *count }),
            _ => Box::new(Lines::new(limit)),
        };
        text::decoded(reader, encoding, head)
    }
}

/// Waits for an object's first bytes, and then is the reader for them.
pub(crate) enum Recognise {
    Waiting { object: Object, may_be_packed: bool },
    Reading(Records),
}

impl Reader for Recognise {
    type Out = Decoded;

    fn step(&mut self, input: &mut Input) -> Result<Step<Decoded>, Rejection> {
        loop {
            *self = Self::Reading(match self {
                Self::Reading(reader) => return reader.step(input),
                Self::Waiting { .. } if input.lacks(HEAD) => return Ok(Step::NeedInput),
                Self::Waiting { object, may_be_packed: true } => match object.open_packed(input)? {
                    Some(reader) => reader,
                    None => return Ok(Step::NeedInput),
                },
                Self::Waiting { object, .. } => object.open(head(input))?,
            });
        }
    }

    fn reject(&mut self, rejection: Rejection) -> Result<Decoded, Rejection> {
        match self {
            Self::Reading(reader) => reader.reject(rejection),
            Self::Waiting { .. } => Ok(Err(rejection.at(Position::START))),
        }
    }
}

fn head(input: &Input) -> &[u8] {
    &input.bytes[..input.bytes.len().min(HEAD)]
}

/// Whether `name` is that of a codec of which some framings cannot be recognised.
fn may_lack_magic(name: &str) -> bool {
    let suffix = name.rsplit_once('.').unwrap_or_default().1;
    ["snappy", "sz", "lz4"].iter().any(|codec| suffix.eq_ignore_ascii_case(codec))
}

fn unsupported(message: &str) -> Rejection {
    Rejection::new(Cause::UnsupportedFormat, message)
}

/// What a name's last suffix stands for, those of compression aside.
#[derive(Clone)]
enum Named {
    Text(Format),
    Tar,
    /// A binary kind of file, which would have been known by its first bytes if it could be read.
    Binary,
}

impl Named {
    fn of(name: &str) -> Self {
        let file = name.rsplit('/').next().unwrap_or(name).to_ascii_lowercase();
        let mut suffixes = file.split_once('.').into_iter().flat_map(|(_, suffixes)| suffixes.rsplit('.'));
        Self::Text(match suffixes.find(|suffix| !COMPRESSION_SUFFIXES.contains(suffix)) {
            Some("json") => Format::Json(None),
            // A line is a record, even if it is an array.
            Some("jsonl" | "ndjson") => Format::Json("$".parse().ok()),
            Some("csv") => Format::Csv(CsvOptions::default()),
            Some("tsv" | "tab") => Format::Csv(CsvOptions::tsv()),
            Some("tar" | "tgz") => return Self::Tar,
            Some("avro" | "parquet" | "orc" | "zip" | "deflate" | "zlib" | "lzma" | "br") => {
                return Self::Binary;
            }
            _ => Format::Lines,
        })
    }
}

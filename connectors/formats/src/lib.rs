//! Flows that turn an object's bytes into records, and records into others. No network.
//!
//! [`records`] reads an object of any [`Format`]. It takes the object's
//! [`Account`](sluicebox_record::Account) and reserves there what it allocates. The records do not
//! depend on how the bytes are cut into chunks. A [`Shaper`] then filters, projects and labels them.
//!
//! [`decompress`], [`lines`], [`Framing`] and [`Compression`] are the parts for graphs of one's own.

mod archive;
mod avro;
mod binary;
mod calendar;
mod change;
mod compress;
mod compression;
mod csv;
mod envelope;
mod fields;
mod framing;
mod json;
mod magic;
mod object;
mod output;
mod parquet;
mod protobuf;
mod reader;
mod settings;
mod text;
mod varint;
mod wire;

pub use avro::{
    AvroEncoder, AvroSchema, BadDatum, InferredSchema, InvalidSchema, Mismatch, check_avro_schema,
};
pub use calendar::TimePattern;
pub use change::ChangeRows;
pub use compress::Compression;
pub use compression::{MAX_LAYERS, decompress};
pub use csv::CsvOptions;
pub use envelope::{Envelope, EnvelopeReader, Members, Wanted};
pub use fields::{Condition, Field, KeyPartition, ShapeOptions, Shaper, Upsert};
pub use framing::{Delimiter, Framing, JsonObjects, LengthField};
pub use json::{JsonPart, JsonPath, NotAnObject, each_member};
pub use object::records;
pub use output::{
    Clock, FileEncoder, FileFacts, FileKind, Group, KeyTemplate, Output, OutputCodec, OutputFormat,
    OutputSettings, PartitionTerm, RESERVED_FOLDERS, RowEnd, Rows, TimeFormat, TimeHeader,
};
pub use reader::RandomAccess;
pub use settings::{Decode, Format, LengthPrefix, ReadSettings};
pub use text::{Encoding, LinePattern, LogFormat, TextMode, lines};
pub use wire::{Registered, WireDecoder, WireSchema, split as split_wire};

/// How deep arrays, objects and records may be nested in one value.
pub const MAX_NESTING: usize = 256;

/// A setting's text cannot be understood. It says what would be.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{0}")]
pub struct InvalidSetting(pub(crate) String);

fn unlimited_memory() -> sluicebox_record::Account {
    sluicebox_record::Pool::new(usize::MAX / 2).account()
}

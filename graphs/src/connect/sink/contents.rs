//! What a sink's files hold, and when they are closed.

use crate::connect::converters::{Converter, Encoding};
use crate::connect::document::Table;
use crate::connect::kcql::{Format, Statement};
use crate::connect::options::{Notes, Options};
use crate::connect::remark::Remark;
use crate::connect::text::Text;

const ENVELOPE_FIELDS: [&str; 4] = ["key", "value", "headers", "metadata"];
const GZIP_LEVEL: i64 = 6;
/// Each limit's name, its clause, and its default in Lenses.
const FLUSH: [(&str, &str, i64); 3] = [
    ("count", "WITH_FLUSH_COUNT", 50_000),
    ("size", "WITH_FLUSH_SIZE", 500_000_000),
    ("interval", "WITH_FLUSH_INTERVAL", 3600),
];

/// The connector's keys that bear on every statement's files.
pub(super) struct Contents {
    value: Option<Converter>,
    codec: Option<(&'static str, Text)>,
    level: Option<(i64, Text)>,
    skips_tombstones: Option<Text>,
    counts: bool,
}

impl Contents {
    pub(super) fn of(
        connector: &mut Options,
        value: Option<Converter>,
        notes: &mut Notes,
    ) -> Result<Self, Remark> {
        let codecs =
            ["uncompressed", "gzip", "snappy", "bzip2", "deflate", "xz", "zstd", "brotli", "lz4", "lzo"];
        let (codec, level) =
            (connector.take("connect.s3.compression.codec"), connector.take("connect.s3.compression.level"));
        let name = notes.lenient(codec.as_ref(), &codecs.map(|name| (name, name)))?;
        Ok(Self {
            value,
            codec: name.filter(|name| *name != "uncompressed").zip(codec),
            level: level.as_ref().map(Text::number).transpose()?.filter(|level| *level != -1).zip(level),
            skips_tombstones: connector.take_if("connect.s3.skip.null.values", true)?,
            counts: connector.flag("connect.s3.disable.flush.count")? != Some(true),
        })
    }

    pub(super) fn translate(
        &self,
        statement: &mut Statement,
        properties: &mut Options,
        sink: &mut Table,
        notes: &mut Notes,
    ) -> Result<(), Remark> {
        let (format, origin) = statement.format()?;
        self.format(format, &origin, sink);
        self.compression(format, &origin, sink, notes)?;
        envelope(format, properties, sink, notes)?;
        match &self.skips_tombstones {
            Some(setting) => sink.set("tombstones", "skip", setting),
            None if matches!(format, Format::Json | Format::Bytes) => sink.set("tombstones", "keep", &origin),
            None => {}
        }
        self.flush(statement, properties, sink, notes)
    }

    fn format(&self, format: Format, origin: &Text, sink: &mut Table) {
        let name = match format {
            Format::Json => "json",
            Format::Avro => "avro",
            Format::Parquet => "parquet",
            Format::Text => "text",
            Format::Csv { .. } => "csv",
            Format::Bytes => "bytes",
        };
        sink.set("format", name, origin);
        if matches!(format, Format::Text | Format::Bytes) {
            sink.set("extension", format!(".{name}"), origin);
        }
        if let Format::Csv { header } = format {
            sink.set("quote", "all", origin);
            sink.set("header", header, origin);
        }
        if format == Format::Text {
            sink.set("line_breaks", "escape", origin);
            if self
                .value
                .as_ref()
                .is_some_and(|it| !matches!(it.encoding, Encoding::String | Encoding::Bytes))
            {
                sink.set("unquote", true, origin);
            }
        }
    }

    fn compression(
        &self,
        format: Format,
        origin: &Text,
        sink: &mut Table,
        notes: &mut Notes,
    ) -> Result<(), Remark> {
        let (codecs, with_levels): (&[&str], &[&str]) = match format {
            Format::Json => (&["gzip"], &["gzip"]),
            Format::Avro => (&["snappy", "bzip2", "deflate", "xz", "zstd"], &["deflate", "xz", "zstd"]),
            Format::Parquet => (&["snappy", "gzip", "brotli", "lz4", "zstd"], &[]),
            _ => (&[], &[]),
        };
        let (codec, setting) =
            self.codec.as_ref().map_or(("none", origin), |(codec, setting)| (*codec, setting));
        if self.codec.is_some() && !codecs.contains(&codec) {
            let known = [&["uncompressed"], codecs].concat().join("`, `").to_uppercase();
            return Err(
                setting.remark(format!("`{setting}` is not supported for this format; expected `{known}`"))
            );
        }
        sink.set("compression", codec, setting);
        if (format, codec) == (Format::Json, "gzip") {
            sink.set("compression_level", GZIP_LEVEL, setting);
            sink.set("extension", ".gz", setting);
        }
        match &self.level {
            Some((level, setting)) if with_levels.contains(&codec) => {
                sink.set("compression_level", *level, setting)
            }
            Some((_, setting)) => {
                notes.add(setting, "this is ignored, as by Lenses, for this format and codec")
            }
            None => {}
        }
        Ok(())
    }

    fn flush(
        &self,
        statement: &mut Statement,
        properties: &mut Options,
        sink: &mut Table,
        notes: &mut Notes,
    ) -> Result<(), Remark> {
        for (name, clause, default) in FLUSH {
            let (option, clause) = (format!("flush.{name}"), statement.take(clause));
            let setting = match (properties.take(&option), clause) {
                (Some(property), Some(_)) => {
                    return Err(property.remark("a clause sets this too; remove one"));
                }
                (property, clause) => property.or(clause),
            };
            setting.as_ref().map(Text::plain).transpose()?;
            let given = setting.as_ref().and_then(|it| it.number().ok()).filter(|limit| *limit > 0);
            let (limit, origin) = (given.unwrap_or(default), setting.as_ref().unwrap_or(&statement.target));
            if setting.is_some() && given.is_none() {
                notes.add(
                    origin,
                    format!("this is no number above zero, so `{option}` is {default}, as in Lenses"),
                );
            }
            match name {
                "count" if self.counts => sink.set(&option, limit, origin),
                "count" if setting.is_none() => {}
                "count" => notes.add(origin, "this is ignored because of `connect.s3.disable.flush.count`"),
                "size" => sink.set(&option, limit, origin),
                _ => sink.set(&option, format!("{limit}s"), origin),
            }
        }
        Ok(())
    }
}

fn envelope(
    format: Format,
    properties: &mut Options,
    sink: &mut Table,
    notes: &mut Notes,
) -> Result<(), Remark> {
    let fields =
        ENVELOPE_FIELDS.map(|name| Some((name, properties.take(&format!("store.envelope.fields.{name}"))?)));
    let fields = Vec::from_iter(fields.into_iter().flatten());
    let Some(envelope) = properties.take_if("store.envelope", true)? else {
        fields.first().inspect(|(_, field)| {
            notes.add(field, "the envelope's fields are ignored without `store.envelope`")
        });
        return Ok(());
    };
    if !format.has_envelope() {
        return Err(envelope.remark("only JSON, AVRO and PARQUET can hold an envelope"));
    }
    sink.set("envelope", true, &envelope);
    if format != Format::Json {
        sink.set("envelope_typed", true, &envelope);
    }
    let Some((_, first)) = fields.first() else { return Ok(()) };
    let mut kept = Vec::new();
    for (name, field) in &fields {
        kept.extend(field.boolean()?.then_some(*name));
    }
    if fields.len() < ENVELOPE_FIELDS.len() || kept.is_empty() {
        return Err(first.remark("set all four of `store.envelope.fields` or none, and at least one to true"));
    }
    sink.set("envelope_fields", kept, first);
    Ok(())
}

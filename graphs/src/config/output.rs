//! From the options of a sink of files to what those files are called and hold.

use std::time::Duration;

use sluicebox_formats::{Members, OutputCodec, OutputFormat, OutputSettings, TimeFormat, TimeHeader};

use super::error::Problem;
use super::options::files::{EnvelopeField, Escape, HeaderOptions, LineBreaks, Quote, TimeUnit, Tombstones};
use super::options::{Codec, FileFormat, S3Sink};
use super::values::At;

impl S3Sink {
    /// Those of the settings that the sink alone decides.
    pub(super) fn output(&self) -> Result<OutputSettings, Problem> {
        self.refuse_idle_options()?;
        let has = |field| self.envelope_fields.as_ref().is_none_or(|fields| fields.0.contains(&field));
        Ok(OutputSettings {
            format: self.format(),
            codec: self.compression.as_deref().copied().map(codec),
            level: self.compression_level,
            envelope: self.envelope,
            envelope_members: Members {
                key: has(EnvelopeField::Key),
                value: has(EnvelopeField::Value),
                headers: has(EnvelopeField::Headers),
                metadata: has(EnvelopeField::Metadata),
            },
            typed_envelope: self.envelope_typed.as_deref() == Some(&true),
            keep_tombstones: self.tombstones.map(|tombstones| tombstones == Tombstones::Keep),
            escape_line_breaks: self.line_breaks.as_deref() == Some(&LineBreaks::Escape),
            unquote: self.unquote.as_deref() == Some(&true),
            headers: self.headers.iter().map(HeaderOptions::header).collect::<Result<_, _>>()?,
            file_name: self.file_name.as_ref().map(|template| template.0.clone()),
            extension: self.extension.clone(),
            partition_by: self.partition_by.as_ref().map(|terms| terms.values()).unwrap_or_default(),
            bare_folders: self.hive == Some(false),
            verbatim_folders: self.escape == Some(Escape::Minimal),
            missing: self.missing.clone(),
            time_zone: self.time_zone.clone(),
            ..OutputSettings::default()
        })
    }

    fn refuse_idle_options(&self) -> Result<(), Problem> {
        fn place<T>(option: &Option<At<T>>) -> Option<std::ops::Range<usize>> {
            option.as_ref().map(At::span)
        }
        let is = |format| self.format.as_deref() == Some(&format);
        let needs = [
            (
                place(&self.header).or(place(&self.excel)).or(place(&self.quote)),
                is(FileFormat::Csv),
                "format = \"csv\"",
            ),
            (place(&self.line_breaks).or(place(&self.unquote)), is(FileFormat::Text), "format = \"text\""),
            (place(&self.envelope_fields).or(place(&self.envelope_typed)), self.envelope, "envelope = true"),
        ];
        match needs.into_iter().find(|(place, is_met, _)| place.is_some() && !is_met) {
            Some((Some(place), _, need)) => {
                Err(Problem::in_span(place, format!("this option needs `{need}`")))
            }
            _ => Ok(()),
        }
    }

    fn format(&self) -> OutputFormat {
        match self.format.as_deref() {
            None | Some(FileFormat::Json) => OutputFormat::Json,
            Some(FileFormat::Avro) => OutputFormat::Avro,
            Some(FileFormat::Parquet) => OutputFormat::Parquet,
            Some(FileFormat::Csv) => OutputFormat::Csv {
                header: self.header.as_deref() != Some(&false),
                excel: self.excel.as_deref() == Some(&true),
                quote_all: self.quote.as_deref() == Some(&Quote::All),
            },
            Some(FileFormat::Text) => OutputFormat::Text,
            Some(FileFormat::Bytes) => OutputFormat::Bytes,
        }
    }
}

impl HeaderOptions {
    fn header(&self) -> Result<TimeHeader, Problem> {
        let format = self.format.as_ref().map_or_else(|| "iso".parse::<TimeFormat>(), |it| Ok(it.0.clone()));
        Ok(TimeHeader {
            name: self.name.clone(),
            clock: self.time.0.clone(),
            patterns: self.parse.as_ref().map(|patterns| patterns.values()).unwrap_or_default(),
            unit: self.unit.map(|unit| match unit {
                TimeUnit::Seconds => Duration::from_secs(1),
                TimeUnit::Milliseconds => Duration::from_millis(1),
                TimeUnit::Microseconds => Duration::from_micros(1),
                TimeUnit::Nanoseconds => Duration::from_nanos(1),
            }),
            format: format.map_err(Problem::whole)?,
            time_zone: self.time_zone.clone(),
            window: self.window.as_ref().map(|window| window.0),
        })
    }
}

fn codec(name: Codec) -> OutputCodec {
    match name {
        Codec::None => OutputCodec::None,
        Codec::Gzip => OutputCodec::Gzip,
        Codec::Zstd => OutputCodec::Zstd,
        Codec::Snappy => OutputCodec::Snappy,
        Codec::Lz4 => OutputCodec::Lz4,
        Codec::Deflate => OutputCodec::Deflate,
        Codec::Bzip2 => OutputCodec::Bzip2,
        Codec::Xz => OutputCodec::Xz,
        Codec::Brotli => OutputCodec::Brotli,
    }
}

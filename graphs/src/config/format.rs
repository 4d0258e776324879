//! From the options for reading to a format's settings.

use std::ops::Range;

use sluicebox_formats::{CsvOptions, Format, LengthPrefix, LogFormat, ReadSettings, TextMode};

use super::error::Problem;
use super::options::{Compression, FormatName, Reading};
use super::values::At;

/// An option that only some formats have: its name, its place if it is set, and those formats.
type Specific = (&'static str, Option<Range<usize>>, &'static [FormatName], &'static str);

impl Reading {
    /// The options that hold for any format, for a route that has a format of its own.
    pub(super) fn general(&self) -> Self {
        Self {
            compression: self.compression,
            encoding: self.encoding.clone(),
            max_record_size: self.max_record_size.clone(),
            validate: self.validate.clone(),
            max_bad_records: self.max_bad_records,
            envelope: self.envelope,
            partition_from: self.partition_from.clone(),
            ..Self::default()
        }
    }

    pub(super) fn names_a_format(&self) -> bool {
        self.format.is_some() || self.implied().is_some()
    }

    pub(super) fn settings(&self) -> Result<ReadSettings, Problem> {
        Ok(ReadSettings {
            decompress: self.compression != Some(Compression::None),
            encoding: self.encoding.as_ref().map(|encoding| encoding.0),
            ..self.format()?.into()
        })
    }

    fn specific(&self) -> [Specific; 13] {
        use FormatName::{
            Csv, Delimited, Json, LengthPrefixed, Lines, Regex, StartEndLine, StartEndTag, Tsv,
        };
        fn place<T>(option: &Option<At<T>>) -> Option<Range<usize>> {
            option.as_ref().map(At::span)
        }
        [
            ("skip_lines", place(&self.skip_lines), &[Lines], "\"lines\""),
            ("path", place(&self.path), &[Json], "\"json\""),
            ("header_line", place(&self.header_line), &[Csv, Tsv], "\"csv\""),
            ("columns", place(&self.columns), &[Csv, Tsv], "\"csv\""),
            ("length_prefix", place(&self.length_prefix), &[LengthPrefixed], "\"length-prefixed\""),
            ("regex", place(&self.regex), &[Regex], "\"regex\""),
            ("start_line", place(&self.start_line), &[StartEndLine], "\"start-end-line\""),
            ("end_line", place(&self.end_line), &[StartEndLine], "\"start-end-line\""),
            ("trim", place(&self.trim), &[StartEndLine], "\"start-end-line\""),
            (
                "last_end_line_missing",
                place(&self.last_end_line_missing),
                &[StartEndLine],
                "\"start-end-line\"",
            ),
            ("start_tag", place(&self.start_tag), &[StartEndTag], "\"start-end-tag\""),
            ("end_tag", place(&self.end_tag), &[StartEndTag], "\"start-end-tag\""),
            // Auto comes first because a delimiter alone implies neither.
            (
                "delimiter",
                place(&self.delimiter),
                &[FormatName::Auto, Csv, Tsv, Delimited, Lines],
                "\"csv\" or \"delimited\"",
            ),
        ]
    }

    /// The format that the first of its options belongs to, and that option's place.
    fn implied(&self) -> Option<(FormatName, Range<usize>)> {
        let mut set =
            self.specific().into_iter().filter_map(|(_, place, formats, _)| Some((formats[0], place?)));
        set.find(|(format, _)| *format != FormatName::Auto)
    }

    fn format(&self) -> Result<Format, Problem> {
        let chosen = self.format.as_ref().map(|format| (**format, format.span()));
        let (name, place) = chosen.or_else(|| self.implied()).unwrap_or((FormatName::Auto, 0..0));
        for (option, place, formats, wanted) in self.specific() {
            if let Some(place) = place.filter(|_| name == FormatName::Auto || !formats.contains(&name)) {
                return Err(Problem::in_span(place, format!("`{option}` needs `format` to be {wanted}")));
            }
        }
        let lacks = |options: &str| Problem::in_span(place.clone(), format!("this format needs {options}"));
        let delimiter = self.delimiter.as_ref().map(|delimiter| delimiter.0.0.clone());
        Ok(match name {
            FormatName::Auto => Format::Auto,
            FormatName::Lines => match (delimiter, &self.skip_lines) {
                (Some(_), Some(count)) => {
                    return Err(Problem::at(count, "`skip_lines` does not go with `delimiter`"));
                }
                (None, Some(count)) => Format::LinesAfter(**count),
                (delimiter, None) => delimiter.map_or(Format::Lines, Format::Delimited),
            },
            FormatName::Json => Format::Json(self.path.as_ref().map(|path| path.0.clone())),
            FormatName::Csv => Format::Csv(self.table(CsvOptions::default())?),
            FormatName::Tsv => Format::Csv(self.table(CsvOptions::tsv())?),
            FormatName::Avro => Format::Avro,
            FormatName::Parquet => Format::Parquet,
            FormatName::Bytes => Format::Bytes,
            FormatName::Delimited => Format::Delimited(delimiter.ok_or_else(|| lacks("`delimiter`"))?),
            FormatName::LengthPrefixed => Format::LengthPrefixed(
                self.length_prefix.as_ref().map_or(LengthPrefix::BigEndian(4), |prefix| prefix.0.0),
            ),
            FormatName::Regex => {
                Format::Text(TextMode::Regex(self.regex.as_ref().ok_or_else(|| lacks("`regex`"))?.0.clone()))
            }
            FormatName::StartEndLine => {
                let markers = self.start_line.as_deref().cloned().zip(self.end_line.as_deref().cloned());
                let (start, end) = markers.ok_or_else(|| lacks("`start_line` and `end_line`"))?;
                let [trim, last_end_missing] =
                    [&self.trim, &self.last_end_line_missing].map(|flag| flag.as_deref() == Some(&true));
                Format::Text(TextMode::StartEndLine { start, end, trim, last_end_missing })
            }
            FormatName::StartEndTag => {
                let [start, end] = [&self.start_tag, &self.end_tag]
                    .map(|tag| tag.as_deref().filter(|tag| !tag.is_empty()).cloned());
                let (start, end) =
                    start.zip(end).ok_or_else(|| lacks("`start_tag` and `end_tag`, neither empty"))?;
                Format::Text(TextMode::StartEndTag { start, end })
            }
            FormatName::Cloudtrail => Format::CloudTrail,
            FormatName::CloudwatchLogs => Format::CloudWatchLogs,
            FormatName::Alb => Format::Log(LogFormat::Alb),
            FormatName::VpcFlow => Format::Log(LogFormat::VpcFlow),
            FormatName::Cloudfront => Format::Log(LogFormat::CloudFront),
            FormatName::S3Access => Format::Log(LogFormat::S3Access),
        })
    }

    fn table(&self, mut options: CsvOptions) -> Result<CsvOptions, Problem> {
        if let Some(delimiter) = &self.delimiter {
            options.delimiter = match delimiter.0.0[..] {
                [byte] if byte.is_ascii() && !b"\"\r\n".contains(&byte) => Some(byte),
                _ => {
                    return Err(Problem::at(
                        delimiter,
                        "a table's delimiter is one ASCII character, and no quote or line end",
                    ));
                }
            };
        }
        if let Some(columns) = self.columns.as_ref().filter(|columns| columns.0.is_empty()) {
            return Err(Problem::at(columns, "`columns` needs at least one name"));
        }
        options.header_line = self.header_line.as_ref().map(|line| line.get());
        options.columns = self.columns.as_ref().map(|columns| columns.0.clone());
        Ok(options)
    }
}

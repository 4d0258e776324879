//! The options for reading an object, which a source and each of its routes have.

use schemars::JsonSchema;
use serde::Deserialize;

/// Declares a struct with its own fields and then these. serde's `flatten` would forget each option's
/// place in the file, and let unknown keys pass.
macro_rules! with_reading {
    ($(#[$meta:meta])* struct $name:ident { $($own:tt)* }) => {
        with_reading! { @fields $(#[$meta])* struct $name { $($own)* }
            /// What the records look like. Default: `auto`, or the format that an option below belongs to.
            format: At<$crate::config::options::FormatName>,
            /// The rows are envelopes, ours or the Lenses connector's: each record gets back its key,
            /// headers, timestamp and partition. Default: `false`.
            envelope: bool,
            /// `auto` removes any compression that the first bytes show. Default: `auto`.
            compression: $crate::config::options::Compression,
            /// The encoding of text that has no byte order mark, such as `windows-1252`. Default: UTF-8.
            encoding: Parsed<sluicebox_formats::Encoding>,
            /// Where an object's key names the partition of its records: `folder`, the one that it is in, or
            /// `regex:` and a pattern whose first group is the number. Default: nowhere.
            partition_from: Parsed<sluicebox_formats::KeyPartition>,
            /// For `lines`: how many to pass over at the start of each object, such as a header. Default: 0.
            skip_lines: At<u64>,
            /// For `json`: the array whose items are the records, such as `data.items`.
            path: At<Parsed<sluicebox_formats::JsonPath>>,
            /// For `csv`: the character between cells, if it cannot be told. For `delimited`: the bytes
            /// after each record. `\t`, `\n`, `\r`, `\0`, `\\` and `\x1e` stand for their bytes.
            delimiter: At<Parsed<$crate::config::values::Delimiter>>,
            /// For `csv`: the line that holds the column names, from 1, if it cannot be told.
            header_line: At<std::num::NonZeroU64>,
            /// For `csv`: the column names of a table that has no header.
            columns: At<List<String>>,
            /// For `length-prefixed`: how each length is written: `varint`, or `u8`, `u16`, `u32` or `u64`
            /// and then `be` or `le`. Default: `u32be`.
            length_prefix: At<Parsed<$crate::config::values::Prefix>>,
            /// For `regex`: what a whole line has to match to be a record.
            regex: At<Parsed<sluicebox_formats::LinePattern>>,
            /// For `start-end-line`: the line that starts a record, in any letter case.
            start_line: At<String>,
            /// For `start-end-line`: the line that ends it. It may be empty.
            end_line: At<String>,
            /// For `start-end-line`: take white space off each record's ends. Default: `false`.
            trim: At<bool>,
            /// For `start-end-line`: let the end of the object end the last record. Default: `false`.
            last_end_line_missing: At<bool>,
            /// For `start-end-tag`: the text that starts a record, such as `<order>`.
            start_tag: At<String>,
            /// For `start-end-tag`: the text that ends it.
            end_tag: At<String>,
            /// A larger record is a dead letter. Default: the topic's `max.message.bytes`, less 80.
            max_record_size: Size,
            /// `object` reads an object twice, and produces it only if the first reading finds no more than
            /// `max_bad_records`, or else no bad record at all. Default: `record`.
            validate: At<$crate::config::options::Validate>,
            /// After this many bad records, the next makes the rest of its object one dead letter.
            /// Default: no limit.
            max_bad_records: u64,
        }
    };
    (@fields $(#[$meta:meta])* struct $name:ident { $($own:tt)* } $($(#[$doc:meta])* $field:ident: $type:ty,)*) => {
        $(#[$meta])*
        pub(crate) struct $name {
            $($own)*
            $($(#[$doc])* pub(crate) $field: Option<$type>,)*
        }

        impl $name {
            /// Its options for reading, and `outer`'s where it has none.
            pub(crate) fn reading_over(&self, outer: &Reading) -> Reading {
                Reading { $($field: self.$field.clone().or_else(|| outer.$field.clone()),)* }
            }
        }
    };
}

pub(super) use with_reading;

use crate::config::values::{At, List, Parsed, Size};

with_reading! {
    #[derive(Default)]
    struct Reading {}
}

#[derive(Clone, Copy, Debug, Deserialize, JsonSchema, PartialEq)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum FormatName {
    Auto,
    Lines,
    Json,
    Csv,
    Tsv,
    Avro,
    Parquet,
    Bytes,
    Delimited,
    LengthPrefixed,
    Regex,
    StartEndLine,
    StartEndTag,
    Cloudtrail,
    CloudwatchLogs,
    Alb,
    VpcFlow,
    Cloudfront,
    S3Access,
}

#[derive(Clone, Copy, Deserialize, JsonSchema, PartialEq)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Compression {
    Auto,
    None,
}

#[derive(Clone, Copy, Deserialize, JsonSchema, PartialEq)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Validate {
    Record,
    Object,
}

//! The paths that are measured. They are no full product: each format, codec and option is there at
//! least once, and the options at each size of record.

use sluicebox_harness::logs::Shape::{Line, Long, Short};

use super::case::Feature::*;
use super::case::{Case, Interface};
use crate::packing::{Codec, Layout};

macro_rules! cases {
    ($($interface:ident $layout:ident $codec:ident $shape:ident $($feature:ident)*;)*) => {
        &[$(Case {
            interface: Interface::$interface,
            layout: Layout::$layout,
            codec: Codec::$codec,
            shape: $shape,
            features: &[$($feature),*],
        }),*]
    };
}

pub const ALL: &[Case] = cases! {
    Run Lines Gzip Line Provenance;
    Run JsonLines Zstd Short Key Headers;
    Run JsonLines Lz4 Long Key Headers Provenance;
    Run Csv Zip Line Routes;
    Run CloudTrail Gzip Line Where Timestamp;
    Run Parquet Plain Line Drop;
    Run Alb Gzip Line;

    Cp Lines Plain Line;
    Cp Lines Snappy Short Provenance;
    Cp Lines Gzip Line TinyFiles;
    Cp JsonLines Zstd Line DeadLetters;
    Cp JsonLines Zstd Line EncodeAvro;
    Cp JsonLines Zstd Long Where Select;
    Cp JsonArray Gzip Line Key Timestamp Headers;
    Cp CloudWatch Gzip Line;
    Cp Tsv Bzip2 Line;
    Cp Avro Plain Line Key;
    Cp VpcFlow Gzip Line;
    Cp Delimited Lz4 Long;
    Cp Bytes Plain Long;

    Cat Lines Plain Short;
    Cat Lines Xz Line;
    Cat Lines Plain Line TinyFiles;
    Cat JsonLines Gzip Line;
    Cat JsonLines Zstd Short Where Drop;
    Cat JsonLines Tar Long Drop;
    Cat JsonLines Zstd Line Envelope;
    Cat Regex Gzip Line;
    Cat Markers Zstd Line;
    Cat Xml Snappy Line;
    Cat Utf16Csv Plain Line;
    Cat Csv Gzip Line Select;
    Cat LengthPrefixed Zstd Short;
    Cat CloudFront Gzip Line;
    Cat S3Access Plain Line;
    Cat Parquet Plain Line;

    CatTopic Lines Lz4 Line;
    CatTopic Lines Lz4 Short Envelope;
    CatTopic Lines Lz4 Long Where;

    Library Lines Gzip Line;
    Library JsonLines Zstd Short Select;
    Library JsonLines Gzip Long Where;
    Library Csv Zstd Line;
    Library Avro Plain Line;
};

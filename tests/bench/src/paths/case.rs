//! One way through the product: an interface, a format, a codec, a size of record and some options.

use std::fmt;

use sluicebox_harness::logs::Shape;

use crate::packing::{Codec, Layout};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Interface {
    /// From SQS and S3 into Kafka.
    Run,
    /// From a folder into Kafka.
    Cp,
    /// From a folder into a file.
    Cat,
    /// From a topic into a file. Its floor reads the same records as lines in lz4.
    CatTopic,
    /// From a folder into a file, by a graph of the crates' public parts.
    Library,
}

impl Interface {
    pub fn is_into_kafka(self) -> bool {
        matches!(self, Self::Run | Self::Cp)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Feature {
    Key,
    Timestamp,
    Headers,
    Provenance,
    /// Passes half of the records.
    Where,
    Select,
    Drop,
    /// The last of many routes takes each object, and gives its records keys.
    Routes,
    Envelope,
    EncodeAvro,
    /// A tenth of the records is cut short.
    DeadLetters,
    /// Files of 4 KB.
    TinyFiles,
}

/// Whether the record with this `user` passes [`Feature::Where`].
pub fn passes_filter(user: &[u8]) -> bool {
    user.first() >= Some(&b'8')
}

pub struct Case {
    pub interface: Interface,
    pub layout: Layout,
    pub codec: Codec,
    pub shape: Shape,
    pub features: &'static [Feature],
}

/// An option's table, name and value. The table is empty for the pipeline's own.
pub type Setting = (&'static str, &'static str, &'static str);

impl Case {
    pub fn has(&self, feature: Feature) -> bool {
        self.features.contains(&feature)
    }

    pub fn is_keyed(&self) -> bool {
        self.has(Feature::Key) || self.has(Feature::Routes)
    }

    /// How many headers each record has.
    pub fn header_count(&self) -> usize {
        let count = |feature| match feature {
            Feature::Provenance if self.interface == Interface::Run => 4,
            Feature::Headers | Feature::Provenance => 2,
            _ => 0,
        };
        self.features.iter().copied().map(count).sum()
    }

    /// The last `user` of a record, so that finding it means reading nearly all of that.
    pub fn user_field(&self) -> &'static str {
        if self.shape == Shape::Long { "value.events[162].user" } else { "value.user" }
    }

    /// The options that have one value of text.
    pub fn settings(&self) -> Vec<Setting> {
        let long_or = |long, other| if self.shape == Shape::Long { long } else { other };
        let of_feature = |feature: &Feature| match feature {
            Feature::Key => vec![("sink", "key", self.user_field())],
            Feature::Timestamp => vec![("sink", "timestamp", "value.time")],
            Feature::Headers => vec![("sink", "headers.id", "value.id"), ("sink", "headers.file", "object")],
            Feature::Provenance => vec![("sink", "provenance", "true")],
            Feature::Where => {
                vec![("", "where", long_or("value.events[162].user >= '8'", "value.user >= '8'"))]
            }
            Feature::Select => {
                vec![("", "select", long_or("value.id,value.events.user", "value.id,value.user"))]
            }
            Feature::Drop => vec![("", "drop", long_or("value.events.user", "value.user"))],
            Feature::EncodeAvro => vec![("sink", "encode", "avro")],
            Feature::Routes | Feature::Envelope | Feature::DeadLetters | Feature::TinyFiles => Vec::new(),
        };
        let of_layout = self.layout.options().iter().map(|(name, value)| ("source", *name, *value));
        of_layout.chain(self.features.iter().flat_map(of_feature)).collect()
    }
}

impl fmt::Display for Case {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut name = format!("{:?} {:?} {:?}", self.interface, self.layout, self.codec);
        match self.shape {
            Shape::Short => name += " 50b",
            Shape::Long => name += " 50kb",
            _ => {}
        }
        name.extend(self.features.iter().map(|feature| format!(" {feature:?}")));
        f.write_str(&name.to_lowercase())
    }
}

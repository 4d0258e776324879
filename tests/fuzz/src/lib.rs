//! A fuzz target for each parser. `cargo xtask fuzz` runs them under libFuzzer.
//!
//! A target panics when its parser breaks a promise. An input's first bytes choose the settings,
//! so those are fuzzed too.

mod models;
mod outcome;
mod reading;
mod seeds;
mod targets;

use anyhow::Result;
use sluicebox_record::MIB;

use crate::targets::{binary, connectors, fields, json, notifications, text, to_avro};

/// What a reader may reserve.
const BUDGET: usize = 16 * MIB;
/// The budget, and room for the two outcomes that are compared.
pub const HEAP_LIMIT: usize = BUDGET + 32 * MIB;

type Make = fn() -> Result<Target>;

/// Each target's name, and what makes it.
pub const TARGETS: &[(&str, Make)] = &[
    ("compression", binary::compression),
    ("lines", text::lines),
    ("json", json::values),
    ("json-path", json::at_a_path),
    ("cloudtrail", json::cloudtrail),
    ("cloudwatch-logs", json::cloudwatch_logs),
    ("csv", text::csv),
    ("encodings", text::encodings),
    ("regex", text::regex),
    ("start-end-line", text::start_end_line),
    ("start-end-tag", text::start_end_tag),
    ("delimiter", binary::delimiter),
    ("length-prefixed", binary::length_prefixed),
    ("alb", text::alb),
    ("vpc-flow", text::vpc_flow),
    ("cloudfront", text::cloudfront),
    ("s3-access", text::s3_access),
    ("avro", binary::avro),
    ("parquet", binary::parquet),
    ("zip", binary::zip),
    ("tar", binary::tar),
    ("conditions", fields::conditions),
    ("field-names", fields::names),
    ("shaper", fields::shaper),
    ("json-to-avro", to_avro::given),
    ("avro-inference", to_avro::inferred),
    ("notifications", notifications::target),
    ("kcql", connectors::kcql),
    ("connector-files", connectors::files),
];

type Check = dyn Fn(&[u8]) + Send + Sync;

/// A check that any input must pass, and inputs to start from.
pub struct Target {
    /// Inputs that reach deep into the parser.
    pub seeds: Vec<Vec<u8>>,
    check: Box<Check>,
}

impl Target {
    fn new<S: Into<Vec<u8>>>(
        seeds: impl IntoIterator<Item = S>,
        check: impl Fn(&[u8]) + Send + Sync + 'static,
    ) -> Self {
        Self { seeds: seeds.into_iter().map(Into::into).collect(), check: Box::new(check) }
    }

    /// Panics if `input` shows a fault.
    pub fn check(&self, input: &[u8]) {
        (self.check)(input);
    }
}

#[cfg(test)]
mod tests {
    use std::panic::catch_unwind;

    use super::*;

    #[test]
    fn every_target_passes_its_seeds() {
        let run = |make: Make| {
            let target = make().unwrap();
            assert!(!target.seeds.is_empty());
            target.seeds.iter().for_each(|seed| target.check(seed));
        };
        let failed = TARGETS.iter().filter(|(_, make)| catch_unwind(|| run(*make)).is_err());
        assert_eq!(Vec::from_iter(failed.map(|(name, _)| *name)), [""; 0]);
    }
}

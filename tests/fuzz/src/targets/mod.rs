//! Each parser's settings, seeds and checks.

pub mod binary;
pub mod connectors;
pub mod fields;
pub mod json;
pub mod notifications;
pub mod text;
pub mod to_avro;

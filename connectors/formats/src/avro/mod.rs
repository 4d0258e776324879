//! Avro: container files to JSON, JSON to datums, and schemas for records that have none.
//!
//! apache-avro parses a schema, which is then compiled to a flat [`plan`]. Datums are converted
//! straight from and to JSON text by that plan, with no tree in between.

pub(crate) mod binary;
mod container;
mod decode;
mod encode;
mod infer;
pub(crate) mod plan;
mod schema;
mod skip;

pub(crate) use container::reader;
pub use decode::BadDatum;
pub(crate) use decode::to_json;
pub use encode::{AvroEncoder, Mismatch};
pub use infer::InferredSchema;
pub(crate) use infer::file::{FileSchema, Overflow, Typing};
pub(crate) use schema::names::{Taken, suffix};
pub use schema::{AvroSchema, InvalidSchema, check_avro_schema};

//! Every format, run as a graph on input cut every which way.

mod archives;
mod avro;
mod binary;
mod calendar;
mod compression;
mod csv;
mod csv_layout;
mod envelope;
mod fields;
mod json;
mod keys;
mod logs;
mod output;
mod parquet;
mod recognition;
mod reusable;
mod support;
mod text;

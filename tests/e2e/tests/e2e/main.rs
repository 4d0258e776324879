//! The release binary against real Kafka, S3 and SQS servers: `cargo xtask test`.

mod access;
mod after;
mod archive;
mod cat;
mod compression;
mod configuration;
mod consume;
mod cp;
mod dead_letters;
mod downloads;
mod engines;
mod labels;
mod leases;
mod library;
mod lines;
mod memory;
mod notifications;
mod offsets;
mod outages;
mod records;
mod registry;
mod restore;
mod routes;
mod shutdown;
mod support;
mod workers;

//! Consuming topics, partition by partition.

mod subscription;

pub use subscription::{InvalidStart, Start, Topics};

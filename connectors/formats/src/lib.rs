//! Flows that turn an object's bytes into records: decompression and framing. No network.
//!
//! Each flow takes the object's [`Account`](sluicebox_record::Account) and reserves there what it
//! allocates. The records do not depend on how the bytes are cut into chunks.

mod compression;
mod lines;
mod reader;
mod recognise;

pub use compression::{MAX_LAYERS, decompress};
pub use lines::lines;
pub use recognise::expect_lines;

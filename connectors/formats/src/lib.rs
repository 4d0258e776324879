//! Flows that turn an object's bytes into records: decompression and framing. No network.
//!
//! Each flow takes the object's [`Account`](sluicebox_record::Account) and reserves there what it
//! allocates. The records do not depend on how the bytes are cut into chunks.
//!
//! [`Framing`] and [`Compression`] are for graphs of one's own, and take no account.

mod compress;
mod compression;
mod framing;
mod lines;
mod reader;
mod recognise;

pub use compress::Compression;
pub use compression::{MAX_LAYERS, decompress};
pub use framing::{Delimiter, Framing, JsonObjects, LengthField};
pub use lines::lines;
pub use recognise::expect_lines;

fn unlimited_memory() -> sluicebox_record::Account {
    sluicebox_record::Pool::new(usize::MAX / 2).account()
}

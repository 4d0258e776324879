//! Decompression, chosen by the bytes alone: names and headers lie.

mod block;
mod codec;
mod decoders;
mod gzip;
mod layer;
mod layers;
mod packing;
mod raw_snappy;
mod snappy;

use bytes::Bytes;
use sluicebox_engine::Flow;
use sluicebox_record::Account;

use crate::reader;
pub(crate) use block::{Unfinished, Unpacker};
pub(crate) use layer::Layer;
pub(crate) use layers::Layers;
pub(crate) use packing::{Packing, is_binary};

/// How many layers of compression, one inside the other, are removed.
pub const MAX_LAYERS: usize = 3;

/// Removes gzip, zstd, bzip2, xz, lz4 and snappy compression; other bytes pass uncopied.
///
/// Every member or frame is read. Damaged data, a window that the budget cannot hold and more than
/// [`MAX_LAYERS`] layers fail the stream with a [`Rejection`](sluicebox_record::Rejection), after
/// the bytes that came before.
pub fn decompress(memory: &Account) -> Flow<Bytes, Bytes> {
    reader::flow("decompress", memory, Layers::default)
}

//! Stages with several inlets or outlets, and the operators that are made of them.

mod attach;
mod fan_out;
mod in_turn;
mod merge;
mod tap;
mod zip;

pub use fan_out::{Balance, Broadcast, Partition};
pub use in_turn::{Concat, Interleave};
pub use merge::Merge;
pub use zip::{Unzip, Zip};

//! Local files, read as objects are. [`list`] finds them, and a [`LocalFile`] gives their bytes.

mod read;

pub use read::{LocalFile, list};

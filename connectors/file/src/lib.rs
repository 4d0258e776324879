//! Local files, read as objects are. [`list`] finds them, and a [`LocalFile`] gives their bytes.
//! A [`FolderStore`] writes them.

mod read;
mod store;

pub use read::{LocalFile, list};
pub use store::FolderStore;

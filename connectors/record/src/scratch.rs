//! Disk for what does not fit in memory.

use std::fs::{self, File};
use std::io;
use std::path::Path;

/// A new file in `folder` that has no name, and so is gone once it is closed. A missing folder is created.
pub fn scratch_file(folder: &Path) -> io::Result<File> {
    fs::create_dir_all(folder)?;
    tempfile::tempfile_in(folder)
}

//! Temporary folders.

use std::path::{Path, PathBuf};

/// A new folder that is deleted on drop.
#[derive(Debug)]
pub struct Scratch(PathBuf);

impl Scratch {
    /// Creates a folder whose name starts with `kind`.
    pub fn new(kind: &str) -> Self {
        let path = xtask::target_dir().join("tmp").join(crate::unique_name(kind));
        std::fs::create_dir_all(&path).expect("create a scratch folder");
        Self(path)
    }

    /// Where the folder is.
    pub fn path(&self) -> &Path {
        &self.0
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        let _ = std::fs::remove_dir_all(&self.0);
    }
}

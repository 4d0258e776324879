//! How far a backfill has come, for a pipeline that has no ledger to tell.

use std::path::{Path, PathBuf};
use std::{fs, io};

use serde::{Deserialize, Serialize};

use crate::RunError;

const VERSION: u32 = 1;

pub(super) struct Bookmark {
    path: PathBuf,
    job: String,
}

#[derive(Deserialize, Serialize)]
struct Saved {
    version: u32,
    job: String,
    /// The last key that was queued.
    after: String,
}

impl Bookmark {
    /// `job` is the same for each run of one backfill.
    pub(super) fn new(folder: &Path, job: String) -> Self {
        Self { path: folder.join(format!("backfill-{:08x}.json", crc32fast::hash(job.as_bytes()))), job }
    }

    /// A file that cannot be read counts as none, so that nothing is left out.
    pub(super) fn read(&self) -> Option<String> {
        let saved: Saved = serde_json::from_slice(&fs::read(&self.path).ok()?).ok()?;
        (saved.version == VERSION && saved.job == self.job).then_some(saved.after)
    }

    pub(super) fn save(&self, key: &str) -> Result<(), RunError> {
        let saved = Saved { version: VERSION, job: self.job.clone(), after: key.to_owned() };
        let save = || {
            let new = self.path.with_extension("new");
            self.path.parent().map_or(Ok(()), fs::create_dir_all)?;
            fs::write(&new, serde_json::to_vec(&saved)?)?;
            fs::rename(new, &self.path)
        };
        save().map_err(|error| self.failed(&error))
    }

    pub(super) fn remove(&self) -> Result<(), RunError> {
        match fs::remove_file(&self.path) {
            Err(error) if error.kind() != io::ErrorKind::NotFound => Err(self.failed(&error)),
            _ => Ok(()),
        }
    }

    fn failed(&self, error: &io::Error) -> RunError {
        let path = self.path.display();
        RunError::Local(format!(
            "cannot note progress in {path}: {error}; set XDG_STATE_HOME to a folder for that"
        ))
    }
}

//! A folder of freshly generated files.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use anyhow::Result;
use sluicebox_harness::Scratch;

use super::{Case, Feature};
use crate::packing::{Events, Layout};

/// So that ten times the input means larger files, and more than one thread has work.
const FILES: u32 = 2;
const TINY_FILE_RECORDS: u32 = 13;

pub struct Input {
    /// The number in each record's id, from which its contents follow.
    pub seed: u32,
    pub records: u32,
    pub files: Vec<PathBuf>,
    folder: Scratch,
}

impl Input {
    pub fn new(case: &Case, records: u32) -> Result<Self> {
        let per_file = match case.layout {
            Layout::Bytes => 1,
            _ if case.has(Feature::TinyFiles) => TINY_FILE_RECORDS,
            _ => records.div_ceil(FILES),
        };
        let (seed, folder, mut files) = (fastrand::u32(..1_000_000), Scratch::new("path"), Vec::new());
        for first in (0..records).step_by(per_file as usize) {
            let numbers = first..records.min(first + per_file);
            let events =
                Events { object: seed, numbers, shape: case.shape, damaged: case.has(Feature::DeadLetters) };
            let file =
                folder.path().join(format!("{first:09}.{}{}", case.layout.suffix(), case.codec.suffix()));
            let mut out = File::create(&file)?;
            case.codec.pack(case.layout.suffix(), &mut out, |out| case.layout.write(&events, out))?;
            files.push(file);
        }
        Ok(Self { seed, records, files, folder })
    }

    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    /// Each file's name and bytes.
    pub fn objects(&self) -> Result<Vec<(String, Vec<u8>)>> {
        let name = |file: &Path| file.file_name().unwrap_or_default().to_string_lossy().into_owned();
        self.files.iter().map(|file| Ok((name(file), fs::read(file)?))).collect()
    }
}

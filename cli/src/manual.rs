//! `sluicebox manual`: man pages, from the same definitions as `--help`.

use std::fs;
use std::path::Path;

use crate::{Failure, arguments};

pub(crate) fn write(folder: &Path) -> Result<(), Failure> {
    fs::create_dir_all(folder)
        .and_then(|()| clap_mangen::generate_to(arguments::command(), folder))
        .map_err(|error| Failure::Other(format!("cannot write into {}: {error}", folder.display())))
}

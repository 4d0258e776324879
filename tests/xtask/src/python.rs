//! Python's query engines, which read our files in tests, and its linters.

use std::path::PathBuf;
use std::process::Command;
use std::{fs, io};

use anyhow::{Context, Result};

use crate::process::run;
use crate::{cache_dir, workspace};

/// What `conda_install.py` imports.
pub(crate) const RATTLER: &str = "py-rattler>=0.28,<0.29";
/// fastavro needs cramjam for snappy, and DuckDB needs pytz for timestamps.
const ENGINES: [&str; 5] =
    ["pyarrow==27.0.0", "duckdb==2.0.1", "fastavro==1.16.0", "cramjam==2.15.1", "pytz==2026.6"];
const LINTERS: [&str; 3] = ["ruff==0.17.8", "mypy==2.5.0", RATTLER];

/// A `python3` command that can import these packages. The first call installs them.
pub fn with(packages: &[&str]) -> Result<Command> {
    let mut python = Command::new("python3");
    python.env("PYTHONPATH", install(packages)?);
    Ok(python)
}

/// The folder that holds these packages, with their programs in `bin`.
pub(crate) fn install(packages: &[&str]) -> Result<PathBuf> {
    let name = packages.join("+").replace(['=', '<', '>', ','], "");
    let modules = cache_dir().join("python").join(name);
    if !modules.exists() {
        eprintln!("installing {} with pip", packages.join(", "));
        let partial = modules.with_added_extension("partial");
        let mut pip = Command::new("python3");
        pip.args(["-m", "pip", "install", "--quiet", "--upgrade", "--target"]).arg(&partial);
        run(pip.args(packages).stdout(io::stderr())).context("this needs python3 with pip")?;
        // Renamed last, so that an interrupted download is not taken for a whole one.
        fs::rename(partial, &modules)?;
    }
    Ok(modules)
}

/// A `python3` command that can import pyarrow, DuckDB and fastavro.
pub fn with_engines() -> Result<Command> {
    with(&ENGINES)
}

/// Checks the style of every Python file, and the types of the one whose imports have them.
pub fn lint() -> Result<()> {
    let ruff = ["--no-cache", "--line-length", "110", "deploy", "tests"];
    for args in [
        [&["ruff", "check"], &ruff[..]].concat(),
        [&["ruff", "format", "--check"], &ruff[..]].concat(),
        vec!["mypy", "--strict", "--cache-dir", "/dev/null", "tests/xtask/src/conda_install.py"],
    ] {
        run(with(&LINTERS)?.arg("-m").args(args).current_dir(workspace()))?;
    }
    Ok(())
}

//! Installs and runs the test servers on loopback, and checks what is shipped.
//!
//! The `xtask` binary starts one shared set; the harness uses [`kafka`] to start brokers that a
//! test may kill.

pub mod chart;
pub mod debian;
pub mod deploy;
pub mod dist;
pub mod kafka;
mod postgres;
pub mod process;
pub mod python;
pub mod services;
pub mod tools;

use std::path::{Path, PathBuf};
use std::process::Command;

/// The root of the repository.
pub fn workspace() -> &'static Path {
    let manifest = Path::new(env!("CARGO_MANIFEST_DIR"));
    manifest.ancestors().nth(2).unwrap_or(manifest)
}

/// Cargo's build folder.
pub fn target_dir() -> PathBuf {
    workspace().join(std::env::var_os("CARGO_TARGET_DIR").unwrap_or("target".into()))
}

/// Where servers are installed and keep their data.
pub fn cache_dir() -> PathBuf {
    target_dir().join("services")
}

/// A `cargo` command that runs in the root of the repository.
pub fn cargo() -> Command {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.current_dir(workspace());
    // Build scripts that watch these would run again whenever xtask and a shell take turns.
    for (name, _) in std::env::vars_os() {
        let text = name.to_string_lossy();
        if text.starts_with("CARGO_PKG_") || text.starts_with("CARGO_MANIFEST_") {
            cargo.env_remove(name);
        }
    }
    cargo
}

/// The binary under test: `SLUICEBOX_BIN`, or else the release build.
pub fn sluicebox() -> PathBuf {
    std::env::var_os("SLUICEBOX_BIN").map_or_else(|| target_dir().join("release/sluicebox"), PathBuf::from)
}

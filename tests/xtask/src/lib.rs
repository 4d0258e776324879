//! Installs and runs real Kafka, S3 and SQS servers on loopback.
//!
//! The `xtask` binary starts one shared set; the harness uses [`kafka`] to start brokers that a
//! test may kill.

pub mod kafka;
pub mod process;
pub mod python;
pub mod services;
pub mod tools;

use std::path::{Path, PathBuf};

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

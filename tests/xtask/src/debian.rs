//! Programs that conda-forge lacks. If the machine lacks them too, their Debian packages are unpacked into the
//! cache, which needs no root and starts no service.

use std::path::PathBuf;
use std::process::Command;
use std::sync::Mutex;
use std::{env, fs};

use anyhow::{Context, Result};

use crate::cache_dir;
use crate::process::run;
use crate::tools::{command, version};

const BROWSERS: [&str; 3] = ["chromium", "chromium-browser", "google-chrome"];

/// Downloads the first of two packages that there is, with those that it needs and the machine lacks.
const UNPACK: &str = r#"
    apt() { apt-get -qq -o "Dir::State::Lists=$PWD/lists" -o "Dir::Cache=$PWD" -o Debug::NoLocking=1 "$@"; }
    fetch() { apt install --download-only --reinstall --no-install-recommends "$1"; }
    apt update && { fetch "$1" 2>/dev/null || fetch "$2"; } || exit
    for package in archives/*.deb; do dpkg-deb -x "$package" root || exit; done"#;

/// A command for Chromium or Chrome.
pub fn browser() -> Result<Command> {
    if let Some(installed) = BROWSERS.into_iter().find(|name| version(name).is_some()) {
        return Ok(command(installed));
    }
    let root = unpacked("chromium", "chromium")?;
    let [libraries, base] =
        ["usr/lib", "lib"].map(|folder| root.join(format!("{folder}/{}-linux-gnu", env::consts::ARCH)));
    let mut browser = Command::new(root.join("usr/lib/chromium/chromium"));
    browser.env("LD_LIBRARY_PATH", env::join_paths([libraries.join("pulseaudio"), libraries, base])?);
    Ok(browser)
}

/// A command for `program`, from the package of that name or else from `package`.
pub(crate) fn program(program: &str, package: &str) -> Result<Command> {
    if version(program).is_some() {
        return Ok(command(program));
    }
    Ok(Command::new(unpacked(program, package)?.join("usr/bin").join(program)))
}

fn unpacked(program: &str, package: &str) -> Result<PathBuf> {
    // Tests ask from several threads.
    static TURN: Mutex<()> = Mutex::new(());
    let _turn = TURN.lock();
    let root = cache_dir().join("programs").join(program);
    if !root.exists() {
        eprintln!("downloading {program} with apt");
        let partial = root.with_added_extension("partial");
        for folder in ["lists/partial", "archives/partial"] {
            fs::create_dir_all(partial.join(folder))?;
        }
        run(Command::new("sh").args(["-c", UNPACK, "sh", program, package]).current_dir(&partial))
            .with_context(|| format!("put {program} on PATH"))?;
        fs::rename(partial.join("root"), &root)?;
        fs::remove_dir_all(partial)?;
    }
    Ok(root)
}

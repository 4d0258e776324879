//! `cargo xtask fuzz`: runs the targets of `tests/fuzz` in turn.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};
use xtask::process::{log_to, run};
use xtask::{target_dir, workspace};

const DEFAULT_SECONDS: &str = "60";
/// An input that takes longer is a hang, and the RSS covers what C libraries allocate.
const LIMITS: [&str; 2] = ["-timeout=20", "-rss_limit_mb=512"];
/// At libFuzzer's own pace, inputs would still be short after minutes.
const LENGTHS: [&str; 2] = ["-max_len=16384", "-len_control=10"];
const LOG_LINES_SHOWN: usize = 20;
const LONGEST_LINE_SHOWN: usize = 600;

pub fn main(args: &[&str]) -> Result<()> {
    let (args, seconds) = match args {
        [rest @ .., "--seconds", seconds] | ["--seconds", seconds, rest @ ..] => (rest, *seconds),
        _ => (args, DEFAULT_SECONDS),
    };
    let seconds = seconds.parse().ok().filter(|it| *it > 0).context("--seconds takes a number above 0")?;
    let known = build()?;
    let known = Vec::from_iter(known.lines());
    let targets = match args {
        [] => &known[..],
        [name, ..] if !known.contains(name) => {
            bail!("there is no target {name}; choose from {}", known.join(", "))
        }
        [name, file] => return run(fuzzer(name)?.arg(fs::canonicalize(file)?)),
        [_] => args,
        _ => bail!(crate::USAGE),
    };
    let mut failed = Vec::new();
    for name in targets {
        failed.extend((!survives(name, seconds)?).then_some(*name));
    }
    ensure!(
        failed.is_empty(),
        "{} failed; repeat one with `cargo xtask fuzz TARGET FILE`",
        failed.join(", ")
    );
    Ok(())
}

/// Gives the names of the targets, one a line.
fn build() -> Result<String> {
    run(crate::cargo("build")
        .args(["--release", "--bin", "fuzz", "--features", "sluicebox-fuzz/libfuzzer"])
        .env("RUSTC_WORKSPACE_WRAPPER", workspace().join("tests/fuzz/instrument")))?;
    Ok(String::from_utf8(Command::new(binary()).env_remove("FUZZ_TARGET").output()?.stdout)?)
}

fn binary() -> PathBuf {
    target_dir().join("release/fuzz")
}

fn folder(name: &str) -> PathBuf {
    target_dir().join("fuzz").join(name)
}

fn fuzzer(name: &str) -> Result<Command> {
    fs::create_dir_all(folder(name).join("corpus"))?;
    let mut command = Command::new(binary());
    // Symbols for a backtrace would not fit under the limit on the heap.
    command.env("RUST_BACKTRACE", "0");
    command.current_dir(folder(name)).env("FUZZ_TARGET", name).args(LIMITS).args(LENGTHS);
    Ok(command)
}

fn survives(name: &str, seconds: u32) -> Result<bool> {
    let (mut fuzzer, log) = (fuzzer(name)?, folder(name).join("log"));
    fs::write(&log, "")?;
    let status = log_to(fuzzer.arg(format!("-max_total_time={seconds}")).arg("corpus"), &log)?.status()?;
    let lines = last_lines(&log)?;
    if status.success() {
        println!(
            "{name}: {}",
            lines.iter().find(|line| line.contains("DONE")).context("libFuzzer did not finish")?
        );
    } else {
        let input = folder(name).join("last-input");
        println!("{name}: FAILED on {}\n  {}", input.display(), lines.join("\n  "));
    }
    Ok(status.success())
}

/// The end of a log, without the dictionary that libFuzzer recommends.
fn last_lines(log: &Path) -> Result<Vec<String>> {
    let text = String::from_utf8_lossy(&fs::read(log)?).into_owned();
    let lines = Vec::from_iter(text.lines().filter(|line| !line.contains("# Uses:")));
    let last = lines[lines.len().saturating_sub(LOG_LINES_SHOWN)..].iter();
    Ok(last.map(|line| line.chars().take(LONGEST_LINE_SHOWN).collect()).collect())
}

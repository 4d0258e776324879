//! libFuzzer, on the target that `FUZZ_TARGET` names. Without one, it lists the names.
//!
//! It writes the target's seeds to `corpus` in the current folder.

#![no_main]

use std::alloc::System;
use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::sync::OnceLock;

use anyhow::{Context, Result};
use cap::Cap;
use sluicebox_fuzz::{HEAP_LIMIT, TARGETS, Target};

/// An allocation past the limit fails, which aborts, whether or not its pages are ever touched.
#[global_allocator]
static HEAP: Cap<System> = Cap::new(System, HEAP_LIMIT);
static CHOSEN: OnceLock<(Target, File)> = OnceLock::new();

fn choose() -> Result<(Target, File)> {
    let Ok(name) = std::env::var("FUZZ_TARGET") else {
        TARGETS.iter().for_each(|(name, _)| println!("{name}"));
        std::process::exit(0);
    };
    let (_, make) = TARGETS.iter().find(|it| it.0 == name).context("there is no such target")?;
    let target = make()?;
    for (number, seed) in target.seeds.iter().enumerate() {
        fs::write(format!("corpus/seed-{number}"), seed)?;
    }
    Ok((target, File::create("last-input")?))
}

libfuzzer_sys::fuzz_target!(init: CHOSEN.get_or_init(|| choose().unwrap()), |input: &[u8]| {
    let (target, last_input) = CHOSEN.get().unwrap();
    // A stack overflow kills the process before libFuzzer can save the input.
    last_input.write_all_at(input, 0).and_then(|()| last_input.set_len(input.len() as u64)).unwrap();
    target.check(input);
});

//! The release tarball, and the crates that are published.

use std::collections::{BTreeMap, BTreeSet};
use std::env::consts::{ARCH, OS};
use std::fmt::Write;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use crate::process::{output, run};
use crate::{cargo, workspace};

const COMPLETIONS: [(&str, &str); 3] = [
    ("bash", "share/bash-completion/completions/sluicebox"),
    ("fish", "share/fish/vendor_completions.d/sluicebox.fish"),
    ("zsh", "share/zsh/site-functions/_sluicebox"),
];
/// Crates that bundle a C library keep its licence up to this many folders down.
const LICENCE_DEPTH: usize = 2;

/// Packs `binary` into a tarball in `folder`, laid out like `/usr/local`, and gives its path.
pub fn tarball(binary: &Path, folder: &Path) -> Result<PathBuf> {
    let name = format!("sluicebox-{}-{ARCH}-{OS}", env!("CARGO_PKG_VERSION"));
    let (root, tarball) = (folder.join(&name), folder.join(format!("{name}.tar.gz")));
    if root.exists() {
        fs::remove_dir_all(&root)?;
    }
    let place = |path: &str| {
        let path = root.join(path);
        fs::create_dir_all(path.parent().unwrap_or(&root)).map(|()| path)
    };
    run(Command::new("strip").arg("-o").args([&place("bin/sluicebox")?, binary]))?;
    for (shell, path) in COMPLETIONS {
        fs::write(place(path)?, output(Command::new(binary).args(["completions", shell]))?)?;
    }
    run(Command::new(binary).arg("manual").arg(root.join("share/man/man1")))?;
    fs::write(place("share/doc/sluicebox/THIRD-PARTY-LICENSES")?, third_party_licences()?)?;
    let documents = ["README.md", "CHANGELOG.md", "LICENSE", "docs", "deploy"];
    run(Command::new("cp")
        .arg("-R")
        .args(documents.map(|it| workspace().join(it)))
        .arg(root.join("share/doc/sluicebox")))?;
    // Unpacking as root gives these modes to the folders of `/usr/local`, so they must not follow our umask.
    run(Command::new("chmod").args(["-R", "u=rwX,go=rX"]).arg(&root))?;
    let owner = ["--owner=0", "--group=0", "--numeric-owner"];
    run(Command::new("tar").args(owner).arg("-czf").arg(&tarball).arg("-C").arg(folder).arg(name))?;
    fs::remove_dir_all(root)?;
    Ok(tarball)
}

/// Packages each crate that is published. `args` go to `cargo package`.
pub fn package(args: &[&str]) -> Result<()> {
    let mut command = cargo();
    command.args(["package", "--workspace", "--locked"]).args(args);
    for package in packages(&["--no-deps"])? {
        if package["publish"].as_array().is_some_and(Vec::is_empty) {
            command.args(["--exclude", text(&package["name"])?]);
        }
    }
    run(&mut command)
}

fn packages(args: &[&str]) -> Result<Vec<Value>> {
    let metadata = output(cargo().args(["metadata", "--locked", "--format-version", "1"]).args(args))?;
    Ok(serde_json::from_value(serde_json::from_str::<Value>(&metadata)?["packages"].take())?)
}

fn text(value: &Value) -> Result<&str> {
    value.as_str().context("cargo's metadata lacks a field")
}

/// The licences that have to travel with the binary: a list of crates, then each text once.
fn third_party_licences() -> Result<String> {
    let tree = "tree --locked --package sluicebox --edges normal,build --prefix none";
    let tree = output(cargo().args(tree.split(' ')))?;
    let used = BTreeSet::from_iter(tree.lines().filter_map(|line| line.split(" (").next()));
    let (mut notice, mut users) = (String::new(), BTreeMap::<String, BTreeSet<String>>::new());
    for package in packages(&["--filter-platform", "host-tuple"])? {
        let name = format!("{} v{}", text(&package["name"])?, text(&package["version"])?);
        if used.contains(name.as_str()) && !package["source"].is_null() {
            writeln!(notice, "{name}: {}", package["license"].as_str().unwrap_or("see below"))?;
            let folder = Path::new(text(&package["manifest_path"])?).with_file_name("");
            for licence in licences_in(&folder, LICENCE_DEPTH)? {
                users.entry(licence).or_default().insert(name.clone());
            }
        }
    }
    ensure!(!users.is_empty(), "no dependency's licence was found");
    for (licence, users) in users {
        write!(notice, "\n======== {}\n\n{licence}\n", Vec::from_iter(users).join(", "))?;
    }
    Ok(notice)
}

fn licences_in(folder: &Path, depth: usize) -> Result<Vec<String>> {
    let mut licences = Vec::new();
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let (path, name) = (entry.path(), entry.file_name().to_string_lossy().into_owned());
        if path.is_dir() && depth > 0 {
            licences.extend(licences_in(&path, depth - 1)?);
        } else if path.is_file() && is_licence(&name) {
            licences.push(String::from_utf8_lossy(&fs::read(path)?).trim().to_owned());
        }
    }
    Ok(licences)
}

fn is_licence(file_name: &str) -> bool {
    let name = file_name.to_uppercase();
    ["LICENSE", "LICENCE", "COPYING", "NOTICE"].iter().any(|it| name.starts_with(it))
}

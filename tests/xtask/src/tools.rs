//! Finds Java, Maven, MinIO, Node.js and their packages, and installs those that the machine lacks.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, io};

use anyhow::{Context, Result};

use crate::process::run;
use crate::{cache_dir, python};

const OLDEST_JAVA: u32 = 17;

fn conda_prefix() -> PathBuf {
    cache_dir().join("conda")
}

fn installed_jdk() -> PathBuf {
    conda_prefix().join("lib/jvm")
}

/// `PATH` and `JAVA_HOME`, set so that the installed tools come ahead of the machine's own.
pub fn environment() -> Vec<(&'static str, OsString)> {
    let mut path = conda_prefix().join("bin").into_os_string();
    path.push(":");
    path.push(env::var_os("PATH").unwrap_or_default());
    let jdk = installed_jdk();
    let java_home = jdk.exists().then(|| ("JAVA_HOME", jdk.into()));
    [("PATH", path)].into_iter().chain(java_home).collect()
}

/// A command that runs in [`environment`].
pub fn command(program: &str) -> Command {
    let mut command = Command::new(program);
    command.envs(environment());
    command
}

/// What `program --version` prints, if there is such a program.
pub(crate) fn version(program: &str) -> Option<String> {
    let output = command(program).arg("--version").output().ok()?;
    let text = String::from_utf8_lossy(&output.stdout).into_owned();
    output.status.success().then_some(text)
}

fn jdk_major_version() -> Option<u32> {
    version("javac")?.split([' ', '.', '\n']).nth(1)?.parse().ok()
}

/// Installs from conda-forge whichever of a JDK, Maven, Node.js and MinIO is missing.
pub fn install_missing() -> Result<()> {
    let wanted = [
        ("openjdk=21", jdk_major_version() >= Some(OLDEST_JAVA)),
        ("maven", version("mvn").is_some()),
        ("nodejs=22", version("npm").is_some()),
        ("minio-server", version("minio").is_some()),
    ];
    let missing = wanted.iter().filter(|(_, present)| !present);
    let packages: Vec<&str> = missing.map(|(package, _)| *package).collect();
    if packages.is_empty() {
        return Ok(());
    }
    eprintln!("installing {} from conda-forge", packages.join(", "));
    if conda_prefix().exists() {
        // What it holds would hide the packages that a new prefix needs too.
        fs::remove_dir_all(conda_prefix())?;
        return install_missing();
    }
    let mut installer = conda_installer()?;
    run(installer.arg(conda_prefix()).args(packages).stdout(io::stderr()))?;
    share_certificates_with_jdk()
}

/// The folder that holds the programs of these conda-forge packages. The first call installs them.
pub(crate) fn programs(packages: &[&str]) -> Result<PathBuf> {
    programs_in(&cache_dir(), packages)
}

/// The same, with another cache.
pub(crate) fn programs_in(cache: &Path, packages: &[&str]) -> Result<PathBuf> {
    let prefix = cache.join("programs").join(packages.join("+").replace('=', ""));
    // A prefix cannot be renamed into place, so a file says that it is whole.
    let whole = prefix.join("whole");
    if !whole.exists() {
        eprintln!("installing {} from conda-forge", packages.join(", "));
        if prefix.exists() {
            fs::remove_dir_all(&prefix)?;
        }
        run(conda_installer()?.arg(&prefix).args(packages).stdout(io::stderr()))?;
        fs::write(whole, "")?;
    }
    Ok(prefix.join("bin"))
}

/// conda-forge's JDK ignores `SSL_CERT_FILE`, so Maven would reject a company's own mirror.
fn share_certificates_with_jdk() -> Result<()> {
    match env::var_os("SSL_CERT_FILE") {
        Some(bundle) if installed_jdk().exists() => {
            let program = crate::workspace().join("tests/xtask/src/TrustBundle.java");
            run(Command::new(installed_jdk().join("bin/java")).arg(program).arg(bundle))
        }
        _ => Ok(()),
    }
}

/// A command that takes a prefix and then the packages to install there.
fn conda_installer() -> Result<Command> {
    if version("micromamba").is_some() {
        let mut micromamba = Command::new("micromamba");
        micromamba.args(["create", "--yes", "--quiet", "--override-channels"]);
        micromamba.args(["--channel", "conda-forge", "--prefix"]);
        return Ok(micromamba);
    }
    let mut python = python::with(&[python::RATTLER])
        .context("installing from conda-forge needs micromamba, or Python")?;
    python.args(["-c", include_str!("conda_install.py")]);
    Ok(python)
}

/// A `node` command that finds this npm package (`name@version`). The first call downloads it.
pub(crate) fn node(package: &str) -> Result<Command> {
    let prefix = cache_dir().join("npm").join(package);
    if !prefix.exists() {
        eprintln!("downloading {package} with npm");
        let partial = prefix.with_added_extension("partial");
        fs::create_dir_all(&partial)?;
        let flags = ["--ignore-scripts", "--no-audit", "--no-fund", "--no-update-notifier", "--prefix"];
        run(command("npm").args(["install", package]).args(flags).arg(&partial).stdout(io::stderr()))?;
        fs::rename(partial, &prefix)?;
    }
    let mut node = command("node");
    node.env("NODE_PATH", prefix.join("node_modules"));
    Ok(node)
}

/// A `java` command whose class path holds these Maven artifacts (`group:name:version`) and
/// their dependencies. The first call downloads them.
pub fn java(artifacts: &[&str]) -> Result<Command> {
    let jars = cache_dir().join("jars").join(artifacts.join("+").replace(':', "-"));
    if !jars.exists() {
        download(artifacts, &jars)?;
    }
    let mut java = command("java");
    java.arg("-cp").arg(jars.join("*"));
    Ok(java)
}

fn download(artifacts: &[&str], jars: &Path) -> Result<()> {
    eprintln!("downloading {} with Maven", artifacts.join(", "));
    let project = jars.with_added_extension("partial");
    fs::create_dir_all(&project)?;
    let dependencies: String = artifacts
        .iter()
        .map(|artifact| format!("<dependency>{}</dependency>", coordinates(artifact)))
        .collect();
    let pom = format!(
        "<project><modelVersion>4.0.0</modelVersion>{}\
         <dependencies>{dependencies}</dependencies></project>",
        coordinates("sluicebox:services:0")
    );
    fs::write(project.join("pom.xml"), pom)?;
    run(command("mvn")
        .args(["--quiet", "--batch-mode", "dependency:copy-dependencies"])
        .current_dir(&project)
        .stdout(io::stderr()))?;
    // Renamed last, so that an interrupted download is not taken for a whole one.
    fs::rename(project.join("target/dependency"), jars)?;
    Ok(fs::remove_dir_all(project)?)
}

fn coordinates(artifact: &str) -> String {
    let tags = ["groupId", "artifactId", "version"].into_iter();
    tags.zip(artifact.split(':')).map(|(tag, value)| format!("<{tag}>{value}</{tag}>")).collect()
}

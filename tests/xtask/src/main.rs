//! `cargo xtask`: the project's commands.

mod fuzz;

use std::process::Command;

use anyhow::{Result, bail};
use xtask::process::run;
use xtask::services::{self, Service};
use xtask::{debian, deploy, dist, python, target_dir, tools, workspace};

const USAGE: &str = "usage: cargo xtask COMMAND

  demo [ARGS]     run the main job on embedded services
  test [ARGS]     run the tests against real services; ARGS go to `cargo test`
  bench [ARGS]    run the benchmarks against real services
  chart           draw docs/performance.svg from the tables in docs/performance.md
  soak [ARGS]     run both directions under random faults, for --minutes N (30)
  fuzz [TARGET] [--seconds N]
                  fuzz one parser, or each in turn, for N seconds (60)
  fuzz TARGET FILE
                  run one target on a saved input
  lint-python     check the Python files with ruff and mypy
  lint-deploy     check the files in deploy/, each with its own linter
  lint-licences   check the licences of the product's dependencies
  dist            build the release tarball in target/dist
  package [ARGS]  package the published crates; ARGS go to `cargo package`
  check-release   package and build each crate, then install the last commit
                  with `cargo install` and run the main job with it
  services up     start the test servers, and print their environment
  services down   stop them and delete their data";

fn main() -> Result<()> {
    let args: Vec<String> = std::env::args().skip(1).collect();
    let args: Vec<&str> = args.iter().map(String::as_str).collect();
    match args.as_slice() {
        ["services", "up"] => {
            for (name, value) in services::up()? {
                println!("export {name}={value}");
            }
            Ok(())
        }
        ["services", "down"] => services::ALL.iter().try_for_each(Service::stop),
        ["test", args @ ..] => {
            build_release(&["sluicebox"])?;
            python::with_engines()?;
            deploy::install()?;
            debian::browser()?;
            with_services(cargo("test").args(args))
        }
        ["demo", args @ ..] => run(build_driver("demo")?.args(args)),
        ["bench", args @ ..] => {
            build_release(&["engine-cases"])?;
            with_services(build_driver("bench")?.args(args))
        }
        ["chart"] => xtask::chart::write(),
        ["soak", args @ ..] => with_services(build_driver("soak")?.args(args)),
        ["lint-python"] => python::lint(),
        ["lint-deploy"] => deploy::lint(),
        ["lint-licences"] => deploy::lint_licences(),
        ["dist"] => {
            build_release(&["sluicebox"])?;
            let (binary, folder) = (target_dir().join("release/sluicebox"), target_dir().join("dist"));
            println!("{}", dist::tarball(&binary, &folder)?.display());
            Ok(())
        }
        ["package", args @ ..] => dist::package(args),
        ["check-release"] => dist::package(&[]).and_then(|()| check_install()),
        ["fuzz", args @ ..] => fuzz::main(args),
        _ => bail!(USAGE),
    }
}

/// Selecting the whole workspace every time keeps features, and so built dependencies, the same.
fn cargo(subcommand: &str) -> Command {
    let mut cargo = xtask::cargo();
    cargo.args([subcommand, "--workspace"]);
    cargo
}

fn build_release(binaries: &[&str]) -> Result<()> {
    let selection = binaries.iter().flat_map(|name| ["--bin", name]);
    run(cargo("build").arg("--release").args(selection))
}

/// Builds the product and a program that drives it, and gives the command for that program.
fn build_driver(name: &str) -> Result<Command> {
    build_release(&["sluicebox", name])?;
    Ok(Command::new(target_dir().join("release").join(name)))
}

/// Installs the last commit as a user would, and runs the packaging tests on that binary.
fn check_install() -> Result<()> {
    let root = target_dir().join("installed");
    let url = format!("file://{}", workspace().display());
    let mut install = xtask::cargo();
    install.args(["install", "--locked", "--force", "--git", &url, "sluicebox"]);
    // Sharing the build folder spares most of a cold build.
    run(install.arg("--root").arg(&root).arg("--target-dir").arg(target_dir()))?;
    let binary = root.join("bin/sluicebox");
    with_services(cargo("test").args(["--test", "e2e", "packaging::"]).env("SLUICEBOX_BIN", binary))
}

/// Runs a command with the services up, then stops those that were not up before.
fn with_services(command: &mut Command) -> Result<()> {
    let down_before: Vec<&Service> = services::ALL.iter().filter(|it| !it.is_up()).collect();
    let outcome =
        services::up().and_then(|addresses| run(command.envs(addresses).envs(tools::environment())));
    let stopped = down_before.into_iter().try_for_each(Service::stop);
    outcome.and(stopped)
}

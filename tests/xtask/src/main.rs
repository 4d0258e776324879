//! `cargo xtask`: the project's commands.

mod fuzz;

use std::process::Command;

use anyhow::{Result, bail};
use xtask::process::run;
use xtask::services::{self, Service};
use xtask::{python, target_dir, tools, workspace};

const USAGE: &str = "usage: cargo xtask COMMAND

  demo [ARGS]     run the main job on embedded services
  test [ARGS]     run the tests against real services; ARGS go to `cargo test`
  bench [ARGS]    run the benchmarks against real services
  fuzz [TARGET] [--seconds N]
                  fuzz one parser, or each in turn, for N seconds (60)
  fuzz TARGET FILE
                  run one target on a saved input
  lint-python     check the Python files with ruff and mypy
  services up     start Kafka, S3 and SQS, and print their environment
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
            with_services(cargo("test").args(args))
        }
        ["demo", args @ ..] => run(build_driver("demo")?.args(args)),
        ["bench", args @ ..] => {
            build_release(&["engine-cases"])?;
            with_services(build_driver("bench")?.args(args))
        }
        ["lint-python"] => python::lint(),
        ["fuzz", args @ ..] => fuzz::main(args),
        _ => bail!(USAGE),
    }
}

/// Selecting the whole workspace every time keeps features, and so built dependencies, the same.
fn cargo(subcommand: &str) -> Command {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args([subcommand, "--workspace"]);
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

fn build_release(binaries: &[&str]) -> Result<()> {
    let selection = binaries.iter().flat_map(|name| ["--bin", name]);
    run(cargo("build").arg("--release").args(selection))
}

/// Builds the product and a program that drives it, and gives the command for that program.
fn build_driver(name: &str) -> Result<Command> {
    build_release(&["sluicebox", name])?;
    Ok(Command::new(target_dir().join("release").join(name)))
}

/// Runs a command with the services up, then stops those that were not up before.
fn with_services(command: &mut Command) -> Result<()> {
    let down_before: Vec<&Service> = services::ALL.iter().filter(|it| !it.is_up()).collect();
    let outcome =
        services::up().and_then(|addresses| run(command.envs(addresses).envs(tools::environment())));
    let stopped = down_before.into_iter().try_for_each(Service::stop);
    outcome.and(stopped)
}

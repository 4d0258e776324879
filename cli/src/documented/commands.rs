//! The commands in code blocks, in prose, in `--help` and in the files that deploy a worker.

use clap::error::ErrorKind;
use sluicebox_graphs::JobConfig;

use super::{Excerpt, excerpts, expect_none, files, fill_in};
use crate::arguments::{self, Command};

const OPERATORS: &[&str] = &["|", ">", ">>", "2>", "<", "&", "&&", "||", ";"];
/// What prose writes for a value.
const PLACEHOLDERS: &[(&str, &str)] = &[
    ("FROM", "s3://bucket/prefix"),
    ("TO", "kafka://host:9092/topic"),
    ("SHELL", "bash"),
    ("host:port", "host:9092"),
];

/// The words of each call of the program in a shell script.
fn calls(script: &str) -> Vec<Vec<String>> {
    let script = fill_in(&script.replace("\\\n", " "));
    let lines = script.lines().filter(|line| line.contains("sluicebox"));
    let lines =
        Vec::from_iter(lines.map(|line| shlex::split(line).unwrap_or_else(|| panic!("bad quotes: {line}"))));
    let commands = lines.iter().flat_map(|words| words.split(|word| OPERATORS.contains(&word.as_str())));
    let call = |words: &[String]| {
        let (before, call) = words.split_at(words.iter().position(|word| word == "sluicebox")?);
        let runs_it =
            before.iter().all(|word| word.contains('=')) || before.iter().any(|word| word == "exec");
        runs_it.then(|| call.to_vec())
    };
    commands.filter_map(call).collect()
}

/// Prose may name a command and leave its arguments out.
fn check(words: &[String], is_whole: bool) -> Result<(), String> {
    use ErrorKind::{DisplayHelpOnMissingArgumentOrSubcommand, MissingRequiredArgument, MissingSubcommand};
    let job = match arguments::read(words) {
        Ok((Command::Cp { from, to, .. }, options)) => JobConfig::copy(&from, &to, &options),
        Ok((Command::Cat { from, envelope, .. }, options)) => JobConfig::print(&from, envelope, &options),
        Ok(_) => return Ok(()),
        Err(error) => match error.kind() {
            ErrorKind::DisplayHelp | ErrorKind::DisplayVersion => return Ok(()),
            DisplayHelpOnMissingArgumentOrSubcommand | MissingRequiredArgument | MissingSubcommand
                if !is_whole =>
            {
                return Ok(());
            }
            _ => return Err(error.to_string()),
        },
    };
    job.map(drop).map_err(|error| error.to_string())
}

/// Each script comes with its place. There have to be `least` calls, so that finding none is no pass.
#[track_caller]
fn expect_valid(scripts: impl IntoIterator<Item = (String, String)>, is_whole: bool, least: usize) {
    let (mut found, mut faults) = (0, Vec::new());
    for (place, script) in scripts {
        for words in calls(&script) {
            found += 1;
            faults.extend(
                check(&words, is_whole).err().map(|why| format!("{place}: {}\n{why}", words.join(" "))),
            );
        }
    }
    expect_none(&faults);
    assert!(found >= least, "only {found} commands were found");
}

#[test]
fn those_in_code_blocks_are_valid() {
    let script = |Excerpt { place, language, text }| match language?.as_str() {
        "sh" | "bash" => Some((place, text)),
        _ => Some((place, Vec::from_iter(text.lines().filter_map(|it| it.strip_prefix("$ "))).join("\n"))),
    };
    expect_valid(excerpts().into_iter().filter_map(script), true, 20);
}

#[test]
fn those_in_prose_are_valid() {
    let script = |Excerpt { place, text, .. }| {
        let spans = text.split('`').skip(1).step_by(2).filter(|span| span.starts_with("sluicebox "));
        let word =
            |word: &str| PLACEHOLDERS.iter().fold(word.to_owned(), |word, (name, it)| word.replace(name, it));
        let words = |span: &str| Vec::from_iter(span.split_whitespace().map(word)).join(" ");
        (place, Vec::from_iter(spans.map(words)).join("\n"))
    };
    expect_valid(excerpts().into_iter().filter(|it| it.language.is_none()).map(script), false, 20);
}

#[test]
fn those_in_the_help_are_valid() {
    let program = arguments::command();
    let examples = |command: &clap::Command| {
        let help = command.get_after_help()?.to_string();
        let examples = Vec::from_iter(help.lines().filter(|line| line.starts_with("  "))).join("\n");
        Some((format!("{} --help", command.get_name()), examples))
    };
    expect_valid(program.get_subcommands().filter_map(examples), true, 20);
}

#[test]
fn those_that_start_a_container_are_valid() {
    let script = |line: &str| {
        let (key, list) = line.trim().split_once(' ')?;
        let words: Vec<String> = serde_json::from_str(list).ok()?;
        match key {
            "CMD" => Some(format!("sluicebox {}", words.join(" "))),
            _ => (key == "Command:").then(|| words.join(" ")),
        }
    };
    let scripts = files().into_iter().map(|(path, text)| {
        (path.display().to_string(), Vec::from_iter(text.lines().filter_map(script)).join("\n"))
    });
    expect_valid(scripts, true, 2);
}

#[test]
fn a_wrong_command_is_noticed() {
    for wrong in ["cat a --fromat csv", "cat a --set source.fromat=csv", "cp a b", "rnu a", "run"] {
        let script = format!("true && LEVEL=1 sluicebox \\\n {wrong} | head # sluicebox run a");
        assert!(matches!(&calls(&script)[..], [words] if check(words, true).is_err()), "{wrong}");
    }
}

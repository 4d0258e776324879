//! Every command and pipeline file that the documentation shows is valid. They name real hosts, so they are
//! checked as far as the program goes before it connects, and never run.

mod commands;
mod pipelines;

use std::fs;
use std::path::{Path, PathBuf};

fn root() -> &'static Path {
    Path::new(concat!(env!("CARGO_MANIFEST_DIR"), "/.."))
}

/// The README and all text under `docs/` and `deploy/`, each with its path from the root.
fn files() -> Vec<(PathBuf, String)> {
    let entries =
        ["README.md", "docs", "deploy"].into_iter().flat_map(|it| walkdir::WalkDir::new(root().join(it)));
    let read =
        |path: &Path| Some((path.strip_prefix(root()).unwrap().to_owned(), fs::read_to_string(path).ok()?));
    entries.filter_map(|entry| read(entry.unwrap().path())).collect()
}

/// A stretch of a page.
struct Excerpt {
    /// The page, and the line on which it starts.
    place: String,
    /// What its fence says it is. Absent for prose.
    language: Option<String>,
    text: String,
}

fn excerpts() -> Vec<Excerpt> {
    let mut excerpts = Vec::new();
    for (path, page) in files().into_iter().filter(|(path, _)| path.extension().is_some_and(|it| it == "md"))
    {
        let mut line = 1;
        for (index, part) in page.split("```").enumerate() {
            let fenced = part.split_once('\n').filter(|_| index % 2 == 1);
            excerpts.push(Excerpt {
                place: format!("{}:{line}", path.display()),
                language: fenced.map(|(language, _)| language.to_owned()),
                text: fenced.map_or(part, |(_, text)| text).to_owned(),
            });
            line += part.matches('\n').count();
        }
    }
    excerpts
}

/// Puts a likely value in the place of each `${...}`.
fn fill_in(text: &str) -> String {
    let Some((before, (name, after))) =
        text.split_once("${").and_then(|(a, b)| Some((a, b.split_once('}')?)))
    else {
        return text.to_owned();
    };
    let samples = [
        ("PASSWORD", "sample"),
        ("BROKERS", "localhost:9092"),
        ("QUEUE", "https://sqs.eu-west-1.amazonaws.com/123456789012/drops"),
        ("DATABASE", "postgres://localhost/shop"),
        ("POSTGRES", "postgres://localhost/shop"),
    ];
    let sample = samples.iter().find(|(word, _)| name.contains(word)).map_or("sample", |(_, value)| value);
    format!("{before}{}{}", name.split_once(":-").map_or(sample, |(_, default)| default), fill_in(after))
}

#[track_caller]
fn expect_none(faults: &[String]) {
    assert!(faults.is_empty(), "{}", faults.join("\n\n"));
}

//! A mistake in the pipeline file: its line, and its fix.

use std::fmt::{self, Display};
use std::ops::Range;

use super::values::At;

/// A line that has one of these may hold a secret, and is not shown.
const SENSITIVE: &[&str] = &[
    "pass",
    "pwd",
    "secret",
    "api_key",
    "credential",
    "token",
    "sasl",
    "ssl.key",
    "private key",
    "auth",
    "tls",
    "username",
    "access_key",
    "external",
    "@",
    "postgres://",
    "postgresql://",
];
/// The ends of the headings of tables that hold secrets.
const SENSITIVE_TABLES: &[&str] = &[".auth]", ".tls]", ".aws]", "schema_registry]"];

/// What is wrong with a pipeline file or a job's arguments. It displays with the line or flag at fault.
#[derive(Debug)]
pub struct ConfigError {
    message: String,
    place: Option<Place>,
}

#[derive(Debug)]
struct Place {
    line: usize,
    column: usize,
    /// The line, and how many characters of it to mark.
    excerpt: Option<(String, usize)>,
}

impl ConfigError {
    pub(crate) fn message(&self) -> &str {
        &self.message
    }

    /// From 1.
    pub(crate) fn line(&self) -> Option<usize> {
        self.place.as_ref().map(|place| place.line)
    }
}

impl Display for ConfigError {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some(Place { line, column, excerpt }) = &self.place else {
            return formatter.write_str(&self.message);
        };
        write!(formatter, "line {line}, column {column}: {}", self.message)?;
        let Some((text, width)) = excerpt else { return Ok(()) };
        write!(formatter, "\n{line:>5} | {text}\n      | {}{}", " ".repeat(column - 1), "^".repeat(*width))
    }
}

impl std::error::Error for ConfigError {}

/// A mistake whose place is known only as a range of bytes.
pub(super) struct Problem {
    message: String,
    span: Option<Range<usize>>,
}

impl Problem {
    pub(super) fn at<T>(value: &At<T>, message: impl Display) -> Self {
        Self::in_span(value.span(), message)
    }

    pub(super) fn in_span(span: Range<usize>, message: impl Display) -> Self {
        Self { message: message.to_string(), span: Some(span) }
    }

    pub(super) fn whole(message: impl Display) -> Self {
        Self { message: message.to_string(), span: None }
    }

    /// For a `text` that was made from arguments: `argument` names the one on a line, from 0.
    pub(super) fn blame<'a>(self, text: &str, argument: impl Fn(usize) -> Option<&'a str>) -> ConfigError {
        let line = self.span.and_then(|span| Some(text.get(..span.start)?.matches('\n').count()));
        let prefix = line.and_then(argument).map(|name| format!("{name}: ")).unwrap_or_default();
        ConfigError { message: prefix + &self.message, place: None }
    }

    pub(super) fn locate(self, text: &str) -> ConfigError {
        let place = self.span.and_then(|span| {
            let before = text.get(..span.start)?;
            let start = before.rfind('\n').map_or(0, |newline| newline + 1);
            // Nothing tells whether the value of an unknown key is a secret.
            let end = if self.message.starts_with("unknown key") { span.end } else { text.len() };
            let source = text.get(start..end)?.lines().next().unwrap_or_default();
            let marked = text.get(span)?.lines().next().unwrap_or_default().chars().count().max(1);
            let sensitive = SENSITIVE.iter().any(|word| source.to_lowercase().contains(word))
                || continues_a_secret(&before[..start]);
            Some(Place {
                line: before.matches('\n').count() + 1,
                column: before[start..].chars().count() + 1,
                excerpt: (!sensitive).then(|| (source.replace('\t', " "), marked)),
            })
        });
        ConfigError { message: self.message, place }
    }
}

/// Whether the line after `above` may lie in a string of several lines, or in a table of credentials.
fn continues_a_secret(above: &str) -> bool {
    let in_string = ["\"\"\"", "'''"].iter().any(|quotes| above.matches(quotes).count() % 2 == 1);
    let in_pem = above.matches("-----BEGIN").count() > above.matches("-----END").count();
    let table =
        above.lines().rev().map(str::trim_start).find(|line| line.starts_with('[')).unwrap_or_default();
    in_string || in_pem || SENSITIVE_TABLES.iter().any(|end| table.contains(end))
}

impl From<toml::de::Error> for Problem {
    fn from(error: toml::de::Error) -> Self {
        Self { message: reword(error.message().trim()), span: error.span() }
    }
}

/// Puts serde's messages in the file's terms, with the nearest valid name.
fn reword(message: &str) -> String {
    if let Some(key) = message.strip_prefix("missing field ") {
        return format!("{key} is missing here; add it");
    }
    // The value may be a secret.
    for (serde, ours) in [("string", "a string"), ("integer", "a number"), ("floating point", "a number")] {
        let rest = message.strip_prefix("invalid type: ").and_then(|rest| rest.strip_prefix(serde));
        if let Some((_, expected)) = rest.and_then(|rest| rest.rsplit_once(", expected ")) {
            return format!("expected {expected}, not {ours}");
        }
    }
    let unknown = |serde, ours| Some((ours, message.strip_prefix(serde)?.split_once("`, expected ")?));
    let Some((kind, (name, valid))) =
        unknown("unknown field `", "key").or_else(|| unknown("unknown variant `", "value"))
    else {
        return message.to_owned();
    };
    let likeness = |valid| (strsim::jaro_winkler(&name.to_lowercase(), valid), valid);
    let nearest = valid.split('`').skip(1).step_by(2).map(likeness).max_by(|a, b| a.0.total_cmp(&b.0));
    // Such as `auth = "user:password"`.
    let is_word = name.chars().all(|character| character.is_alphanumeric() || "-_. ".contains(character));
    let shown = if is_word { format!(" `{name}`") } else { String::new() };
    match nearest.filter(|(likeness, _)| *likeness > 0.7) {
        Some((_, nearest)) => format!("unknown {kind}{shown}; did you mean `{nearest}`?"),
        None => format!("unknown {kind}{shown}; expected {valid}"),
    }
}

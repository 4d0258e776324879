//! Connect's `${provider:path:key}`, and the `${NAME}` of TOML that each becomes.

use std::collections::BTreeMap;
use std::env;
use std::ops::Range;
use std::path::Path;

use super::files::{properties, read_settings};
use crate::config::read_value;

/// A value with more of them keeps the rest as text.
const MOST_REFERENCES: usize = 256;
/// A key that has one of these holds a secret.
const SECRET: &[&str] = &[
    "password",
    "secret",
    "access.key",
    "access_key",
    "external_id",
    "jaas",
    "token",
    "user.info",
    "oauthbearer.config",
    "key.pem",
];

pub(super) type Lookup<'a> = &'a dyn Fn(&str) -> Option<String>;

/// The value of `${name}`: an environment variable, `file:PATH` for a file's text, or
/// `properties:PATH:KEY` for one key of a properties file.
pub fn look_up(name: &str) -> Option<String> {
    match Vec::from_iter(name.splitn(3, ':'))[..] {
        ["properties", path, key] => {
            let entries = properties(&read_settings(Path::new(path)).ok()?, false).ok()?;
            entries.into_iter().rfind(|entry| entry.place.key == key).map(|entry| entry.value)
        }
        ["file", path] => read_value(path).ok(),
        _ => env::var(name).ok(),
    }
}

/// Why [`look_up`] has nothing for `name`.
pub(crate) fn not_found(name: &str) -> String {
    match Vec::from_iter(name.splitn(3, ':'))[..] {
        ["properties", path, key] => format!("`{key}` is not set in {path}, or that file cannot be read"),
        ["file", path] => format!("{path} cannot be read"),
        _ => format!("the environment variable `{name}` is not set"),
    }
}

/// Where a value holds what a reference stood for.
pub(super) struct Reference {
    pub(super) span: Range<usize>,
    /// As the file has it.
    pub(super) written: String,
    /// What goes between `${` and `}` in TOML.
    pub(super) name: String,
    /// Why it has no value. The span then holds a word that is made from the name.
    pub(super) missing: Option<String>,
}

/// A value with its references filled in.
#[derive(Default)]
pub(super) struct Resolved {
    pub(super) value: String,
    pub(super) references: Vec<Reference>,
    /// Whether something that looks like a reference names no provider, and stays as text.
    pub(super) has_stray: bool,
}

/// The providers that a file may name, and where their values come from.
pub(super) struct Providers<'a> {
    /// The class of each that `config.providers` declares.
    pub(super) classes: BTreeMap<String, String>,
    pub(super) lookup: Lookup<'a>,
}

impl Providers<'_> {
    pub(super) fn resolve(&self, key: &str, mut written: &str) -> Resolved {
        let (mut resolved, is_secret) = (Resolved::default(), is_secret(key));
        while let Some(end) = written.find('}').filter(|_| resolved.references.len() < MOST_REFERENCES) {
            let (text, rest) = written.split_at(end + 1);
            let (before, candidate) = text.split_at(text.rfind("${").unwrap_or(text.len()));
            resolved.value += before;
            written = rest;
            let parts = candidate.get(2..candidate.len().saturating_sub(1)).and_then(|it| it.split_once(':'));
            let Some((name, why)) = parts.and_then(|(provider, rest)| self.name(provider, rest, is_secret))
            else {
                resolved.has_stray |= parts.is_some();
                resolved.value += candidate;
                continue;
            };
            let (value, start) = ((self.lookup)(&name), resolved.value.len());
            let missing = value.is_none().then_some(why);
            resolved.value += &value.unwrap_or_else(|| format!("UNSET_{}", variable_name(&name)));
            let span = start..resolved.value.len();
            resolved.references.push(Reference { span, written: candidate.into(), name, missing });
        }
        resolved.value += written;
        resolved
    }

    /// What to look up, and what to say if that is in vain. Nothing if Connect would leave it as text,
    /// but a secret's provider may be declared in a worker's file that was not given.
    fn name(&self, provider: &str, rest: &str, is_secret: bool) -> Option<(String, String)> {
        let class = self.classes.get(provider).map(|class| class.rsplit('.').next().unwrap_or(class));
        let is_word = |text: &str| !text.is_empty() && !text.contains(':');
        let name = match (class.unwrap_or(provider), rest.split_once(':').unwrap_or(("", rest))) {
            ("env" | "EnvVarConfigProvider", ("", key)) if is_word(key) => key.to_owned(),
            ("file" | "FileConfigProvider", (path, key)) if is_word(path) => {
                format!("properties:{path}:{key}")
            }
            ("directory" | "DirectoryConfigProvider", (path, file)) if is_word(path) && is_word(file) => {
                format!("file:{path}/{file}")
            }
            _ if class.is_none() && !is_secret => return None,
            _ => String::new(),
        };
        // In TOML, `:-` starts a default.
        if name.is_empty() || name.contains(":-") {
            let name = variable_name(&format!("{provider}_{rest}"));
            let why = format!(
                "only `env`, `file` and `directory` references are followed, and `{provider}` is not one; \
                 put its value in the environment variable `{name}`"
            );
            return Some((name, why));
        }
        let why = not_found(&name);
        Some((name, why))
    }
}

pub(super) fn is_secret(key: &str) -> bool {
    SECRET.iter().any(|word| key.contains(word))
}

pub(super) fn variable_name(text: &str) -> String {
    let words = text.split(|character: char| !character.is_ascii_alphanumeric()).filter(|it| !it.is_empty());
    Vec::from_iter(words).join("_").to_ascii_uppercase()
}

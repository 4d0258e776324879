//! Arguments written out as a pipeline file, so that they are read as one is.

use serde::de::DeserializeOwned;
use toml::Value;
use toml::de::{DeTable, DeValue, Deserializer};

use super::error::Problem;
use super::{ConfigError, Kind, OptionInfo, catalogue, prepare};

/// One option of a bounded job.
#[derive(Clone, Debug)]
pub struct Argument {
    /// What to call it in an error, such as `--format`.
    pub label: String,
    /// Its name, such as `source.format` or `kafka.properties.linger.ms`. One without a table is looked
    /// for at the top level, then in the pipeline, its source and its sink.
    pub name: String,
    /// Its value, as typed. A list's items are separated by commas, or come in several arguments.
    pub value: String,
}

/// Reads `arguments` as the pipeline `job`, whose source and sink are of these `types`, and checks it.
pub(super) fn read<File: DeserializeOwned, T>(
    arguments: &[Argument],
    types: [&str; 2],
    check: impl FnOnce(File) -> Result<T, Problem>,
) -> Result<T, ConfigError> {
    let lines = lines(arguments, types)?;
    let mut text =
        String::from_iter(lines.iter().map(|line| format!("{} = {}\n", line.key, one_line(&line.value))));
    for end in ["source", "sink"].map(|end| format!("pipelines.job.\"{end}\"")) {
        if !lines.iter().any(|line| line.key.starts_with(&end)) {
            text += &format!("{end} = {{}}\n");
        }
    }
    let parse = || {
        let mut table = DeTable::parse(&text)?;
        fill_in_secrets(table.get_mut())?;
        check(File::deserialize(Deserializer::from(table))?)
    };
    parse().map_err(|problem: Problem| problem.blame(&text, |line| Some(&lines.get(line)?.label)))
}

/// So that no secret need stand in a command line, which other users can read. Any other `${` is text.
fn fill_in_secrets(table: &mut DeTable<'_>) -> Result<(), Problem> {
    table.iter_mut().try_for_each(|(name, value)| match (&**name.get_ref(), value.get_mut()) {
        ("kafka" | "schema_registry" | "auth" | "tls" | "properties" | "aws", _) => {
            prepare::substitute_in(value, &|name| std::env::var(name).ok())
        }
        ("pipelines" | "job" | "source" | "sink", DeValue::Table(inner)) => fill_in_secrets(inner),
        _ => Ok(()),
    })
}

/// One line of the file.
struct Line {
    label: String,
    key: String,
    value: Value,
}

/// `types` are those of the source and the sink. A later argument replaces an earlier one, or adds to its list.
fn lines(arguments: &[Argument], types: [&str; 2]) -> Result<Vec<Line>, ConfigError> {
    let (catalogue, mut lines) = (catalogue(), Vec::<Line>::new());
    for Argument { label, name, value } in arguments {
        let name = &long_form(name, value);
        let (path, kind) = find_option(name, &catalogue, types);
        if kind.is_none()
            && catalogue.iter().any(|option| option.name == path[0] && option.kind != Kind::Table)
        {
            return Err(Problem::whole(format!("{label} does not apply to this FROM and TO")).locate(""));
        }
        let quoted = Vec::from_iter(path.iter().map(|name| one_line(&name.as_str().into())));
        let at_top = catalogue.iter().any(|option| option.table.is_empty() && option.name == path[0]);
        let key = format!("{}{}", if at_top { "" } else { "pipelines.job." }, quoted.join("."));
        match (lines.iter_mut().find(|line| line.key == key), typed(value, kind)) {
            (Some(Line { value: Value::Array(items), .. }), Value::Array(more)) => items.extend(more),
            (Some(line), value) => line.value = value,
            (None, value) => lines.push(Line { label: label.clone(), key, value }),
        }
    }
    Ok(lines)
}

/// `kafka.auth=scram` sets the table's `type`, so that further arguments can add to that table.
fn long_form(name: &str, value: &str) -> String {
    match name.rsplit_once('.') {
        Some(("kafka" | "source" | "sink", "auth")) if !value.starts_with('{') => format!("{name}.type"),
        Some(("kafka" | "source" | "sink", "tls")) if !value.starts_with('{') => format!("{name}.enabled"),
        _ => name.to_owned(),
    }
}

/// The tables on the way to an option, then its key; and its kind, if it is known.
fn resolve<'a>(
    name: &str,
    catalogue: &'a [OptionInfo],
    [source, sink]: [&str; 2],
) -> (Vec<String>, Option<&'a Kind>) {
    let mut path =
        Vec::from_iter(name.strip_prefix("pipeline.").unwrap_or(name).split('.').map(str::to_owned));
    let find = |path: &[String]| {
        let (name, tables) = path.split_last()?;
        let tables = match tables {
            [] => vec![String::new(), "pipelines".into()],
            [end, inner @ ..] if end == "source" || end == "sink" => {
                let kind = if end == "source" { source } else { sink };
                vec![[&[format!("pipelines.{end}.{kind}")], inner].concat().join(".")]
            }
            _ => vec![tables.join("."), format!("pipelines.{}", tables.join("."))],
        };
        catalogue
            .iter()
            .find(|option| option.name == *name && tables.contains(&option.table))
            .map(|option| &option.kind)
    };
    // A property's or a header's name may hold dots.
    if let Some(map) = (1..path.len()).find(|&length| find(&path[..length]) == Some(&Kind::Map)) {
        let entry = path.split_off(map).join(".");
        path.push(entry.trim_matches('"').to_owned());
        return (path, Some(&Kind::Text));
    }
    let kind = find(&path);
    (path, kind)
}

/// As [`resolve`], for a name that may lack its table.
pub(crate) fn find_option<'a>(
    name: &str,
    catalogue: &'a [OptionInfo],
    types: [&str; 2],
) -> (Vec<String>, Option<&'a Kind>) {
    let places = ["", "source.", "sink."].map(|table| resolve(&format!("{table}{name}"), catalogue, types));
    places.iter().find(|(_, kind)| kind.is_some()).unwrap_or(&places[0]).clone()
}

pub(crate) fn typed(text: &str, kind: Option<&Kind>) -> Value {
    match (kind, text.parse::<Value>()) {
        (Some(Kind::List), Ok(list @ Value::Array(_))) => list,
        (Some(Kind::List), _) => split_list(text).into(),
        (Some(Kind::Number | Kind::Switch | Kind::Map | Kind::Table), Ok(value)) => value,
        _ => text.into(),
    }
}

/// Splits at the commas that are outside a pattern's braces and a name's quotes.
fn split_list(text: &str) -> Vec<&str> {
    let (mut depth, mut quoted) = (0u32, false);
    let items = text.split(|character| {
        match character {
            '"' | '`' => quoted = !quoted,
            '{' => depth += 1,
            '}' => depth = depth.saturating_sub(1),
            _ => {}
        }
        character == ',' && depth == 0 && !quoted
    });
    items.map(str::trim).collect()
}

/// TOML with no line break, so that an error's line tells its argument.
pub(crate) fn one_line(value: &Value) -> String {
    let joined = |items: Vec<String>| items.join(", ");
    match value {
        // JSON's escapes are TOML's too, but for one character.
        Value::String(text) => serde_json::Value::from(text.as_str()).to_string().replace('\x7f', "\\u007f"),
        Value::Array(items) => format!("[{}]", joined(items.iter().map(one_line).collect())),
        Value::Table(table) => {
            let entry = |(key, value): (&String, _)| {
                format!("{} = {}", one_line(&key.as_str().into()), one_line(value))
            };
            format!("{{{}}}", joined(table.iter().map(entry).collect()))
        }
        other => other.to_string(),
    }
}

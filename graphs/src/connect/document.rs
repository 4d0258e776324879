//! The TOML that a connector file stands for. Each option remembers the setting that it came from.

use toml::Value;

use super::text::{Text, literal};
use crate::config::one_line;

#[derive(Clone, Default)]
pub(super) struct Table {
    options: Vec<(Vec<String>, Value, Text)>,
    /// The items of a sink's `headers`.
    pub(super) headers: Vec<Table>,
}

pub(super) struct Pipeline {
    pub(super) name: String,
    /// What to blame for a table as a whole.
    pub(super) origin: Text,
    pub(super) options: Table,
    pub(super) source: Table,
    pub(super) sink: Table,
}

#[derive(Default)]
pub(super) struct Document {
    pub(super) top: Table,
    pub(super) kafka: Table,
    pub(super) registry: Table,
    pub(super) pipelines: Vec<Pipeline>,
}

/// TOML, and the origin of each of its lines.
#[derive(Default)]
pub(super) struct Rendered {
    pub(super) text: String,
    pub(super) origins: Vec<Option<Text>>,
}

impl Table {
    /// Sets the option at a dotted `path` to a value in which nothing is a reference.
    pub(super) fn set(&mut self, path: &str, value: impl Into<Value>, origin: &Text) {
        self.set_template(path, escaped(value.into()), origin);
    }

    /// Sets it to a setting's own text, references and all.
    pub(super) fn copy(&mut self, path: &str, text: &Text) {
        self.set_template(path, text.template(), text);
    }

    pub(super) fn set_template(&mut self, path: &str, value: impl Into<Value>, origin: &Text) {
        self.put(path.split('.').map(str::to_owned).collect(), value.into(), origin);
    }

    /// Replaces whatever is at, above or below `path`.
    pub(super) fn put(&mut self, path: Vec<String>, value: Value, origin: &Text) {
        self.options.retain(|(other, ..)| !other.starts_with(&path) && !path.starts_with(other));
        if path == ["headers"] {
            self.headers.clear();
        }
        self.options.push((path, value, origin.clone()));
    }

    pub(super) fn get(&self, name: &str) -> Option<&Value> {
        self.options.iter().find(|(path, ..)| *path == [name]).map(|(_, value, _)| value)
    }

    pub(super) fn origin(&self, name: &str) -> Option<&Text> {
        self.options.iter().find(|(path, ..)| *path == [name]).map(|(.., origin)| origin)
    }

    /// Adds the options of `other`.
    pub(super) fn include(&mut self, other: &Self) {
        self.options.extend_from_slice(&other.options);
    }
}

pub(super) fn escaped(value: Value) -> Value {
    match value {
        Value::String(text) => literal(&text).into(),
        Value::Array(items) => Value::Array(items.into_iter().map(escaped).collect()),
        Value::Table(table) => Value::Table(table.into_iter().map(|(key, it)| (key, escaped(it))).collect()),
        other => other,
    }
}

impl Pipeline {
    /// `name` loses what a group's or a topic's name cannot hold.
    pub(super) fn new(name: &str, [source, sink]: [&str; 2], origin: &Text) -> Self {
        let is_legal = |character: char| character.is_ascii_alphanumeric() || "._-".contains(character);
        let words = Vec::from_iter(name.split(|it| !is_legal(it)).filter(|word| !word.is_empty()));
        let typed = |kind: &str| {
            let mut table = Table::default();
            table.set("type", kind, origin);
            table
        };
        Self {
            name: words.join("-").chars().take(150).collect(),
            origin: origin.clone(),
            options: Table::default(),
            source: typed(source),
            sink: typed(sink),
        }
    }
}

impl Document {
    pub(super) fn render(&self) -> Rendered {
        let mut rendered = Rendered::default();
        rendered.options(&self.top);
        rendered.table("[kafka]", &self.kafka, None);
        rendered.table("[schema_registry]", &self.registry, None);
        for Pipeline { name, origin, options, source, sink } in &self.pipelines {
            let path = format!("pipelines.{}", key(name));
            rendered.table(&format!("[{path}]"), options, Some(origin));
            rendered.table(&format!("[{path}.source]"), source, Some(origin));
            rendered.table(&format!("[{path}.sink]"), sink, Some(origin));
            for header in &sink.headers {
                rendered.table(&format!("[[{path}.sink.headers]]"), header, None);
            }
        }
        rendered
    }
}

impl Rendered {
    fn table(&mut self, heading: &str, table: &Table, origin: Option<&Text>) {
        let Some((.., first)) = table.options.first() else { return };
        if !self.text.is_empty() {
            self.line("", None);
        }
        self.line(heading, origin.or(Some(first)));
        self.options(table);
    }

    fn options(&mut self, table: &Table) {
        for (path, value, origin) in &table.options {
            let path = Vec::from_iter(path.iter().map(|name| key(name))).join(".");
            self.line(&format!("{path} = {value}"), Some(origin));
        }
    }

    fn line(&mut self, line: &str, origin: Option<&Text>) {
        self.origins.extend(line.split('\n').map(|_| origin.cloned()));
        self.text.extend([line, "\n"]);
    }
}

fn key(name: &str) -> String {
    let is_bare =
        !name.is_empty() && name.bytes().all(|it| it.is_ascii_alphanumeric() || b"_-".contains(&it));
    if is_bare { name.to_owned() } else { one_line(&name.into()) }
}

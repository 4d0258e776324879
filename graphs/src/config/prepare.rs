//! Changes to the parsed TOML before it is read into options. Every value keeps its place.

use std::fs::File;
use std::io::{self, Read};

use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::error::Problem;
use crate::connect::not_found;

type Lookup<'a> = &'a dyn Fn(&str) -> Option<String>;

const LARGEST_FILE: u64 = 1 << 20;

/// Fills in `${NAME}`, `${file:PATH}` and `${NAME:-default}` in strings. Doing so after parsing keeps a
/// value's quotes and line breaks from being read as TOML.
pub(super) fn substitute(table: &mut DeTable<'_>, variable: Lookup<'_>) -> Result<(), Problem> {
    table.iter_mut().try_for_each(|(_, value)| substitute_in(value, variable))
}

pub(super) fn substitute_in(value: &mut Spanned<DeValue<'_>>, variable: Lookup<'_>) -> Result<(), Problem> {
    match value.get_mut() {
        DeValue::Table(table) => substitute(table, variable),
        DeValue::Array(items) => items.iter_mut().try_for_each(|item| substitute_in(item, variable)),
        DeValue::String(text) => {
            let expanded = expand(text, variable).map(|expanded| *text = expanded.into());
            expanded.map_err(|message| Problem::in_span(value.span(), message))
        }
        _ => Ok(()),
    }
}

fn expand(mut text: &str, variable: Lookup<'_>) -> Result<String, String> {
    let mut expanded = String::new();
    while let Some((before, after)) = text.split_once("${") {
        expanded += before;
        if before.ends_with('$') {
            expanded.push('{');
            text = after;
            continue;
        }
        let (reference, rest) =
            after.split_once('}').ok_or("`${` is not closed; write `$${` for those two characters")?;
        let (name, default) =
            reference.split_once(":-").map_or((reference, None), |(name, default)| (name, Some(default)));
        let value = match name.strip_prefix("file:").map(|path| (path, read_value(path))) {
            None => variable(name),
            Some((_, Err(error))) if error.kind() == io::ErrorKind::NotFound && default.is_some() => None,
            Some((path, read)) => Some(read.map_err(|error| format!("cannot read {path}: {error}"))?),
        };
        let value = value.filter(|value| !value.is_empty() || default.is_none());
        let unset = || format!("{}; set it, or write `${{{name}:-default}}`", not_found(name));
        expanded += value.as_deref().or(default).ok_or_else(unset)?;
        text = rest;
    }
    Ok(expanded + text)
}

/// A file's text, less the line end that editors add.
pub(crate) fn read_value(path: &str) -> io::Result<String> {
    let mut text = String::new();
    if File::open(path)?.take(LARGEST_FILE + 1).read_to_string(&mut text)? as u64 > LARGEST_FILE {
        return Err(io::Error::other("it is larger than 1 MiB"));
    }
    Ok(text.trim_end_matches(['\r', '\n']).to_owned())
}

/// Rewrites `auth = "mtls"` to `auth = { type = "mtls" }`, and `tls = true` to `tls = { enabled = true }`.
pub(super) fn expand_short_forms(file: &mut DeTable<'_>) {
    if let Some(DeValue::Table(kafka)) = file.get_mut("kafka").map(Spanned::get_mut) {
        expand_short_forms_in(kafka);
    }
    let Some(DeValue::Table(pipelines)) = file.get_mut("pipelines").map(Spanned::get_mut) else { return };
    for (_, pipeline) in pipelines.iter_mut() {
        let DeValue::Table(pipeline) = pipeline.get_mut() else { continue };
        for end in ["source", "sink"] {
            if let Some(DeValue::Table(end)) = pipeline.get_mut(end).map(Spanned::get_mut) {
                expand_short_forms_in(end);
            }
        }
    }
}

fn expand_short_forms_in(table: &mut DeTable<'_>) {
    for (name, key) in [("auth", "type"), ("tls", "enabled")] {
        let Some(value) = table.get_mut(name).filter(|value| !value.get_ref().is_table()) else { continue };
        let mut long = DeTable::new();
        long.insert(Spanned::new(value.span(), key.into()), value.clone());
        *value.get_mut() = DeValue::Table(long);
    }
}

/// Rewrites each source and sink from `{ type = "sqs", .. }` to `{ sqs = { .. } }`. serde could read
/// the first form, but would forget where in the file each option is.
pub(super) fn tag_by_type(file: &mut DeTable<'_>) -> Result<(), Problem> {
    let Some(DeValue::Table(pipelines)) = file.get_mut("pipelines").map(Spanned::get_mut) else {
        return Ok(());
    };
    for (_, pipeline) in pipelines.iter_mut() {
        let DeValue::Table(pipeline) = pipeline.get_mut() else { continue };
        for (end, example) in [("source", "sqs"), ("sink", "kafka")] {
            if let Some(options) = pipeline.get_mut(end) {
                let untyped = || {
                    format!("`{end}` needs a table with a type, such as `{{ type = \"{example}\", ... }}`")
                };
                tag(options).ok_or_else(|| Problem::in_span(options.span(), untyped()))?;
            }
        }
    }
    Ok(())
}

fn tag(options: &mut Spanned<DeValue<'_>>) -> Option<()> {
    let span = options.span();
    let DeValue::Table(table) = options.get_mut() else { return None };
    let kind = table.remove("type")?;
    let name = Spanned::new(kind.span(), kind.get_ref().as_str()?.to_owned().into());
    let rest = Spanned::new(span, DeValue::Table(std::mem::take(table)));
    table.insert(name, rest);
    Some(())
}

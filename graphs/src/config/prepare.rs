//! Changes to the parsed TOML before it is read into options. Every value keeps its place.

use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::error::Problem;

type Lookup<'a> = &'a dyn Fn(&str) -> Option<String>;

/// Fills in `${NAME}` and `${NAME:-default}` in strings. Doing so after parsing keeps a variable's
/// quotes and line breaks from being read as TOML.
pub(super) fn substitute(table: &mut DeTable<'_>, variable: Lookup<'_>) -> Result<(), Problem> {
    table.iter_mut().try_for_each(|(_, value)| substitute_in(value, variable))
}

fn substitute_in(value: &mut Spanned<DeValue<'_>>, variable: Lookup<'_>) -> Result<(), Problem> {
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
        let value = variable(name).filter(|value| !value.is_empty() || default.is_none());
        let unset = || {
            format!("the environment variable `{name}` is not set; set it, or write `${{{name}:-default}}`")
        };
        expanded += value.as_deref().or(default).ok_or_else(unset)?;
        text = rest;
    }
    Ok(expanded + text)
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

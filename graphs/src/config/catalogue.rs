//! The options as data, taken from their structs: for the JSON Schema, the reference page and flags.

use schemars::generate::SchemaSettings;
use serde_json::Value;

use super::options::File;

/// What an option's value looks like.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Kind {
    /// Any string.
    Text,
    /// Such as `64MiB`.
    Size,
    /// Such as `30s`.
    Duration,
    /// A whole number.
    Number,
    /// True or false.
    Switch,
    /// One of these strings.
    Choice(Vec<String>),
    /// Strings.
    List,
    /// Strings under names of the user's choice.
    Map,
    /// One table, or several, whose options the catalogue lists too.
    Table,
}

/// One option of the pipeline file.
#[derive(Clone, Debug)]
pub struct OptionInfo {
    /// The table that holds it, such as `kafka` or `pipelines.source.sqs`. Empty at the top level.
    pub table: String,
    /// Its key there.
    pub name: String,
    /// What its value looks like.
    pub kind: Kind,
    /// Whether it has to be set.
    pub required: bool,
    /// What it does, and its default, in Markdown.
    pub help: String,
}

/// The JSON Schema of a pipeline file, for editors.
pub fn json_schema() -> Value {
    let settings = SchemaSettings::draft07().with(|settings| settings.inline_subschemas = true);
    settings.into_generator().into_root_schema_for::<File>().into()
}

/// Every option, table by table.
pub fn catalogue() -> Vec<OptionInfo> {
    let mut options = Vec::new();
    add_table("", &json_schema(), &mut options);
    options
}

fn add_table(table: &str, schema: &Value, options: &mut Vec<OptionInfo>) {
    let inside = |name: &str| if table.is_empty() { name.to_owned() } else { format!("{table}.{name}") };
    for variant in schema["oneOf"].as_array().into_iter().flatten() {
        add_table(
            &inside(variant["properties"]["type"]["const"].as_str().unwrap_or_default()),
            variant,
            options,
        );
    }
    let properties =
        schema["properties"].as_object().into_iter().flatten().filter(|(name, _)| *name != "type");
    options.extend(properties.clone().map(|(name, property)| OptionInfo {
        table: table.to_owned(),
        name: name.clone(),
        kind: kind(property),
        required: schema["required"].as_array().is_some_and(|names| names.iter().any(|it| it == name)),
        help: property["description"].as_str().unwrap_or_default().replace('\n', " "),
    }));
    for (name, inner) in properties.filter_map(|(name, property)| Some((name, table_in(property)?))) {
        add_table(&inside(name), inner, options);
    }
}

fn table_in(property: &Value) -> Option<&Value> {
    [property, &property["items"], &property["additionalProperties"]]
        .into_iter()
        .find(|schema| schema.get("properties").or(schema.get("oneOf")).is_some())
}

fn kind(property: &Value) -> Kind {
    if let Some(choices) = property["enum"].as_array() {
        return Kind::Choice(choices.iter().filter_map(Value::as_str).map(str::to_owned).collect());
    }
    let first_type = property["type"].as_str().or(property["type"][0].as_str());
    match (first_type, property["format"].as_str()) {
        _ if table_in(property).is_some() => Kind::Table,
        (_, Some("size")) => Kind::Size,
        (_, Some("interval")) => Kind::Duration,
        (Some("integer"), _) => Kind::Number,
        (Some("boolean"), _) => Kind::Switch,
        (Some("array"), _) => Kind::List,
        (Some("object"), _) => Kind::Map,
        _ => Kind::Text,
    }
}

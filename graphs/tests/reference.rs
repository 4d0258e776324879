//! The reference page and the JSON Schema say what the option structs say. `UPDATE_DOCS=1` rewrites them.

use std::path::Path;
use std::{env, fs};

use sluicebox_graphs::{Kind, OptionInfo, catalogue, json_schema};

const INTRODUCTION: &str = "# Reference

Every option of the pipeline file. [Configuration](configuration.md) explains its syntax, and
[pipeline.schema.json](pipeline.schema.json) lets an editor check it. Both are generated from `graphs/src/config/options`
by `UPDATE_DOCS=1 cargo test --workspace --test reference`.
";

fn docs() -> &'static Path {
    Path::new(concat!(env!("CARGO_MANIFEST_DIR"), "/../docs"))
}

fn expect_current(name: &str, generated: &str) {
    let path = docs().join(name);
    if env::var_os("UPDATE_DOCS").is_some() {
        fs::write(&path, generated).unwrap();
    }
    assert!(
        fs::read_to_string(path).unwrap() == generated,
        "{name} is out of date; run this with UPDATE_DOCS=1"
    );
}

fn heading(table: &str) -> String {
    let capital = |end| if end == "sink" { "Sink" } else { "Source" };
    match Vec::from_iter(table.split('.'))[..] {
        [""] => "## Top level".into(),
        ["pipelines"] => "## `[pipelines.NAME]`".into(),
        ["pipelines", end, kind] => format!("## {} `type = \"{kind}\"`", capital(end)),
        ["pipelines", _, _, ref inner @ ..] => format!("### `{}`", inner.join(".")),
        _ => format!("## `[{table}]`"),
    }
}

fn row(option: &OptionInfo) -> String {
    let kind = match &option.kind {
        Kind::Choice(choices) => format!("`{}`", choices.join("`, `")),
        Kind::Switch => "true or false".into(),
        Kind::Map => "table".into(),
        other => format!("{other:?}").to_lowercase(),
    };
    let required = if option.required { ", required" } else { "" };
    format!("| `{}` | {kind}{required} | {} |\n", option.name, option.help.replace('|', "\\|"))
}

#[test]
fn the_reference_page_is_current() {
    let (options, mut page) = (catalogue(), INTRODUCTION.to_owned());
    for table in options.chunk_by(|a, b| a.table == b.table) {
        page += &format!("\n{}\n\n| Option | Value | Meaning |\n|---|---|---|\n", heading(&table[0].table));
        // A route repeats its source's options for reading.
        let is_inherited = |option: &&OptionInfo| {
            options
                .iter()
                .any(|outer| outer.help == option.help && option.table == format!("{}.routes", outer.table))
        };
        page.extend(table.iter().filter(|option| !is_inherited(option)).map(row));
    }
    assert!(options.iter().all(|option| !option.help.is_empty()), "every option has a doc comment");
    expect_current("reference.md", &page);
}

#[test]
fn the_json_schema_is_current() {
    expect_current("pipeline.schema.json", &format!("{:#}\n", json_schema()));
}

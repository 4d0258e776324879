//! The blocks of TOML. The end-to-end tests run the pipeline files in `deploy/`.

use std::io::Write;

use sluicebox_graphs::Config;
use tempfile::NamedTempFile;
use toml::{Table, Value};

use super::{excerpts, expect_none, fill_in};

/// What a block may take for granted.
const SURROUNDINGS: &str = "kafka.brokers = 'localhost:9092'\nschema_registry.url = 'http://localhost:8081'";

/// Lays `part` over `whole`. A source or sink that states its type replaces the one before.
fn merge(whole: &mut Table, part: &Table) {
    for (name, value) in part {
        match (whole.get_mut(name), value) {
            (Some(Value::Table(inner)), Value::Table(part)) if !part.contains_key("type") => {
                merge(inner, part)
            }
            _ => drop(whole.insert(name.clone(), value.clone())),
        }
    }
}

fn under(path: &[&str], table: &Table) -> Table {
    let wrap = |inner, name: &&str| Table::from_iter([((*name).to_owned(), Value::Table(inner))]);
    path.iter().rev().fold(table.clone(), wrap)
}

fn pipelines(block: &Table) -> impl Iterator<Item = &Table> {
    let named = block.get("pipelines").and_then(Value::as_table);
    named.into_iter().flat_map(Table::values).filter_map(Value::as_table)
}

fn is_whole(pipeline: &Table) -> bool {
    pipeline.contains_key("source") && pipeline.contains_key("sink")
}

struct Checker {
    /// Every whole pipeline that is shown.
    hosts: Vec<Table>,
    /// Stands for any `schema_file`.
    schema: NamedTempFile,
}

impl Checker {
    fn new<'a>(blocks: impl Iterator<Item = &'a Table>) -> Self {
        let mut schema = NamedTempFile::new().unwrap();
        schema.write_all(br#"{"type": "record", "name": "Sample", "fields": []}"#).unwrap();
        Self { hosts: blocks.flat_map(pipelines).filter(|it| is_whole(it)).cloned().collect(), schema }
    }

    /// A block that is only a part of a file has to fit somewhere in one of the whole pipelines.
    fn check(&self, block: &Table) -> Result<(), String> {
        let mut parts = Vec::from_iter(pipelines(block).filter(|it| !is_whole(it)));
        if !block.contains_key("pipelines") {
            parts.push(block);
        } else if parts.is_empty() {
            return self.parse(&[block]);
        }
        let places: [&[&str]; 4] =
            [&[], &["pipelines", "p"], &["pipelines", "p", "source"], &["pipelines", "p", "sink"]];
        let fits = |part: &&Table| {
            let mut hosts = self.hosts.iter().map(|host| under(places[1], host));
            hosts.any(|host| places.iter().any(|place| self.parse(&[&host, &under(place, part)]).is_ok()))
        };
        parts.iter().all(fits).then_some(()).ok_or_else(|| "it fits in none of the pipelines shown".into())
    }

    fn parse(&self, layers: &[&Table]) -> Result<(), String> {
        let mut file: Table = SURROUNDINGS.parse().unwrap();
        layers.iter().for_each(|layer| merge(&mut file, layer));
        self.provide_schema(&mut file);
        Config::parse(&file.to_string(), |_| None).map(drop).map_err(|error| error.to_string())
    }

    fn provide_schema(&self, table: &mut Table) {
        for (name, value) in table {
            match value {
                Value::Table(inner) => self.provide_schema(inner),
                _ if name == "schema_file" => *value = self.schema.path().to_str().unwrap().into(),
                _ => {}
            }
        }
    }
}

fn blocks() -> Vec<(String, Table)> {
    let blocks = excerpts().into_iter().filter(|it| it.language.as_deref() == Some("toml"));
    let parse =
        |text: &str, place: &str| fill_in(text).parse().unwrap_or_else(|error| panic!("{place}: {error}"));
    blocks.map(|it| (it.place.clone(), parse(&it.text, &it.place))).collect()
}

#[test]
fn each_is_a_pipeline_file_or_a_part_of_one() {
    let blocks = blocks();
    let checker = Checker::new(blocks.iter().map(|(_, block)| block));
    let fault = |(place, block): &(String, Table)| Some(format!("{place}: {}", checker.check(block).err()?));
    expect_none(&Vec::from_iter(blocks.iter().filter_map(fault)));
    assert!(blocks.len() >= 10, "only {} blocks were found", blocks.len());
}

#[test]
fn a_wrong_block_is_noticed() {
    let checker = Checker::new(blocks().iter().map(|(_, block)| block));
    let whole = "[pipelines.a]\nsource = { type = 'sqs' }\nsink = { type = 'kafka', topic = 't' }";
    for wrong in ["fromat = 'csv'", "flush = { size = 'lots' }", "[pipelines.a.sink]\ntopik = 't'", whole] {
        assert!(checker.check(&wrong.parse().unwrap()).is_err(), "{wrong}");
    }
}

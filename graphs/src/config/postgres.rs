//! From a pipeline's options to the plan for consuming topics and writing a table.

use sluicebox_postgres::{Server, Settings};

use super::ConsumePlan;
use super::error::Problem;
use super::kafka::Shared;
use super::options::postgres::{MissingFields, PostgresSink};
use super::options::{KafkaSource, PipelineOptions};
use super::values::At;

const DEFAULT_CONNECTIONS: usize = 4;

/// Which records are consumed, and which table they go to.
#[derive(Clone, Debug)]
pub(crate) struct PostgresPlan {
    pub(crate) consume: ConsumePlan,
    pub(crate) settings: Settings,
}

impl Shared {
    pub(super) fn postgres(
        &self,
        name: &str,
        source: &KafkaSource,
        sink: &PostgresSink,
        pipeline: &PipelineOptions<(), ()>,
    ) -> Result<PostgresPlan, Problem> {
        if let Some(place) =
            pipeline.dead_letter.iter().map(At::span).chain(pipeline.ledger.iter().map(At::span)).next()
        {
            let problem = "dead letters and offsets are kept in the database; remove this option";
            return Err(Problem::in_span(place, problem));
        }
        let consume = self.consume(name, source, pipeline)?;
        if let Some(key) = sink.primary_key.as_ref().filter(|_| consume.changelog.is_some()) {
            let problem = "a changelog's deletes would be written as rows; remove `changelog` to mirror the topic, \
                           or `primary_key` to keep its history";
            return Err(Problem::at(key, problem));
        }
        let server: Server = sink.url.parse().map_err(|error| Problem::at(&sink.url, error))?;
        let password = sink.password.clone().or_else(|| std::env::var("PGPASSWORD").ok());
        let (primary_key, newer_by) = key_and_version(sink)?;
        let settings = Settings {
            pipeline: name.to_owned(),
            group: consume.group.clone(),
            server: server.or_password(password.as_deref()),
            table: sink.table.parse().map_err(|error| Problem::at(&sink.table, error))?,
            primary_key,
            newer_by,
            null_missing: sink.missing_fields.as_deref() == Some(&MissingFields::Null),
            create_table: sink.create_table,
            add_columns: sink.add_columns.unwrap_or(sink.create_table),
            connections: sink.connections.map_or(DEFAULT_CONNECTIONS, |count| count.get().into()),
        };
        Ok(PostgresPlan { consume, settings })
    }
}

fn key_and_version(sink: &PostgresSink) -> Result<(Vec<String>, Option<String>), Problem> {
    let Some(key) = &sink.primary_key else {
        let mut idle = sink.newer_by.iter().map(At::span).chain(sink.missing_fields.iter().map(At::span));
        let problem = |place| Err(Problem::in_span(place, "this option needs `primary_key`"));
        return idle.next().map_or(Ok((Vec::new(), None)), problem);
    };
    // Elsewhere in the file, a field is named so.
    let column = |name: &str| name.strip_prefix("value.").unwrap_or(name).to_owned();
    // With `create_table`, a column of that very name would make every record a dead letter.
    let is_path = |name: &String| match name.split_once('.') {
        Some(("value", rest)) => rest.contains('.'),
        parts => matches!(parts, Some(("key" | "header", _))),
    };
    if key.0.iter().any(is_path) {
        let problem = "expected a column's name, such as `id`; it is looked for at the top of the value, and then of the key";
        return Err(Problem::at(key, problem));
    }
    if let Some(option) = sink.newer_by.as_ref().filter(|option| is_path(option)) {
        return Err(Problem::at(
            option,
            "expected a column's name; it is looked for at the top of the value",
        ));
    }
    let names = Vec::from_iter(key.0.iter().map(|name| column(name)));
    let is_usable =
        |name: &String, others: &[String]| !name.is_empty() && !name.contains('\0') && !others.contains(name);
    if names.is_empty() || !names.iter().enumerate().all(|(index, name)| is_usable(name, &names[..index])) {
        return Err(Problem::at(key, "expected the names of one or more columns, each once"));
    }
    match sink.newer_by.as_ref().map(|option| (option, column(option))) {
        Some((option, name)) if !is_usable(&name, &names) => {
            Err(Problem::at(option, "expected the name of a column outside `primary_key`"))
        }
        version => Ok((names, version.map(|(_, name)| name))),
    }
}

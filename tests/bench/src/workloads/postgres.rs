//! Upserts from a full topic into an empty table of twelve columns. Each row is inserted, then changed twice.

use std::process::Command;

use anyhow::{Result, ensure};
use sluicebox_harness::{Database, Scratch, Services, Tally, Topic, Worker, free_port, logs};

use super::{Scale, Trial, Workload};
use crate::archiving::{Filler, start_measured, watch};
use crate::contender::{Contender, benthos_command};
use crate::rig::PARTITIONS;
use crate::sample::{Metric, Sample};
use crate::target::Target;

/// The changes to a row are this far apart, so that no batch holds two: the peer's statement would fail on them.
const ROWS_PER_PARTITION: u32 = 25_000;
/// A tenth, and still more than the peer's batches hold.
const FEWEST_ROWS_PER_PARTITION: u32 = 2500;
const VERSIONS: u32 = 3;
/// Where a line has its `id`.
const ID: std::ops::Range<usize> = 7..23;

pub const WORKLOAD: Workload = Workload {
    name: "postgres",
    unit: "upserts",
    contenders: &[Contender::Sluicebox, Contender::Benthos],
    targets: &[Target::best_peer(Metric::PerCpuSecond, 2.0)],
    prepare,
};

fn prepare(scale: Scale) -> Trial {
    let rows = scale.of(ROWS_PER_PARTITION).max(FEWEST_ROWS_PER_PARTITION);
    let changes = Changes::produce(rows).expect("fill a topic");
    Box::new(move |contender| run(contender, &changes))
}

/// The last version of row `n` of partition `p` is line `n` of object `p`. Earlier ones have another's values.
struct Changes {
    topic: Topic,
    rows_per_partition: u32,
}

impl Changes {
    fn produce(rows_per_partition: u32) -> Result<Self> {
        let topic = Services::from_env().kafka.topic(PARTITIONS);
        let filler = Filler::new(&topic)?;
        for partition in 0..PARTITIONS {
            for later_versions in (0..VERSIONS).rev() {
                for number in 0..rows_per_partition {
                    let last = line(partition as u32, number);
                    let mut value = line(partition as u32 + later_versions * PARTITIONS as u32, number);
                    value[ID].copy_from_slice(&last[ID]);
                    filler.send(partition, None, &last[ID], &value)?;
                }
            }
        }
        filler.finish()?;
        Ok(Self { topic, rows_per_partition })
    }

    fn count(&self) -> u32 {
        PARTITIONS as u32 * self.rows_per_partition * VERSIONS
    }

    /// Whether each partition's last change is in the table. Counting the rows would slow the server.
    fn are_applied(&self, database: &Database, table: &str) -> bool {
        let last_lines = (0..PARTITIONS as u32).map(|partition| line(partition, self.rows_per_partition - 1));
        last_lines.map(|line| String::from_utf8_lossy(&line).into_owned()).all(|line| {
            let id = &line[ID];
            database.lines(&format!("SELECT row_to_json(t) FROM {table} t WHERE id = '{id}'"))
                == [line.as_str()]
        })
    }

    /// Fails unless the table holds the last version of each row, and nothing else.
    fn verify(&self, database: &Database, table: &str) -> Result<()> {
        let mut tally = Tally::new((0..PARTITIONS).map(|_| self.rows_per_partition));
        let rows = database.lines(&format!("SELECT row_to_json(t) FROM {table} t"));
        rows.iter().for_each(|row| tally.add(row.as_bytes()));
        ensure!(tally.lost + tally.duplicates + tally.foreign == 0, "{tally}");
        Ok(())
    }
}

fn line(object: u32, number: u32) -> Vec<u8> {
    let mut line = Vec::with_capacity(320);
    logs::write_line(object, number, &mut line);
    line
}

fn run(contender: Contender, changes: &Changes) -> Result<Sample> {
    let (database, dir, topic) = (Database::create(), Scratch::new("bench"), &changes.topic);
    // A fresh name, which serves for the consumer group too.
    let table = &database.name;
    let columns =
        logs::FIELDS.map(|it| format!("\"{it}\" {}", if logs::is_number(it) { "bigint" } else { "text" }));
    database.execute(&format!("CREATE TABLE {table} ({}, PRIMARY KEY (id))", columns.join(", ")));

    let url = format!("{}?sslmode=disable", database.url);
    let mut command = match contender {
        Contender::Benthos => benthos_command("postgres")?,
        _ => sluicebox(topic, table, &dir)?,
    };
    command.envs([("POSTGRES_URL", &url), ("TABLE", table), ("TOPIC", &topic.name)]);
    let (process, meter) = start_measured(&mut command, &dir)?;
    watch(&process, || changes.are_applied(&database, table))?;
    let sample = meter.stop(&process, changes.count().into())?;
    changes.verify(&database, table)?;
    Ok(sample)
}

fn sluicebox(topic: &Topic, table: &str, dir: &Scratch) -> Result<Command> {
    let pipeline = format!(
        "http = '127.0.0.1:{port}'
        kafka.brokers = '{brokers}'
        [pipelines.upsert]
        source = {{ type = 'kafka', topics = ['{topic}'], group = '{table}' }}
        sink = {{ type = 'postgres', url = '${{POSTGRES_URL}}', table = '{table}', primary_key = ['id'] }}",
        port = free_port()?,
        brokers = topic.kafka.brokers,
        topic = topic.name,
    );
    let (file, mut command) = (dir.path().join("pipeline.toml"), Worker::command(&Services::from_env().aws));
    std::fs::write(&file, pipeline)?;
    command.arg("run").arg(file);
    Ok(command)
}

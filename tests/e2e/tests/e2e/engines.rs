//! pyarrow, DuckDB and fastavro read our files, and agree with the topic.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use serde_json::{Value, json};
use sluicebox_harness::{SchemaRegistry, Scratch, Services, Topic, Worker};

use crate::support::Outcome;

/// A topic of one partition, and a folder for its archives.
struct Site {
    topic: Topic,
    scratch: Scratch,
    /// For both ways.
    flags: Vec<String>,
}

impl Site {
    fn new(flags: &[&str]) -> Self {
        let flags = flags.iter().map(|&flag| flag.into()).collect();
        Self { topic: Services::from_env().kafka.topic(1), scratch: Scratch::new("engines"), flags }
    }

    fn url(&self) -> String {
        format!("kafka://{}/{}", Services::from_env().kafka.brokers, self.topic.name)
    }

    fn cp(&self, from: &str, to: &str, options: &[&str]) {
        let mut command = Worker::command(&Services::from_env().aws);
        command.args(["cp", from, to]).args(&self.flags);
        Outcome::of(command.args(options.iter().flat_map(|option| ["--set", option]))).expect(0, &[]);
    }

    fn produce(&self, records: &[Value], options: &[&str]) {
        let file = self.scratch.path().join("records");
        fs::write(&file, String::from_iter(records.iter().map(|record| format!("{record}\n")))).unwrap();
        self.cp(file.to_str().unwrap(), &self.url(), options);
    }

    /// The folder of the topic's files.
    fn archive(&self, format: &str, codec: &str, options: &[&str]) -> PathBuf {
        let folder = self.scratch.path().join(format!("{format}-{codec}"));
        let own = [format!("sink.format={format}"), format!("sink.compression={codec}")];
        self.cp(&self.url(), folder.to_str().unwrap(), &[&[&*own[0], &own[1]], options].concat());
        folder.join(&self.topic.name)
    }
}

/// The rows in the order of their `id`, without the members that are null.
fn read(engine: &str, folder: &Path) -> Vec<Value> {
    static INSTALLING: Mutex<()> = Mutex::new(());
    let mut python = INSTALLING.lock().map(|_turn| xtask::python::with_engines()).unwrap().unwrap();
    let outcome = Outcome::of(python.args(["-c", include_str!("engines.py"), engine]).arg(folder));
    let mut rows =
        Vec::from_iter(outcome.expect(0, &[]).iter().map(|row| without_nulls(row.parse().unwrap())));
    rows.sort_by_key(|row| row["id"].as_i64());
    rows
}

fn without_nulls(value: Value) -> Value {
    match value {
        Value::Object(members) => members
            .into_iter()
            .filter(|(_, it)| !it.is_null())
            .map(|(key, it)| (key, without_nulls(it)))
            .collect(),
        Value::Array(items) => items.into_iter().map(without_nulls).collect(),
        scalar => scalar,
    }
}

#[test]
fn folders_give_back_the_values_and_hours_that_they_are_named_for() {
    let regions = [json!("north"), json!("a/b=c %20+\n.."), json!(".."), json!("blå"), Value::Null];
    let text = |id| format!("=line {id},\n\"quoted\"");
    let at = |id| format!("2027-01-02T{}:59:59Z", 14 + id % 2);
    let records =
        (0..200).map(|id| json!({"id": id, "text": text(id), "region": regions[id % 5], "at": at(id)}));
    let site = Site::new(&[]);
    site.produce(&Vec::from_iter(records), &[]);

    let in_folders = |id: usize| {
        let hour = 14 + id % 2;
        json!({"id": id, "text": text(id), "region": regions[id % 5], "date": "2027-01-02", "hour": hour})
    };
    let expected = Vec::from_iter((0..200).map(in_folders).map(without_nulls));
    let options = ["sink.partition_by=value.region,value.at:hour", "drop=value.region,value.at"];
    for (format, codec) in [("json", "gzip"), ("json", "zstd"), ("csv", "gzip"), ("parquet", "zstd")] {
        let folder = site.archive(format, codec, &options);
        assert_eq!(read("duckdb", &folder), expected, "{format} with {codec}");
        if format == "parquet" {
            assert_eq!(read("pyarrow", &folder), expected);
        }
    }
}

#[test]
fn files_whose_schema_has_widened_are_read_together() {
    let records = [
        json!({"id": 0, "n": 1, "later": null, "tags": [], "user": {}}),
        json!({"id": 1, "n": 2.5, "later": "text", "tags": ["a", null], "user": {"name": "Ada"}}),
        json!({"id": 2, "user": {"orders": [{"items": [[1], []]}, {}]}, "big": i64::MAX, "on": true}),
    ];
    let site = Site::new(&[]);
    site.produce(&records, &[]);

    let mut expected = records.map(without_nulls);
    let options = ["sink.flush.count=1"];
    for codec in ["snappy", "deflate"] {
        assert_eq!(read("fastavro", &site.archive("avro", codec, &options)), expected);
    }
    expected[0]["n"] = json!(1.0);
    let folder = site.archive("parquet", "snappy", &options);
    assert_eq!(read("pyarrow", &folder), expected);
    assert_eq!(read("duckdb", &folder), expected);
}

#[test]
fn a_field_that_changes_its_type_keeps_every_value() {
    let values = [json!(1), json!("one"), json!({"a": [1]})];
    let records =
        |values: &[Value]| Vec::from_iter(values.iter().zip(0..).map(|(v, id)| json!({"id": id, "v": v})));
    let site = Site::new(&[]);
    site.produce(&records(&values), &[]);

    let options = ["sink.flush.count=1"];
    assert_eq!(read("fastavro", &site.archive("avro", "xz", &options)), records(&values));
    let as_text = records(&["1", "one", r#"{"a":[1]}"#].map(Value::from));
    assert_eq!(read("duckdb", &site.archive("parquet", "lz4", &options)), as_text);
}

#[test]
fn a_registrys_logical_types_arrive_as_such() {
    let schema = json!({"type": "record", "name": "Order", "fields": [
        {"name": "id", "type": "int"},
        {"name": "price", "type": {"type": "bytes", "logicalType": "decimal", "precision": 30, "scale": 2}},
        {"name": "at", "type": ["null", {"type": "long", "logicalType": "timestamp-millis"}]},
        {"name": "day", "type": {"type": "int", "logicalType": "date"}},
        {"name": "state", "type": {"type": "enum", "name": "State", "symbols": ["NEW", "PAID"]}},
        {"name": "stock", "type": {"type": "map", "values": {"type": "array", "items": "long"}}},
    ]});
    let order = json!({"id": 1, "price": "-12345678901234567890.50", "at": "2027-01-02 14:00:00.250000+00:00",
                       "day": "2027-01-02", "state": "PAID", "stock": {"a": [1, 2], "b": []}});
    let registry = SchemaRegistry::start();
    let site = Site::new(&["--set", &format!("schema_registry.url={}", registry.url())]);
    let orders = [order];
    site.produce(&orders, &["sink.encode=avro", &format!("sink.schema={schema}")]);

    assert_eq!(read("fastavro", &site.archive("avro", "bzip2", &[])), orders);
    let folder = site.archive("parquet", "gzip", &[]);
    assert_eq!(read("pyarrow", &folder), orders);
    assert_eq!(read("duckdb", &folder), orders);
}

//! `encode = "avro"`. What reaches the topic is read back with apache-avro.

use apache_avro::reader::datum::GenericDatumReader;
use apache_avro::{Schema, Writer};
use serde_json::{Value, json};
use sluicebox_harness::proxy::{Fault, HttpProxy, Rule};
use sluicebox_harness::{PipelineFile, SchemaRegistry};

use crate::support::Job;

const PERSON: &str = r#"{"type": "record", "name": "Person", "doc": "ours", "fields": [
    {"name": "id", "type": "long"}, {"name": "age", "type": ["null", "int"]},
    {"name": "city", "type": "string", "default": "Oslo"}]}"#;

struct Rig {
    job: Job,
    registry: SchemaRegistry,
    proxy: HttpProxy,
    subject: String,
}

impl Rig {
    fn new() -> Self {
        let (job, registry) = (Job::new(), SchemaRegistry::start());
        Self {
            proxy: HttpProxy::start(&registry.url()),
            subject: format!("{}-value", job.topic.name),
            job,
            registry,
        }
    }

    fn file(&self) -> PipelineFile {
        self.file_with(&format!("url = {:?}", self.proxy.url()))
    }

    fn file_with(&self, registry: &str) -> PipelineFile {
        self.job.file().top(&format!("schema_registry = {{ {registry} }}")).sink(r#"encode = "avro""#)
    }

    fn versions(&self) -> Vec<String> {
        self.registry.versions(&self.subject)
    }

    /// Each record by the schema that it names, less its nulls, in the order of its `id`.
    fn records(&self) -> Vec<Value> {
        let mut records = Vec::from_iter(self.job.topic.values().iter().map(|value| {
            let (&[0, a, b, c, d], mut datum) = value.split_first_chunk().unwrap() else { panic!("no zero") };
            let schema = Schema::parse_str(&self.registry.schema(u32::from_be_bytes([a, b, c, d]))).unwrap();
            let record =
                GenericDatumReader::builder(&schema).build().unwrap().read_value(&mut datum).unwrap();
            assert!(datum.is_empty());
            let mut record = Value::try_from(record).unwrap();
            record.as_object_mut().unwrap().retain(|_, value| !value.is_null());
            record
        }));
        records.sort_by_key(|record| record["id"].as_i64());
        records
    }
}

fn people() -> Vec<u8> {
    let schema = Schema::parse_str(PERSON).unwrap();
    let mut writer = Writer::new(&schema, Vec::new()).unwrap();
    let record = apache_avro::types::Value::try_from(json!({"id": 1, "age": 30, "city": "Rome"})).unwrap();
    writer.append_value(record.resolve(&schema).unwrap()).unwrap();
    writer.into_inner().unwrap()
}

#[test]
fn csv_is_converted_to_the_given_schema_and_misfits_name_their_field() {
    let rig = Rig::new();
    rig.job.drop_object("a.csv", "age,id\n30,1\nold,2\n,3\n");
    let file = rig.file().sink(&format!("schema = {PERSON:?}")).sink(r#"subject = "a/b c?""#);
    rig.job.run_with(&file.sink(r#"key = "value.id""#));
    assert_eq!(
        rig.records(),
        [json!({"id": 1, "age": 30, "city": "Oslo"}), json!({"id": 3, "city": "Oslo"})]
    );
    assert_eq!(rig.registry.versions("a/b c?"), [PERSON]);
    let mut keys = Vec::from_iter(rig.job.topic.records().into_iter().filter_map(|record| record.key));
    keys.sort();
    assert_eq!(keys, ["1", "3"]);
    let letter = rig.job.expect_dead_letter("a.csv", "schema-mismatch");
    assert!(letter.message.contains("`value.age`"), "{letter:?}");
    assert_eq!(
        (letter.position.unwrap().line, letter.bytes().unwrap()),
        (3, br#"{"age":"old","id":"2"}"#.into())
    );
}

#[test]
fn avro_files_keep_their_schema_and_register_it_once() {
    let rig = Rig::new();
    (0..20).for_each(|number| drop(rig.job.drop_object(&format!("{number}.avro"), people())));
    rig.job.run_with(&rig.file());
    assert_eq!(rig.records(), vec![json!({"id": 1, "age": 30, "city": "Rome"}); 20]);
    assert!(matches!(&rig.versions()[..], [only] if only.contains("ours")));
    assert_eq!(rig.proxy.requests(|_| true).len(), 1);
}

#[test]
fn a_dropped_field_is_in_neither_the_records_nor_the_schema() {
    let rig = Rig::new();
    rig.job.drop_object("a.avro", people());
    rig.job.run_with(&rig.file().pipeline(r#"drop = ["value.age"]"#));
    assert_eq!(rig.records(), [json!({"id": 1, "city": "Rome"})]);
    assert!(!rig.versions()[0].contains("age"));
}

#[test]
fn an_inferred_schema_widens_across_restarts_and_never_narrows() {
    let rig = Rig::new();
    let objects = [
        (r#"{"id":1,"n":1}"#, 1),
        (r#"{"id":2,"n":9007199254740993} {"id":3,"n":0.5,"first name":"Ada"}"#, 3),
        (r#"{"id":4}"#, 3),
    ];
    for (records, most_versions) in objects {
        rig.job.drop_object("a.json", records);
        rig.job.run_with(&rig.file());
        assert!(rig.versions().len() <= most_versions);
    }
    let expected = json!([
        {"id": 1, "n": 1}, {"id": 2, "n": 9007199254740993u64}, {"id": 3, "n": 0.5, "first_name": "Ada"}, {"id": 4}
    ]);
    assert_eq!(Value::from(rig.records()), expected);
    rig.job.expect_dead_letters(&[]);
}

#[test]
fn workers_that_widen_at_once_end_with_all_their_fields() {
    let (first, other) = (Rig::new(), Job::new());
    let is_post = |request: &sluicebox_harness::proxy::Request| request.body.contains("schema");
    let held = first.proxy.add(Rule::new(Fault::Hold).when(is_post).times(1));
    first.job.drop_object("a.json", r#"{"id":1,"late":true}"#);
    let mut worker = first.job.start(&first.file());
    worker.wait_until("it registers", || held.hits() > 0);
    other.drop_object("b.json", r#"{"id":2,"early":true}"#);
    let file = other.file().top(&format!("schema_registry.url = {:?}", first.registry.url()));
    other.run_with(&file.sink(&format!("encode = \"avro\"\nsubject = {:?}", first.subject)));
    held.lift();
    first.job.finish(worker);
    let latest = first.versions().pop().unwrap();
    assert!(latest.contains("early") && latest.contains("late"), "{latest}");
    assert_eq!(first.records(), [json!({"id": 1, "late": true})]);
}

#[test]
fn somebody_elses_schema_is_used_with_its_references_and_never_changed() {
    let rig = Rig::new();
    rig.registry.add("person", json!({ "schema": PERSON }));
    let schema = r#"{"type": "record", "name": "Visit", "fields": [{"name": "who", "type": "Person"}]}"#;
    let references = json!([{"name": "Person", "subject": "person", "version": 1}]);
    let id = rig.registry.add(&rig.subject, json!({"schema": schema, "references": references}));
    rig.job.drop_object("a.json", r#"{"who":{"id":1}} {"who":{"id":2,"extra":0}}"#);
    rig.job.run_with(&rig.file());
    rig.job.expect_records([[&[0, 0, 0, 0, id as u8, 2, 0, 8], &b"Oslo"[..]].concat()]);
    assert!(rig.job.expect_dead_letter("a.json", "schema-mismatch").message.contains("`value.who.extra`"));
    assert_eq!(rig.versions(), [schema]);
}

#[test]
fn an_outage_is_waited_out_and_shows_no_secret() {
    let rig = Rig::new();
    rig.registry.demand("Basic bWU6aHVzaA==");
    let outage = rig.proxy.add(Rule::new(Fault::sqs_reply(503, "hush".into())));
    rig.job.drop_object("a.json", r#"{"id":1}"#);
    let url = rig.proxy.url().replace("//", "//me:hush@");
    let mut worker = rig.job.start(&rig.file_with(&format!("url = {url:?}")));
    worker.wait_until("it has retried", || outage.hits() > 3);
    let why = worker.wait_for_problem("schema registry");
    assert!(!why.contains("hush"), "{why}");
    outage.lift();
    worker.wait_for_readyz(200);
    assert!(!Value::from(worker.logs()).to_string().contains("hush"));
    rig.job.finish(worker);
    assert_eq!(rig.records(), [json!({"id": 1})]);
    rig.job.expect_dead_letters(&[]);
}

#[test]
fn a_refused_token_is_an_outage() {
    let rig = Rig::new();
    rig.registry.demand("Bearer other");
    rig.job.drop_object("a.avro", people());
    let mut worker = rig.job.start(&rig.file_with(&format!("url = {:?}, token = \"ours\"", rig.proxy.url())));
    worker.wait_until("it has retried", || rig.proxy.requests(|_| true).len() > 3);
    worker.wait_for_problem("401");
    rig.registry.demand("Bearer ours");
    assert_eq!(rig.job.finish(worker).records_delivered, 1);
}

#[test]
fn a_refused_schema_makes_dead_letters_and_no_storm() {
    let rig = Rig::new();
    rig.registry.refuse(409, "Person");
    (0..20).for_each(|number| drop(rig.job.drop_object(&format!("{number}.avro"), people())));
    assert_eq!(rig.job.run_with(&rig.file()).records_dead_lettered, 20);
    assert!(
        rig.job
            .dead_letters()
            .iter()
            .all(|it| it.cause == "schema-mismatch" && it.message.contains("says no"))
    );
    assert!(rig.proxy.requests(|_| true).len() < 5);
}

#[test]
fn a_refused_widening_costs_only_the_records_that_need_it() {
    let rig = Rig::new();
    rig.registry.refuse(422, "boolean");
    let records = r#"{"id":1} {"id":2,"bad":true} {"id":3,"good":"yes"}"#;
    (0..20).for_each(|number| drop(rig.job.drop_object(&format!("{number}.json"), records)));
    let counters = rig.job.run_with(&rig.file());
    assert_eq!((counters.records_delivered, counters.records_dead_lettered), (40, 20));
    assert!(rig.records().contains(&json!({"id": 3, "good": "yes"})));
    assert!(rig.proxy.requests(|_| true).len() < 25);
}

#[test]
fn version_1_of_an_inferred_schema_is_written_and_widened() {
    let golden = include_str!("../../../../connectors/formats/golden/inferred-v1.avsc");
    let rig = Rig::new();
    rig.registry.add("earlier", json!({ "schema": golden }));
    rig.job.bucket.put("a.json", r#"{"a":1,"b c":{"x":true},"l":[0.5,"s"]}"#);
    rig.job.bucket.put("b.json", r#"{"new":1}"#);
    let registry = format!("--set=schema_registry.url={}", rig.registry.url());

    rig.job.cp(&rig.job.url("a.json"), &[&registry, "--encode=avro"]).expect(0, &[]);
    rig.job.cp(&rig.job.url("b.json"), &[&registry, "--encode=avro", "--subject=earlier"]).expect(0, &[]);

    assert_eq!(rig.versions()[0].parse::<Value>().unwrap(), golden.parse::<Value>().unwrap());
    let widened = rig.registry.versions("earlier").pop().unwrap();
    assert!(widened.contains("\"new\"") && widened.contains("b_c_record"), "{widened}");
}

//! The forms of a file, its references and its secrets.

use std::path::Path;

use sluicebox_graphs::{Config, look_up};

use super::*;

const KEYS: &str = "connect.s3.aws.auth.mode=Credentials\nconnect.s3.aws.access.key=${env:KEY}";

#[test]
fn properties_and_both_forms_of_json_say_the_same() {
    let expected =
        sink("PROPERTIES('key.suffix'='é😀')").with("connect.s3.disable.flush.count=true").accepted().toml;
    let config = r#""connector.class": "S3Sink", "topics": "t", "connect.s3.disable.flush.count": true, "a.b": null,
        "connect.s3.kcql": "INSERT INTO lake:raw SELECT * FROM t PROPERTIES('key.suffix'='é😀')""#;
    for file in [
        format!(r#"{{"name": "s", "config": {{{config}}}, "tasks": []}}"#),
        format!("\u{feff}{{\"name\": \"s\", {config}}}"),
        "! a comment \\\r\n  name : s \r\nconnector.class\tS3Sink\rtopics = t,\n#topics=u\n\n\
         connect.s3.DISABLE.flush.count=TRUE\nconnect.s3.kcql=INSERT INTO lake\\:raw \\\r\n   SELECT * FR\\\n OM t \
         PROPERTIES('key.suffix'='\\u00e9\\ud83d\\ude00')\\"
            .into(),
    ] {
        assert_eq!(File::of(&file).accepted().toml, expected);
    }
}

#[test]
fn a_file_is_recognised_by_its_name_or_else_its_keys() {
    let recognises = |name, text| Connector::recognises(Path::new(name), text);
    assert!(recognises("a.properties", "") && recognises("a.json", "") && recognises("a", SINK));
    assert!(recognises("/dev/stdin", " {}") && !recognises("a.toml", SINK) && !recognises("a", "[kafka]"));
}

#[test]
fn a_wrong_file_is_refused_with_its_key() {
    File::of("{\"config\": ").refused(&["not JSON", "line 1"]);
    File::of(r#"{"topics": ["a"]}"#).refused(&["`topics`: expected a string"]);
    File::of(r#"{"s": {"info": {}}}"#).refused(&["a list of connectors"]);
    File::of(SINK).with("connect.s3.kcql=\"INSERT INTO b SELECT * FROM t\"").refused(&["without quotes"]);
    File::of("a=b\nc=\\u12").refused(&["line 2", "four hexadecimal"]);
    File::of("name=a").refused(&["`connector.class` is missing"]);
    File::of(SINK).refused(&["`connect.s3.kcql` is missing"]);
    File::of("connector.class=io.confluent.connect.s3.S3SinkConnector").refused(&["line 1", "io.confluent"]);
    sink("").with("connect.s3.config.profiles=a.yaml").refused(&["line 5, `connect.s3.config.profiles`"]);
    sink("").with("sluicebox.memory=1MiB").refused(&["line 5, `sluicebox.memory`", "at least"]);
    sink("").with("sluicebox.sink.fomat=csv").refused(&["`sluicebox.sink.fomat`", "did you mean `format`"]);
    sink("").worker("bootstrap.servers=k:1\nsecurity.protocol=TLS").refused(&["the worker's file, line 2"]);
}

#[test]
fn keys_that_do_nothing_are_named() {
    sink("")
        .with("tasks.max=4\nconnect.s3.max.retries=3\nconnect.s3.http.max.retries=1\nconnect.s3.retry.interval=5")
        .with("connect.s3.schema.change.detector=version\nconnect.s3.aws.regoin=a\nhunter2==")
        .accepted()
        .notes(&[
            "`connect.s3.http.max.retries`, `connect.s3.max.retries`, `connect.s3.retry.interval`, \
             `connect.s3.schema.change.detector`, `tasks.max`",
            "did you mean `connect.s3.aws.region`",
            "line 11: this line sets nothing",
        ]);
    source("STOREAS TEXT PROPERTIES('read.text.mode'=regex, 'read.text.regex'='\\d\\\\d')")
        .accepted()
        .has(r"source.regex = 'd\d'")
        .notes(&["drops a single backslash"]);
    sink("").with("hunter2.rest.of.a.token").accepted().notes(&["line 5: this line sets nothing"]);
}

#[test]
fn a_connector_without_its_name_would_not_find_its_position() {
    for file in [sink(""), source("")] {
        File::of(&file.0.replace("name=s\n", "")).refused(&["`name` is missing"]);
        File::of(&file.0.replace("name=s\n", "name=\n")).refused(&["`name` is missing"]);
    }
}

#[test]
fn a_statement_that_has_lost_its_backslash_is_refused() {
    for rest in
        ["STOREAS AVRO", "  partitionby a", "PROPERTIES('flush.count'=1)", "NOPARTITION", "INSERT INTO u"]
    {
        sink("").with(rest).refused(&["line 5: this line is KCQL"]);
    }
    sink("").with("batch.size=1").accepted().notes(&["`batch.size`"]);
}

#[test]
fn a_file_saved_in_utf_16_is_read() {
    let path = Path::new(env!("CARGO_TARGET_TMPDIR")).join("wide.properties");
    let bytes = Vec::from_iter("\u{feff}a=é😀\r\n".encode_utf16().flat_map(u16::to_le_bytes));
    std::fs::write(&path, bytes).unwrap();
    assert_eq!(sluicebox_graphs::read_settings(&path).unwrap(), "a=é😀\r\n");
}

#[test]
fn every_error_policy_keeps_the_records() {
    for policy in ["THROW", "noop", "RETRY"] {
        let file = sink("").with(&format!("connect.s3.error.policy={policy}")).accepted();
        assert_eq!(file.notes(&["_dead-letters/"]).toml, sink("").accepted().toml);
    }
    source("").with("errors.tolerance=all").accepted().notes(&["TOPIC.dead-letter"]);
    sink("").with("connect.s3.error.policy=SKIP").refused(&["`THROW`"]);
}

#[test]
fn references_stay_references_wherever_they_can() {
    let kcql = "connect.s3.kcql=INSERT INTO ${env:BUCKET}:a SELECT * FROM `*` WITH_FLUSH_COUNT=${env:COUNT}";
    File::of(SINK)
        .with(&format!("{kcql}\ntopics=${{env:TOPICS}},${{env:BUCKET}}\n{KEYS}"))
        .with("connect.s3.aws.secret.key=${secrets:/run/s.properties:key}")
        .worker(&format!("{WORKER}config.providers.secrets.class=org.apache.FileConfigProvider"))
        .accepted()
        .has(
            "sink.url = 's3://${BUCKET}/a/'
            sink.flush.count = 7
            source.topics = ['t', 'u', '${BUCKET}']
            sink.aws.access_key = '${KEY}'
            sink.aws.secret_key = '${properties:/run/s.properties:key}'",
        );
    File::of(SINK).with("connect.s3.kcql=${env:KCQL}").accepted().has("sink.url = 's3://lake/'");
    sink("PROPERTIES('key.suffix'='${a:b}')").accepted().notes(&["stays as text"]);
    sink("STOREAS ${env:KEY}").refused(&["STOREAS ${env:KEY}", "^^^^^^^^^^"]);
}

#[test]
fn a_reference_without_a_value_is_converted_but_does_not_run() {
    for (reference, template, hint) in [
        ("${env:UNSET}", "${UNSET}", "variable `UNSET` is not set"),
        ("${file:/no:key}", "${properties:/no:key}", "`key` is not set in /no"),
        ("${directory:/no:key}", "${file:/no/key}", "/no/key cannot be read"),
        ("${vault:s3/a:key}", "${VAULT_S3_A_KEY}", "variable `VAULT_S3_A_KEY`"),
    ] {
        let file = sink("").with(&format!("{KEYS}\nconnect.s3.aws.secret.key={reference}"));
        let connector = file.translate().unwrap();
        Translated::of(&connector).has(&format!("sink.aws.secret_key = '{template}'"));
        connector.check_anywhere().unwrap();
        file.refused(&["line 7, `connect.s3.aws.secret.key`", hint]);
    }
    assert!(
        sink("STOREAS ${env:UNSET}")
            .translate()
            .is_err_and(|it| it.to_string().contains("`UNSET` is not set"))
    );
    let wrong = source("STOREAS TEXT PROPERTIES('read.text.mode'=regex, 'read.text.regex'='(')");
    assert!(wrong.translate().unwrap().check_anywhere().is_err());
}

#[test]
fn a_literal_secret_becomes_a_variable_and_the_toml_runs_with_it() {
    let connector = sink("").with(&format!("{KEYS}\nconnect.s3.aws.secret.key=hunter2")).translate().unwrap();
    Translated::of(&connector).has("sink.aws.secret_key = '${SLUICEBOX_S3_SECRET_KEY}'");
    assert_eq!(
        Vec::from_iter(connector.secrets()),
        [("SLUICEBOX_S3_SECRET_KEY", "connect.s3.aws.secret.key")]
    );

    let twin = Config::parse(connector.toml(), |_| Some("hunter2".into())).unwrap();
    assert_eq!(format!("{twin:?}"), format!("{:?}", connector.config(variable).unwrap()));
}

#[test]
fn files_are_looked_up_by_key_or_whole() {
    let path = Path::new(env!("CARGO_TARGET_TMPDIR")).join("references.properties");
    std::fs::write(&path, b"a=1\nb = caf\xe9\n").unwrap();
    let path = path.display();
    assert_eq!(look_up(&format!("properties:{path}:b")).as_deref(), Some("café"));
    assert_eq!(look_up(&format!("properties:{path}:c")), None);
    std::fs::write(
        path.to_string(),
        "a=1
",
    )
    .unwrap();
    assert_eq!(look_up(&format!("file:{path}")).as_deref(), Some("a=1"));
}

#[test]
fn any_option_can_be_set_from_either_file() {
    sink("")
        .with("sluicebox.memory=512MiB\nsluicebox.flush.count=3\nsluicebox.where=value.a > 1")
        .with("sluicebox.schema_registry.url=http://r\nsluicebox.schema_registry.token=hunter2")
        .worker(&format!(
            "{WORKER}sluicebox.memory=64MiB\nsluicebox.kafka.properties.client.id=${{env:BUCKET}}"
        ))
        .accepted()
        .has(
            "memory = '512MiB'
            sink.flush.count = 3
            where = 'value.a > 1'
            kafka.properties = { 'client.id' = '${BUCKET}' }
            schema_registry.token = '${SLUICEBOX_SCHEMA_REGISTRY_TOKEN}'",
        );
}

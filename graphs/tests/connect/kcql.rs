//! The grammar.

use fastrand::Rng;
use serde_json::json;

use super::*;

fn rest(class: &str, kcql: &str) -> File {
    File::of(&json!({"name": "s", "config": {"connector.class": class, "connect.s3.kcql": kcql}}).to_string())
}

#[test]
fn what_is_pasted_from_articles_means_the_same() {
    let plain = sink("PARTITIONBY _header.a STOREAS AVRO PROPERTIES('store.envelope'=true, 'flush.count'=5)")
        .accepted();
    for pasted in [
        "PARTITIONBY _header.a STOREAS `avro` PROPERTIES(‘store.envelope’=true, ’flush.count‘ = “5”,);",
        "partitionby _header.`a`, storeas 'Avro' properties ( STORE.ENVELOPE = TRUE , \"flush.count\"='5' ) ;;",
    ] {
        assert_eq!(sink(pasted).accepted().notes(&[]).toml, plain.toml);
    }
    let plural =
        sink("PARTITIONBY _headers.a STOREAS AVRO PROPERTIES('store.envelope'=true, 'flush.count'=5)");
    assert_eq!(plural.accepted().notes(&["`_headers.` is read as `_header.`"]).toml, plain.toml);
    sink("PROPERTIES()").accepted().notes(&[]);
}

#[test]
fn an_error_points_at_its_column() {
    // `§` marks the column.
    for (kcql, hint) in [
        ("§", "expected `INSERT`"),
        ("§UPSERT INTO b SELECT * FROM t", "expected `INSERT`"),
        ("INSERT INTO b SELECT §FROM t", "expected `*`"),
        ("INSERT INTO b SELECT * §FORM t", "expected `FROM`"),
        ("INSERT INTO b SELECT * FROM§ ", "the topic or bucket"),
        ("INSERT INTO §b:c:d SELECT * FROM t", "`bucket:prefix`"),
        ("INSERT INTO §s3://b SELECT * FROM t", "`bucket:prefix`"),
        ("INSERT INTO §$BUCKET SELECT * FROM t", "back-ticks"),
        ("INSERT INTO b SELECT * FROM `§é é`", "topic name"),
        ("INSERT INTO b:é SELECT * FROM t §STORAS JSON", "did you mean `STOREAS`"),
        ("INSERT INTO b SELECT * FROM t STOREAS §BYTES_VALUEONLY", "`BYTES`"),
        ("INSERT INTO b SELECT * FROM t STOREAS JSON §STOREAS CSV", "twice"),
        ("INSERT INTO b SELECT * FROM t §INSERT INTO", "`;` between"),
        ("INSERT INTO b SELECT * FROM t PARTITIONBY §STOREAS JSON", "a field"),
        ("INSERT INTO b SELECT * FROM t PARTITIONBY a..§b", "a name before the dot"),
        ("INSERT INTO b SELECT * FROM t PARTITIONBY a.§", "a name after the dot"),
        ("INSERT INTO b SELECT * FROM t PARTITIONBY a, §_value.a", "twice"),
        ("INSERT INTO b SELECT * FROM t PARTITIONBY §_header", "a dot and a name"),
        ("INSERT INTO b SELECT * FROM t PARTITIONBY a §NOPARTITION", "not both"),
        ("INSERT INTO b SELECT * FROM t PROPERTIES(§'a=1)", "not closed"),
        ("INSERT INTO b SELECT * FROM t PROPERTIES(a=1 §b=2)", "`,` or `)`"),
        ("INSERT INTO b SELECT * FROM t\nPROPERTIES('store.envelope'=§yes)", "`true`, `false`"),
    ] {
        let error = rest("S3Sink", &kcql.replace('§', "")).refused(&["`connect.s3.kcql`", hint]);
        assert_eq!(error.column(), kcql.chars().position(|it| it == '§').map(|at| at + 1), "{error:#}");
    }
    assert_eq!(
        format!("{:#}", sink("STOREAS yaml").refused(&[])).lines().skip(1).collect::<Vec<_>>(),
        ["    | INSERT INTO lake:raw SELECT * FROM t STOREAS yaml", &format!("    | {:45}^^^^", "")]
    );
}

#[test]
fn what_lenses_passes_over_is_named() {
    sink("STOREAS CSV PARTITIONBY a").accepted().has("sink.hive = true").notes(&["belongs before STOREAS"]);
    sink("BATCH=5 LIMIT 9").accepted().notes(&["`BATCH` is a source's", "`LIMIT` is a source's"]);
    source("PARTITIONBY a").accepted().notes(&["`PARTITIONBY` is a sink's"]);
    sink("PROPERTIES('flush.cuont'=1)").accepted().notes(&["did you mean `flush.count`"]);
    sink("PROPERTIES('flush.count'=1, 'FLUSH.COUNT'=2)")
        .accepted()
        .has("sink.flush.count = 2")
        .notes(&["again"]);
    rest("S3Sink", "INSERT INTO b SELECT a, b AS c FROM t").accepted().notes(&["after SELECT are ignored"]);
}

#[test]
fn limits_are_stated() {
    rest("S3Sink", &"INSERT INTO b SELECT * FROM t;".repeat(257)).refused(&["at most 256 statements"]);
    rest("S3Sink", &" ".repeat(200_000)).refused(&["128 KiB"]);
    sink(&format!("PARTITIONBY {}", "a,".repeat(65))).refused(&["at most 64"]);
    sink("").with(&"a.b=c\n".repeat(1000)).refused(&["1000 keys"]);
}

fn noise(rng: &mut Rng, pieces: &[&str], most: usize) -> String {
    (0..rng.usize(1..=most)).map(|_| pieces[rng.usize(..pieces.len())]).collect()
}

#[test]
fn quoted_text_reaches_the_pipeline_as_it_is() {
    let pieces =
        ["a", " ", ";", "\"", "`", "’", "\\", "\n", "$", "${", "}", "${A}", "$${", "é", ")", "\u{7f}", "#"];
    for seed in 0..300 {
        let tag = noise(&mut Rng::with_seed(seed), &pieces, 8);
        let kcql = format!(
            "INSERT INTO t SELECT * FROM b STOREAS TEXT PROPERTIES('read.text.mode'='startEndTag', \
             'read.text.start.tag'='{tag}${{env:BUCKET}}{tag}', 'read.text.end.tag'='.')"
        );
        let config = rest("S3Source", &kcql).translate().and_then(|it| it.config(variable)).unwrap();
        assert!(
            format!("{config:?}").contains(&format!("start: {:?}", format!("{tag}lake{tag}"))),
            "{tag:?}"
        );
    }
}

#[test]
fn any_text_gives_toml_or_a_column_inside_it() {
    let pieces = [
        " PARTITIONBY ",
        " STOREAS ",
        " PROPERTIES(",
        " NOPARTITION",
        " WITH_FLUSH_COUNT",
        " BATCH",
        "'key.suffix'=",
        "'padding.char'=",
        "; INSERT INTO c SELECT * FROM u",
        "_value",
        "_key",
        "_date",
        "text",
        "a",
        "1",
        "é",
        ".",
        ",",
        "=",
        ")",
        "'",
        "`",
        "‘",
        " ",
        "\n",
        "${env:BUCKET}",
        "${env:UNSET}",
        "${env:KCQL}",
        "${",
        "*",
        ":",
    ];
    let mut translated = 0;
    for seed in 0..6000 {
        let rng = &mut Rng::with_seed(seed);
        let kcql = format!("INSERT INTO b SELECT * FROM t{}", noise(rng, &pieces, 7));
        match rest(if rng.bool() { "S3Sink" } else { "S3Source" }, &kcql).translate() {
            Ok(connector) => {
                translated += Translated::of(&connector).toml["pipelines"].as_table().unwrap().len()
            }
            Err(error) => assert!(error.column().unwrap() <= kcql.chars().count() + 1, "{error:#}"),
        }
    }
    assert!(translated > 100, "{translated}");
}

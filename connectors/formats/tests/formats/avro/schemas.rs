//! Schemas that are derived from a file's, or inferred.

use apache_avro::Schema;
use apache_avro::schema_compatibility::SchemaCompatibility;
use serde_json::{Value, json};
use sluicebox_formats::{AvroSchema, InferredSchema, check_avro_schema};

use super::encode::through;
use super::record;

/// The file's schema less what is cut, as a consumer gets it from a registry.
fn of_file(schema: &Value, select: &[&str], drop: &[&str]) -> AvroSchema {
    let paths =
        |paths: &[&str]| Vec::from_iter(paths.iter().map(|it| it.split('.').map(String::from).collect()));
    let ours = AvroSchema::of_file(&schema.to_string().into(), &paths(select), &paths(drop)).unwrap();
    check_avro_schema(ours.text()).unwrap();
    ours
}

#[track_caller]
fn assert_holds(schema: &AvroSchema, record: &str) {
    assert_eq!(through(schema, record).as_deref(), Ok(record));
}

#[test]
fn illegal_names_are_replaced_without_collisions() {
    let fields =
        ["a b", "a_b", "a-b", "1", "", "é"].map(|name| (name, record("string", &[(name, json!("int"))])));
    let schema = of_file(&record("my table", &fields), &[], &[]);
    assert_holds(
        &schema,
        r#"{"a b":{"a b":1},"a_b":{"a_b":2},"a-b":{"a-b":3},"1":{"1":4},"":{"":5},"é":{"é":6}}"#,
    );
    let written: Value = serde_json::from_str(schema.text()).unwrap();
    let names = Vec::from_iter(written["fields"].as_array().unwrap().iter().map(|field| &field["name"]));
    assert_eq!(names, ["a_b_806c5cd3", "a_b", "a_b_35c2229e", "_1", "_", "_u00E9"]);
}

#[test]
fn a_type_that_is_used_twice_is_cut_only_where_the_path_leads() {
    let place = record("a.Place", &[("city", json!("string")), ("zip", json!("int"))]);
    let [list, map] = [json!({"type": "array", "items": "Place"}), json!({"type": "map", "values": "Place"})];
    let schema = record("a.R", &[("home", place), ("work", json!("Place")), ("list", list), ("map", map)]);
    let dropped = of_file(&schema, &[], &["home", "list.zip", "map.k.zip"]);
    assert_holds(&dropped, r#"{"work":{"city":"A","zip":1},"list":[{"city":"B"}],"map":{}}"#);
    assert!(through(&dropped, r#"{"work":{"city":"A","zip":1},"list":[],"map":{"k":{"city":"C"}}}"#).is_ok());
    let selected = of_file(&schema, &["home.zip", "work"], &["work.zip"]);
    assert_holds(&selected, r#"{"home":{"zip":1},"work":{"city":"A"}}"#);
    assert_eq!(**of_file(&schema, &[], &[]).text(), schema.to_string());
}

#[test]
fn each_widening_holds_all_records_so_far_and_reads_the_last_schema() {
    let records = [
        r#"{"a":null,"l":[]}"#,
        r#"{"a":1,"b c":{"x":true}}"#,
        r#"{"a":0.5,"b_c":"NaN","l":[{"x":1},[{"y":"1"}]]}"#,
        r#"{"a":9007199254740993,"b c":"text"}"#,
        r#"{"a":"7"}"#,
    ];
    let mut inferred = InferredSchema::default();
    for (index, record) in records.iter().enumerate() {
        let before = Schema::parse_str(&inferred.text()).unwrap();
        assert!(through(&inferred.compile().unwrap(), record).is_err(), "{record} needs more");
        let needed = InferredSchema::of(record.as_bytes()).unwrap();
        assert_eq!((inferred.widen(&needed), inferred.widen(&needed)), (Ok(true), Ok(false)));
        SchemaCompatibility::can_read(&before, &Schema::parse_str(&inferred.text()).unwrap()).unwrap();
        inferred = InferredSchema::parse(&inferred.text()).unwrap();
        assert!(records[..=index].iter().all(|record| through(&inferred.compile().unwrap(), record).is_ok()));
    }
    let schema = inferred.compile().unwrap();
    assert_holds(&schema, r#"{"a":9007199254740993,"l":[{"x":1},[{"y":"1"}]],"b c":"text","b_c":"NaN"}"#);
    let digits = "0.12345678901234567890123";
    assert!(through(&schema, &format!(r#"{{"a":{digits}}}"#)).unwrap().contains(&format!("\"{digits}\"")));
}

#[test]
fn a_schema_that_is_unmarked_or_edited_is_not_ours() {
    let text = InferredSchema::of(br#"{"a":[1,"b"]}"#).unwrap().text();
    let edits = [
        ("sluicebox.inferred", "other"),
        (r#""default":null"#, r#""default":null,"doc":"mine""#),
        (r#""long","string""#, r#""string","long""#),
        ("long", "int"),
    ];
    for (from, to) in edits {
        assert_eq!(InferredSchema::parse(&text.replace(from, to)), None, "{to}");
    }
}

#[test]
fn inference_has_limits() {
    let nested =
        |levels| InferredSchema::of((r#"{"a":"#.repeat(levels) + "1" + &"}".repeat(levels)).as_bytes());
    assert!(nested(28).unwrap().compile().is_ok() && nested(29).is_err());
    let wide = |prefix| {
        let record = Value::from_iter((0..1500).map(|number| (format!("{prefix}{number}"), 1)));
        InferredSchema::of(record.to_string().as_bytes()).unwrap()
    };
    let mut schema = wide("a");
    assert!(schema.widen(&wide("b")).is_err());
    assert_eq!(schema, wide("a"));
    assert!(InferredSchema::of(b"[1]").is_err() && InferredSchema::of(b"{\"a\":\"\xFF\"}").is_err());
}

use parquet::file::reader::{FileReader, SerializedFileReader};
use proptest::prelude::*;
use serde_json::json;

use super::*;
use crate::support::seeded;

const TABLES: [OutputFormat; 2] = [OutputFormat::Avro, OutputFormat::Parquet];

/// Whether `read` is `written`, but for nulls in place of absent fields, and JSON in place of a value.
fn holds(read: &Value, written: &Value) -> bool {
    match (read, written) {
        (Value::Object(read), Value::Object(written)) => {
            read.iter().all(|(key, read)| holds(read, written.get(key).unwrap_or(&Value::Null)))
                && written.keys().all(|key| read.contains_key(key))
        }
        (Value::Array(read), Value::Array(written)) => {
            read.len() == written.len()
                && read.iter().zip(written).all(|(read, written)| holds(read, written))
        }
        (Value::Number(read), Value::Number(written)) if read.is_f64() => {
            read == written || format!("{:.1}", read.as_f64().unwrap()) == format!("{written}.0")
        }
        (Value::String(read), other) if !other.is_string() => {
            serde_json::from_str::<Value>(read).unwrap() == *other
        }
        _ => read == written,
    }
}

/// How many files `records` make, which must hold them all.
#[track_caller]
fn round_trip(format: OutputFormat, records: &[Value], block: usize) -> usize {
    let rows = rows(settings(format), &Vec::from_iter(records.iter().map(Value::to_string)));
    assert_eq!(rows.rejections, []);
    let files = files(&rows.groups[0], block);
    let read = Vec::from_iter(files.iter().flat_map(|file| values(file)));
    assert_eq!(read.len(), records.len());
    for (mut read, written) in read.into_iter().zip(records) {
        if let Some(Value::Object(others)) = read.as_object_mut().unwrap().remove("sluicebox_other") {
            read.as_object_mut().unwrap().extend(others.into_iter().filter(|(_, value)| !value.is_null()));
        }
        let written = if written.is_object() { written.clone() } else { json!({ "value": written }) };
        assert!(holds(&read, &written), "{format:?} made {read} of {written}");
    }
    files.len()
}

#[test]
fn a_late_field_or_type_makes_one_new_file_and_early_ones_none() {
    for late in [json!({"a": 1, "b": 2}), json!({"a": 0.5}), json!({"a": {"x": []}})] {
        let early = json!({"a": 1});
        let records = [&early, &early, &late, &early, &late, &early].map(Value::clone);
        for format in TABLES {
            assert_eq!([1, 3].map(|block| round_trip(format, &records, block)), [2, 1]);
        }
    }
}

#[test]
fn no_number_is_rounded() {
    let records = [
        r#"{"big":123456789012345678901234567890,"id":9007199254740993,"fine":0.12345678901234567890123}"#,
        r#"{"big":1,"id":0.5,"fine":1e400}"#,
    ];
    let first = r#"{"big":"123456789012345678901234567890","id":ID,"fine":"0.12345678901234567890123"}"#;
    let [avro, parquet] = TABLES.map(|format| texts(&file(settings(format), &records)));
    assert_eq!(avro, [&first.replace("ID", "9007199254740993"), r#"{"big":1,"id":0.5,"fine":"1e400"}"#]);
    assert_eq!(
        parquet,
        [&first.replace("ID", "\"9007199254740993\""), r#"{"big":"1","id":"0.5","fine":"1e400"}"#]
    );
}

#[test]
fn odd_names_are_kept_apart() {
    let record = [r#"{"id":1,"ID":2,"a b":3,"a_b":4,"":5,"id":6}"#];
    let [avro, parquet] = TABLES.map(|format| texts(&file(settings(format), &record)));
    assert_eq!(avro, [r#"{"id":1,"ID":2,"a_b_806c5cd3":3,"a_b":4,"_":5}"#]);
    assert_eq!(parquet, [r#"{"id":1,"ID_11d3633a":2,"a b":3,"a_b":4,"_":5}"#]);
}

#[test]
fn names_do_not_depend_on_the_order_of_keys() {
    let mut members = [r#""名前":1"#, r#""住所":2"#, r#""a b":3"#, r#""a-b":4"#, r#""Id":5"#, r#""id":6"#];
    for format in TABLES {
        let [forward, backward] = [(); 2].map(|()| {
            members.reverse();
            values(&file(settings(format), &[format!("{{{}}}", members.join(",")).as_str()]))
        });
        assert_eq!(forward, backward);
        assert_eq!(forward[0][if format == OutputFormat::Avro { "_u540D_u524D" } else { "名前" }], 1);
    }
}

#[test]
fn a_later_key_does_not_take_the_column_of_its_twin() {
    let rows = rows(settings(OutputFormat::Parquet), &[r#"{"Id":1}"#, r#"{"Id":2,"id":3}"#]);
    assert_eq!(texts(&files(&rows.groups[0], 1)[1]), [r#"{"Id":2,"id_bf396750":3}"#]);
}

#[test]
fn the_longest_escaped_names_fit() {
    let deep = (0..20).fold(json!(1), |inner, _| json!({ "é".repeat(127): inner }));
    assert_eq!(round_trip(OutputFormat::Parquet, &[deep], 1), 1);
}

#[test]
fn a_map_has_each_key_once() {
    let long_key = "k".repeat(300);
    let record = format!(r#"{{"map":{{"{long_key}":1,"a":2,"\u0061":3}}}}"#);
    let read = texts(&file(settings(OutputFormat::Parquet), &[record]));
    assert_eq!(read, [format!(r#"{{"map":{{"{long_key}":1,"a":2}}}}"#)]);
}

#[test]
fn what_no_schema_could_follow_is_kept_in_coarser_types() {
    let keyed = |count: usize| Value::from_iter((0..count).map(|key| (format!("k{key}"), json!(key))));
    let deep = (0..50).fold(json!(1), |inner, _| json!({ "a": [inner] }));
    let sparse = Value::from_iter([keyed(400)].into_iter().chain(vec![json!({}); 2000]));
    let long_key = "k".repeat(300);
    for format in TABLES {
        let records =
            [json!({"ids": keyed(600), "deep": deep, "sparse": sparse}), json!({"ids": {"new": 1}})];
        assert_eq!(round_trip(format, &records, 1), 1);
        assert_eq!(round_trip(format, &[json!({&long_key: {&long_key: 1}}), json!({"next": 1})], 1), 2);
        assert_eq!(round_trip(format, &[keyed(1600), json!({"new": 1, "k0": 1}), json!(5)], 1), 1);
    }
}

#[test]
fn a_block_of_several_row_groups_is_refused_whole() {
    let wide = Value::from_iter((0..200).map(|key| (format!("k{key}"), json!(key))));
    let mut records = vec![json!({"list": [wide]})];
    records.extend(vec![json!({"list": [{}, {}]}); 398]);
    records.push(json!({"late": 1}));
    let rows = rows(settings(OutputFormat::Parquet), &Vec::from_iter(records.iter().map(Value::to_string)));

    let readers = files(&rows.groups[0], 200)
        .into_iter()
        .map(|file| SerializedFileReader::new(bytes::Bytes::from(file)).unwrap());
    let counts = readers.map(|it| (it.metadata().file_metadata().num_rows(), it.num_row_groups() > 1));
    assert_eq!(Vec::from_iter(counts), [(200, true); 2]);
}

#[test]
fn clones_share_a_topics_schema_and_other_topics_do_not() {
    let output = Output::new(settings(OutputFormat::Parquet)).unwrap();
    let written = |output: Output, batch| texts(&files(&output.rows(&batch, NOW).groups[0], 1)[0]);
    written(output.clone(), consumed(&[r#"{"a":1}"#]));
    assert_eq!(written(output.clone(), consumed(&[r#"{"b":2}"#])), [r#"{"a":null,"b":2}"#]);
    let other = TopicPartition { topic: "other".into(), partition: 0 };
    assert_eq!(written(output, consumed(&[r#"{"b":2}"#]).with_partition(other)), [r#"{"b":2}"#]);
}

#[test]
fn parquet_has_statistics_dictionaries_where_they_pay_and_a_known_footer() {
    let records = Vec::from_iter((0..1000).map(|id| format!(r#"{{"id":{id},"level":"l{}"}}"#, id % 3)));
    let group = rows(settings(OutputFormat::Parquet), &records).groups.remove(0);
    let (mut encoder, mut file) = (group.kind.encoder(), Vec::new());
    assert!((0..10).all(|_| encoder.block(&group.rows, 1000, &mut file)));
    let (before, expected) = (file.len(), encoder.closing_size());
    encoder.finish(&mut file);
    assert!(
        (file.len() - before).abs_diff(expected) < expected / 4,
        "{} for {expected}",
        file.len() - before
    );

    let reader = SerializedFileReader::new(bytes::Bytes::from(file)).unwrap();
    let [id, level] = reader.metadata().row_group(9).columns() else { panic!("two columns") };
    assert_eq!([id, level].map(|it| it.dictionary_page_offset().is_some()), [false, true]);
    assert_eq!(level.statistics().unwrap().max_bytes_opt(), Some(&b"l2"[..]));
}

fn any_json() -> impl Strategy<Value = Value> {
    let scalar = prop_oneof![
        Just(Value::Null),
        any::<bool>().prop_map(Value::from),
        prop_oneof![-9..9i64, any::<i64>()].prop_map(Value::from),
        (-9..9).prop_map(|whole| Value::from(f64::from(whole) + 0.25)),
        "[a\"\né]{0,3}".prop_map(Value::from),
    ];
    scalar.prop_recursive(4, 24, 3, |inner| {
        let object = prop::collection::btree_map("[abc]", inner.clone(), 0..4).prop_map(Value::from_iter);
        prop_oneof![2 => object, 1 => prop::collection::vec(inner, 0..3).prop_map(Value::from)]
    })
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 100, ..seeded() })]

    #[test]
    fn any_json_reads_back(records in prop::collection::vec(any_json(), 1..6), block in 1..6usize) {
        for format in TABLES {
            prop_assert!(round_trip(format, &records, block) <= records.len().div_ceil(block));
        }
    }
}

//! Templates, folders and the headers that they are named for.

use super::{Lake, Record, TIME, value};

const IN_FOLDERS: &str = "sink.file_name={folders}{topic}({partition}_{last:012})";

#[test]
fn a_template_names_each_file_by_its_offsets_and_times() {
    let lake = Lake::of(&[9000, 0, 500, 7].map(|later| Record { timestamp: TIME + later, ..value("1") }));
    let template = "sink.file_name={topic}/{partition:#<2}/{last:012}_{min_time}_{max_time}-eu";
    assert_eq!(
        lake.keys(0, &[template, "sink.flush.count=3", "sink.compression=gzip", "sink.extension=.gz"]),
        [
            "T/0#/000000000002_1700000000000_1700000009000-eu.gz",
            "T/0#/000000000003_1700000000007_1700000000007-eu.gz"
        ]
    );
    lake.write_to("no", &["sink.file_name=../{topic}/{partition}/{last}"]).expect(2, &["`..`"]);
    lake.write_to("no", &[template, "sink.partition_by=key"]).expect(2, &["`{folders}`"]);
}

#[test]
fn folders_have_their_labels_and_values_as_they_are() {
    let headers = vec![("at".into(), Some(r#"{"zone":"eu/north"}"#.into()))];
    let oslo = Record { key: Some(r#"{"id":7}"#.into()), headers, ..value(r#"{"a":{"b":"Oslo: 1"}}"#) };
    let lake = Lake::of(&[oslo.clone(), value(r#"{"a":{"b":"../_sluicebox/"}}"#), oslo]);
    let terms = r#"sink.partition_by=['"a.b"=value.a.b', '"_id"=key.id', '"at.zone"=header.at.zone',
        'partition:03', '"date"=time:java:uuuu', '"date"=time:java:MM']"#;
    let settings = [IN_FOLDERS, terms, "sink.missing=[missing]", "sink.escape=minimal"];
    assert_eq!(
        lake.keys(0, &settings),
        [
            "a.b=../%5Fsluicebox%2F/_id=[missing]/at.zone=[missing]/partition=000/date=2023/date=11/T(0_000000000001).json",
            "a.b=Oslo: 1/_id=7/at.zone=eu/north/partition=000/date=2023/date=11/T(0_000000000002).json"
        ]
    );
    assert_eq!(
        lake.keys(0, &[&settings[..], &["sink.hive=false"]].concat()),
        [
            "%2E./%5Fsluicebox%2F/[missing]/[missing]/000/2023/11/T(0_000000000001).json",
            "Oslo: 1/7/eu/north/000/2023/11/T(0_000000000002).json"
        ]
    );
}

#[test]
fn headers_made_from_times_name_folders_and_are_in_the_envelope() {
    let values =
        [r#"{"at":"02/01/2027 23:50"}"#, r#"{"at":1798933800}"#, r#"{"at":null}"#, "{}", r#"{"at":"soon"}"#];
    let lake = Lake::of(&values.map(value));
    let headers = r#"sink.headers=[
        { name = "slot", time = "value.at", parse = ["yyyy", "dd/MM/yyyy HH:mm"], unit = "seconds", format = "yyyy-MM-dd-HH.mm", time_zone = "Europe/Oslo", window = "15m" },
        { name = "iso", time = "timestamp" },
        { name = "local", time = "timestamp", format = "iso-local", time_zone = "+05:30" },
        { name = "epoch", time = "timestamp", format = "epoch", unit = "microseconds" }]"#;
    let settings = ["sink.partition_by=header.slot", "sink.envelope=true", "sink.envelope_fields=headers"];
    let rest =
        r#""iso":"2023-11-14T22:13:20.000Z","local":"2023-11-15T03:43:20","epoch":"1700000000000000"}}"#;
    let row = |slot: &str| format!("{{\"headers\":{{{slot}{rest}\n");
    assert_eq!(
        lake.files(3, &[&settings[..], &[IN_FOLDERS, headers, "sink.missing=none"]].concat()),
        [
            (
                "slot=2027-01-03-00.45/T(0_000000000001).json".into(),
                row(r#""slot":"2027-01-03-00.45","#).repeat(2)
            ),
            ("slot=none/T(0_000000000003).json".into(), row(r#""slot":null,"#) + &row(""))
        ]
    );
    let weeks = r#"sink.headers=[{ name = "week", time = "wallclock", format = "yyyy-ww" }]"#;
    lake.write_to("no", &[weeks]).expect(2, &["`ww` is not supported"]);
}

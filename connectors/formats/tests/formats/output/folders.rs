use sluicebox_formats::{PartitionTerm, ShapeOptions, Shaper};

use super::*;

const NONE: &str = "__HIVE_DEFAULT_PARTITION__";

fn by(terms: &[&str]) -> OutputSettings {
    let partition_by = terms.iter().map(|term| term.parse().unwrap()).collect();
    OutputSettings { partition_by, ..OutputSettings::default() }
}

fn bare(terms: &[&str]) -> OutputSettings {
    OutputSettings { bare_folders: true, ..by(terms) }
}

fn folder(settings: OutputSettings, value: &str) -> Result<String, Cause> {
    let mut rows = rows(settings, &[value]);
    rows.groups.pop().map(|group| group.folder).ok_or_else(|| rows.rejections[0].cause)
}

#[test]
fn terms_name_their_folders() {
    let value =
        r#"{"user":{"id":5},"_on":true,"a:b=c":1.50,"at":"1969-12-31T23:59:59.9999Z","ms":1798848000000}"#;
    for (terms, expected) in [
        (&["topic", "partition", "offset"][..], "topic=orders/partition=3/offset=40/"),
        (&["key.shop", "header.x-source", "value.user.id"], "shop=7/x-source=web/user_id=5/"),
        (&["value._on", r#"value."a:b=c""#, "k=key"], "on=true/a_b_c=1.50/k=%7B%22shop%22%3A7}/"),
        (&["time:month"], "year=2027/month=01/"),
        (&["time:hour"], "date=2027-01-02/hour=14/"),
        (&["time:minute"], "date=2027-01-02/hour=14/minute=30/"),
        (&["time:year", "time:month", "time:day", "time:hour"], "year=2027/month=01/day=02/hour=14/"),
        (&["dt=time:day", "hr=time:hour", "seen=wallclock:hour"], "dt=2027-01-02/hr=14/seen=2027-01-03-14/"),
        (&["dt=time:%Y%m%d", "time:%H:%M"], "dt=20270102/date=14%3A30/"),
        (&["time:%Y/%m/", "time:d=%d/h=%H"], "2027/01/d=02/h=14/"),
        (&["value.at:hour", "ms=value.ms:day"], "date=1969-12-31/hour=23/ms=2027-01-02/"),
    ] {
        assert_eq!(folder(by(terms), value).unwrap(), expected);
    }
    assert_eq!(folder(bare(&["value.user.id", "time:hour"]), value).unwrap(), "5/2027-01-02/14/");
    for (zone, expected) in [("Pacific/Auckland", "2027-01-03/03/30/"), ("+05:45", "2027-01-02/20/15/")] {
        let zoned = OutputSettings { time_zone: Some(zone.into()), ..bare(&["time:minute"]) };
        assert_eq!(folder(zoned, value).unwrap(), expected);
    }
}

#[test]
fn no_value_leaves_its_folder_or_hides_it() {
    let (long, escaped_long) = (format!("{:?}", "x".repeat(2000)), format!("{:?}", "/".repeat(90)));
    for (json, named, unnamed) in [
        (r#""../a=b%\n""#, Ok("v=..%2Fa%3Db%25%0A/".into()), Ok("%2E.%2Fa%3Db%25%0A/".into())),
        (r#""..""#, Ok("v=%2E%2E/".into()), Ok("%2E%2E/".into())),
        (r#""_blå bær""#, Ok("v=_blå bær/".into()), Ok("%5Fblå bær/".into())),
        ("null", Ok(format!("v={NONE}/")), Ok(format!("%5F{}/", &NONE[1..]))),
        (r#""""#, Ok(format!("v={NONE}/")), Ok(format!("%5F{}/", &NONE[1..]))),
        ("[1]", Err(Cause::BadField), Err(Cause::BadField)),
        (&long, Err(Cause::BadField), Err(Cause::BadField)),
        (&escaped_long, Err(Cause::BadField), Err(Cause::BadField)),
        ("1,", Err(Cause::Malformed), Err(Cause::Malformed)),
    ] {
        let value = format!(r#"{{"v":{json}}}"#);
        assert_eq!((folder(by(&["value.v"]), &value), folder(bare(&["value.v"]), &value)), (named, unnamed));
    }
    let wide = format!(r#"{{"v":"{}"}}"#, "x".repeat(250));
    assert_eq!(folder(bare(&["value.v"; 3]), &wide), Err(Cause::BadField));
}

#[test]
fn a_record_without_a_time_never_gets_the_wall_clocks() {
    let nowhere = format!("date={NONE}/hour={NONE}/");
    let untimed = Output::new(by(&["time:hour"])).unwrap().rows(&RecordBatch::single("1".into()), NOW);
    assert_eq!(untimed.groups[0].folder, nowhere);
    assert_eq!(folder(by(&["value.at:hour"]), "{}"), Ok(nowhere));
    assert_eq!(folder(by(&["value.at:hour"]), r#"{"at":"noon"}"#), Err(Cause::BadField));
}

#[test]
fn alternating_records_make_one_group_for_each_folder_in_order() {
    let values = [0, 3_600_000, 61_000, 3_599_999, 3_600_001]
        .map(|after| format!(r#"{{"at":{}}}"#, MADE - 1_800_000 + after));
    let offsets = |term| {
        let groups = rows(by(&[term]), &values).groups;
        Vec::from_iter(groups.iter().map(|group| Vec::from_iter(group.ends.iter().map(|end| end.offset))))
    };
    assert_eq!(offsets("value.at:hour"), [vec![40, 42, 43], vec![41, 44]]);
    assert_eq!(offsets("value.at:%H%M%S%.3f").len(), 5);
}

#[test]
fn settings_that_cannot_work_say_why() {
    for (term, hint) in [
        ("time", "time:hour"),
        ("time:yyyy-MM", "%Y-%m-%d"),
        ("region", "value.region"),
        ("object", "from an object"),
        ("_x=value.a", "cannot name a folder"),
    ] {
        let error = term.parse::<PartitionTerm>().unwrap_err().to_string();
        assert!(error.contains(hint), "{error}");
    }
    for (settings, hint) in [
        (by(&["time:day", "wallclock:day"]), "named `date`"),
        (by(&["time:%Y-%!"]), "no pattern"),
        (OutputSettings { time_zone: Some("UTC+2".into()), ..by(&[]) }, "no time zone"),
        (OutputSettings { envelope: true, ..settings(OutputFormat::Text) }, "`envelope` needs"),
    ] {
        let error = Output::new(settings).unwrap_err().to_string();
        assert!(error.contains(hint), "{error}");
    }
}

#[test]
fn a_dropped_field_may_name_the_folder_but_is_in_no_row_and_no_dead_letter() {
    let settings = OutputSettings { drop: vec!["value.card".parse().unwrap()], ..by(&["value.card"]) };
    let rows = rows(settings, &[r#"{"card":1,"n":2}"#, r#"{"card":[1],"n":3}"#, r#"{"card":1"#, TOMBSTONE]);

    assert_eq!((&*rows.groups[0].folder, &*rows.groups[0].rows), ("card=1/", &b"{\"n\":2}\n"[..]));
    let kept = Vec::from_iter(rows.rejections.iter().map(|rejection| rejection.data.as_deref()));
    assert_eq!(kept, [Some(&br#"{"n":3}"#[..]), None]);
    assert_eq!(rows.tombstones, 1);
}

#[test]
fn conditions_see_what_kafka_knows_and_a_tombstone_passes_those_on_its_value() {
    let kept = |condition: &str| {
        let (condition, select) = (condition.parse().ok(), vec!["value.a".parse().unwrap()]);
        let shaper = Shaper::for_consumed(ShapeOptions { condition, select, ..Default::default() }).unwrap();
        let batch = consumed(&[r#"{"a":1,"b":2}"#, TOMBSTONE]);
        let [Ok(batch)] = &shaper.unwrap().apply_consumed(Ok(batch))[..] else { panic!("a dead letter") };
        Vec::from_iter(batch.records().map(|record| String::from_utf8_lossy(record).into_owned()))
    };
    let all = format!("topic == 'orders' and partition == 3 and timestamp == {MADE} and key.shop == 7");
    assert_eq!(kept(&all), [r#"{"a":1}"#, ""]);
    assert_eq!(kept("offset > 40"), [""]);
    for passed in
        ["exists(value.b)", "value.a == 1", "not (value.a != 1 or offset < 0)", "value contains 'a'"]
    {
        assert_eq!(kept(passed), [r#"{"a":1}"#, ""], "{passed}");
    }
    for failed in ["value.a == 1 and offset == 40", "exists(value)", "value != null"] {
        assert_eq!(kept(failed), [r#"{"a":1}"#], "{failed}");
    }
    let of_object = ShapeOptions { condition: "line > 1".parse().ok(), ..Default::default() };
    assert!(Shaper::for_consumed(of_object).is_err());
}

#[test]
fn a_value_is_checked_to_its_end_after_its_folder_is_known() {
    let partition_by = vec!["value.a".parse().unwrap()];
    let values: [&[u8]; 5] = [
        br#"{"a":1,"a":2,"later":[{"b":null}]}"#,
        b"{\"a\":1,\"later\":\"enough text\"\n}",
        "{\"a\":1,\"later\":\"enough text, é\"}".as_bytes(),
        b"{\"a\":1,\"later\":\"enough text, \xFF\"}",
        br#"{"a":1,"later":"enough text",}"#,
    ];
    let rows = rows(OutputSettings { partition_by, ..Default::default() }, &values);
    let one_line = br#"{"a":1,"later":"enough text"}"#;
    assert_eq!(rows.groups[0].rows, [values[0], one_line, values[2], b""].join(&b'\n'));
    assert_eq!(causes(&rows), [Cause::InvalidEncoding, Cause::Malformed]);
}

#[test]
fn the_folder_does_not_depend_on_how_a_long_value_is_spaced() {
    let long = format!(r#""long":"{}""#, "x".repeat(70));
    for (members, expected) in [
        (r#""a":"one","b":{"c":[2]},"a":"two""#, Ok("one/2/".into())),
        (r#""b":"c","a":"\u006Fne""#, Ok(format!("one/%5F{}/", &NONE[1..]))),
        (r#""a":1.50, "b": {"c":[true]},"\u0061":2"#, Ok("1.50/true/".into())),
        (r#""\u0061":1,"a":2,"b":{"c":["3"]}"#, Ok("1/3/".into())),
        (r#""a":1,"b":{"c":[2]},"d":01"#, Err(Cause::Malformed)),
    ] {
        for json in [
            format!("{{{long},{members}}}"),
            format!("{{{members},{long}}}"),
            format!("{{ {members},{long}}}"),
        ] {
            assert_eq!(folder(bare(&["value.a", "value.b.c[0]"]), &json), expected, "{json}");
        }
    }
}

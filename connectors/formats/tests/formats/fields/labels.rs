//! `key`, `timestamp`, `headers` and `provenance`.

use sluicebox_formats::{ShapeOptions, Shaper};
use sluicebox_record::{Cause, Decoded, Label, LabelsBuilder, ObjectId};

use super::{batch, field, fields, object, read, shape, shaper};

/// What `part` gives for each record's label, or its rejection's cause.
fn each<T>(elements: &[Decoded], part: impl Fn(Label<'_>) -> T) -> Vec<Result<T, Cause>> {
    let outcomes = elements.iter().flat_map(|element| match element {
        Ok(batch) => batch.labels().unwrap().iter().map(|label| Ok(part(label))).collect(),
        Err(rejection) => vec![Err(rejection.cause)],
    });
    outcomes.collect()
}

fn text(bytes: Option<&[u8]>) -> String {
    bytes.map_or("(null)".into(), |bytes| String::from_utf8(bytes.to_vec()).unwrap())
}

fn headers(label: Label<'_>) -> String {
    Vec::from_iter(label.headers().map(|(name, value)| format!("{}={}", text(Some(name)), text(value))))
        .join(" ")
}

fn keyed(name: &str) -> ShapeOptions {
    ShapeOptions { key: Some(field(name)), ..ShapeOptions::default() }
}

fn key(name: &str, record: &str) -> Result<String, Cause> {
    each(&shape(keyed(name), &[record]), |label| text(label.key())).remove(0)
}

#[test]
fn a_key_is_a_strings_text_or_else_json() {
    let record = r#"{"s":"a\"\ud83d\ude00","e":"","n":1.50,"z":null,"o":{"a.b": [0, true]},"s":"again"}"#;
    for (name, expected) in [
        ("value.s", "a\"😀"),
        ("value.e", ""),
        ("value.n", "1.50"),
        ("value.z", "(null)"),
        ("value.o", r#"{"a.b": [0, true]}"#),
        (r#"value.o."a.b"[1]"#, "true"),
        ("value.absent?", "(null)"),
        ("value", record),
    ] {
        assert_eq!(key(name, record), Ok(expected.into()), "{name}");
    }
    assert_eq!(key("object", "not JSON"), Ok("a/b.json".into()));
    assert_eq!(key("value.id?", "not JSON"), Err(Cause::Malformed));
}

#[test]
fn an_absent_key_is_a_rejection_that_names_the_fix() {
    let rejection = read(keyed("value.user.id"), &[r#"{"user":7}"#]).rejections.remove(0);
    assert_eq!((rejection.cause, rejection.data.unwrap()), (Cause::BadField, r#"{"user":7}"#.into()));
    assert!(rejection.message.contains("`value.user.id?`"), "{}", rejection.message);
}

fn timestamp(name: &str, json: &str) -> Result<Option<i64>, Cause> {
    let options = ShapeOptions { timestamp: Some(field(name)), ..ShapeOptions::default() };
    each(&shape(options, &[&format!(r#"{{"t":{json}}}"#)]), |label| label.timestamp()).remove(0)
}

#[test]
fn timestamps_are_read_in_their_usual_forms() {
    const DAY: i64 = 1_798_848_000_000;
    const TIME: i64 = DAY + 14 * 3_600_000;
    for (json, expected) in [
        (r#""2027-01-02T14:00:00Z""#, TIME),
        (r#""2027-01-02t15:30:00.250999999+01:30""#, TIME + 250),
        (r#""2027-01-02 14:00:00,25""#, TIME + 250),
        (r#""2027-01-02 09:00:00 -0500""#, TIME),
        (r#""2027-01-02 14:00:00 UTC""#, TIME),
        (r#""2027-01-02 15:00+01""#, TIME),
        (r#""20270102T140000Z""#, TIME),
        (r#""2027-01-02""#, DAY),
        ("1798898400", TIME),
        ("1798898400.2509", TIME + 250),
        ("1.7988984e9", TIME),
        (r#"" 1798898400250""#, TIME + 250),
        ("1798898400250999", TIME + 250),
        ("1798898400250999999", TIME + 250),
        ("0", 0),
        ("1e-99", 0),
    ] {
        assert_eq!(timestamp("value.t", json), Ok(Some(expected)), "{json}");
    }
    assert_eq!([timestamp("value.t", "null"), timestamp("value.t?", r#""""#)], [Ok(None); 2]);
}

#[test]
fn what_is_not_surely_a_time_is_a_rejection() {
    let strings = [
        "",
        "01/02/2027",
        "2027-02-30",
        "14:00:00",
        "1969-12-31",
        "2027-01-02T14:00[Europe/Oslo]",
        "20270102",
    ];
    let others = ["20270102140000", "-1", "1e99999999999999999999", "true", "[1]"].map(String::from);
    for json in strings.map(|text| format!("{text:?}")).into_iter().chain(others) {
        assert_eq!(timestamp("value.t", &json), Err(Cause::BadField), "{json}");
    }
    assert_eq!(timestamp("value.absent", "1"), Err(Cause::BadField));
}

#[test]
fn headers_see_the_record_before_drop_and_leave_out_what_is_absent() {
    let named =
        [("a", "value.a"), ("b", "value.b"), ("at", "line")].map(|(name, from)| (name.into(), field(from)));
    let options =
        ShapeOptions { headers: named.into(), drop: fields(&["value.a"]), ..ShapeOptions::default() };

    let elements = shape(options, &[r#"{"a":"","b":null}"#, r#"{"a":null,"b":""}"#, "x", r#"{"b":"\t"}"#]);

    let expected = [Ok("a= b=(null) at=1"), Ok("a=(null) b= at=2"), Err(Cause::Malformed), Ok("b=\t at=4")];
    assert_eq!(each(&elements, headers), expected.map(|it| it.map(String::from)));
}

#[test]
fn provenance_says_what_is_known_of_a_records_place() {
    let shaper = shaper(ShapeOptions { provenance: true, ..ShapeOptions::default() });
    let second = |batch, object| {
        each(&shaper.apply(Ok(batch), &object), headers).remove(1).unwrap().replace("sluicebox.", "")
    };
    let (lines, versioned) = (batch(&["a", "b"]), ObjectId { version: Some("v1".into()), ..object() });

    assert_eq!(second(lines.clone(), object()), "bucket=drops key=a/b.json version=7c1e position=2:100");
    assert_eq!(second(lines.clone(), versioned), "bucket=drops key=a/b.json version=v1 position=2:100");
    let file = ObjectId { key: "a.zip".into(), ..ObjectId::default() };
    assert_eq!(second(lines.inside(&"m.log".into()), file), "key=a.zip position=2:100 member=m.log");
}

#[test]
fn a_label_that_a_record_arrives_with_is_read_and_kept() {
    let mut labels = LabelsBuilder::default();
    for kind in ["other", "order"] {
        labels.header(b"x.kind", Some(kind.as_bytes()));
        labels.push(Some(br#"{"id":7}"#), Some(5));
    }
    let condition = "header.x.kind == 'order' and timestamp == 5".parse().ok();
    let shaper = Shaper::for_labelled(ShapeOptions { condition, ..keyed("key.id") }).unwrap().unwrap();

    let elements = shaper.apply(Ok(batch(&["a", "b"]).with_labels(labels.finish())), &object());

    let found = each(&elements, |label| (text(label.key()), label.timestamp(), headers(label)));
    assert_eq!(found, [Ok(("7".into(), Some(5), "x.kind=order".into()))]);
}

//! Conditions, projections and labels.

mod conditions;
mod labels;
mod projections;

use sluicebox_formats::{Field, ShapeOptions, Shaper};
use sluicebox_record::{BatchBuilder, Cause, Decoded, ObjectId, Position, RecordBatch};

use crate::support::Read;

fn field(name: &str) -> Field {
    name.parse().unwrap()
}

fn fields(names: &[&str]) -> Vec<Field> {
    names.iter().map(|name| field(name)).collect()
}

fn object() -> ObjectId {
    ObjectId { bucket: "drops".into(), key: "a/b.json".into(), version: None, etag: Some("7c1e".into()) }
}

/// The records as lines, 100 bytes apart, with one blank line among them.
fn batch(records: &[&str]) -> RecordBatch {
    let mut builder = BatchBuilder::default();
    for (index, record) in (0..).zip(records) {
        builder.output().extend(record.bytes());
        builder.commit(Position { line: index + 1, offset: index * 100 });
    }
    builder.skip();
    builder.take().unwrap()
}

fn shaper(options: ShapeOptions) -> Shaper {
    Shaper::new(options).unwrap().unwrap()
}

fn shape(options: ShapeOptions, records: &[&str]) -> Vec<Decoded> {
    shaper(options).apply(Ok(batch(records)), &object())
}

fn read(options: ShapeOptions, records: &[&str]) -> Read {
    shape(options, records).into_iter().collect()
}

#[test]
fn a_name_that_is_no_field_is_refused_with_the_one_that_was_meant() {
    for (name, hint) in [
        ("user.id", "`value.user.id`"),
        ("$.user", "`value.user`"),
        ("object.size", "`value.object.size`"),
        ("value.", "a name is missing"),
        ("", "`value.NAME`"),
    ] {
        let error = name.parse::<Field>().unwrap_err().to_string();
        assert!(error.contains(hint), "{error}");
    }
}

#[test]
fn settings_that_cannot_work_are_refused_and_idle_ones_give_no_shaper() {
    let none = ShapeOptions::default;
    for (options, hint) in [
        (ShapeOptions { key: Some(field("key")), ..none() }, "`value.key`"),
        (ShapeOptions { condition: "header.x == 1".parse().ok(), ..none() }, "from Kafka"),
        (ShapeOptions { timestamp: Some(field("object")), ..none() }, "is no time"),
        (ShapeOptions { headers: vec![(String::new(), field("line"))], ..none() }, "needs a name"),
        (ShapeOptions { drop: fields(&["value"]), ..none() }, "all of `value`"),
        (ShapeOptions { drop: fields(&["value.Active?"]), ..none() }, "in quotes"),
        (ShapeOptions { select: fields(&["value.a[0]"]), ..none() }, "every item"),
        (ShapeOptions { select: fields(&["object"]), ..none() }, "inside the record"),
    ] {
        let error = Shaper::new(options).unwrap_err().to_string();
        assert!(error.contains(hint), "{error}");
    }
    assert!(Shaper::new(none()).unwrap().is_none());
    assert!(Shaper::new(ShapeOptions { select: fields(&["value"]), ..none() }).unwrap().is_none());
}

#[test]
fn rejections_stand_in_their_records_places_and_counts_survive() {
    let records = [r#"{"id":1}"#, r#"{"id":2,"skip":true}"#, "text", r#"{"id":4}"#, "{}"];
    for drop in [vec![], fields(&["value.other"])] {
        let (condition, key) = ("not value.skip".parse().ok(), Some(field("value.id")));
        let elements = shape(ShapeOptions { condition, key, drop, ..ShapeOptions::default() }, &records);

        let outline = elements.iter().map(|it| it.as_ref().map(RecordBatch::len).map_err(|it| it.cause));
        assert_eq!(
            Vec::from_iter(outline),
            [Ok(1), Err(Cause::Malformed), Ok(1), Err(Cause::BadField), Ok(0)]
        );
        let read = Read::from_iter(elements);
        assert_eq!(read.positions, [Position::START, Position { line: 4, offset: 300 }]);
        assert_eq!(read.rejections[0].position, Some(Position { line: 3, offset: 200 }));
        assert!(read.rejections.iter().all(|it| it.is_record()));
        assert_eq!(read.skipped, 1);
    }
}

#[test]
fn only_records_that_are_not_rewritten_keep_their_original() {
    let originals = |options| {
        let input = batch(&[r#"{"a":1}"#, r#"{"a":2}"#]).with_original(batch(&["one", "two"]));
        let output = shaper(options).apply(Ok(input), &object()).remove(0).unwrap();
        output.original().map(|original| original.records().collect::<Vec<_>>().concat())
    };
    let filter =
        ShapeOptions { condition: "value.a > 1".parse().ok(), provenance: true, ..Default::default() };

    assert_eq!(originals(filter.clone()).unwrap(), b"two");
    assert_eq!(originals(ShapeOptions { drop: fields(&["value.a"]), ..filter }), None);
}

//! `select` and `drop`.

use proptest::prelude::*;
use serde_json::Value;
use sluicebox_formats::ShapeOptions;
use sluicebox_record::{Cause, Position, Rejection};

use super::{field, fields, object, read, shaper};
use crate::support::seeded;

fn options(select: &[&str], drop: &[&str]) -> ShapeOptions {
    ShapeOptions { select: fields(select), drop: fields(drop), ..ShapeOptions::default() }
}

fn project(select: &[&str], drop: &[&str], record: &str) -> String {
    read(options(select, drop), &[record]).texts()[0].to_owned()
}

#[test]
fn drop_removes_every_spelling_and_leaves_the_rest_byte_for_byte() {
    for (record, rest) in [
        (
            r#"{"pin": 1, "a": 1.50, "p\u0069n": [2], "b": "\u00e9" ,"pin":3}"#,
            r#"{"a": 1.50, "b": "\u00e9"}"#,
        ),
        ("{\n  \"pin\": 1,\n  \"pin\": 2,\n  \"a\": {\"pin\": 3}\n}", "{\n  \"a\": {\"pin\": 3}\n}"),
        (r#"{"cards":[{"cvv":1},7,[{"n":2,"cvv":3}],null]}"#, r#"{"cards":[{},7,[{"n":2}],null]}"#),
        (r#" [{"pin":1}] "#, " [{}] "),
        ("42", "42"),
    ] {
        assert_eq!(project(&[], &["value.pin", "value.cards.cvv"], record), rest);
    }
}

#[test]
fn many_names_apply_as_a_few_do() {
    let names = Vec::from_iter((0..40).map(|number| format!("value.n{number}.a")));
    let names = Vec::from_iter(names.iter().map(String::as_str));
    let record = r#"{"n":1,"n7":{"a":1,"b":2},"n40":{"a":3},"\u006e39":{"b":4,"a":5}}"#;
    assert_eq!(project(&names, &[], record), r#"{"n7":{"a":1},"\u006e39":{"a":5}}"#);
    assert_eq!(project(&[], &names, record), r#"{"n":1,"n7":{"b":2},"n40":{"a":3},"\u006e39":{"b":4}}"#);
}

#[test]
fn select_keeps_fields_nested_as_they_were() {
    let record = r#"{"x":0,"user":{"pin":1,"id":2},"items":[5,{"sku":"a","n":1}],"geo":{"lat":1,"lon":2}}"#;
    assert_eq!(
        project(&["value.geo", "value.user.id", "value.items.sku", "value.x.y"], &["value.geo.lat"], record),
        r#"{"user":{"id":2},"items":[{"sku":"a"}],"geo":{"lon":2}}"#
    );
    assert_eq!(project(&["value.absent"], &["value.user.pin"], record), "{}");
    assert_eq!(read(options(&["value.a"], &[]), &["42"]).causes(), [Cause::BadField]);
}

#[test]
fn a_rejection_never_holds_what_is_removed() {
    let records = [r#"{"a":1,"pin":1234}"#, r#"{"id":1,"pin":1234,}"#];
    for options in [options(&[], &["value.pin"]), options(&["value.a"], &[])] {
        let options = ShapeOptions { key: Some(field("value.id")), ..options };
        let own = read(options.clone(), &records).rejections;
        let kept = Vec::from_iter(own.iter().map(|it| (it.data.as_deref(), it.size)));
        assert_eq!(kept, [(Some(&br#"{"a":1}"#[..]), Some(18)), (None, Some(20))]);

        let shaper = shaper(options);
        let rejection =
            |cause, data: &'static str| Rejection::new(cause, "").at(Position::START).with_data(data.into());
        let wrapper = rejection(Cause::BadField, r#"{"items":{"pin":1234}}"#);
        assert_eq!(
            shaper.apply(Err(wrapper.clone()), &object()).remove(0).unwrap_err(),
            Rejection { data: None, ..wrapper }
        );
        assert_eq!(shaper.redact(rejection(Cause::SchemaMismatch, records[0])).data, own[0].data);
        assert_eq!(shaper.redact(rejection(Cause::RecordRefused, "1234")).data, None);
    }
}

fn json() -> impl Strategy<Value = Value> {
    let leaf = prop_oneof![Just(Value::Null), (0..9).prop_map(Value::from), Just(Value::from("},\""))];
    leaf.prop_recursive(4, 30, 4, |inner| {
        let object = prop::collection::btree_map("[abc]", inner.clone(), 0..4).prop_map(Value::from_iter);
        prop_oneof![3 => object, 1 => prop::collection::vec(inner, 0..3).prop_map(Value::from)]
    })
}

/// What `select = ["value.a.b", "value.c"]` leaves, for `path` `["a", "b"]` and `also` "c".
fn selected(value: &Value, path: &[&str], also: &str) -> Option<Value> {
    let [first, rest @ ..] = path else { return Some(value.clone()) };
    let member = |(name, value): (&String, &Value)| match name {
        _ if name == also => Some((name.clone(), value.clone())),
        _ if name == first => Some((name.clone(), selected(value, rest, "")?)),
        _ => None,
    };
    match value {
        Value::Object(members) => Some(members.iter().filter_map(member).collect()),
        Value::Array(items) => Some(items.iter().filter_map(|item| selected(item, path, also)).collect()),
        other => other.is_null().then_some(Value::Null),
    }
}

fn remove(value: &mut Value, path: &[&str]) {
    match (value, path) {
        (Value::Array(items), _) => items.iter_mut().for_each(|item| remove(item, path)),
        (Value::Object(members), [name]) => members.retain(|known, _| known != name),
        (Value::Object(members), [name, rest @ ..]) => {
            members.get_mut(*name).into_iter().for_each(|it| remove(it, rest))
        }
        _ => {}
    }
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn projections_agree_with_those_of_a_tree(a in json(), b in json(), c in json(), pretty: bool) {
        let tree = serde_json::json!({ "a": a, "b": b, "c": c });
        let text = if pretty { format!("{tree:#}") } else { tree.to_string() };
        let mut expected = selected(&tree, &["a", "b"], "c").unwrap();
        remove(&mut expected, &["c", "a"]);
        remove(&mut expected, &["a", "b", "c"]);

        let found = project(&["value.a.b", "value.c"], &["value.c.a", "value.a.b.c"], &text);

        prop_assert_eq!(serde_json::from_str::<Value>(&found).unwrap(), expected);
    }
}

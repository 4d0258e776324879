//! `where`.

use proptest::prelude::*;
use sluicebox_formats::{Condition, ShapeOptions};
use sluicebox_record::Cause;

use super::{field, read};
use crate::support::seeded;

fn filter(condition: &str) -> ShapeOptions {
    let condition = condition.parse().unwrap_or_else(|error| panic!("{condition}: {error}"));
    ShapeOptions { condition: Some(condition), ..ShapeOptions::default() }
}

fn passes(condition: &str, record: &str) -> bool {
    let read = read(filter(condition), &[record]);
    assert_eq!(read.causes(), [], "{condition}");
    read.records.len() == 1
}

const RECORD: &str = r#"{"status":503,"id":9007199254740993,"price":1.50,"cell":" 042","flag":"TRUE","ok":true,
    "none":null,"path":"/api/v\u0032","tags":["a\n",7],"user":{"first name":"Zoë","x-id":-3},"status":1}"#;

#[test]
fn conditions_that_hold() {
    for condition in [
        "value.status>=500&&value.status<600",
        "500 < value.status AND NOT value.status = 504",
        "value.id == 9007199254740993 and value.id > 9007199254740992",
        "value.price == 1.5 and value.price == 15e-1 and value.price < 1.50000000000000000001",
        "value.cell == 42 and value.cell > 5 and value.status == '503' and value.flag == true",
        "value.ok and value.flag and !value.none",
        "value.none == null and value.absent == null and value.absent != 1 and value.status <> null",
        "exists(value.none) and not exists(value.absent) and not exists(member)",
        "value.path == '/api/v2' and value.path starts_with \"/api\" and value.path ends_with 2",
        r"value.path contains 'pi/' and value.path matches '^/api/v\d$' and value.status starts_with '5'",
        r"value.tags contains 'a\n' and value.tags contains 7 and value.tags[1] in [1, 7.0]",
        "value.status in[503] and value.status not in (1, 2) and 7 in [value.tags[1]]",
        r#"value.user."first name" == 'Zoë' and value.user['first name'] > 'Z' and value.user.x-id < -2"#,
        "exists(value.user) and value.user.x-id < value.status",
        "value.ok or value.absent and value.absent",
        "object == 'a/b.json' and bucket == 'drops' and line == 1 and value contains 'Zo'",
    ] {
        assert!(passes(condition, RECORD), "{condition}");
    }
}

#[test]
fn conditions_that_do_not() {
    for condition in [
        "value.id == 9007199254740992",
        "value.status == 1",
        "value.cell == '42'",
        "value.path > 1 or value.path <= 1 or value.path == 0",
        "value.absent < 1 or value.absent >= 1 or value.absent != null or value.none <= null",
        "value.absent contains '' or value.none matches 'null' or value.user contains 'Zo'",
        "value.tags contains 'a' or exists(value.tags[2]) or exists(value.status.code)",
        "(value.ok || value.absent) && value.absent",
    ] {
        assert!(!passes(condition, RECORD), "{condition}");
    }
}

#[test]
fn mistakes_are_given_with_their_column() {
    let deep = format!("{}value.a", "(".repeat(100_000));
    for (condition, column, hint) in [
        ("", 1, "expected a field"),
        ("status >= 500", 1, "`value.status`"),
        ("value.é == ERROR", 12, "in quotes"),
        ("value.a == 'x", 12, "not closed"),
        ("value.a like 'x'", 9, "an operator"),
        ("value.a == 1 value.b", 14, "`and`"),
        ("value.a > 2027-01-02", 11, "not a number"),
        ("(value.a == 1", 14, "`)`"),
        ("value.a matches '('", 17, "unclosed"),
        ("value.a & 1", 9, "means nothing"),
        ("'value.a' == 1", 1, "no field"),
        (&deep, 66, "nested"),
    ] {
        let error = condition.parse::<Condition>().unwrap_err().to_string();
        assert!(error.starts_with(&format!("column {column} ")) && error.contains(hint), "{error}");
    }
}

#[test]
fn text_is_malformed_only_when_a_setting_looks_inside_it() {
    let lines = ["# comment", r#"{"a":1}"#, r#"{"a":1,"b":"cut sh"#, r#"{"b":1} x"#];
    assert_eq!(read(filter("value.a == 1"), &lines).causes(), [Cause::Malformed; 3]);
    assert_eq!(read(filter("value contains '#'"), &lines).texts(), ["# comment"]);

    let guarded =
        ShapeOptions { key: Some(field("value.a")), ..filter("value ends_with '}' and value.a == 1") };
    let guarded = read(guarded, &lines);
    assert_eq!((guarded.texts(), guarded.causes()), (vec![lines[1]], vec![]));
    assert_eq!(read(filter("value.a == 1"), &[&"[".repeat(100_000)]).causes(), [Cause::TooDeep]);
}

/// All but the first two are literals too.
const VALUES: &[&str] = &[
    "[1]",
    "{}",
    "0",
    "-0.0",
    "1",
    "-1",
    "10",
    "1e1",
    "0.1",
    "1.50",
    "15e-1",
    "true",
    "false",
    "null",
    r#""1""#,
    r#"" 010""#,
    r#""1.5""#,
    r#""TRUE""#,
    r#""false""#,
    r#""null""#,
    r#""a""#,
    r#""A""#,
    r#""""#,
];

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn numbers_compare_as_integers_do_however_they_are_written(
        base in prop_oneof![Just(0), any::<i64>()],
        left in -30..30i128,
        right in -30..30i128,
    ) {
        let (left, right) = (i128::from(base) + left, i128::from(base) + right);
        let (sign, size) = (if right < 0 { "-" } else { "" }, right.abs());
        let record = format!(r#"{{"n":{sign}{}.{:02}0e2}}"#, size / 100, size % 100);
        prop_assert_eq!(passes(&format!("{left} < value.n"), &record), left < right);
        prop_assert_eq!(passes(&format!("{left} == value.n"), &record), left == right);
    }

    #[test]
    fn a_long_list_holds_what_its_items_are_equal_to(
        value in prop::sample::select(VALUES),
        list in prop::sample::subsequence(&VALUES[2..], 5..9),
    ) {
        let (record, each) = (format!(r#"{{"a":{value}}}"#), list.join(" or value.a == "));
        let in_list = passes(&format!("value.a in [{}]", list.join(",")), &record);
        prop_assert_eq!(in_list, passes(&format!("value.a == {each}"), &record));
    }

    #[test]
    fn any_text_is_a_condition_or_an_error_with_a_column(
        text in r#"(value|\.|a|é|\[|\]|\(|\)|'|"|`|\\| |==|<|in|not|exists|matches|1|,|\?){0,12}"#,
    ) {
        if let Err(error) = text.parse::<Condition>() {
            prop_assert!(error.to_string().starts_with("column "));
        }
    }
}

//! The parts that other formats use.

use serde_json::{Map, Value};

use super::cursor::{Cursor, Kind, Problem, SyntaxError};
use super::path::{self, Segment};
use crate::MAX_NESTING;

const SAMPLE: &str =
    r#" {"a\u0062":[1,-0.5e+3,true,false,null,{},[]], "\ud83d\ude00\n\/" : {"é":"\"\\\b\f\r\t"}}"#;

fn tree(cursor: &mut Cursor) -> Result<Value, SyntaxError> {
    let owned = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
    Ok(match cursor.peek()? {
        Kind::Null => cursor.null().map(|()| Value::Null)?,
        Kind::Boolean => cursor.boolean()?.into(),
        Kind::Number => serde_json::from_slice(cursor.number()?).unwrap(),
        Kind::String => owned(cursor.string()?.unescaped(&mut Vec::new())).into(),
        Kind::Array => {
            let mut items = cursor.enter_array().map(|()| Vec::new())?;
            while cursor.next_item()? {
                items.push(tree(cursor)?);
            }
            items.into()
        }
        Kind::Object => {
            let mut members = cursor.enter_object().map(|()| Map::new())?;
            while let Some(key) = cursor.next_key()? {
                let name = owned(key.unescaped(&mut Vec::new()));
                assert!(key.is(name.as_bytes()) && !key.is(format!("{name}x").as_bytes()));
                members.insert(name, tree(cursor)?);
            }
            members.into()
        }
    })
}

#[test]
fn walking_and_skipping_agree_with_serde_on_every_change_of_a_byte() {
    let sample = SAMPLE.replace(r"\ud83d\ude00", r"\u00e9");
    for (at, byte) in (0..sample.len()).flat_map(|at| b" \n\"\\,:{}[]0.-x".map(|byte| (at, byte))) {
        let mut text = sample.clone().into_bytes();
        text[at] = byte;
        let Ok(text) = String::from_utf8(text) else { continue };
        let expected = serde_json::from_str::<Value>(&text).ok();
        let (mut walking, mut skipping) = (Cursor::new(text.as_bytes()), Cursor::new(text.as_bytes()));
        assert_eq!(tree(&mut walking).ok().filter(|_| walking.end().is_ok()), expected, "{text}");
        assert_eq!(skipping.skip().and_then(|_| skipping.end()).is_ok(), expected.is_some(), "{text}");
    }
}

#[test]
fn every_cut_ends_early() {
    for offset in 0..SAMPLE.len() {
        let (mut cursor, error) = (Cursor::new(&SAMPLE.as_bytes()[..offset]), Problem::EndedEarly);
        assert_eq!(cursor.clone().skip(), Err(SyntaxError { problem: error, offset }));
        assert_eq!(tree(&mut cursor), Err(SyntaxError { problem: error, offset }));
    }
}

#[test]
fn surrogates_are_paired_or_replaced() {
    let text = Cursor::new(br#""\ud83d\ude00 \ud83d\u0041 \ude00 \ud83d""#).string().unwrap();
    assert_eq!(text.unescaped(&mut Vec::new()), "😀 \u{FFFD}A \u{FFFD} \u{FFFD}".as_bytes());
}

#[test]
fn entered_levels_count_towards_the_limit() {
    let problem = |levels: usize| {
        let text = "[".repeat(levels) + &"]".repeat(levels);
        let mut cursor = Cursor::new(text.as_bytes());
        cursor.enter_array().and_then(|()| cursor.skip()).err().map(|error| error.problem)
    };
    assert_eq!([problem(MAX_NESTING), problem(MAX_NESTING + 1)], [None, Some(Problem::TooDeep)]);
}

#[test]
fn paths_have_names_quotes_and_indexes() {
    let expected = [Segment::Name("a".into()), Segment::Name("b.c".into()), Segment::Index(2)];
    for text in [r#"a."b.c"[2]"#, "$.a.`b.c`[2]", ".a['b.c'][2]", r#"$["a"]["b\.c"].[2]"#] {
        assert_eq!(path::parse(text).unwrap(), expected, "{text}");
    }
    for text in ["", "a.", "a..b", "a[", "a[x]", "a[*].b", r#""a"#, r#""a"b"#] {
        assert!(path::parse(text).is_err(), "{text}");
    }
}

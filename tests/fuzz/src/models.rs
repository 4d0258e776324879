//! Slow, plain readers that say which records the real ones must give. Each judges only the
//! objects on which it leaves no room for doubt.

use serde_json::Value;
use sluicebox_formats::{Format, ReadSettings, TextMode};

use crate::outcome::Outcome;

/// Text that cannot be taken for UTF-16, an archive or another binary format, and whose records
/// are far from the size limit.
fn plain_text<'a>(settings: &ReadSettings, object: &'a [u8]) -> Option<&'a str> {
    let text = str::from_utf8(object).ok()?;
    let is_odd = |it: char| it == '\u{FEFF}' || it.is_control() && !it.is_ascii_whitespace();
    let has_magic = ["BZh", "ORC", "PAR"].iter().any(|magic| text.starts_with(magic));
    (!text.contains(is_odd) && !has_magic && text.len() <= settings.max_record_size).then_some(text)
}

#[track_caller]
fn expect<'a>(outcome: &Outcome, expected: impl IntoIterator<Item = &'a str>) {
    let found = outcome.records().map(|record| String::from_utf8_lossy(&record.value));
    assert_eq!(Vec::from_iter(found), Vec::from_iter(expected), "the model disagrees with {outcome:?}");
}

pub fn lines(settings: &ReadSettings, object: &[u8], outcome: &Outcome) {
    let Some(text) = plain_text(settings, object).filter(|text| !text.ends_with('\r')) else { return };
    expect(outcome, text.lines().filter(|line| !line.is_empty()));
}

pub fn delimited(settings: &ReadSettings, object: &[u8], outcome: &Outcome) {
    let Format::Delimited(delimiter) = &settings.format else { return };
    let (Some(text), Ok(delimiter)) = (plain_text(settings, object), str::from_utf8(delimiter)) else {
        return;
    };
    expect(outcome, text.split(delimiter).filter(|record| !record.is_empty()));
}

pub fn tagged(settings: &ReadSettings, object: &[u8], outcome: &Outcome) {
    let Format::Text(TextMode::StartEndTag { start, end }) = &settings.format else { return };
    let Some(mut rest) = plain_text(settings, object) else { return };
    let mut records = Vec::new();
    while let Some(from) = rest.find(start) {
        let Some(inside) = rest[from + start.len()..].find(end) else {
            assert!(outcome.items.last().is_some_and(Result::is_err), "an unfinished record was dropped");
            break;
        };
        let record;
        (record, rest) = rest[from..].split_at(start.len() + inside + end.len());
        records.push(record);
    }
    expect(outcome, records);
}

/// Valid JSON gives the values that serde_json finds, and no rejection.
pub fn json(settings: &ReadSettings, object: &[u8], outcome: &Outcome) {
    let Some(text) = plain_text(settings, object) else { return };
    let values = serde_json::Deserializer::from_str(text).into_iter::<Value>();
    let Ok(values) = values.collect::<Result<Vec<_>, _>>() else { return };
    let expected = values.into_iter().map(|value| match value {
        Value::Array(items) => Some(items),
        Value::Object(_) => Some(vec![value]),
        _ => None,
    });
    let Some(expected) = expected.collect::<Option<Vec<_>>>() else { return };
    let found = outcome
        .items
        .iter()
        .map(|item| serde_json::from_slice::<Value>(&item.as_ref().unwrap().value).unwrap());
    assert_eq!(Vec::from_iter(found), expected.concat(), "serde_json disagrees");
}

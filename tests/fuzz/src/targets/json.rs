//! JSON, and the presets that are JSON inside.

use anyhow::Result;
use sluicebox_formats::{Format, MAX_NESTING};

use crate::reading::Reading;
use crate::{Target, models};

pub const EVERY_KIND: &str = r#"{"a":[1,-0.5e+10,true,false,null],"b":{"c":"é\n\"\\\u00e9\ud83d\ude00"},"":{},"n":123456789012345678901234}"#;

pub fn values() -> Result<Target> {
    Ok(Reading::of([Format::Json(None)]).giving_json().modelled_by(models::json).seeded(&[
        format!("{EVERY_KIND}\r\n\n{{\"broken\":\n{EVERY_KIND}{{}}\n"),
        format!("\u{FEFF}[\n  {EVERY_KIND},\n  [1, 2],\n  \"text\", 7\n]\n[]"),
        "{\n  \"pretty\": [\n    {}\n  ]\n}\n12 \"bare\" null".to_owned(),
        "[".repeat(MAX_NESTING + 1) + &"]".repeat(MAX_NESTING + 1),
    ]))
}

pub fn at_a_path() -> Result<Target> {
    let paths = ["items".parse()?, "data.items".parse()?];
    Ok(Reading::of(paths.map(|path| Format::Json(Some(path)))).giving_json().seeded(&[
        format!(r#"{{"before":{EVERY_KIND},"items":[{EVERY_KIND}, 2],"after":[]}}{{"items":null}}"#),
        "{\"data\": {\"it\\u0065ms\": [\n{\"a\": 1},\n[]]}}\n{\"data\":{}}\n".to_owned(),
    ]))
}

pub fn cloudtrail() -> Result<Target> {
    Ok(Reading::of([Format::CloudTrail]).giving_json().seeded(&[
        format!(r#"{{"Records":[{{"eventVersion":"1.09","eventName":"PutObject"}},{EVERY_KIND}]}}"#),
        r#"{"Records":[]}{"digestStartTime":"2026-01-01T00:00:00Z","digestS3Bucket":"b","logFiles":[]}"#
            .to_owned(),
    ]))
}

pub fn cloudwatch_logs() -> Result<Target> {
    let group =
        r#""owner":"123456789012","logGroup":"/app","logStream":"s\"1","subscriptionFilters":["all"]"#;
    let events = r#""logEvents":[{"id":"1","timestamp":1767225600000,"message":"a\nb"},{"id":"2","timestamp":2,"message":"{}"}]"#;
    Ok(Reading::of([Format::CloudWatchLogs]).giving_json().seeded(&[
        format!(r#"{{"messageType":"DATA_MESSAGE",{group},{events}}}"#).repeat(2),
        format!(r#"{{"messageType":"CONTROL_MESSAGE",{group},{events}}}"#),
        format!(r#"{{{events}, {group}, "messageType":"DATA_MESSAGE"}}"#),
    ]))
}

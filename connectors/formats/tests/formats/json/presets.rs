//! CloudTrail files and CloudWatch Logs subscriptions.

use serde_json::{Value, json};
use sluicebox_formats::Format;
use sluicebox_record::Cause;

use super::{letters, read_limited};
use crate::support::read;

fn message(kind: &str, events: &str) -> String {
    let shared = r#""owner":"1","logGroup":"g","logStream":"s","subscriptionFilters":["f"]"#;
    format!(r#"{{"messageType":"{kind}",{shared},"logEvents":[{events}]}}"#)
}

#[test]
fn cloudtrail_gives_events_and_skips_digests() {
    let digest = r#"{"awsAccountId":"1","digestStartTime":"2027-01-02T00:00:00Z","logFiles":[{"a":1}]}"#;
    let object = format!("{{\"Records\":[{{\"a\":1}},{{}}]}}{{\"Records\":[]}}{digest}\n{{\"other\":1}}");
    let read = read(&Format::CloudTrail, object);
    assert_eq!((read.texts(), read.skipped), (vec![r#"{"a":1}"#, "{}"], 1));
    assert_eq!(letters(&read), [(2, r#"{"other":1}"#)]);
}

#[test]
fn cloudwatch_events_carry_their_origin_whatever_the_order() {
    let event = r#"{"id":"7","timestamp":1,"message":"a }{ b","extractedFields":{"x":"y"}}"#;
    let data = message("DATA_MESSAGE", &[event, event].join(","));
    let reordered = format!("{:#}", serde_json::from_str::<Value>(&data).unwrap());
    let object = [message("CONTROL_MESSAGE", event), data, message("DATA_MESSAGE", ""), reordered].concat();
    let read = read(&Format::CloudWatchLogs, &object);
    let expected = json!({
        "id": "7", "timestamp": 1, "message": "a }{ b", "extractedFields": {"x": "y"},
        "owner": "1", "logGroup": "g", "logStream": "s", "subscriptionFilters": ["f"],
    });
    assert_eq!((read.records.len(), read.skipped, read.causes()), (4, 1, vec![]));
    for (record, position) in read.texts().into_iter().zip(&read.positions) {
        assert!(serde_json::from_str::<Value>(record).unwrap() == expected && !record.contains('\n'));
        let (before, after) = object.split_at(position.offset as usize);
        assert!(after.starts_with('{') && before.split('\n').count() as u64 == position.line);
    }
}

#[test]
fn a_bad_cloudwatch_event_or_message_harms_only_itself() {
    let large = format!(r#"{{"message":"{}"}}"#, "x".repeat(300));
    let events = ["{}", &large, "5", &[r#"{"id":"1"}"#; 20_000].join(",")].join(",");
    let object = format!("{{\"a\":1}}{}{{\"owner\":", message("DATA_MESSAGE", &events));
    let read = read_limited(Format::CloudWatchLogs, 200, &object);
    assert_eq!(read.causes(), [Cause::BadField, Cause::RecordTooLarge, Cause::Malformed, Cause::Malformed]);
    assert_eq!(read.records.len(), 20_001);
    assert!(read.texts()[0].starts_with(r#"{"owner""#));
}

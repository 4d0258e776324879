//! Standard output as a destination.

use std::io::{self, Write};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::de::IgnoredAny;
use serde_json::{Value, json};
use sluicebox_engine::Flow;
use sluicebox_kafka::Delivered;
use sluicebox_record::{Decoded, ObjectId, RecordBatch, Rejection};

/// Prints each record on a line, in an envelope if there is an `object` to name in it. It fails with an
/// [`io::Error`] if standard output does.
pub(super) fn flow(object: Option<ObjectId>) -> Flow<Decoded, Result<Delivered, Rejection>> {
    let mut text = Vec::new();
    Flow::identity().try_map(move |decoded: Decoded| {
        let batch = match decoded {
            Ok(batch) => batch,
            Err(rejection) => return Ok::<_, io::Error>(Err(rejection)),
        };
        text.clear();
        match &object {
            Some(object) => envelopes(&mut text, &batch, object)?,
            None => batch.records().for_each(|record| {
                text.extend_from_slice(record);
                text.push(b'\n');
            }),
        }
        io::stdout().write_all(&text)?;
        Ok(Ok(Delivered { records: batch.len() as u64, skipped: batch.skipped() }))
    })
}

fn envelopes(text: &mut Vec<u8>, batch: &RecordBatch, object: &ObjectId) -> io::Result<()> {
    let mut labels = batch.labels().into_iter().flat_map(|labels| labels.iter());
    for (index, record) in batch.records().enumerate() {
        let (label, position) = (labels.next(), batch.position(index));
        text.push(b'{');
        member(text, "key", label.and_then(|label| label.key()))?;
        member(text, "value", Some(record))?;
        let lossy = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        let headers = label.into_iter().flat_map(|label| label.headers());
        let headers =
            Value::Object(headers.map(|(name, value)| (lossy(name), value.map(lossy).into())).collect());
        let metadata = json!({
            "bucket": Some(&object.bucket).filter(|bucket| !bucket.is_empty()),
            "object": object.key,
            "member": batch.member(),
            "position": position,
            "timestamp": label.and_then(|label| label.timestamp()),
        });
        writeln!(text, r#""headers":{headers},"metadata":{metadata}}}"#)?;
    }
    Ok(())
}

fn member(text: &mut Vec<u8>, name: &str, bytes: Option<&[u8]>) -> io::Result<()> {
    let is_document = |json: &str| {
        json.starts_with(['{', '['])
            && !json.contains(['\n', '\r'])
            && serde_json::from_str::<IgnoredAny>(json).is_ok()
    };
    match bytes.map(|bytes| str::from_utf8(bytes).map_err(|_| BASE64_STANDARD.encode(bytes))) {
        None => write!(text, r#""{name}":null,"#),
        Some(Ok(json)) if is_document(json) => write!(text, r#""{name}":{json},"#),
        Some(Ok(other)) => write!(text, r#""{name}":{},"#, Value::from(other)),
        Some(Err(base64)) => write!(text, r#""{name}":"{base64}","{name}IsArray":true,"#),
    }
}

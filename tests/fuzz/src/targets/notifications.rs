//! The bodies of queue messages.

use anyhow::Result;
use serde_json::json;
use sluicebox_s3::{VendorShape, parse_notification_with};

use crate::Target;

pub fn target() -> Result<Target> {
    let object = json!({"key": "a+b%2F%C3%A9.log", "size": 7, "eTag": "0a", "versionId": "v"});
    let s3 = json!({"bucket": {"name": "drops"}, "object": object});
    let direct = json!({"Records": [
        {"eventName": "ObjectCreated:Put", "awsRegion": "eu-west-1", "s3": s3},
        {"eventName": "ObjectRemoved:Delete", "s3": s3},
    ]});
    let seeds = [
        json!({"Type": "Notification", "Message": direct.to_string()}),
        json!({"source": "aws.s3", "detail-type": "Object Created", "region": "eu-west-1", "detail": s3}),
        json!({"s3Bucket": "trail", "s3ObjectKey": ["a.json.gz", "folder/"]}),
        json!({"Event": "s3:TestEvent"}),
        json!({"bucket": "drops", "files": [{"path": "a%20b", "size": 7}, {"path": "s3://other/c"}]}),
        direct,
    ];
    let vendor = VendorShape {
        key: "files.path".parse()?,
        bucket: Some("bucket".parse()?),
        default_bucket: None,
        version: None,
        etag: None,
        size: Some("files.size".parse()?),
        encoded: true,
    };
    Ok(Target::new(seeds.map(|seed| seed.to_string()), move |input| {
        check(input, None);
        check(input, Some(&vendor));
    }))
}

fn check(input: &[u8], shape: Option<&VendorShape>) {
    let Ok(body) = str::from_utf8(input) else { return };
    let rejection = match parse_notification_with(body, shape) {
        Ok(notification) => {
            let mut ids = notification.objects.iter().map(|object| &object.id);
            assert!(ids.all(|id| !id.bucket.is_empty() && !id.key.is_empty()), "{notification:?}");
            notification.malformed
        }
        Err(rejection) => Some(rejection),
    };
    assert!(rejection.is_none_or(|it| it.data.as_deref() == Some(input)), "a dead letter lacks the body");
}

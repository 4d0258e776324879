//! Writing a notification, for an object that has had none.

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::json;

use crate::Notified;

impl Notified {
    /// The S3 event that announces this object.
    ///
    /// ```
    /// let id = sluicebox_record::ObjectId { bucket: "logs".into(), key: "a+b %\n".into(), ..Default::default() };
    /// let object = sluicebox_s3::Notified { id, size: Some(3), ..Default::default() };
    /// assert_eq!(sluicebox_s3::parse_notification(&object.event()).unwrap().objects, [object]);
    /// ```
    pub fn event(&self) -> String {
        let (id, key) = (&self.id, utf8_percent_encode(&self.id.key, NON_ALPHANUMERIC).to_string());
        let object = json!({"key": key, "size": self.size, "eTag": id.etag, "versionId": id.version});
        let s3 = json!({"bucket": {"name": id.bucket}, "object": object});
        json!({"Records": [{"eventSource": "sluicebox", "eventName": "ObjectCreated:Put", "s3": s3}]})
            .to_string()
    }
}

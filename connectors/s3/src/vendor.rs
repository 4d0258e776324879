//! Notifications in a shape of a vendor's own, read by field paths.

use std::str::FromStr;

use serde_json::Value;

/// The way to a field of a message, such as `files.path`. A list on the way stands for each item.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct MessagePath(Vec<String>);

/// Text that is no [`MessagePath`].
#[derive(Debug, thiserror::Error)]
#[error("expected names with dots between them, such as \"files.path\"")]
pub struct InvalidPath;

impl FromStr for MessagePath {
    type Err = InvalidPath;

    fn from_str(path: &str) -> Result<Self, InvalidPath> {
        let names = path.strip_prefix("$.").unwrap_or(path).split('.');
        let names =
            Vec::from_iter(names.map(|name| name.trim_end_matches("[]").trim_end_matches("[*]").to_owned()));
        names.iter().all(|name| !name.is_empty()).then_some(Self(names)).ok_or(InvalidPath)
    }
}

/// Where a vendor's messages name their objects.
#[derive(Clone, Debug)]
pub struct VendorShape {
    /// Each object's key, or its whole `s3://` URL.
    pub key: MessagePath,
    /// Its bucket.
    pub bucket: Option<MessagePath>,
    /// The bucket for messages that name none.
    pub default_bucket: Option<String>,
    /// Its version id.
    pub version: Option<MessagePath>,
    /// Its ETag.
    pub etag: Option<MessagePath>,
    /// Its size.
    pub size: Option<MessagePath>,
    /// Whether keys are form-encoded, as in S3's own events.
    pub encoded: bool,
}

/// One object's fields, unchecked.
pub(crate) struct Named<'a> {
    pub(crate) bucket: &'a str,
    pub(crate) key: &'a str,
    pub(crate) version: Option<&'a str>,
    pub(crate) etag: Option<&'a str>,
    pub(crate) size: Option<u64>,
}

impl VendorShape {
    /// What `message` names, unless it has nothing on the way to a key.
    pub(crate) fn read<'a>(&'a self, message: &'a Value) -> Option<Vec<Result<Named<'a>, &'static str>>> {
        let mut keys = Vec::new();
        each(message, &self.key.0, &mut Vec::new(), &mut keys);
        if !keys.is_empty() && keys.iter().all(|(key, _)| key.is_none()) {
            return None;
        }
        let named = |(key, items): (Option<&'a Value>, Vec<usize>)| {
            let field = |path: &Option<MessagePath>| beside(message, &path.as_ref()?.0, &items);
            let key = key.and_then(Value::as_str).ok_or("an item has no text at `notification.key`")?;
            let in_url = key.strip_prefix("s3://").and_then(|path| path.split_once('/'));
            let bucket = field(&self.bucket).and_then(Value::as_str).or(self.default_bucket.as_deref());
            let (bucket, key) =
                in_url.or(bucket.zip(Some(key))).ok_or("it has no text at `notification.bucket`")?;
            let [version, etag] = [&self.version, &self.etag].map(|path| field(path)?.as_str());
            Ok(Named { bucket, key, version, etag, size: field(&self.size).and_then(Value::as_u64) })
        };
        Some(keys.into_iter().map(named).collect())
    }
}

/// Finds every value at `path`, with the indexes of the list items on the way to it.
fn each<'a>(
    value: &'a Value,
    path: &[String],
    items: &mut Vec<usize>,
    found: &mut Vec<(Option<&'a Value>, Vec<usize>)>,
) {
    match (value, path) {
        (Value::Array(list), _) => {
            for (index, item) in list.iter().enumerate() {
                items.push(index);
                each(item, path, items, found);
                items.pop();
            }
        }
        (_, []) => found.push((Some(value), items.clone())),
        (_, [name, rest @ ..]) => match value.get(name) {
            Some(inner) => each(inner, rest, items, found),
            None => found.push((None, items.clone())),
        },
    }
}

/// The value at `path` that lies in the same list items as a key.
fn beside<'a>(value: &'a Value, path: &[String], items: &[usize]) -> Option<&'a Value> {
    match (value, path) {
        (Value::Array(list), _) => beside(list.get(*items.first()?)?, path, &items[1..]),
        (_, []) => Some(value),
        (_, [name, rest @ ..]) => beside(value.get(name)?, rest, items),
    }
}

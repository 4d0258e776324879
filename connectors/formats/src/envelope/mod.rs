//! The envelope: a record with its key, headers and place, as one row that gives back every byte.
//!
//! Its shape is the Lenses connector's. Where that shape would lose something, one more member holds
//! the exact bytes: `keyRaw`, `valueRaw` or `headerList`. A row without a `version` is of version 1.
//! One of a later version has to state it as its first member, so that this release can say why it stops.

mod avro;
mod json;
mod read;
mod row;
mod types;

use sluicebox_record::{Label, RecordBatch};

pub use read::{EnvelopeReader, Wanted};

use crate::Decode;
use crate::text::is_utf8;

/// Up to this many headers are compared pair by pair.
const FEW_HEADERS: usize = 16;

/// Writes records as envelopes.
///
/// ```
/// let batch = sluicebox_record::RecordBatch::single(r#"{"n": 1.0}"#.into());
/// let mut row = Vec::new();
/// sluicebox_formats::Envelope::default().json(&batch, 0, None, &mut row);
/// assert!(row.starts_with(br#"{"key":null,"value":{"n": 1.0},"headers":{},"#));
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Envelope {
    /// What the keys hold.
    pub key: Decode,
    /// What the values hold.
    pub value: Decode,
}

/// Which members envelopes have. By default, all.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "the members' own names")]
pub struct Members {
    pub key: bool,
    pub value: bool,
    pub headers: bool,
    pub metadata: bool,
}

impl Default for Members {
    fn default() -> Self {
        Self { key: true, value: true, headers: true, metadata: true }
    }
}

/// What the envelopes in an output's files look like.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Shape {
    pub(crate) envelope: Envelope,
    pub(crate) members: Members,
    /// Whether what has a structure gets a type of its own. A type does not keep the bytes, so the raw
    /// members always go with it.
    pub(crate) typed: bool,
}

impl From<Envelope> for Shape {
    fn from(envelope: Envelope) -> Self {
        Self { envelope, ..Self::default() }
    }
}

/// A key or a value that is not null.
#[derive(Clone, Copy)]
struct Content<'a> {
    bytes: &'a [u8],
    /// What the topic holds, if `bytes` were decoded from it.
    raw: Option<&'a [u8]>,
}

/// One record of a batch.
struct Parts<'a> {
    key: Option<Content<'a>>,
    value: Option<Content<'a>>,
    label: Option<Label<'a>>,
}

impl<'a> Parts<'a> {
    #[inline]
    fn of(batch: &'a RecordBatch, index: usize) -> Self {
        let label_in = |batch: &'a RecordBatch| batch.labels().map(|labels| labels.get(index));
        let content = |bytes, raw: Option<_>| Content { bytes, raw: raw.filter(|&raw| raw != bytes) };
        let (label, original) = (label_in(batch), batch.original());
        let raw_key = original.and_then(label_in).and_then(Label::key);
        // The original of an object's record is a bare datum, which is of no use without its file.
        let raw_value = original.filter(|_| batch.schema().is_none() || batch.partition().is_some());
        Self {
            key: label.and_then(Label::key).map(|key| content(key, raw_key)),
            value: (!label.is_some_and(Label::is_tombstone))
                .then(|| content(batch.record(index), raw_value.map(|raw| raw.record(index)))),
            label,
        }
    }

    fn timestamp(&self) -> Option<i64> {
        self.label.and_then(Label::timestamp)
    }

    fn headers(&self) -> impl Iterator<Item = Header<'a>> + use<'a> {
        self.label.into_iter().flat_map(Label::headers)
    }

    /// Gives `entry` each header that a map of texts has room for: the last of each name that is text.
    /// Returns whether that map tells all about them.
    #[inline]
    fn header_map(&self, mut entry: impl FnMut(Header<'a>)) -> bool {
        let count = self.label.map_or(0, |label| label.headers().len());
        let last_places = (count > FEW_HEADERS).then(|| {
            std::collections::HashMap::<_, _>::from_iter(self.headers().map(|(name, _)| name).zip(0usize..))
        });
        let mut is_exact = true;
        for (place, (name, value)) in self.headers().enumerate() {
            let is_last = match &last_places {
                Some(places) => places[name] == place,
                None => self.headers().skip(place + 1).all(|(later, _)| later != name),
            };
            let fits = is_last && is_text(name);
            is_exact &= fits && value.is_none_or(is_text);
            if fits {
                entry((name, value));
            }
        }
        is_exact
    }
}

type Header<'a> = (&'a [u8], Option<&'a [u8]>);

/// Small binary numbers are valid UTF-8 too, but nobody means them as text.
#[inline]
fn is_text(bytes: &[u8]) -> bool {
    is_utf8(bytes) && memchr::memchr(0, bytes).is_none()
}

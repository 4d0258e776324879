//! Consumed keys and values as their `decode` setting says: checked, and in a Schema Registry's wire
//! format turned into JSON. That format is a zero byte, a schema's id in four, and the data.

mod schema;
mod standalone;

use std::collections::BTreeMap;
use std::sync::Arc;

use sluicebox_record::{BatchBuilder, Cause, Decoded, Label, LabelsBuilder, RecordBatch, Rejection};

pub use schema::WireSchema;

use crate::{BadDatum, Decode};

/// What a registry says about an id.
#[derive(Clone, Debug)]
pub enum Registered {
    /// It has this schema.
    Schema(Arc<WireSchema>),
    /// It has a schema that cannot be used, for this reason.
    Unusable(Arc<str>),
    /// It has none.
    Unknown,
}

/// The bytes before the data.
pub(crate) const PREFIX: usize = 5;

/// Decodes batches of consumed records.
#[derive(Clone, Copy, Debug)]
pub struct WireDecoder {
    /// What the keys hold.
    pub key: Decode,
    /// What the values hold.
    pub value: Decode,
    /// The most bytes of JSON that a key or a value may become.
    pub limit: usize,
    /// Whether [`Decode::Auto`] leaves a value as it is if the schema that it names cannot decode it.
    pub keeps_misfits: bool,
}

/// Why a key or a value is not decoded, as the end of a sentence about it.
struct Fault(Cause, String);

/// The schema that a key or value was decoded by, unless it stays as it is.
type Outcome<'a> = Result<Option<&'a WireSchema>, Fault>;

type Schemas = BTreeMap<u32, Registered>;

static JSON: WireSchema = WireSchema::JSON;

/// The schema's id and the rest, if `bytes` are in a registry's wire format.
#[inline]
pub fn split(bytes: &[u8]) -> Option<(u32, &[u8])> {
    let ([0, id @ ..], data) = bytes.split_first_chunk::<PREFIX>()? else { return None };
    Some((u32::from_be_bytes(*id), data))
}

fn by_schema(decode: Decode) -> bool {
    matches!(decode, Decode::Auto | Decode::Avro | Decode::Protobuf)
}

/// The key and the value, unless they are null.
#[inline]
fn contents(batch: &RecordBatch, index: usize) -> [Option<&[u8]>; 2] {
    let label = batch.labels().map(|labels| labels.get(index));
    [label.and_then(Label::key), (!label.is_some_and(Label::is_tombstone)).then(|| batch.record(index))]
}

impl WireDecoder {
    /// The ids of the schemas that `batch` names, some of them several times.
    pub fn ids(self, batch: &RecordBatch) -> impl Iterator<Item = u32> {
        let all = (0..batch.len())
            .flat_map(move |index| [self.key, self.value].into_iter().zip(contents(batch, index)));
        all.filter_map(|(decode, bytes)| Some(split(bytes.filter(|_| by_schema(decode))?)?.0))
    }

    /// Decodes as many records of `batch` as make about one batch of JSON, and gives the others back.
    /// Records that were rewritten keep what they were as their batch's `original`.
    pub fn decode(self, batch: RecordBatch, schemas: &Schemas) -> (Vec<Decoded>, Option<RecordBatch>) {
        let is_rewritten = |side: usize, decode| {
            let mut ids = (0..batch.len()).filter_map(|index| Some(split(contents(&batch, index)[side]?)?.0));
            let is_known = |id| matches!(schemas.get(&id), Some(Registered::Schema(_)));
            decode == Decode::ConnectJson
                || ids.any(|id| decode == Decode::Json || (by_schema(decode) && is_known(id)))
        };
        let keys = is_rewritten(0, self.key);
        if keys || is_rewritten(1, self.value) {
            return self.rewrite(batch, schemas, keys);
        }
        let mut unused = (Vec::new(), Vec::new());
        let rejected = (0..batch.len()).filter_map(|index| {
            Some((index, self.record(&batch, index, schemas, &mut unused.0, &mut unused.1).err()?))
        });
        let rejected = rejected.collect();
        (batch.interleave(rejected), None)
    }

    fn rewrite(self, raw: RecordBatch, schemas: &Schemas, keys: bool) -> (Vec<Decoded>, Option<RecordBatch>) {
        let (mut labels, mut key, mut key_bytes) = (LabelsBuilder::default(), Vec::new(), 0);
        let (mut outcomes, mut is_full) = (Vec::with_capacity(raw.len()), false);
        let decoded = raw.rewrite(|_, output| {
            is_full |= output.len() + key_bytes >= BatchBuilder::BYTES;
            if is_full {
                return false;
            }
            let (index, start) = (outcomes.len(), output.len());
            let outcome = self.record(&raw, index, schemas, &mut key, output);
            let [raw_key, raw_value] = contents(&raw, index);
            match outcome {
                Ok([_, None]) => output.extend_from_slice(raw_value.unwrap_or_default()),
                Ok(_) => {}
                Err(_) => output.truncate(start),
            }
            if let Some(all) = raw.labels().filter(|_| keys) {
                labels.push_copy(
                    all.get(index),
                    if let Ok([Some(_), _]) = outcome { Some(&key) } else { raw_key },
                );
            }
            key_bytes += key.len();
            outcomes.push(
                outcome
                    .map(|[_, schema]| raw_value.map(|_| schema.and_then(WireSchema::avro_text)))
                    .map_err(Box::new),
            );
            true
        });
        let count = outcomes.len();
        let decoded = if keys { decoded.with_labels(labels.finish()) } else { decoded };
        let rest = (count < raw.len()).then(|| raw.select(count..raw.len()));
        let original = if rest.is_some() { raw.select(0..count) } else { raw };
        (runs(decoded.with_original(original), outcomes), rest)
    }

    /// Puts the key's JSON in `key`, and appends the value's to `value`.
    #[inline]
    fn record<'a>(
        self,
        batch: &RecordBatch,
        index: usize,
        schemas: &'a Schemas,
        key: &mut Vec<u8>,
        value: &mut Vec<u8>,
    ) -> Result<[Option<&'a WireSchema>; 2], Rejection> {
        let [raw_key, raw_value] = contents(batch, index);
        let reject =
            |part, Fault(cause, problem)| batch.reject(index, cause, format!("the {part} {problem}"));
        key.clear();
        let of_key = match self.content(self.key, raw_key, schemas, key) {
            // A key that is a binary number often looks like the wire format.
            Err(_) if self.key == Decode::Auto => None,
            outcome => outcome.map_err(|fault| reject("key", fault))?,
        };
        let start = value.len();
        let of_value = match self.content(self.value, raw_value, schemas, value) {
            Err(_) if self.keeps_misfits && self.value == Decode::Auto => {
                value.truncate(start);
                None
            }
            outcome => outcome.map_err(|fault| reject("value", fault))?,
        };
        Ok([of_key, of_value])
    }

    #[inline]
    fn content<'a>(
        self,
        decode: Decode,
        bytes: Option<&[u8]>,
        schemas: &'a Schemas,
        output: &mut Vec<u8>,
    ) -> Outcome<'a> {
        let Some(bytes) = bytes else { return Ok(None) };
        let fault = |cause, problem: &str| Err(Fault(cause, problem.to_owned()));
        let not_json =
            |_| Fault(Cause::Malformed, "is not JSON; set `decode` to \"auto\" to keep such records".into());
        let (id, data) = match (decode, split(bytes)) {
            (Decode::Bytes, _) | (Decode::Auto, None) => return Ok(None),
            (Decode::String, _) if simdutf8::basic::from_utf8(bytes).is_ok() => return Ok(None),
            (Decode::String, _) => {
                return fault(
                    Cause::InvalidEncoding,
                    "is not UTF-8; set `decode` to \"auto\" to keep such records",
                );
            }
            (Decode::ConnectJson, _) => {
                let Some(payload) = schema::payload(bytes) else {
                    return fault(
                        Cause::Malformed,
                        "is not JSON with only a `schema` and a `payload`; set `decode` to \"json\" if it has no such wrapper",
                    );
                };
                output.extend_from_slice(payload);
                return Ok(Some(&JSON));
            }
            (Decode::Json, None) => return schema::check_json(bytes).map(|()| None).map_err(not_json),
            (Decode::Json, Some((_, data))) => {
                return JSON.decode(data, output, self.limit).map(|()| Some(&JSON)).map_err(not_json);
            }
            (_, None) => {
                return fault(
                    Cause::Malformed,
                    "does not start with a zero byte and a schema's id; check `decode`",
                );
            }
            (_, Some(parts)) => parts,
        };
        let problem = match schemas.get(&id).unwrap_or(&Registered::Unknown) {
            Registered::Schema(schema) if schema.suits(decode) => {
                return schema
                    .decode(data, output, self.limit)
                    .map(|()| Some(&**schema))
                    .map_err(|bad| misfit(id, bad));
            }
            Registered::Unknown if decode == Decode::Auto => return Ok(None),
            Registered::Unknown => "the registry does not know; check its `url`".to_owned(),
            Registered::Schema(_) => "is of another kind than `decode` says".to_owned(),
            Registered::Unusable(reason) => format!("cannot be used: {reason}"),
        };
        Err(Fault(Cause::SchemaMismatch, format!("names schema {id}, which {problem}")))
    }
}

fn misfit(id: u32, bad: BadDatum) -> Fault {
    let (cause, fix) = match bad {
        BadDatum::TooLarge(_) => (Cause::NeedsMemory, "; raise `memory`"),
        BadDatum::TooDeep => (Cause::TooDeep, ""),
        BadDatum::NotUtf8 => (Cause::InvalidEncoding, ""),
        BadDatum::Malformed(_) => (Cause::SchemaMismatch, ""),
    };
    Fault(cause, format!("cannot be decoded by schema {id}: {bad}{fix}"))
}

/// A record's Avro schema if it has one, unless it is a tombstone, which goes with any.
type Shape<'a> = Option<Option<&'a Arc<str>>>;

/// Cuts `batch` at each rejection and each change of schema. The pieces share its buffer.
fn runs(batch: RecordBatch, outcomes: Vec<Result<Shape<'_>, Box<Rejection>>>) -> Vec<Decoded> {
    let with = |batch: RecordBatch, shape: Shape<'_>| match shape.flatten() {
        Some(schema) => Ok(batch.with_schema(schema.clone())),
        None => Ok(batch),
    };
    let (mut elements, mut start, mut current) = (Vec::new(), 0, None);
    let address = |schema: Option<&Arc<str>>| schema.map(|text| text.as_ptr());
    for (index, outcome) in outcomes.into_iter().enumerate() {
        let differs =
            |shape: &Shape<'_>| shape.zip(current).is_some_and(|(new, old)| address(new) != address(old));
        if outcome.as_ref().map_or(true, differs) {
            elements.extend((start < index).then(|| with(batch.select(start..index), current)));
            (start, current) = (index + usize::from(outcome.is_err()), None);
        }
        match outcome {
            Ok(shape) => current = current.or(shape),
            Err(rejection) => elements.push(Err(*rejection)),
        }
    }
    match start {
        0 => elements.push(with(batch, current)),
        _ if start < batch.len() => elements.push(with(batch.select(start..batch.len()), current)),
        _ => {}
    }
    elements
}

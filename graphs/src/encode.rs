//! Records as Avro in the Confluent wire format: a zero, the schema's id, and the datum.

mod subject;

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use sluicebox_engine::Flow;
use sluicebox_formats::{AvroSchema, Field, Mismatch};
use sluicebox_record::{Cause, Decoded, Label, RecordBatch};
use sluicebox_schema_registry::Registry;
use subject::Subject;

const CACHED_SCHEMAS: usize = 64;
const CACHED_TEXT: usize = 256 << 10;

/// The encoding of one topic's records. Clones share it.
#[derive(Clone)]
pub(crate) struct AvroEncoding(Arc<Shared>);

struct Shared {
    subject: Subject,
    /// The `schema` setting.
    given: Option<Compiled>,
    select: Vec<Vec<String>>,
    drop: Vec<Vec<String>>,
    /// What has become of the schemas that files came with.
    of_files: Mutex<HashMap<Arc<str>, Compiled>>,
}

/// Why no record can be encoded, in the words of their dead letters.
type Unusable = String;
type Compiled = Result<Arc<AvroSchema>, Unusable>;

/// A schema that the registry knows.
#[derive(Clone)]
struct Registered {
    id: u32,
    schema: Arc<AvroSchema>,
}

/// The records of a batch that fit a schema, and the indexes of those that do not.
struct Attempt {
    encoded: RecordBatch,
    misfits: Vec<(usize, Mismatch)>,
}

impl AvroEncoding {
    pub(crate) fn new(
        registry: Registry,
        subject: String,
        schema: Option<String>,
        select: &[Field],
        drop: &[Field],
    ) -> Self {
        let paths =
            |fields: &[Field]| fields.iter().filter_map(Field::value_path).map(<[_]>::to_vec).collect();
        let given = schema.map(|text| AvroSchema::parse(&text, &[]));
        Self(Arc::new(Shared {
            subject: Subject::new(registry, subject),
            given: given.map(|schema| schema.map(Arc::new).map_err(|error| format!("`schema` is {error}"))),
            select: paths(select),
            drop: paths(drop),
            of_files: Mutex::default(),
        }))
    }

    /// What [`flow`](Self::flow) makes of one element.
    pub(crate) async fn apply(&self, decoded: Decoded) -> Vec<Decoded> {
        self.0.clone().encode(decoded).await
    }

    /// Gives each record encoded, or a rejection in its place. It waits while the registry is down.
    pub(crate) fn flow(&self) -> Flow<Decoded, Decoded> {
        let shared = self.0.clone();
        Flow::identity()
            .map_async(1, move |decoded| shared.clone().encode(decoded))
            .map_concat(|elements| elements)
    }
}

impl Shared {
    /// Tombstones stay as they are.
    async fn encode(self: Arc<Self>, decoded: Decoded) -> Vec<Decoded> {
        let batch = match decoded {
            Ok(batch) if !batch.is_empty() => batch,
            other => return vec![other],
        };
        let Some(labels) = batch.labels().filter(|labels| labels.iter().any(Label::is_tombstone)) else {
            return self.encode_values(batch).await;
        };
        let (mut elements, mut start) = (vec![Ok(batch.clone().retain([]))], 0);
        for run in Vec::from_iter(labels.iter().map(Label::is_tombstone)).chunk_by(bool::eq) {
            let records = batch.select(start..start + run.len()).copied();
            elements.extend(if run[0] { vec![Ok(records)] } else { self.encode_values(records).await });
            start += run.len();
        }
        elements
    }

    async fn encode_values(&self, batch: RecordBatch) -> Vec<Decoded> {
        let schema = self.given.clone().or_else(|| batch.schema().map(|text| self.of_file(text)));
        let Some(schema) = schema else { return self.subject.encode(batch).await };
        let registered = match self.subject.register(schema).await {
            Ok(registered) => registered,
            Err(why) => return refuse(batch, |_| why.clone()),
        };
        let unchanged = self.given.is_none() && self.select.is_empty() && self.drop.is_empty();
        match batch.original().filter(|_| unchanged) {
            Some(original) => vec![Ok(registered.frame(&batch, original))],
            None => registered.encode(&batch).finish(batch, |_| None),
        }
    }

    fn of_file(&self, text: &Arc<str>) -> Compiled {
        let mut known = self.of_files.lock();
        if let Some(schema) = known.get(text) {
            return schema.clone();
        }
        if known.len() >= CACHED_SCHEMAS || known.keys().map(|text| text.len()).sum::<usize>() > CACHED_TEXT {
            known.clear();
        }
        let schema = AvroSchema::of_file(text, &self.select, &self.drop);
        let schema = schema.map(Arc::new).map_err(|error| format!("the file's schema is {error}"));
        known.insert(text.clone(), schema.clone());
        schema
    }
}

impl Registered {
    fn header(&self) -> [u8; 5] {
        let [a, b, c, d] = self.id.to_be_bytes();
        [0, a, b, c, d]
    }

    /// Puts datums that were read with this schema in the place of their records.
    fn frame(&self, batch: &RecordBatch, datums: &RecordBatch) -> RecordBatch {
        let mut datums = datums.records();
        batch.rewrite(|_, output| {
            output.extend(self.header());
            output.extend_from_slice(datums.next().unwrap_or_default());
            true
        })
    }

    /// A misfit keeps its place for now, so that indexes hold.
    fn encode(&self, batch: &RecordBatch) -> Attempt {
        let (mut encoder, mut misfits, mut index) = (self.schema.encoder(), Vec::new(), 0);
        let encoded = batch.rewrite(|record, output| {
            output.extend(self.header());
            misfits.extend(encoder.encode(record, output).err().map(|mismatch| (index, mismatch)));
            index += 1;
            true
        });
        Attempt { encoded, misfits }
    }
}

impl Attempt {
    /// Rejects the misfits of `batch`. `why` may know better what is wrong with the one at an index.
    fn finish(self, batch: RecordBatch, mut why: impl FnMut(usize) -> Option<String>) -> Vec<Decoded> {
        let rejections = self.misfits.into_iter().map(|(index, mismatch)| {
            let message = why(index).unwrap_or_else(|| mismatch.to_string());
            (index, batch.reject(index, Cause::SchemaMismatch, message))
        });
        self.encoded.interleave(rejections.collect())
    }
}

fn refuse(batch: RecordBatch, mut why: impl FnMut(usize) -> String) -> Vec<Decoded> {
    let rejections =
        (0..batch.len()).map(|index| (index, batch.reject(index, Cause::SchemaMismatch, why(index))));
    let rejections = rejections.collect();
    batch.interleave(rejections)
}

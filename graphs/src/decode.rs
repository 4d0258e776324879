//! Consumed keys and values as JSON, by their schemas in the registry; and as a changelog, if that is asked for.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::iter;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use sluicebox_engine::{Flow, Source};
use sluicebox_formats::{ChangeRows, Decode, Registered, WireDecoder, WireSchema};
use sluicebox_kafka::{Assignment, Changelogs, RowSpace};
use sluicebox_record::{Consumed, Decoded, RecordBatch};
use sluicebox_schema_registry::Registry;

use crate::config::ConsumePlan;
use crate::consume::changelog::CompactionLags;
use crate::copy::Setting;
use crate::{Counters, RunError};

/// An id without a usable schema is asked about again after this long.
const FAILURE_LASTS: Duration = Duration::from_secs(30);
/// The cache starts afresh beyond this many bytes of schemas' texts.
const CACHE_SIZE: usize = 1 << 20;
const CACHE_ENTRY: usize = 64;

/// The decoding of one pipeline's records. Clones share the schemas that it has fetched.
#[derive(Clone)]
pub(crate) struct Decoding {
    decoder: WireDecoder,
    changelog: Option<Changelogs>,
    lags: Arc<CompactionLags>,
    counters: Arc<Counters>,
    registry: Option<Registry>,
    cache: Arc<Mutex<Cache>>,
    /// Held during a request, so that partitions which meet an id together ask once.
    asking: Arc<tokio::sync::Mutex<()>>,
}

#[derive(Default)]
struct Cache {
    answers: HashMap<u32, (Registered, Instant)>,
    size: usize,
}

impl Decoding {
    pub(crate) fn new(plan: &ConsumePlan, setting: &Setting) -> Result<Self, RunError> {
        let registry =
            plan.registry.clone().map(|options| Registry::new(options, &setting.health)).transpose()?;
        let limit = setting.budget.decoding.capacity() / 8;
        let decoder = WireDecoder {
            key: plan.decode_key,
            value: plan.decode,
            limit,
            keeps_misfits: plan.keeps_misfits,
        };
        let (changelog, counters) = (row_space(plan, setting).map(Changelogs::new), setting.counters.clone());
        let (lags, cache, asking) = Default::default();
        Ok(Self { decoder, changelog, lags, counters, registry, cache, asking })
    }

    /// What a changelog leaves of the `decoding` pool, for the sink.
    pub(crate) fn memory_left(plan: &ConsumePlan, setting: &Setting) -> usize {
        setting.budget.decoding.capacity() - row_space(plan, setting).map_or(0, |space| space.memory)
    }

    /// Tells a changelog what its topics forget.
    pub(crate) fn with_lags(self, lags: CompactionLags) -> Self {
        Self { lags: lags.into(), ..self }
    }

    /// The decoded records of a partition whose log begins at `first`, from offset `from` on. For a
    /// changelog, those before are read too, to learn the rows.
    pub(crate) fn source(&self, assignment: &Assignment, first: u64, from: u64) -> Source<Consumed> {
        let read = |offset| assignment.source(offset).named("consume").via(self.flow());
        let Some(changelogs) = &self.changelog else { return read(from) };
        let records = if first < from {
            self.lags.watch(read(first), assignment.partition(), from)
        } else {
            read(from)
        };
        let forgets = self.lags.forgets(assignment.partition(), first);
        let (changes, decoding) = (records.via(changelogs.flow(from, forgets)), self.clone());
        changes.map(move |consumed| decoding.as_rows(consumed)).named("changelog")
    }

    /// Counts the records that have changed nothing as filtered.
    fn as_rows(&self, Consumed { records, next_offset }: Consumed) -> Consumed {
        let rows = ChangeRows { key: self.decoder.key, value: self.decoder.value };
        let write = |batch: RecordBatch| {
            self.counters.add_filtered(batch.skipped());
            rows.apply(&batch.select(0..batch.len()))
        };
        Consumed { records: records.into_iter().map(|element| element.map(write)).collect(), next_offset }
    }

    /// A batch in which anything was rewritten keeps its raw records and labels as its `original`.
    pub(crate) fn flow(&self) -> Flow<Consumed, Consumed> {
        let is_idle = |decode| decode == Decode::Bytes || (decode == Decode::Auto && self.registry.is_none());
        let (decoding, decoder) = (self.clone(), self.decoder);
        if is_idle(decoder.key) && is_idle(decoder.value) {
            return Flow::identity();
        }
        Flow::identity()
            .map_async(1, move |consumed| decoding.clone().with_schemas(consumed))
            .map_concat(move |(consumed, schemas)| pieces(decoder, consumed, schemas))
    }

    async fn with_schemas(self, consumed: Consumed) -> (Consumed, BTreeMap<u32, Registered>) {
        let mut schemas = BTreeMap::new();
        let Some(registry) = &self.registry else { return (consumed, schemas) };
        for id in consumed.records.iter().flatten().flat_map(|batch| self.decoder.ids(batch)) {
            schemas.entry(id).or_insert(Registered::Unknown);
        }
        // A registry's ids are positive numbers of 32 bits.
        for (&id, schema) in schemas.range_mut(1..1 << 31) {
            *schema = self.schema(registry, id).await;
        }
        (consumed, schemas)
    }

    async fn schema(&self, registry: &Registry, id: u32) -> Registered {
        if let Some(known) = self.cached(id) {
            return known;
        }
        let _turn = self.asking.lock().await;
        if let Some(known) = self.cached(id) {
            return known;
        }
        let (answer, size) =
            fetch(registry, id).await.unwrap_or_else(|reason| (Registered::Unusable(reason.into()), 0));
        let mut cache = self.cache.lock();
        if cache.size > CACHE_SIZE {
            *cache = Cache::default();
        }
        cache.size += size + CACHE_ENTRY;
        cache.answers.insert(id, (answer.clone(), Instant::now()));
        answer
    }

    fn cached(&self, id: u32) -> Option<Registered> {
        let (answer, when) = self.cache.lock().answers.get(&id)?.clone();
        (matches!(answer, Registered::Schema(_)) || when.elapsed() < FAILURE_LASTS).then_some(answer)
    }
}

fn row_space(plan: &ConsumePlan, setting: &Setting) -> Option<RowSpace> {
    let scratch = plan.changelog.as_ref()?;
    Some(RowSpace {
        folder: scratch.folder.clone(),
        memory: setting.budget.decoding.capacity() / 4,
        expected_size: scratch.size(),
    })
}

/// The schema, and the size of its texts. It waits out any outage.
async fn fetch(registry: &Registry, id: u32) -> Result<(Registered, usize), String> {
    let Some(schema) = registry.schema(id).await.map_err(|refusal| refusal.to_string())? else {
        return Ok((Registered::Unknown, 0));
    };
    let referenced = registry.referenced(&schema).await.map_err(|refusal| refusal.to_string())?;
    let parsed =
        WireSchema::parse(&schema.kind, &schema.text, &referenced).map_err(|error| error.to_string())?;
    let size = schema.text.len() + referenced.iter().map(String::len).sum::<usize>();
    Ok((Registered::Schema(Arc::new(parsed)), size))
}

/// Decodes a stretch piece by piece as they are wanted, since its JSON may be many times its size.
fn pieces(
    decoder: WireDecoder,
    Consumed { records, next_offset }: Consumed,
    schemas: BTreeMap<u32, Registered>,
) -> impl Iterator<Item = Consumed> {
    let mut left = Some(VecDeque::<Decoded>::from(records));
    iter::from_fn(move || {
        let mut records = Vec::new();
        while let Some(element) = left.as_mut()?.pop_front() {
            let (decoded, rest) = match element {
                Ok(batch) => decoder.decode(batch, &schemas),
                Err(rejection) => (vec![Err(rejection)], None),
            };
            records.extend(decoded);
            if let Some(rest) = rest {
                let next_offset = rest.position(0).offset;
                left.as_mut()?.push_front(Ok(rest));
                return Some(Consumed { records, next_offset });
            }
        }
        left = None;
        Some(Consumed { records, next_offset })
    })
}

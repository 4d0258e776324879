//! What makes an archive of envelopes a backup: each topic's manifest, and its records' schemas.

mod stored;

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use sluicebox_archive::{ArchiveError, Destination};
use sluicebox_engine::Flow;
use sluicebox_formats::split_wire;
use sluicebox_kafka::Administrator;
use sluicebox_record::{Consumed, Description, Precondition, StoreError, TopicPartition};
use sluicebox_schema_registry::{Refusal, Registry};
pub use stored::ManifestError;
pub(crate) use stored::{Definition, Manifest, Side, StoredSchema};
use tokio::sync::Mutex;
use tokio::time::Instant;

use crate::RunError;
use crate::config::ArchivePlan;
use crate::copy::Setting;

/// How often a topic that has records is asked for its settings.
const REFRESH: Duration = Duration::from_secs(60);
/// Binary data may seem to carry any number of ids, so what is remembered of them is bounded.
const MOST_IDS: usize = 100_000;

/// Keeps the manifests of one pipeline.
pub(crate) struct Manifests {
    store: Destination,
    admin: Administrator,
    registry: Option<Registry>,
    /// Whether the store is known to have conditional writes.
    conditional: bool,
    topics: Mutex<HashMap<Arc<str>, Arc<Mutex<Kept>>>>,
}

/// What is known to be stored for a topic.
#[derive(Default)]
struct Kept {
    partitions: u32,
    checked: Option<Instant>,
    ids: HashSet<(Side, u32)>,
}

impl Manifests {
    /// Gives nothing unless the archive has envelopes.
    pub(crate) fn new(
        plan: &ArchivePlan,
        store: &Destination,
        setting: &Setting,
    ) -> Result<Option<Arc<Self>>, RunError> {
        if !plan.envelope {
            return Ok(None);
        }
        let registry = plan.consume.registry.clone().map(|options| Registry::new(options, &setting.health));
        Ok(Some(Arc::new(Self {
            store: store.clone(),
            admin: Administrator::new(&plan.consume.cluster, &setting.health)?,
            registry: registry.transpose()?,
            conditional: plan.exactly_once,
            topics: Mutex::default(),
        })))
    }

    /// Brings the manifest of `partition`'s topic up to date. The flow lets records pass once it covers them.
    pub(crate) async fn keep(
        self: &Arc<Self>,
        partition: &TopicPartition,
    ) -> Result<Flow<Consumed, Consumed>, ManifestError> {
        let kept = self.topics.lock().await.entry(partition.topic.clone()).or_default().clone();
        self.describe(partition, &mut *kept.lock().await).await?;
        let (manifests, partition) = (self.clone(), partition.clone());
        Ok(Flow::identity().try_map_async(1, move |consumed: Consumed| {
            let (manifests, partition, kept) = (manifests.clone(), partition.clone(), kept.clone());
            Box::pin(async move {
                let ids = if manifests.registry.is_some() { ids(&consumed) } else { BTreeSet::new() };
                let mut kept = kept.lock().await;
                manifests.describe(&partition, &mut kept).await?;
                for (id, side) in ids {
                    manifests.schema(&partition.topic, side, id, &mut kept).await?;
                }
                Ok::<_, ManifestError>(consumed)
            })
        }))
    }

    async fn describe(&self, partition: &TopicPartition, kept: &mut Kept) -> Result<(), ManifestError> {
        let (topic, needed) = (&*partition.topic, partition.partition.unsigned_abs() + 1);
        while kept.partitions < needed || kept.checked.is_none_or(|checked| checked.elapsed() > REFRESH) {
            // Read first, so that a description never replaces a newer one.
            let (old, version) = Manifest::read(&self.store, topic).await?.unzip();
            let description = self.admin.describe(topic).await.unwrap_or_default();
            let may_read = !description.effective.is_empty();
            let new = Manifest {
                version: stored::VERSION,
                topic: topic.to_owned(),
                partitions: description
                    .partitions
                    .max(needed)
                    .max(old.as_ref().map_or(0, |old| old.partitions)),
                settings: old.clone().filter(|_| !may_read).map_or(description.explicit, |old| old.settings),
            };
            let precondition = match &version {
                _ if !self.conditional => Precondition::None,
                Some(version) => Precondition::Version(version),
                None => Precondition::Absent,
            };
            if old.as_ref() == Some(&new) || self.put(&Manifest::key(topic), &new, precondition).await? {
                (kept.partitions, kept.checked) = (new.partitions, Some(Instant::now()));
            }
        }
        Ok(())
    }

    async fn schema(&self, topic: &str, side: Side, id: u32, kept: &mut Kept) -> Result<(), ManifestError> {
        let Some(registry) = self.registry.as_ref().filter(|_| !kept.ids.contains(&(side, id))) else {
            return Ok(());
        };
        let key = StoredSchema::key(topic, side, id);
        match fetch(registry, topic, side, id).await {
            Ok(Some((schema, None))) => _ = self.put(&key, &schema, Precondition::None).await?,
            // With it a restore refuses. Without it, records would keep an id that means something else.
            Ok(Some((incomplete, Some(refusal)))) => {
                tracing::warn!(topic, id, %refusal, "cannot back up what a schema refers to");
                if self.store.get(&key).await?.is_none() {
                    self.put(&key, &incomplete, Precondition::None).await?;
                }
            }
            Ok(None) => {}
            Err(refusal) => tracing::warn!(topic, id, %refusal, "cannot back up a schema"),
        }
        if kept.ids.len() == MOST_IDS {
            kept.ids.clear();
        }
        kept.ids.insert((side, id));
        Ok(())
    }

    /// Returns false if another worker was first.
    async fn put(
        &self,
        key: &str,
        stored: &impl serde::Serialize,
        precondition: Precondition<'_>,
    ) -> Result<bool, ArchiveError> {
        match self.store.put(key, &[stored::to_bytes(stored)], Description::STATE, precondition).await {
            Err(ArchiveError::Store { cause: StoreError::Precondition, .. }) => Ok(false),
            outcome => outcome.map(|_| true),
        }
    }
}

/// The ids in the bytes that the envelopes will give back.
fn ids(consumed: &Consumed) -> BTreeSet<(u32, Side)> {
    let mut ids = BTreeSet::new();
    for batch in consumed.records.iter().flatten().map(|batch| batch.original().unwrap_or(batch)) {
        let keys =
            batch.labels().into_iter().flat_map(|labels| labels.iter()).filter_map(|label| label.key());
        ids.extend(keys.filter_map(split_wire).map(|(id, _)| (id, Side::Key)));
        ids.extend(batch.records().filter_map(split_wire).map(|(id, _)| (id, Side::Value)));
    }
    ids
}

/// The schema, and why it lacks those that it refers to, if it does.
async fn fetch(
    registry: &Registry,
    topic: &str,
    side: Side,
    id: u32,
) -> Result<Option<(StoredSchema, Option<Refusal>)>, Refusal> {
    let Some(schema) = registry.schema(id).await? else { return Ok(None) };
    let (usual, mut uses) = (side.subject(topic), registry.uses(id).await);
    uses.sort_by_key(|(subject, _)| *subject != usual);
    let (subject, version) = uses.into_iter().next().unzip();
    let referenced = registry.dependencies(&schema).await;
    let refusal = referenced.as_ref().err().cloned();
    let stored = StoredSchema {
        version: stored::VERSION,
        id,
        side,
        definition: Definition::new(subject.unwrap_or(usual), version, (*schema).clone()),
        referenced: referenced
            .into_iter()
            .flatten()
            .map(|(it, schema)| Definition::new(it.subject, Some(it.version), schema))
            .collect(),
    };
    Ok(Some((stored, refusal)))
}

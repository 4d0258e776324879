//! A backup → Kafka, with its partitions, order and timestamps.
//!
//! All that can be refused is refused before the first record is produced. Topics then go back one after
//! the other, and a topic's partitions side by side.

mod merge;
mod names;
mod partition;
mod schemas;
mod survey;
mod target;

use std::sync::Arc;

pub(crate) use names::{FileName, is_aside};
use partition::Sender;
use schemas::Ids;
use sluicebox_archive::Destination;
use sluicebox_aws::Aws;
use sluicebox_engine::{Keep, Sink, Source};
use sluicebox_file::FolderStore;
use sluicebox_kafka::Administrator;
use sluicebox_record::{MIB, Store};
use sluicebox_s3::{S3Store, WriteOptions};
use sluicebox_schema_registry::Registry;
use survey::{Backup, Survey};
use target::Target;
use tokio::sync::Semaphore;

use crate::backup::{Manifest, StoredSchema};
use crate::bounded::Listing;
use crate::config::{Objects, RestorePlan};
use crate::copy::{Copier, Setting, Stores};
use crate::{ManifestError, RunError};

const MOST_FILES_AT_ONCE: usize = 32;
const MERGES_AT_ONCE: usize = 4;
/// A topic's limit is on compressed bytes, so the broker judges. But it hangs up on a request of 100 MiB.
const LARGEST_RECORD: usize = 96 * MIB;

/// The connectors of one restore.
pub(crate) struct Restore {
    plan: RestorePlan,
    setting: Setting,
    listing: Listing,
    stores: Stores,
    /// Absent if the backup is in a folder.
    aws: Option<Aws>,
    admin: Administrator,
    merges: Semaphore,
}

/// One topic of the backup.
struct Selected {
    topic: String,
    backup: Backup,
    /// And the store that it was found in.
    manifest: Option<(Manifest, Destination)>,
}

impl Restore {
    /// Waits for as long as Kafka is out of reach.
    pub(crate) async fn connect(plan: &RestorePlan, setting: &Setting) -> Result<Arc<Self>, RunError> {
        let (stores, listing) = Listing::connect(&plan.from, &plan.objects, setting).await?;
        let aws = match plan.from {
            Objects::S3(_) => Some(Aws::load_anywhere(plan.objects.access.as_deref()).await),
            Objects::Local(_) => None,
        };
        let admin = Administrator::new(&plan.kafka.cluster, &setting.health)?;
        admin.describe(&plan.route().topic).await;
        // One merge may take all the scratch space that is allowed.
        let merges = Semaphore::new(if plan.scratch.limit.is_some() { 1 } else { MERGES_AT_ONCE });
        Ok(Arc::new(Self {
            plan: plan.clone(),
            setting: setting.clone(),
            listing,
            stores,
            aws,
            admin,
            merges,
        }))
    }

    pub(crate) async fn run(self: Arc<Self>) -> Result<(), RunError> {
        let mut selected = Vec::new();
        for (topic, backup) in self.select(self.survey().await?)? {
            let manifest = self.manifest(&topic, &backup).await?;
            selected.push(Selected { topic, backup, manifest });
        }
        let files = selected.iter().flat_map(|it| {
            it.backup.partitions.values().flatten().map(|file| &file.found).chain(&it.backup.mixed)
        });
        let _ = self.setting.total.set(files.filter_map(|found| found.size()).sum());

        let mut targets = Vec::new();
        for topic in &selected {
            let target = self.target(topic).await?;
            target.check(&self.admin).await?;
            targets.push(target);
        }
        // If they share a topic, the widest creates it.
        targets.sort_by_key(|target| std::cmp::Reverse(target.partitions));
        for target in targets {
            target.prepare(&self.admin).await?;
        }
        let mut ids = Vec::new();
        for topic in &selected {
            ids.push(self.register(topic).await?);
        }
        for (Selected { topic, backup, .. }, ids) in selected.into_iter().zip(ids) {
            self.send(&topic, backup, ids).await?;
        }
        Ok(())
    }

    /// Each holds a few batches that no pool knows of.
    fn files_at_once(&self) -> usize {
        (self.setting.budget.decoding.capacity() / (4 * MIB)).clamp(1, MOST_FILES_AT_ONCE)
    }

    fn select(
        &self,
        Survey { mut topics, nameless, mut others }: Survey,
    ) -> Result<Vec<(String, Backup)>, RunError> {
        let refuse = |problem| Err(RunError::Input(problem));
        let list = |names: Vec<&String>| Vec::from_iter(names.iter().map(|it| format!("`{it}`"))).join(", ");
        others.extend(topics.extract_if(.., |topic, _| !self.plan.selects(topic)).map(|(topic, _)| topic));
        if let Some(missing) = self.plan.topics().iter().find(|topic| !topics.contains_key(*topic)) {
            let found = list(topics.keys().chain(&others).collect());
            let found = if found.is_empty() { "none".into() } else { found };
            return refuse(format!("the backup has no topic `{missing}`; it has {found}"));
        }
        if self.plan.target.is_some() && topics.len() > 1 && self.plan.topics().is_empty() {
            return refuse(format!(
                "the backup has several topics ({}); choose with `--topic`, or leave the topic out of TO to \
                 restore each under its own name",
                list(topics.keys().collect())
            ));
        }
        let homeless = nameless.iter().find(|(_, has_records)| *has_records || topics.is_empty());
        match (&self.plan.target, homeless) {
            (None, Some((found, _))) => {
                let object = found.names().0;
                return refuse(format!(
                    "{object} does not name its topic; name one in TO, or use `--exclude`"
                ));
            }
            (Some(target), Some(_)) if topics.is_empty() => {
                drop(topics.insert(target.clone(), Backup::default()))
            }
            _ => {}
        }
        let Some(first) = topics.values_mut().next() else {
            return refuse("there is no backup at FROM; check the bucket, prefix or folder".into());
        };
        first.mixed.extend(nameless.into_iter().map(|(found, _)| found));
        Ok(topics.into_iter().collect())
    }

    /// The topic's manifest, if there is one. Several backups are refused, since their offsets may be
    /// of different logs.
    async fn manifest(
        &self,
        topic: &str,
        backup: &Backup,
    ) -> Result<Option<(Manifest, Destination)>, RunError> {
        let mut found = Vec::new();
        for root in &backup.roots {
            let store = Destination::new(self.store(root)?, &self.setting.health, true);
            match Manifest::read(&store, topic).await {
                Ok(manifest) => found.extend(manifest.map(|(manifest, _)| (root, (manifest, store)))),
                Err(later @ ManifestError::Later(_)) => return Err(RunError::Input(later.to_string())),
                Err(error) if self.plan.registry.is_some() => return Err(error.into()),
                Err(error) => tracing::warn!("restoring without the manifest: {error}"),
            }
        }
        if let [(one, _), (other, _), ..] = &found[..] {
            return Err(RunError::Input(format!(
                "there are several backups of topic `{topic}`, such as `{one}` and `{other}`; let FROM name one"
            )));
        }
        Ok(found.pop().map(|(_, manifest)| manifest))
    }

    /// `root` is the start of a file's [path](crate::bounded::Found::path).
    fn store(&self, root: &str) -> Result<Arc<dyn Store>, RunError> {
        let Some(aws) = &self.aws else { return Ok(Arc::new(FolderStore::new(root.as_ref()))) };
        let location =
            format!("s3://{root}").parse().map_err(|error| RunError::Input(format!("FROM: {error}")))?;
        Ok(Arc::new(S3Store::new(aws, location, WriteOptions::default())))
    }

    async fn target<'a>(
        &'a self,
        Selected { topic, backup, manifest }: &'a Selected,
    ) -> Result<Target<'a>, RunError> {
        let manifest = manifest.as_ref().map(|(manifest, _)| manifest);
        let sizes =
            backup.partitions.values().map(|files| files.iter().filter_map(|it| it.found.size()).sum());
        Ok(Target {
            name: self.plan.target_of(topic).to_owned(),
            manifest,
            partitions: manifest.map_or(0, |manifest| manifest.partitions).max(backup.width),
            oldest: self.oldest(backup).await?,
            largest: sizes.max().unwrap_or(0),
            overrides: &self.plan.topic_settings,
            may_guess: self.plan.kafka.create_topic,
        })
    }

    async fn register(&self, Selected { topic, manifest, .. }: &Selected) -> Result<Ids, RunError> {
        let Some((_, store)) = manifest else { return Ok(Ids::default()) };
        let schemas = StoredSchema::read_all(store, topic).await?;
        let Some(options) = self.plan.registry.clone() else {
            if !schemas.is_empty() {
                tracing::warn!(
                    "the records of `{topic}` keep the schema ids of their old registry; for another one, set \
                     `schema_registry.url`"
                );
            }
            return Ok(Ids::default());
        };
        let registry = Registry::new(options, &self.setting.health)?;
        let ids = Ids::register(&registry, schemas, [topic, self.plan.target_of(topic)]).await?;
        Ok(if self.plan.kafka.avro.is_some() { ids.for_keys_only() } else { ids })
    }

    async fn send(self: &Arc<Self>, topic: &str, backup: Backup, ids: Ids) -> Result<(), RunError> {
        let mut plan = self.plan.of_topic(topic);
        plan.routes.iter_mut().for_each(|route| _ = route.max_record_size.get_or_insert(LARGEST_RECORD));
        let copier = Copier::connect(&plan, &self.stores, false, &self.setting).await?;
        let [whole, filtered] = [0, 1].map(|index| copier.routes[index].clone());
        let sender = Arc::new(Sender { restore: self.clone(), copier: copier.into(), ids: ids.into() });
        if backup.mixed.len() + backup.partitions.len().min(1) > 1 {
            tracing::warn!(
                "{} files for `{topic}` are not one stretch of one partition, so they go last, by name, as they are",
                backup.mixed.len()
            );
        }
        let sending = sender.clone();
        Source::from_iter(Vec::from_iter(backup.partitions.into_values().map(Arc::<[_]>::from)))
            .try_map_async_unordered(self.files_at_once(), move |files| {
                let (sender, route) = (sending.clone(), whole.clone());
                async move { sender.partition(&route, &files).await }
            })
            .to_mat(Sink::ignore(), Keep::right)
            .run_scoped(&self.setting.workers)
            .await?;
        for found in &backup.mixed {
            sender.file(&filtered, found).await?;
        }
        Ok(())
    }
}

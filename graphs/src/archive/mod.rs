//! Kafka → files in S3 or a folder, exactly once. The graph for each partition is in `partition`.

mod offsets;
mod partition;
mod take_over;

use std::sync::Arc;

use futures::{StreamExt, TryStreamExt, stream};
pub use offsets::{Offsets, OffsetsError, PartitionOffsets, Partitions, Target};
use sluicebox_archive::{Archive, ArchiveError, Destination, Flush, Identity, Markers, Settings};
use sluicebox_aws::Aws;
use sluicebox_engine::{Completion, Keep, RunnableGraph, Sink, Source, StreamError};
use sluicebox_file::FolderStore;
use sluicebox_kafka::Assignment;
use sluicebox_record::{Health, MIB, Store};
use sluicebox_s3::{S3Store, WriteOptions};
use take_over::Predecessor;

use crate::backup::Manifests;
use crate::config::{ArchivePlan, Encryption, Place};
use crate::consume::{Subscription, draining, leave};
use crate::copy::Setting;
use crate::decode::Decoding;
use crate::{RunError, worker};

const LOOKUPS_AT_ONCE: usize = 32;

/// The connectors of one pipeline.
pub(crate) struct Archiver {
    plan: ArchivePlan,
    setting: Setting,
    subscription: Subscription,
    archive: Archive,
    predecessor: Option<Predecessor>,
    manifests: Option<Arc<Manifests>>,
}

impl Archiver {
    /// Waits for as long as Kafka or the store is out of reach. The budget's `decoding` pool has to be
    /// this pipeline's alone; the scratch folder is divided among so many `archives`.
    pub(crate) async fn connect(
        plan: &ArchivePlan,
        setting: &Setting,
        archives: usize,
    ) -> Result<Self, RunError> {
        let settings = Settings {
            pipeline: plan.consume.name.clone(),
            output: plan.output.clone(),
            flush: Flush { size: plan.flush_size, count: plan.flush_count, interval: plan.flush_interval },
            exactly_once: plan.exactly_once,
            memory: without_slack(Decoding::memory_left(&plan.consume, setting)),
            uploads: setting.budget.output.clone(),
            scratch_folder: plan.scratch.folder.clone(),
            scratch_size: plan.scratch.size() / archives as u64,
        };
        let subscription = Subscription::connect(&plan.consume, setting).await?;
        let predecessor = Predecessor::find(plan, &subscription.consumer, setting).await?;
        let destination = destination(plan, &setting.health, setting.attended).await;
        let archive = Archive::open(destination, settings).await.map_err(RunError::Destination)?;
        let manifests = Manifests::new(plan, archive.destination(), setting)?;
        Ok(Self {
            plan: plan.clone(),
            setting: setting.clone(),
            subscription,
            archive,
            predecessor,
            manifests,
        })
    }

    /// Archives every partition up to its present end, and sets the job's total in records. A
    /// partition that fails does not stop the others.
    pub(crate) async fn bounded(self: Arc<Self>) -> Result<RunnableGraph<Completion<()>>, RunError> {
        let partitions = self.subscription.consumer.partitions().await?;
        let total = self.remaining(&partitions).await.unwrap_or_default();
        self.setting.total.get_or_init(|| total);
        let [copying, closing] = [self.clone(), self.clone()];
        // Enough to keep every core busy while some wait for the store, and few enough to spare the disk.
        let at_once = 2 * worker::cores() + 2;
        Ok(Source::from_iter(partitions)
            .map_async_unordered(at_once, move |assignment| copying.clone().copy(assignment))
            .via(draining(self.subscription.consumer.clone()))
            .fold(Ok(()), |first: Result<(), StreamError>, outcome| {
                if let (Err(_), Err(error)) = (&first, &outcome) {
                    tracing::error!("{error}");
                }
                first.and(outcome)
            })
            .try_map_async(1, move |outcome| leave(closing.clone(), outcome))
            .to_mat(Sink::ignore(), Keep::right))
    }

    async fn remaining(&self, partitions: &[Assignment]) -> Result<u64, ArchiveError> {
        let markers = &Markers::new(self.archive.destination().clone());
        let remaining = partitions.iter().map(|assignment| async move {
            let (log, standing) = (assignment.log(), markers.show(assignment.partition()).await?);
            Ok::<_, ArchiveError>(log.end.saturating_sub(standing.map_or(log.start, |it| it.next_offset)))
        });
        let sizes: Vec<u64> = stream::iter(remaining).buffer_unordered(LOOKUPS_AT_ONCE).try_collect().await?;
        Ok(sizes.iter().sum())
    }
}

/// Buffers of many sizes that come and go leave the allocator holding more than they do.
fn without_slack(memory: usize) -> usize {
    (memory - memory / 8).saturating_sub(8 * MIB).max(memory / 5 * 2)
}

pub(crate) async fn destination(plan: &ArchivePlan, health: &Health, attended: bool) -> Destination {
    destination_at(&plan.place, plan, health, attended).await
}

async fn destination_at(place: &Place, plan: &ArchivePlan, health: &Health, attended: bool) -> Destination {
    let store: Arc<dyn Store> = match place {
        Place::Folder(folder) => Arc::new(FolderStore::new(folder)),
        Place::Bucket(location) => {
            let encryption = plan.encryption.map(|encryption| match encryption {
                Encryption::Aes256 => sluicebox_s3::Encryption::Aes256,
                Encryption::Kms => sluicebox_s3::Encryption::Kms,
                Encryption::KmsDsse => sluicebox_s3::Encryption::KmsDsse,
            });
            let (kms_key, storage_class) = (plan.kms_key.clone(), plan.storage_class.clone());
            let aws = Aws::load_anywhere(plan.access.as_deref()).await;
            Arc::new(S3Store::new(
                &aws,
                location.clone(),
                WriteOptions { encryption, kms_key, storage_class },
            ))
        }
    };
    Destination::new(store, health, attended)
}

fn identity(assignment: &Assignment) -> Identity {
    let known = |id: &str| (!id.is_empty()).then(|| id.to_owned());
    Identity { cluster_id: known(assignment.cluster_id()), topic_id: known(assignment.topic_id()) }
}

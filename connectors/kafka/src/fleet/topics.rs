//! Making sure that a fleet's two topics exist, belong together and lose nothing.

use std::collections::BTreeMap;
use std::num::NonZeroU16;
use std::pin::pin;
use std::time::Duration;

use futures::TryStreamExt;
use sluicebox_record::{Health, Pool};
use tokio::time::timeout;

use super::stored::{self, HEADER, Header, VERSION};
use super::{FleetOptions, POOL};
use crate::{Administrator, Assignment, Cluster, Consumer, ConsumerOptions, FleetError, Topics};

const WORK_SETTINGS: &[(&str, &str)] =
    &[("cleanup.policy", "delete"), ("retention.ms", "-1"), ("retention.bytes", "-1")];
const LEDGER_SETTINGS: &[(&str, &str)] = &[("cleanup.policy", "compact")];
/// Only closed segments are compacted, or freed once they are trimmed.
const SEGMENTS: (&str, &str) = ("segment.bytes", "33554432");
/// A ledger that cannot be read in this time is somebody else's.
const GLANCE: Duration = Duration::from_secs(10);

pub(super) struct Opened {
    pub(super) header: Header,
    pub(super) consumer: Consumer,
    pub(super) ledger: Vec<Assignment>,
}

pub(super) async fn open(
    cluster: &Cluster,
    options: &FleetOptions,
    administrator: &Administrator,
    health: &Health,
) -> Result<Opened, FleetError> {
    // A static member that was expelled can join again without learning that its partitions had another owner.
    let cluster = &cluster.clone().without("group.instance.id");
    refuse_renaming(cluster, options, administrator).await?;
    let consume = async |cluster: &Cluster, topic: String, settings| {
        ensure(administrator, &topic, settings, options.create_with).await?;
        readers(cluster, topic, options, health).await
    };
    // Work arrives partition by partition, and each would otherwise be answered with a fetch of all.
    let patient =
        cluster.clone().preferring("fetch.min.bytes", "262144").preferring("fetch.wait.max.ms", "150");
    let ((consumer, work), (_, ledger)) = tokio::try_join!(
        consume(&patient, options.work_topic(), WORK_SETTINGS),
        consume(cluster, options.ledger_topic(), LEDGER_SETTINGS)
    )?;
    let count = u16::try_from(work.len()).ok().and_then(NonZeroU16::new);
    let partitions = count.filter(|_| work.len() == ledger.len()).ok_or_else(|| {
        options.mismatch(format!("they have {} and {} partitions", work.len(), ledger.len()))
    })?;
    let [work_id, ledger_id] = [&work, &ledger].map(|partitions| partitions[0].topic_id().to_owned());
    let (created, feeder) = (stored::now(), options.feeder.clone());
    let header = Header { version: VERSION, work_id, ledger_id, partitions, created, feeder };
    // The owner of a partition that was added has no header of its own to go by.
    if let Some(first) = first_header(&ledger[0]).await? {
        options.check(&header, &first)?;
    }
    Ok(Opened { header, consumer, ledger })
}

async fn readers(
    cluster: &Cluster,
    topic: String,
    options: &FleetOptions,
    health: &Health,
) -> Result<(Consumer, Vec<Assignment>), FleetError> {
    let wanted = ConsumerOptions { topics: Topics::Named(vec![topic]), group: options.name.clone() };
    let consumer = Consumer::open(cluster, wanted, &Pool::new(POOL), health).await?;
    let partitions = consumer.partitions().await?;
    Ok((consumer, partitions))
}

async fn refuse_renaming(
    cluster: &Cluster,
    options: &FleetOptions,
    administrator: &Administrator,
) -> Result<(), FleetError> {
    let (Some(family), Some(_)) = (&options.family, options.create_with) else { return Ok(()) };
    let (topics, unheard) = (administrator.names(family).await, Health::new(&options.name));
    if topics.contains(&options.ledger_topic()) {
        return Ok(());
    }
    for topic in &topics {
        let Some(earlier) = topic.strip_suffix(".ledger") else { continue };
        let feeder = async {
            let (_, ledger) = readers(cluster, topic.clone(), options, &unheard).await.ok()?;
            serde_json::from_slice::<Header>(&first_header(ledger.first()?).await.ok()??).ok()?.feeder
        };
        if let Ok(feeder @ Some(_)) = timeout(GLANCE, feeder).await
            && feeder == options.feeder
        {
            return Err(FleetError::Renamed { earlier: earlier.into(), name: options.name.clone() });
        }
    }
    Ok(())
}

async fn ensure(
    administrator: &Administrator,
    topic: &str,
    settings: &[(&'static str, &'static str)],
    create_with: Option<NonZeroU16>,
) -> Result<(), FleetError> {
    let described = match (administrator.describe(topic).await, create_with) {
        (Some(described), _) => described,
        (None, None) => return Err(FleetError::NoLedger(topic.to_owned())),
        (None, Some(partitions)) => {
            let settings = settings.iter().chain([&SEGMENTS]);
            let settings: BTreeMap<_, _> =
                settings.map(|&(name, value)| (name.into(), value.into())).collect();
            administrator.create(topic, partitions.get().into(), &settings).await?
        }
    };
    let differs =
        |(name, value): &&(&str, &str)| described.effective.get(*name).is_some_and(|it| it != value);
    match settings.iter().find(differs) {
        Some(&(name, value)) => Err(FleetError::Setting { topic: topic.to_owned(), name, value }),
        None => Ok(()),
    }
}

async fn first_header(partition: &Assignment) -> Result<Option<Vec<u8>>, FleetError> {
    let mut stretches = pin!(partition.stream(partition.log().start, Some(partition.log().end)));
    while let Some(stretch) = stretches.try_next().await? {
        let Some(batch) = stretch.records.iter().flatten().find(|batch| !batch.is_empty()) else { continue };
        let key = batch.labels().and_then(|labels| labels.get(0).key());
        return Ok((key == Some(HEADER)).then(|| batch.record(0).to_vec()));
    }
    Ok(None)
}

impl FleetOptions {
    pub(super) fn mismatch(&self, why: impl Into<String>) -> FleetError {
        FleetError::Mismatch { name: self.name.clone(), why: why.into() }
    }

    /// Reads the `stored` header, unless the topics are no longer those that it was written for.
    pub(super) fn check(&self, present: &Header, stored: &[u8]) -> Result<Header, FleetError> {
        let stored = serde_json::from_slice::<Header>(stored).ok().filter(|it| it.version == VERSION);
        let stored = stored.ok_or_else(|| FleetError::Unreadable(self.ledger_topic()))?;
        if stored.partitions != present.partitions {
            let (before, now) = (stored.partitions, present.partitions);
            return Err(self.mismatch(format!("they had {before} partitions, and now have {now}")));
        }
        // Brokers before 2.8 have no ids.
        let differ = |stored: &str, present: &str| !stored.is_empty() && stored != present;
        if differ(&stored.work_id, &present.work_id) || differ(&stored.ledger_id, &present.ledger_id) {
            return Err(self.mismatch("one was deleted and created again, or copied from another cluster"));
        }
        Ok(stored)
    }
}

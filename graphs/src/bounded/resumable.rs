//! A copy into Kafka that delivers exactly once, however often it is run.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use sluicebox_engine::{Keep, Sink, Source};
use sluicebox_kafka::{Administrator, Fleet, FleetError, FleetOptions, Work};
use sluicebox_s3::Notified;

use super::{Found, Job, Listing, failure, work_through};
use crate::RunError;
use crate::config::{KafkaTarget, ObjectOrder};
use crate::copy::{Copier, Routed, Setting};
use crate::exactly_once::{Fate, Ledger, Owner, in_line, work_for};

const GATHERED: (usize, Duration) = (1000, Duration::from_millis(20));

pub(super) struct Resumable {
    owner: Arc<Owner>,
    copier: Arc<Copier>,
    listing: Listing,
    order: ObjectOrder,
}

impl Resumable {
    pub(super) async fn connect(
        kafka: &KafkaTarget,
        fleet: &FleetOptions,
        order: ObjectOrder,
        copier: Arc<Copier>,
        listing: Listing,
        setting: &Setting,
    ) -> Result<Self, RunError> {
        let files = if let Listing::Local(path) = &listing { Some(path.clone()) } else { None };
        Ok(Self {
            owner: Owner::connect(kafka, fleet, &copier, files, setting).await?,
            copier,
            listing,
            order,
        })
    }

    pub(super) async fn run(self, job: &Job, stop: impl Future<Output = ()>) -> Result<(), RunError> {
        let (fleet, mut stop) = (&self.owner.fleet, std::pin::pin!(stop));
        let ledger = tokio::select! {
            ledger = Ledger::read(fleet, Some(self.order)) => ledger?,
            () = &mut stop => return Err(RunError::Interrupted),
        };
        let had_letters = Arc::new(AtomicBool::new(false));
        let (work, order) = (self.work_left(ledger, job, had_letters.clone()), self.order);
        let feed = submit(work.map(move |work| in_line(&work, order).unwrap_or(work)), fleet);
        let feed = async {
            feed.to_mat(Sink::ignore(), Keep::right).run_scoped(&job.control).await.map_err(failure)
        };
        let drain = (&mut stop, job.config.process.drain_timeout);
        work_through((fleet, self.owner.work()), feed, drain, &job.control).await?;
        if !had_letters.load(Relaxed) {
            return Ok(());
        }
        tokio::select! {
            outcome = self.count_earlier_letters(job) => outcome,
            () = stop => Err(RunError::Interrupted),
        }
    }

    /// The owner would pass over the rest too, but only after a request for each.
    fn work_left(&self, ledger: Ledger, job: &Job, had_letters: Arc<AtomicBool>) -> Source<Work> {
        let (ledger, copier, done_before) = (Arc::new(ledger), self.copier.clone(), job.done_before.clone());
        self.listing.source().try_map_concat(move |found| {
            let (id, key) = found.names();
            if matches!(copier.route(&id, &key), Routed::Ignored) {
                return Ok(None);
            }
            let (object, fate) = look_up(&ledger, found)?;
            had_letters.fetch_or(!matches!(fate, Fate::Absent | Fate::Done { letters: 0 }), Relaxed);
            match fate {
                // Its task is given out again anyway.
                Fate::Unfinished { .. } => {}
                // Without a listing, only a request shows whether it has changed.
                Fate::Done { .. } if object.id.etag.is_some() => {
                    done_before.add(1);
                    copier.counters.bytes_read.add(object.size.unwrap_or(0));
                }
                _ => return Ok(Some(work_for(object))),
            }
            Ok::<_, FleetError>(None)
        })
    }

    /// The job's outcome is that of all its runs.
    async fn count_earlier_letters(&self, job: &Job) -> Result<(), RunError> {
        let ledger = Arc::new(Ledger::read(&self.owner.fleet, Some(self.order)).await?);
        let letters = self.listing.source().try_map(move |found| {
            look_up(&ledger, found).map(|(_, fate)| match fate {
                Fate::Done { letters } | Fate::Stopped { letters, .. } => letters,
                _ => 0,
            })
        });
        let sum = letters.to_mat(Sink::fold(0, |sum: u64, letters: u64| sum + letters), Keep::right);
        let (all, counter) =
            (sum.run_scoped(&job.control).await.map_err(failure)?, &self.copier.counters.dead_letters);
        counter.add(all.saturating_sub(counter.get()));
        Ok(())
    }
}

/// Fails if `fleet` is new, and the same objects have been copied into the topic with other choices.
pub(super) async fn refuse_second_job(
    kafka: &KafkaTarget,
    fleet: &FleetOptions,
    kin: &str,
    setting: &Setting,
) -> Result<(), RunError> {
    let topics = Administrator::new(&kafka.cluster, &setting.health)?.names(kin).await;
    let earlier = topics.iter().filter_map(|topic| topic.strip_suffix(".ledger")).min();
    let Some(earlier) = earlier.filter(|_| !topics.contains(&fleet.ledger_topic())) else { return Ok(()) };
    Err(RunError::Input(format!(
        "FROM has been copied into this topic with another `include`, `exclude`, `routes` or `where`. Add \
         `--set ledger.name={earlier}` to copy only the objects that it has not read, or `--set \
         ledger.name={}` to start afresh, which may repeat records",
        fleet.name
    )))
}

fn look_up(ledger: &Ledger, found: Found) -> Result<(Notified, Fate), FleetError> {
    let object = match found {
        Found::S3(object) => object,
        Found::Local(file) => {
            Notified { size: file.size(), id: file.pinned().object(), ..Notified::default() }
        }
    };
    let fate = ledger.of_listed(&object.id, object.modified)?;
    Ok((object, fate))
}

fn submit(work: Source<Work>, fleet: &Fleet) -> Source<()> {
    let [pacing, storing] = [fleet.clone(), fleet.clone()];
    let paced = work.map_async(1, move |work| {
        let fleet = pacing.clone();
        async move {
            fleet.room().await;
            work
        }
    });
    paced.grouped_within(GATHERED.0, GATHERED.1).try_map_async(1, move |work| {
        let fleet = storing.clone();
        async move { fleet.submit(&work).await }
    })
}

//! Queueing objects that have had no notification.

use std::num::NonZeroU32;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use futures::TryStreamExt;
use sluicebox_engine::{Rate, Source};
use sluicebox_kafka::FleetError;
use sluicebox_s3::Notified;

use super::bookmark::Bookmark;
use super::workers::BATCH;
use super::{Maintenance, Stored};
use crate::exactly_once::{Fate, Ledger};
use crate::{Counter, RunError};

const GATHERING: Duration = Duration::from_millis(100);

/// What to backfill, and how.
#[derive(Clone, Debug)]
pub struct Backfill {
    /// The objects.
    pub stored: Stored,
    /// The most objects a second.
    pub rate: Option<NonZeroU32>,
    /// Whether nothing is to be queued.
    pub dry_run: bool,
    /// Whether to queue objects that the ledger may have forgotten.
    pub allow_duplicates: bool,
    /// The folder in which progress is noted, unless the pipeline has a ledger.
    pub state: PathBuf,
}

/// What a backfill has done so far, in objects.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Backfilled {
    /// Handed to the workers.
    pub queued: Counter,
    /// The bytes of those.
    pub bytes: Counter,
    /// Delivered or begun by a worker; without a ledger, queued by a run that was interrupted.
    pub known: Counter,
    /// Not for this pipeline.
    pub excluded: Counter,
    /// Left out because the ledger may have forgotten them.
    pub forgotten: Counter,
}

impl Maintenance {
    /// Queues the objects that the pipeline takes, and tells `queued` of each. It may be dropped at any
    /// time, and goes on from there when it is run again.
    pub async fn backfill(
        &self,
        backfill: &Backfill,
        tally: &Arc<Backfilled>,
        mut queued: impl FnMut(&Notified),
    ) -> Result<(), RunError> {
        self.refuse_stream("copy a part of it with `sluicebox cp kinesis://STREAM TO --start TIME`")?;
        let (queue, fleet) = (self.queue.as_deref().unwrap_or_default(), self.fleet().await?);
        let ledger = match &fleet {
            Some(fleet) => Some(Arc::new(self.ledger(fleet).await?)),
            None => None,
        };
        let mut workers = self.workers(fleet.as_ref().zip(ledger.as_deref())).await?;
        let Stored { prefix, since, until } = &backfill.stored;
        let [since, until] = [since, until].map(|time| time.map(|it| it.to_string()).unwrap_or_default());
        let bookmark = fleet
            .is_none()
            .then(|| Bookmark::new(&backfill.state, format!("{queue} {prefix} {since}..{until}")));
        let mut objects = self.taken(backfill, tally).await;
        if let Some(ledger) = ledger.clone() {
            objects = not_in(ledger, objects, backfill.allow_duplicates, tally.clone());
        }
        if let Some(last) = bookmark.as_ref().and_then(Bookmark::read) {
            let tally = tally.clone();
            objects = objects.filter(move |object| {
                tally.known.add((object.id.key <= last).into());
                object.id.key > last
            });
        }
        if let Some(rate) = backfill.rate.filter(|_| !backfill.dry_run) {
            objects = objects.throttle(Rate::new(rate.get().into(), Duration::from_secs(1)));
        }
        let (mut batches, bookmark) =
            (self.stream(objects.grouped_within(BATCH, GATHERING)), bookmark.filter(|_| !backfill.dry_run));
        while let Some(batch) = batches.try_next().await? {
            if !backfill.dry_run {
                workers.hand(batch.clone()).await?;
            }
            if let Some((bookmark, last)) = bookmark.as_ref().zip(batch.last()) {
                bookmark.save(&last.id.key)?;
            }
            for object in &batch {
                tally.queued.add(1);
                tally.bytes.add(object.size.unwrap_or(0));
                queued(object);
            }
        }
        bookmark.map_or(Ok(()), |bookmark| bookmark.remove())
    }

    async fn taken(&self, backfill: &Backfill, tally: &Arc<Backfilled>) -> Source<Notified> {
        let (plan, tally) = (Arc::new(self.plan.clone()), tally.clone());
        self.list(backfill.stored.clone()).await.filter(move |object| {
            let is_taken = plan.reads(&object.id);
            tally.excluded.add((!is_taken).into());
            is_taken
        })
    }
}

fn not_in(
    ledger: Arc<Ledger>,
    objects: Source<Notified>,
    allow_duplicates: bool,
    tally: Arc<Backfilled>,
) -> Source<Notified> {
    objects.try_map_concat(move |object| {
        match ledger.of_listed(&object.id, object.modified)? {
            Fate::Done { .. } | Fate::Unfinished { .. } => tally.known.add(1),
            Fate::Forgotten if !allow_duplicates => tally.forgotten.add(1),
            Fate::Absent | Fate::Forgotten | Fate::Stopped { .. } => return Ok(Some(object)),
        }
        Ok::<_, FleetError>(None)
    })
}

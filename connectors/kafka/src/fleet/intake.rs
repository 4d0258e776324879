//! Queueing work, no faster than it is started, and trimming the work topic behind it.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use sluicebox_record::{RecordBatch, Rejection};
use tokio::sync::Semaphore;
use tokio::time::sleep;

use super::commit::TICK;
use super::{Fleet, Shared, Work, stored};

/// How much may wait at a worker that is starting nothing.
const FEW: usize = 32;
const SURVEY_INTERVAL: Duration = Duration::from_secs(1);
/// Work that has waited through this many surveys is piling up, wherever it is.
const SURVEYS: usize = 3;
const PILE: u64 = 256;
const TRIM_INTERVAL: Duration = Duration::from_secs(60);

/// Keeps about half a second's worth of work waiting. The rest stays where it is announced, and can be
/// seen there by whatever scales the fleet.
pub(super) struct Pace {
    room: Semaphore,
    piled_up: AtomicBool,
    counts: Arc<Counts>,
}

#[derive(Default)]
struct Counts {
    waiting: AtomicUsize,
    started: AtomicUsize,
    admitted: AtomicUsize,
}

/// Work that has been fetched and not started.
pub(super) struct Waiting(Arc<Counts>);

impl Waiting {
    pub(super) fn started(self) {
        self.0.started.fetch_add(1, Relaxed);
    }
}

impl Drop for Waiting {
    fn drop(&mut self) {
        self.0.waiting.fetch_sub(1, Relaxed);
    }
}

impl Default for Pace {
    fn default() -> Self {
        Self { room: Semaphore::new(0), piled_up: false.into(), counts: Arc::default() }
    }
}

impl Pace {
    pub(super) fn waiting(&self) -> Waiting {
        self.counts.waiting.fetch_add(1, Relaxed);
        Waiting(self.counts.clone())
    }

    pub(super) async fn run(&self) {
        // Both fade: the starts of about the last 8 ticks, and what may still be on its way to an owner.
        let (Counts { waiting, started, admitted }, mut recent, mut travelling) = (&*self.counts, 0, 0);
        loop {
            recent = recent * 7 / 8 + started.swap(0, Relaxed);
            travelling = travelling * 3 / 4 + admitted.swap(0, Relaxed);
            self.room.forget_permits(usize::MAX);
            if !self.piled_up.load(Relaxed) {
                self.room.add_permits((FEW + 3 * recent).saturating_sub(waiting.load(Relaxed) + travelling));
            }
            sleep(TICK).await;
        }
    }
}

impl Fleet {
    /// Waits until the fleet is ready for one more piece of work. It is only while [`tasks`](Self::tasks) runs.
    pub async fn room(&self) {
        let Pace { room, counts, .. } = &self.0.pace;
        tokio::select! {
            biased;
            permit = room.acquire() => permit.into_iter().for_each(|permit| permit.forget()),
            () = self.0.consumer.drained() => {}
        }
        counts.admitted.fetch_add(1, Relaxed);
    }

    /// Returns once the work topic has all of `work`, or has refused some of it. Outages are waited out.
    pub async fn submit(&self, work: &[Work]) -> Result<(), Rejection> {
        if work.is_empty() {
            return Ok(());
        }
        self.0.work.deliver(self.0.work_batch(work)).await.pop().map_or(Ok(()), Err)
    }

    /// How much work, in the whole fleet, has not been started. A transaction's marker counts as one.
    pub async fn backlog(&self) -> u64 {
        self.0.consumer.unread().await.iter().map(|unread| unread.end.saturating_sub(unread.start)).sum()
    }
}

impl Shared {
    pub(super) fn work_batch(&self, work: &[Work]) -> RecordBatch {
        stored::batch(work.iter().map(|Work { subject, order }| {
            (self.partition_of(subject), subject.as_bytes(), Some(order.as_bytes()))
        }))
    }

    /// A worker sees only its own partitions' work wait, and another's may be slower.
    pub(super) async fn watch_backlog(&self) {
        let (mut earlier, mut trimmed) = (VecDeque::new(), None::<Instant>);
        loop {
            sleep(SURVEY_INTERVAL).await;
            let unread = self.consumer.unread().await;
            earlier.push_back(unread.clone());
            if earlier.len() > SURVEYS {
                let then = earlier.pop_front().into_iter().flatten();
                let stale: u64 =
                    then.zip(&unread).map(|(then, now)| then.end.saturating_sub(now.start)).sum();
                self.pace.piled_up.store(stale > PILE, Relaxed);
            }
            if trimmed.is_none_or(|time| time.elapsed() >= TRIM_INTERVAL)
                && self.transactions.holdings().iter().any(|holding| holding.partition() == 0)
            {
                trimmed = Some(Instant::now());
                let (topic, starts) = (self.options.work_topic(), unread.iter().map(|it| it.start).collect());
                if let Err(error) = self.administrator.trim(&topic, starts).await {
                    tracing::warn!(topic, %error, "cannot trim the work topic, so it grows until that succeeds");
                }
            }
        }
    }
}

//! The standing task: lists the prefix again and again, several ranges of keys at once, and merges each with
//! the ledger's entries. An entry changes in the same step as its work is queued, so there is no watermark,
//! and whoever takes over only has to list again.

use std::sync::atomic::{AtomicBool, AtomicI64, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use sluicebox_engine::{Keep, Materializer, Sink, Source, StreamError};
use sluicebox_formats::Upsert;
use sluicebox_kafka::{Fleet, Step, Stopped, Task};
use sluicebox_record::{Impact, ObjectId, ServiceHealth};
use sluicebox_s3::{History, KeyRange, Notified, S3};
use tokio::sync::Mutex;
use tokio::time::sleep;

use super::compare::{Difference, Rules};
use super::stored::{self, Entries, Seen};
use crate::config::{ObjectOrder, PollPlan};
use crate::copy::Setting;
use crate::exactly_once::{Change, Operation, in_line, work_for_change};

/// Each holds one page.
const RANGES_AT_ONCE: usize = 8;
/// The first listing is divided by folders, and later ones by the keys that the one before has shown.
const FIRST_RANGES: usize = 32;
const KEYS_IN_A_RANGE: u64 = 10_000;
/// The pause grows beyond the interval with a listing larger than this, since every page is paid for.
const SMALL_LISTING: f64 = 4000.0;
/// Of work that no owner has started. Owners may fetch all of it into memory.
const MOST_BACKLOG: u64 = 20_000;
const BACKLOG_PAUSE: Duration = Duration::from_millis(200);

pub(super) struct Lister {
    plan: Arc<PollPlan>,
    s3: S3,
    fleet: Fleet,
    workers: Materializer,
    health: ServiceHealth,
}

/// One listing of the whole prefix.
struct Round {
    lister: Arc<Lister>,
    task: Task,
    rules: Rules,
    keys: AtomicU64,
    versions: AtomicU64,
    /// How much more may be queued before the backlog is looked up.
    credit: Mutex<u64>,
    /// The latest time of an object that it has queued.
    newest: AtomicI64,
    /// The first object that it has queued, if objects may change the same rows.
    first: OnceLock<ObjectId>,
    has_warned: AtomicBool,
}

/// A worker that has lost the listing has no trouble with it.
struct Listing<'a>(&'a ServiceHealth);

impl Drop for Listing<'_> {
    fn drop(&mut self) {
        self.0.working();
    }
}

impl Lister {
    pub(super) fn new(plan: Arc<PollPlan>, s3: S3, fleet: Fleet, setting: &Setting) -> Self {
        let health = setting.health.service("s3 listing", Impact::Report);
        Self { plan, s3, fleet, workers: setting.workers.clone(), health }
    }

    /// Ends only when the task is stopped.
    pub(super) async fn run(self: &Arc<Self>, task: &Task) -> Result<(), Stopped> {
        let (PollPlan { prefix, since, interval, plan, .. }, _listing) = (&*self.plan, Listing(&self.health));
        tracing::info!(pipeline = plan.name, %prefix, "this worker polls the bucket");
        let (folders, snapshot) = (self.s3.folders(prefix).await, stored::snapshot_name(&self.plan));
        let apart = folders.len().div_ceil(FIRST_RANGES).max(1);
        let mut cuts = Vec::from_iter(folders.into_iter().step_by(apart).skip(1));
        loop {
            stored::take_up_doubts(task).await?;
            let is_first = task.entry(&snapshot)?.is_none();
            let (is_snapshot, notes_old) = (is_first && since.is_none(), self.plan.all_changes);
            let rules = Rules { is_snapshot, since: *since, notes_old };
            let (keys, versions, credit, newest, first, has_warned) = Default::default();
            let round = Arc::new(Round {
                lister: self.clone(),
                task: task.clone(),
                rules,
                keys,
                versions,
                credit,
                newest,
                first,
                has_warned,
            });
            match round.run(self.ranges(cuts)).await {
                Ok(next) => cuts = next,
                Err(error) if error.downcast_ref::<Stopped>().is_some() => return Err(Stopped),
                Err(error) => {
                    self.health.failing(format_args!("listing {prefix} failed: {error}"));
                    cuts = Vec::new();
                    sleep(*interval).await;
                    continue;
                }
            }
            if is_first {
                let mut step = Step::default();
                step.put_lasting(snapshot.clone(), "");
                task.commit(step).await?;
                tracing::info!(
                    pipeline = plan.name,
                    keys = round.keys.load(Relaxed),
                    "first listing complete"
                );
            }
            let largeness = round.versions.load(Relaxed) as f64 / SMALL_LISTING;
            sleep(Duration::from_secs(1).min(*interval).mul_f64(largeness).max(*interval)).await;
        }
    }

    /// The keys after `start_after`, parted after each of `cuts`.
    fn ranges(&self, mut cuts: Vec<String>) -> Vec<KeyRange> {
        let mut after = self.plan.start_after.clone();
        // Objects that wait for each other have to be queued in order.
        cuts.retain(|cut| self.plan.plan.order == ObjectOrder::Any && Some(cut) > after.as_ref());
        cuts.sort();
        cuts.dedup();
        let ends = cuts.into_iter().map(Some).chain([None]);
        ends.map(|up_to| KeyRange { after: std::mem::replace(&mut after, up_to.clone()), up_to }).collect()
    }
}

impl Round {
    /// Returns where to cut the next listing.
    async fn run(self: &Arc<Self>, ranges: Vec<KeyRange>) -> Result<Vec<String>, StreamError> {
        let round = self.clone();
        let graph = Source::from_iter(ranges)
            .try_map_async_unordered(RANGES_AT_ONCE, move |range| round.clone().merge(range))
            .named("list")
            .to_mat(
                Sink::fold(Vec::new(), |mut all: Vec<_>, cuts: Vec<_>| {
                    all.extend(cuts);
                    all
                }),
                Keep::right,
            )
            .named("listed");
        graph.run_scoped(&self.lister.workers).await
    }

    /// Returns the cuts that fall in `range`.
    async fn merge(self: Arc<Self>, range: KeyRange) -> Result<Vec<String>, Stopped> {
        let Lister { plan, s3, health, .. } = &*self.lister;
        let mut entries = Entries::of_keys(&self.task, &plan.prefix, range.clone());
        let (mut scan, mut cuts) = (s3.scan(&plan.prefix, range, plan.all_changes), Vec::new());
        while let Some(page) = scan.next_page(health).await {
            for history in page {
                let mut seen = None;
                while let Some((key, text)) = entries.next_up_to(Some(&history.key))? {
                    match key == history.key {
                        true => seen = stored::read(&text),
                        false => self.gone(key, stored::read(&text)).await?,
                    }
                }
                self.listed(&history, seen).await?;
                self.versions.fetch_add(history.versions.len() as u64, Relaxed);
                if (self.keys.fetch_add(1, Relaxed) + 1).is_multiple_of(KEYS_IN_A_RANGE) {
                    cuts.push(history.key);
                }
            }
        }
        while let Some((key, text)) = entries.next_up_to(None)? {
            self.gone(key, stored::read(&text)).await?;
        }
        Ok(cuts)
    }

    async fn listed(&self, History { key, versions }: &History, seen: Option<Seen>) -> Result<(), Stopped> {
        let (plan, differences) = (&self.lister.plan, self.rules.compare(seen.as_ref(), versions));
        if differences.is_empty() && seen.is_some_and(|seen| seen.operation.is_some()) {
            self.watch_overtaking(key);
        }
        if differences.is_empty() || !plan.takes(&self.object(key.clone())) {
            return Ok(());
        }
        if differences[0].index + 1 == History::MOST_VERSIONS {
            let (object, most) = (self.object(key.clone()), History::MOST_VERSIONS);
            tracing::warn!(pipeline = plan.plan.name, %object, most, "any older versions are passed over");
        }
        for Difference { index, operation, again } in differences {
            let version = &versions[index];
            let mut step = stored::note(key, Some(&Seen::of(version, operation)));
            if let Some(operation) = operation {
                // Without an id, a version that is no longer current is the one that S3 calls `null`.
                let id = version.id.clone().or_else(|| (index > 0).then(|| "null".into()));
                let id = ObjectId { version: id, etag: version.etag.clone(), ..self.object(key.clone()) };
                let object = Notified { id, size: Some(version.size), ..Notified::default() };
                self.queue(&mut step, object, Change { operation, modified: version.modified, again }).await;
            }
            self.task.write(step).await?;
        }
        Ok(())
    }

    async fn gone(&self, key: String, seen: Option<Seen>) -> Result<(), Stopped> {
        let (mut step, Seen { modified, is_deletion, .. }) =
            (stored::note(&key, None), seen.unwrap_or_default());
        if !is_deletion {
            let object = Notified { id: self.object(key), ..Notified::default() };
            self.queue(&mut step, object, Change { operation: Operation::Delete, modified, again: false })
                .await;
        }
        self.task.write(step).await
    }

    fn object(&self, key: String) -> ObjectId {
        ObjectId { bucket: self.lister.plan.prefix.bucket().to_owned(), key, ..ObjectId::default() }
    }

    /// Waits while the fleet has enough to do. [`Fleet::room`] would go by this worker's pace alone.
    async fn queue(&self, step: &mut Step, object: Notified, change: Change) {
        let mut credit = self.credit.lock().await;
        while *credit == 0 {
            match MOST_BACKLOG.saturating_sub(self.lister.fleet.backlog().await) {
                room if room >= MOST_BACKLOG / 10 => *credit = room,
                _ => sleep(BACKLOG_PAUSE).await,
            }
        }
        *credit -= 1;
        self.watch_order(&object.id, change);
        let work = work_for_change(object, change);
        step.submit(in_line(&work, self.lister.plan.plan.order).unwrap_or(work));
    }

    /// Tells a user who relies on the order of writing that the keys do not follow it.
    fn watch_order(&self, object: &ObjectId, Change { operation, modified, .. }: Change) {
        let plan = &self.lister.plan.plan;
        if plan.order != ObjectOrder::Prefix || operation == Operation::Delete {
            return;
        }
        if plan.routes.iter().flat_map(|route| &route.shape.upsert).any(Upsert::spans_objects) {
            self.first.get_or_init(|| object.clone());
        }
        if self.newest.fetch_max(modified, Relaxed) > modified && !self.has_warned.swap(true, Relaxed) {
            tracing::warn!(pipeline = plan.name, %object, "by key order, this object is delivered after a newer one");
        }
    }

    /// Tells a user who relies on the order of keys that an earlier listing has queued `later_key` too soon.
    fn watch_overtaking(&self, later_key: &str) {
        if let Some(object) = self.first.get().filter(|_| !self.has_warned.swap(true, Relaxed)) {
            tracing::warn!(
                pipeline = self.lister.plan.plan.name,
                %object,
                later_key,
                "this object is late or overwritten, so its rows replace those of later keys; \
                 if no row is in two folders, set `order = \"folder\"`"
            );
        }
    }
}

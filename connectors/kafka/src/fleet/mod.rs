//! Work that any number of workers share, and do exactly once.
//!
//! [`Work`] goes into a work topic, whose partitions a consumer group hands to the workers. The owner
//! of a partition runs each piece as a [`Task`]. What a task produces, its progress and its entries in
//! the ledger topic are committed in one transaction, so the next owner goes on exactly where the last
//! one stopped. Subjects, orders and entries are text that means nothing here.

mod cache;
mod commit;
mod fetched;
mod holding;
mod intake;
mod ledger;
mod owner;
mod refusals;
mod stored;
mod task;
mod topics;
mod transactions;

use std::num::NonZeroU16;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

pub(crate) use cache::scratch_database;
pub use ledger::{Snapshot, Unfinished};
use sluicebox_engine::Source;
use sluicebox_record::{Health, Impact, MIB, Pool, ServiceHealth};
pub use task::{Step, Stopped, Task};

use crate::native::murmur2_partition;
use crate::{Administrator, Assignment, Cluster, Consumer, FleetError, Topic, TopicOptions};
use intake::Pace;
use stored::Header;
use transactions::Transactions;

/// For each of: fetching work, fetching the ledger, and work that is being submitted.
const POOL: usize = 2 * MIB;

/// One thing to do.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Work {
    /// What it is about. Work on one subject has one owner, and is done piece by piece, in order.
    pub subject: String,
    /// What to do.
    pub order: String,
}

/// Which fleet to join, and how.
#[derive(Clone, Debug)]
pub struct FleetOptions {
    /// Its consumer group. Its topics are this and `.work` or `.ledger`, and its transactional ids start with it.
    pub name: String,
    /// How many partitions to create the topics with. Without a number, they have to exist.
    pub create_with: Option<NonZeroU16>,
    /// How long an entry that may expire outlasts the work that was queued before it.
    pub retention: Duration,
    /// The folder for the ledger's local copy.
    pub scratch: PathBuf,
    /// Subjects whose owner always has a task for them, with an empty order and no end. Work on such a
    /// subject runs beside that task, and shares its entries.
    pub standing: Vec<String>,
    /// Where its work comes from, if that forgets what it has handed over. The ledger keeps this.
    pub feeder: Option<String>,
    /// The fleet is not created while one whose name starts with this has the same feeder. That would be
    /// itself under an earlier name, with work that nobody else will do.
    pub family: Option<String>,
}

/// A worker's place among those that share some work. Clones share it.
#[derive(Clone)]
pub struct Fleet(Arc<Shared>);

struct Shared {
    options: FleetOptions,
    /// What a new ledger starts with, and an old one has to match.
    header: Header,
    administrator: Administrator,
    work: Topic,
    consumer: Consumer,
    /// A reader for each partition.
    ledger: Vec<Assignment>,
    /// Held by the partition that is reading much of its ledger.
    long_reading: tokio::sync::Mutex<()>,
    transactions: Transactions,
    pace: Pace,
    scratch_health: ServiceHealth,
}

impl Fleet {
    /// What a fleet's clients and caches take, beside the pools of the topics that its tasks write to.
    pub const MEMORY: usize = 20 * MIB;

    /// Checks or creates the topics, waiting for as long as the cluster is out of reach. Tasks may write
    /// to `outputs`.
    pub async fn open(
        cluster: &Cluster,
        options: FleetOptions,
        mut outputs: Vec<Topic>,
        health: &Health,
    ) -> Result<Self, FleetError> {
        let administrator = Administrator::new(cluster, health)?;
        let opened = topics::open(cluster, &options, &administrator, health).await?;
        let topics::Opened { header, consumer, ledger } = opened;
        let work = TopicOptions { name: options.work_topic(), ..TopicOptions::default() };
        let work = Topic::open(cluster, work, &Pool::new(POOL), health).await?;
        outputs.push(work.clone());
        Ok(Self(Arc::new(Shared {
            transactions: Transactions::new(cluster, &options, outputs, health)?,
            scratch_health: health.service("ledger", Impact::Report),
            pace: Pace::default(),
            long_reading: Default::default(),
            options,
            header,
            administrator,
            work,
            consumer,
            ledger,
        })))
    }

    /// Joins the group, and emits the tasks of this worker's partitions, unfinished ones first. Run it
    /// once, and [`run`](Task::run) each task. It fails with a [`FleetError`].
    ///
    /// A drain stops every task, commits what they have written and leaves the group.
    pub fn tasks(&self) -> Source<Task> {
        let [owning, tending] = [self.0.clone(), self.0.clone()];
        let owned = move |assignment| {
            let shared = owning.clone();
            Source::from_stream_with(move || owner::tasks(shared, assignment))
        };
        // Not a source itself, so that it outlasts a drain.
        let commits = Source::single(()).map_async(1, move |()| tending.clone().tend());
        let partitions = self.0.header.partitions.get().into();
        (self.0.consumer.assignments().flat_map_merge(2 * usize::max(partitions, 1), owned))
            .merge(commits.collect(|()| None))
    }

    /// Ends [`tasks`](Self::tasks), as a drain does.
    pub fn leave(&self) {
        self.0.consumer.drain();
    }

    /// Waits until this worker has every partition, and all work is done and committed.
    pub async fn settled(&self) {
        loop {
            let unstarted = self.backlog().await;
            let holdings = self.0.transactions.holdings();
            let idle = holdings.iter().filter(|holding| holding.is_idle()).count();
            if unstarted == 0 && idle == self.0.ledger.len() {
                return;
            }
            drop(holdings);
            tokio::time::sleep(commit::TICK).await;
        }
    }
}

impl Shared {
    fn partition_of(&self, subject: &str) -> i32 {
        murmur2_partition(subject.as_bytes(), self.header.partitions)
    }

    async fn tend(self: Arc<Self>) {
        let commits = async {
            commit::run(&self).await;
            self.consumer.closed().await;
        };
        tokio::select! {
            () = commits => {}
            () = self.pace.run() => {}
            () = self.watch_backlog() => {}
        }
    }
}

impl FleetOptions {
    /// The name of the topic that holds the work.
    pub fn work_topic(&self) -> String {
        format!("{}.work", self.name)
    }

    /// The name of the topic that holds the ledger.
    pub fn ledger_topic(&self) -> String {
        format!("{}.ledger", self.name)
    }
}

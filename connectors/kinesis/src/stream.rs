//! One stream, for as long as it is the same one.

use std::sync::Arc;
use std::time::{Duration, Instant};

use sluicebox_aws::Aws;
use sluicebox_engine::Source;
use sluicebox_record::{Health, Pool};
use tokio::sync::{Mutex, Semaphore};

use crate::reader::Reader;
use crate::retry::{Retries, is_missing};
use crate::{Client, Description, KinesisError, Page, Position, Shard, Start};

/// Each request may have a connection, whose buffer no pool knows of. Shards take turns in the order in which they ask.
const MOST_REQUESTS: usize = 48;
/// A reader that starts among the oldest records is not told about those that expire within so many milliseconds:
/// its first call may be held up, and most often the shard has none that old.
const HEAD_START: i64 = 3_600_000;

/// A stream that has been found. Outages and throttling are waited out. Clones share it.
#[derive(Clone)]
pub struct Stream(pub(crate) Arc<Shared>);

pub(crate) struct Shared {
    pub(crate) client: Client,
    pub(crate) retries: Retries,
    pub(crate) requests: Semaphore,
    pub(crate) memory: Pool,
    opened: Description,
    /// An account may describe only 20 streams a second, so the shards share an answer.
    latest: Mutex<(Instant, Description)>,
}

impl Stream {
    /// Finds the stream `name`. Replies are charged to `memory`. If the work is `attended`, a request
    /// that is refused is not made again.
    pub async fn open(
        aws: &Aws,
        name: &str,
        memory: &Pool,
        health: &Health,
        attended: bool,
    ) -> Result<Self, KinesisError> {
        let (client, retries) = (Client::new(aws, name), Retries::new(name, health, attended));
        let mut retry = retries.begin();
        let opened = loop {
            match client.describe().await {
                Ok(description) => break description,
                Err(failure) if is_missing(&failure) => return Err(KinesisError::Missing(name.to_owned())),
                Err(failure) => retry.after(failure).await?,
            }
        };
        drop(retry);
        let (requests, latest) = (Semaphore::new(MOST_REQUESTS), Mutex::new((Instant::now(), opened)));
        Ok(Self(Arc::new(Shared { client, retries, requests, memory: memory.clone(), opened, latest })))
    }

    /// Its name.
    pub fn name(&self) -> &str {
        &self.0.client.name
    }

    /// What it was like when it was opened.
    pub fn opened(&self) -> Description {
        self.0.opened
    }

    /// Where a reading begins that wants the records from a time on, or else all that there are.
    pub fn beginning(&self, since: Option<i64>) -> Position {
        let Description { created, retention, time, .. } = self.0.opened;
        let through = since.unwrap_or(0).max(created).max(time - retention + HEAD_START);
        Position { start: since.map_or(Start::Oldest, Start::Time), through }
    }

    /// Every shard that has not expired, oldest first.
    pub async fn shards(&self) -> Result<Vec<Shard>, KinesisError> {
        let mut retry = self.0.retries.begin();
        let shards = loop {
            match self.0.client.shards().await {
                Ok(shards) => break shards,
                Err(failure) => retry.after(failure).await?,
            }
        };
        // Afterwards, to be sure whose shards they are.
        self.describe(Duration::ZERO).await.map(|_| shards)
    }

    /// Emits a page for each reply, empty or not, at a pace that the service allows. It completes at the
    /// end of a closed shard or, with `until`, once all records of that time have come. It fails with a
    /// [`KinesisError`].
    ///
    /// A page holds memory that all shards share, so drop it before asking for the next.
    pub fn pages(&self, shard: &str, from: Position, until: Option<i64>) -> Source<Page> {
        let reader = Reader::new(self.clone(), shard, from, until);
        Source::from_stream_with(move || {
            futures::stream::try_unfold(reader, async |mut reader| {
                Ok::<_, KinesisError>(reader.next().await?.map(|page| (page, reader)))
            })
        })
    }

    /// Fails if the stream is no longer the one that was opened.
    pub(crate) async fn describe(&self, max_age: Duration) -> Result<Description, KinesisError> {
        let (asked, mut latest) = (Instant::now(), self.0.latest.lock().await);
        let mut retry = self.0.retries.begin();
        while latest.0 + max_age < asked {
            let now = Instant::now();
            match self.0.client.describe().await {
                Ok(description) => *latest = (now, description),
                Err(failure) => retry.after(failure).await?,
            }
        }
        if latest.1.created != self.0.opened.created {
            return Err(KinesisError::Recreated(self.name().to_owned()));
        }
        Ok(latest.1)
    }
}

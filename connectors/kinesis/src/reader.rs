//! Following one shard: its iterators, its pace, and what expires before it is read.

use std::time::Duration;

use sluicebox_aws::Failure;
use sluicebox_record::MIB;
use tokio::time::{Instant, sleep_until};

use crate::calls::NoRoom;
use crate::page::Contents;
use crate::retry::{is_missing, is_throttling};
use crate::room::Room;
use crate::{KinesisError, Page, Position, Start, Stream};

/// A shard answers five calls a second.
const BUSY_PAUSE: Duration = Duration::from_millis(200);
/// A reader that has caught up leaves four of them to other consumers.
const IDLE_PAUSE: Duration = Duration::from_secs(1);
/// What a shard serves in a second. A larger reply would only take more memory.
const BYTES_PER_SECOND: usize = 2 * MIB;
/// Until the size of the records is known.
const FIRST_LIMIT: usize = 1000;
const MOST_RECORDS: usize = 10_000;
/// How old the stream's description may be when an iterator is made, and when a reply is judged.
const FRESH: Duration = Duration::from_secs(1);
const RECENT: Duration = Duration::from_secs(60);
/// The service's clock is known to a second, and times of arrival are only nearly in order.
const CLOCK_MARGIN: i64 = 2000;
/// A reader that has lost records has so many milliseconds to get ahead of their expiry before it says so again.
const RESPITE: i64 = 60_000;

#[derive(Clone)]
pub(crate) struct Reader {
    stream: Stream,
    shard: String,
    position: Position,
    until: Option<i64>,
    iterator: Option<String>,
    limit: usize,
    /// That of the last reply.
    length: usize,
    next_call: Instant,
    is_done: bool,
}

impl Reader {
    pub(crate) fn new(stream: Stream, shard: &str, position: Position, until: Option<i64>) -> Self {
        let (shard, limit, next_call) = (shard.to_owned(), FIRST_LIMIT, Instant::now());
        Self { stream, shard, position, until, iterator: None, limit, length: 0, next_call, is_done: false }
    }

    pub(crate) async fn next(&mut self) -> Result<Option<Page>, KinesisError> {
        if self.is_done {
            return Ok(None);
        }
        sleep_until(self.next_call).await;
        let stream = self.stream.clone();
        let mut retry = stream.0.retries.begin();
        loop {
            let description = stream.describe(if self.iterator.is_some() { RECENT } else { FRESH }).await?;
            let failure = match self.fetch().await {
                Ok((contents, time)) => return Ok(Some(self.pass(contents, time, description.retention))),
                Err(failure) => failure,
            };
            if !failure.is_outage() && !is_throttling(&failure) {
                self.iterator = None;
            }
            if failure.code == "ExpiredIteratorException" {
                sleep_until(Instant::now() + BUSY_PAUSE).await;
            } else if is_missing(&failure) && stream.shards().await?.iter().all(|it| it.id != self.shard) {
                return Ok(Some(self.expired(description.time - description.retention)));
            } else {
                retry.after(failure).await?;
            }
        }
    }

    /// The next reply, and its time.
    async fn fetch(&mut self) -> Result<(Contents, i64), Failure> {
        let shared = &self.stream.0;
        let _turn = shared.requests.acquire().await;
        let iterator = match &mut self.iterator {
            Some(iterator) => iterator,
            none => none.insert(shared.client.iterator(&self.shard, &self.position.start).await?),
        };
        let (asked, fetched) = loop {
            let room = Room::expect(&shared.memory, self.length).await;
            let asked = Instant::now();
            match shared.client.records(iterator, self.limit, room).await? {
                Ok(fetched) => break (asked, fetched),
                Err(NoRoom(length)) => self.length = length,
            }
        };
        let time = fetched.time;
        self.length = fetched.json.len();
        let contents = Contents::read(fetched)?;
        let has_more = !contents.behind.is_zero() || contents.len() >= self.limit || self.until.is_some();
        let quota = Duration::from_secs_f64(contents.bytes() as f64 / BYTES_PER_SECOND as f64);
        self.next_call = (asked + quota).max(Instant::now() + if has_more { BUSY_PAUSE } else { IDLE_PAUSE });
        if let Some(size) = contents.bytes().checked_div(contents.len()) {
            self.limit = (BYTES_PER_SECOND / size.max(1)).clamp(1, MOST_RECORDS);
        }
        Ok((contents, time))
    }

    /// Moves on past a reply of this `time`.
    fn pass(&mut self, mut contents: Contents, time: i64, retention: i64) -> Page {
        // The service goes on at its oldest record without a word, so only the clock shows a gap.
        let horizon = time - retention;
        let lost = (self.position.through < horizon).then_some(self.position.through..horizon);
        if lost.is_some() {
            self.position.through = horizon + RESPITE;
        }
        let from = self.position.clone();
        self.iterator = contents.next.take();
        let is_last = self.iterator.is_none();
        let reached = match contents.last() {
            Some((sequence, arrived)) => {
                if !self.position.start.is_past(sequence) {
                    self.position.start = Start::After(sequence.to_owned());
                }
                arrived
            }
            // The shard's children go on from the time that it has reached, which must not be after its end.
            None if is_last => None,
            None => Some(time - contents.behind.as_millis() as i64),
        };
        self.position.through = self.position.through.max(reached.unwrap_or(0));
        let is_at_tip = contents.len() == 0 && contents.behind.is_zero();
        let has_all = |until| is_at_tip || self.position.through > until + CLOCK_MARGIN;
        self.is_done = is_last || self.until.is_some_and(has_all);
        Page { after: self.position.clone(), lost, is_last, from, contents }
    }

    /// The last page of a shard that has expired with whatever was left in it.
    fn expired(&mut self, horizon: i64) -> Page {
        self.is_done = true;
        let (from, after) = (self.position.clone(), self.position.clone());
        let lost = Some(from.through..horizon.max(from.through));
        Page { after, lost, is_last: true, from, contents: Contents::default() }
    }
}

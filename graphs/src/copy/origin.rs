//! An object that is about to be read, in a bucket or on a disk.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use bytes::Bytes;
use futures::future::{BoxFuture, Shared};
use futures::stream::{LocalBoxStream, StreamExt, TryStreamExt};
use parking_lot::Mutex;
use sluicebox_engine::Source;
use sluicebox_file::LocalFile;
use sluicebox_formats::{EnvelopeReader, RandomAccess, ReadSettings, Wanted, records};
use sluicebox_record::{Account, Cause, Decoded, ObjectId, Rejection, Reservation};
use sluicebox_s3::{Description, Download, Written};

use super::graph::filter;
use crate::Counters;
use crate::restore::FileName;

/// Ready when the objects before this one are done.
pub(crate) type Turn = Shared<BoxFuture<'static, ()>>;

pub(crate) enum Store {
    S3(Download),
    Local(LocalFile),
}

pub(crate) struct Origin {
    store: Store,
    turn: Option<Turn>,
    counters: Arc<Counters>,
    /// Bytes fetched, some of them maybe twice.
    fetched: AtomicU64,
    held: Mutex<Vec<Reservation>>,
}

impl Origin {
    pub(crate) fn new(store: Store, turn: Option<Turn>, counters: &Arc<Counters>) -> Arc<Self> {
        let (fetched, held) = Default::default();
        let origin = Arc::new(Self { store, turn, counters: counters.clone(), fetched, held });
        counters.work.begin(&origin);
        origin
    }

    pub(crate) fn object(&self) -> ObjectId {
        match &self.store {
            Store::S3(download) => download.object(),
            Store::Local(file) => file.object(),
        }
    }

    pub(crate) fn is_remote(&self) -> bool {
        matches!(self.store, Store::S3(_))
    }

    fn key(&self) -> String {
        match &self.store {
            Store::S3(download) => download.key(),
            Store::Local(file) => file.object().key,
        }
    }

    /// Which writing of the object this is, once the store has answered.
    pub(crate) fn written(&self) -> Option<Written> {
        match &self.store {
            Store::S3(download) => download.written(),
            // A file's ETag has its modification time.
            Store::Local(_) => Some(Written::default()),
        }
    }

    /// What its writer has said about it, if the plan asks for that.
    pub(crate) fn description(&self) -> Option<Arc<Description>> {
        let Store::S3(download) = &self.store else { return None };
        download.description()
    }

    /// Keeps memory that its records may take until they are sent.
    pub(super) fn hold(&self, room: Reservation) {
        self.held.lock().push(room);
    }

    /// Gives back its place in the budget, once it has been read.
    pub(crate) fn release(&self) {
        self.held.lock().clear();
        if let Store::S3(download) = &self.store {
            download.release();
        }
    }

    /// Its records: the rows, or what is wanted from the `envelope` that each is. Those that are not
    /// wanted are `counted` as read and filtered.
    pub(crate) fn records(
        self: &Arc<Self>,
        read: &Arc<ReadSettings>,
        envelope: Option<&Arc<Wanted>>,
        memory: &Account,
        counted: Option<Arc<Counters>>,
    ) -> Source<Decoded> {
        let (name, access) = (self.key(), Some(self.access()));
        let Some(wanted) = envelope else {
            return self.source(memory).via(records(&name, read, access, memory));
        };
        // A row is larger than its record. Without a name, JSON is read as lines, and so is parsed once.
        let rows =
            ReadSettings { max_record_size: usize::MAX, keep_original: false, ..ReadSettings::clone(read) };
        let name = FileName::parse(&name);
        let mut reader = EnvelopeReader::new(wanted.clone(), read.max_record_size)
            .with_partition(name.map(|name| name.partition))
            .with_end(name.and_then(FileName::promised_end));
        let rows = self.source(memory).via(records("", &rows.into(), access, memory));
        rows.map(Some).concat(Source::single(None)).map_concat(move |rows| match rows {
            Some(rows) => filter(rows, counted.as_deref(), |rows| reader.read(rows)),
            None => Vec::from_iter(reader.finish().map(Err)),
        })
    }

    fn source(self: &Arc<Self>, memory: &Account) -> Source<Bytes> {
        let origin = self.clone();
        let chunks = match &self.store {
            Store::S3(download) => download.metered_source(memory, move |bytes| origin.count(bytes as u64)),
            Store::Local(file) if file.size().is_some() => {
                Source::from_stream_with(move || Ranges(origin).read(0..u64::MAX))
            }
            Store::Local(pipe) => pipe.source().inspect(move |chunk| origin.count(chunk.len() as u64)),
        };
        let chunks = chunks.named("download");
        // The first chunk is fetched ahead. Decoding waits, because it would hold memory that the
        // object before may need.
        let Some(turn) = self.turn.clone() else { return chunks };
        chunks.map_async(1, move |chunk| futures::FutureExt::map(turn.clone(), |()| chunk))
    }

    fn access(self: &Arc<Self>) -> Arc<dyn RandomAccess> {
        Arc::new(Ranges(self.clone()))
    }

    /// Whether `rejection` only says that a worker has finished with the object already.
    pub(super) async fn is_explained(&self, rejection: &Rejection) -> bool {
        let Store::S3(download) = &self.store else { return false };
        rejection.cause == Cause::ObjectMissing && download.was_removed_by_us().await
    }

    /// Does what `after` says.
    pub(crate) async fn finish(&self) -> Result<(), Rejection> {
        let Store::S3(download) = &self.store else { return Ok(()) };
        download.finish().await
    }

    /// Counts what was not fetched, so that progress adds up to the objects' sizes.
    pub(crate) fn count_rest(&self) {
        self.count(self.size().unwrap_or(0));
    }

    pub(crate) fn fetched(&self) -> u64 {
        self.fetched.load(Relaxed)
    }

    pub(crate) fn size(&self) -> Option<u64> {
        match &self.store {
            Store::S3(download) => download.size(),
            Store::Local(file) => file.size(),
        }
    }

    fn count(&self, bytes: u64) {
        let before = self.fetched.fetch_add(bytes, Relaxed);
        self.counters.bytes_read.add(bytes.min(self.size().unwrap_or(u64::MAX).saturating_sub(before)));
    }
}

struct Ranges(Arc<Origin>);

impl RandomAccess for Ranges {
    fn size(&self) -> Option<u64> {
        self.0.size()
    }

    fn read(&self, range: Range<u64>) -> LocalBoxStream<'static, Result<Bytes, Rejection>> {
        let origin = self.0.clone();
        let chunks = match &origin.store {
            Store::S3(download) => download.range(range),
            Store::Local(file) => file.range(range),
        };
        chunks.inspect_ok(move |chunk| origin.count(chunk.len() as u64)).boxed_local()
    }
}

//! Reads one range of an object to its end, whatever happens to the connection.

use std::time::Duration;

use aws_sdk_s3::primitives::{ByteStream, DateTime, DateTimeFormat};
use bytes::Bytes;
use futures::stream::{self, LocalBoxStream, StreamExt};
use sluicebox_aws::{Failure, Reply};
use sluicebox_record::Rejection;

use crate::download::{Description, Download, PART, Written};
use crate::retry::Retry;

/// A body that sends nothing for this long, while we wait for it, is broken.
const SILENCE: Duration = Duration::from_secs(10);

/// The chunks from `start` to `end`, or to the object's end if that comes first.
pub(crate) fn chunks(
    download: Download,
    start: u64,
    end: u64,
) -> LocalBoxStream<'static, Result<Bytes, Rejection>> {
    let reader = RangeReader {
        download,
        next: start,
        end,
        body: None,
        awaits_first_chunk: false,
        retry: Retry::default(),
    };
    stream::try_unfold(reader, |mut reader| async {
        Ok(reader.next_chunk().await?.map(|chunk| (chunk, reader)))
    })
    .boxed_local()
}

struct RangeReader {
    download: Download,
    next: u64,
    end: u64,
    body: Option<ByteStream>,
    /// Headers alone do not show that the store works.
    awaits_first_chunk: bool,
    retry: Retry,
}

impl RangeReader {
    async fn next_chunk(&mut self) -> Result<Option<Bytes>, Rejection> {
        loop {
            // Boxed, so that the future that is moved for every chunk stays small.
            let attempt = match self.body.take() {
                Some(body) => self.read(body).await,
                None if self.next >= self.end => return Ok(None),
                None => Box::pin(self.open()).await.map(|()| None),
            };
            match attempt {
                Ok(None) => {}
                Ok(chunk) => return Ok(chunk),
                Err(failure) => Box::pin(self.recover(failure)).await?,
            }
        }
    }

    async fn read(&mut self, mut body: ByteStream) -> Result<Option<Bytes>, Failure> {
        let silent = |_| Failure::described(format!("the body sent nothing for {SILENCE:?}"));
        let chunk = tokio::time::timeout(SILENCE, body.try_next()).await.map_err(silent)?;
        match chunk.map_err(|error| Failure::transport(&error))? {
            Some(mut chunk) => {
                chunk.truncate(usize::try_from(self.end - self.next).unwrap_or(usize::MAX));
                self.next += chunk.len() as u64;
                // Reading on to the body's end, if that is next, lets the connection be used again.
                self.body = (!chunk.is_empty() || self.next < self.end).then_some(body);
                if std::mem::take(&mut self.awaits_first_chunk) {
                    self.retry = Retry::default();
                    self.download.answered();
                }
                Ok(Some(chunk).filter(|chunk| !chunk.is_empty()))
            }
            None if self.next < self.end => Err(Failure::described("the body ended short")),
            None => Ok(None),
        }
    }

    async fn open(&mut self) -> Result<(), Failure> {
        let id = self.download.object();
        // An empty object has no first byte to ask for.
        let whole = self.next == 0 && self.download.0.state.lock().expects_at_most(self.end);
        let range = (!whole).then(|| format!("bytes={}-{}", self.next, self.end - 1));
        let (id, range) = (&id, range.as_deref());
        let reply =
            self.download.request(&id.bucket, |route| async move { route.get(id, range).await }).await?;
        let size = self.pin_to(&reply)?;
        // A store may answer a first range with the whole object; then there are no further ranges.
        let is_first_part = self.next == 0 && self.end == PART;
        let is_all = is_first_part && reply.header("content-range").is_none();
        self.end = if is_all { size } else { self.end.min(size) };
        if is_first_part {
            self.download.0.state.lock().first_part_end = Some(self.end);
        }
        if size == 0 {
            self.download.answered();
        }
        self.download.charge_for(Some(size)).await;
        (self.body, self.awaits_first_chunk) = (Some(reply.into_stream()), true);
        Ok(())
    }

    /// Checks that `reply` continues the same version at the right byte, and returns the size.
    fn pin_to(&self, reply: &Reply) -> Result<u64, Failure> {
        let placed = match reply.header("content-range") {
            Some(header) => parse_content_range(header),
            None => reply.header("content-length").and_then(|length| Some((0, length.parse().ok()?))),
        };
        let Some((_, size)) = placed.filter(|&(start, _)| start == self.next) else {
            return Err(Failure::described(format!(
                "the store did not answer with the range from byte {}",
                self.next
            )));
        };
        let mut state = self.download.0.state.lock();
        let etag = reply.header("etag").map(|etag| etag.trim_matches('"'));
        let new_etag = etag.filter(|etag| state.id.etag.as_deref() != Some(*etag));
        // Not every store honours If-Match.
        let other_etag = state.id.version.is_none() && state.id.etag.is_some() && new_etag.is_some();
        if other_etag || (state.opened && state.size != Some(size)) {
            return Err(Failure::precondition("the store sent another version"));
        }
        state.written.get_or_insert_with(|| written(reply));
        if self.download.0.s3.0.describe {
            state.description.get_or_insert_with(|| description(reply).into());
        }
        state.id.etag = new_etag.map(str::to_owned).or(state.id.etag.take());
        (state.size, state.opened, state.other_keys) = (Some(size), true, Vec::new());
        Ok(size)
    }

    async fn recover(&mut self, failure: Failure) -> Result<(), Rejection> {
        if self.download.0.state.lock().try_otherwise(&failure) {
            return Ok(());
        }
        self.download.back_off(&failure, &mut self.retry).await
    }
}

fn written(reply: &Reply) -> Written {
    let time =
        reply.header("last-modified").and_then(|it| DateTime::from_str(it, DateTimeFormat::HttpDate).ok());
    Written {
        version: reply.header("x-amz-version-id").map(str::to_owned),
        second: time.map(|time| time.secs()),
    }
}

fn description(reply: &Reply) -> Description {
    let own = |(name, value): (&str, &str)| Some((name.strip_prefix("x-amz-meta-")?.into(), value.into()));
    let mut metadata = Vec::from_iter(reply.headers().filter_map(own));
    metadata.sort();
    Description { content_type: reply.header("content-type").map(str::to_owned), metadata }
}

/// The first byte and the whole size from `bytes 0-99/1000`.
fn parse_content_range(header: &str) -> Option<(u64, u64)> {
    let (range, size) = header.strip_prefix("bytes ")?.split_once('/')?;
    Some((range.split_once('-')?.0.parse().ok()?, size.parse().ok()?))
}

//! Sending one partition's files, each record once and in order.

use std::io::{self, Seek, Write};
use std::sync::Arc;

use sluicebox_engine::{Flow, Keep, Sink, Source, StreamError};
use sluicebox_kafka::Delivered;
use sluicebox_record::{Decoded, ObjectId, Rejection};

use super::Restore;
use super::merge::{self, Merge};
use super::schemas::Ids;
use super::survey::File;
use crate::bounded::Found;
use crate::copy::{Copier, Destination, Origin, Route};

/// The connectors for one topic of a backup.
pub(super) struct Sender {
    pub(super) restore: Arc<Restore>,
    pub(super) copier: Arc<Copier>,
    pub(super) ids: Arc<Ids>,
}

impl Sender {
    /// A file starts once the one before it is acknowledged.
    pub(super) async fn partition(&self, route: &Arc<Route>, mut files: &[File]) -> Result<(), StreamError> {
        while let Some(overlapping) = files.split_off(..overlapping(files)).filter(|it| !it.is_empty()) {
            match overlapping {
                [file] => self.file(route, &file.found).await?,
                several => self.merged(route, several).await?,
            }
        }
        Ok(())
    }

    pub(super) async fn file(&self, route: &Arc<Route>, found: &Found) -> Result<(), StreamError> {
        self.copy(route, found, self.destination(route, &found.names().0)).await
    }

    async fn copy(&self, route: &Arc<Route>, found: &Found, to: Destination) -> Result<(), StreamError> {
        let store = self.restore.listing.admit(found.clone()).await;
        self.copier.copy_to(route, &Origin::new(store, None, &self.copier.counters), to).await.map(drop)
    }

    fn destination(&self, route: &Route, object: &ObjectId) -> Destination {
        let ids = self.ids.clone();
        let mapped = Flow::identity().map(move |decoded: Decoded| decoded.map(|batch| ids.apply(batch)));
        mapped.via(route.destination(object))
    }

    async fn merged(&self, route: &Arc<Route>, files: &[File]) -> Result<(), StreamError> {
        let Restore { plan, setting, merges, .. } = &*self.restore;
        let _turn = merges.acquire().await;
        let folder = plan.scratch.folder.clone();
        let failed = {
            let folder = folder.display().to_string();
            move |error: io::Error| {
                let fix = "files that overlap are merged there; check `scratch` and `scratch_size`";
                io::Error::other(format!("cannot use the folder {folder}: {error}; {fix}"))
            }
        };
        let stop = |error| StreamError::new(failed(error));
        let scratch = Arc::new(sluicebox_record::scratch_file(&folder).map_err(stop)?);
        let (mut runs, mut start) = (Vec::new(), 0);
        for file in files {
            let run = append_to(scratch.clone(), plan.scratch.limit, failed.clone());
            self.copy(route, &file.found, run).await?;
            let end = (&*scratch).stream_position().map_err(stop)?;
            runs.push(std::mem::replace(&mut start, end)..end);
        }

        let _buffers = setting.budget.decoding.reserve(merge::BUFFERS).await;
        let (counters, reading) = (setting.counters.clone(), failed.clone());
        let records = Source::unfold_resource(
            move || Merge::new(&scratch, &runs).map_err(&failed),
            move |merge| {
                let batch = merge.next_batch().map_err(&reading);
                counters.records_filtered.add(std::mem::take(&mut merge.duplicates));
                batch
            },
            drop,
        );
        let (copier, counting, object) = (self.copier.clone(), self.copier.clone(), common_folder(files));
        let refused = records.map(Ok).via(self.destination(route, &object));
        let dead_letters = Sink::for_each_async(1, move |rejection: Rejection| {
            let (copier, object) = (copier.clone(), object.clone());
            async move {
                copier.dead_letters.reject(Some(object), rejection).await;
                Ok::<_, StreamError>(())
            }
        });
        let graph = refused.collect(move |outcome| counting.count_delivered(outcome));
        graph.to_mat(dead_letters, Keep::right).run_scoped(&setting.workers).await
    }
}

/// How many files from the first on are chained by the offsets that they share.
fn overlapping(files: &[File]) -> usize {
    let mut end = None;
    let is_chained = |file: &&File| {
        let overlaps = end.is_none_or(|end| file.first <= end);
        end = end.max(Some(file.last));
        overlaps
    };
    files.iter().take_while(is_chained).count()
}

/// Writes one run. Its records count as delivered only after the merge.
fn append_to(
    scratch: Arc<std::fs::File>,
    limit: Option<usize>,
    failed: impl Fn(io::Error) -> io::Error + Clone + Send + Sync + 'static,
) -> Destination {
    let mut run = Vec::new();
    let mut append = move |decoded: Decoded| {
        let Ok(batch) = decoded else { return Ok(decoded.map(|_| Delivered::default())) };
        run.clear();
        merge::encode(&batch, &mut run);
        if limit.is_some_and(|limit| scratch.metadata().is_ok_and(|it| it.len() as usize + run.len() > limit))
        {
            return Err(io::ErrorKind::StorageFull.into());
        }
        (&*scratch).write_all(&run).map(|()| Ok(Delivered { records: 0, skipped: batch.skipped() }))
    };
    Flow::identity().try_map(move |decoded| append(decoded).map_err(&failed))
}

/// What a dead letter names once its record has left its file.
fn common_folder(files: &[File]) -> ObjectId {
    let mut objects = files.iter().map(|file| file.found.names().0);
    let ObjectId { bucket, mut key, .. } = objects.next().unwrap_or_default();
    for object in objects {
        while !object.key.starts_with(&key) {
            key.truncate(key.trim_end_matches('/').rfind('/').map_or(0, |slash| slash + 1));
        }
    }
    ObjectId { bucket, key, ..ObjectId::default() }
}

//! Sends a closed file to the store.

use std::sync::Arc;

use futures::{TryStreamExt, stream};
use sluicebox_formats::FileFacts;
use sluicebox_record::{Description, Fingerprint, MIB, Precondition, StoreError, TopicPartition, Upload};

use crate::archive::Shared;
use crate::files::{Address, File};
use crate::marker::Pending;
use crate::names::{self, Name};
use crate::space::Body;
use crate::{ArchiveError, Committed, Destination};

/// S3's limits.
const SMALLEST_PART: usize = 5 * MIB;
const MOST_PARTS: usize = 10_000;
const LARGEST_USUAL_PART: usize = 16 * MIB;
const PARTS_AT_ONCE: usize = 4;

/// A file that has gone up.
pub(crate) struct Uploaded {
    pub(crate) counts: Committed,
    /// Absent if the file is visible already.
    pub(crate) staged: Option<(Pending, Unoffered)>,
}

/// An upload that no marker has been told of. It is aborted if it is dropped.
pub(crate) struct Unoffered {
    destination: Destination,
    upload: Option<Upload>,
}

impl Unoffered {
    pub(crate) fn keep(mut self) {
        self.upload = None;
    }
}

impl Drop for Unoffered {
    fn drop(&mut self) {
        if let Some(upload) = self.upload.take() {
            self.destination
                .in_background(|destination| async move { destination.abort(vec![upload]).await });
        }
    }
}

pub(crate) struct Uploader {
    pub(crate) shared: Arc<Shared>,
    pub(crate) partition: TopicPartition,
}

impl Uploader {
    /// There are two files if its last rows need a wider schema.
    pub(crate) async fn upload(&self, mut file: Box<File>) -> Result<Vec<Uploaded>, ArchiveError> {
        let _turn = self.shared.uploading.acquire().await;
        let earlier = file.encode(&self.shared.workspace).await?.map(Box::new);
        tokio::task::yield_now().await;
        let mut uploaded = Vec::new();
        for mut file in earlier.into_iter().chain([file]) {
            file.finish();
            uploaded.push(self.upload_finished(&mut file).await?);
        }
        Ok(uploaded)
    }

    async fn upload_finished(&self, file: &mut File) -> Result<Uploaded, ArchiveError> {
        let (rows, size, address) = (file.rows(), file.body.len(), file.address.clone());
        let offsets = (rows.first, rows.last);
        let as_data = Committed { records: rows.count, files: 1, bytes: size as u64, ..Committed::default() };
        let as_dead_letters = Committed { dead_letters: rows.count, ..Committed::default() };
        let Address::Data { folder, kind } = &*address else {
            let staged = self.store(file, &Name::dead_letters(&self.partition, offsets)).await?;
            return Ok(Uploaded { counts: as_dead_letters, staged });
        };
        let facts = FileFacts { source: &self.partition, folder, offsets, times: rows.times };
        match self.store(file, &Name::data(&self.shared.settings.output, facts, kind.extension())).await {
            Err(error)
                if matches!(error.answer(), Some(StoreError::BadName(_))) && file.body.len() == size =>
            {
                let name = Name::refused(&self.partition, offsets, kind.extension());
                tracing::warn!(%error, instead = name.key(1), "the store refuses a file's name; it joins the dead letters");
                Ok(Uploaded { counts: as_dead_letters, staged: self.store(file, &name).await? })
            }
            staged => Ok(Uploaded { counts: as_data, staged: staged? }),
        }
    }

    async fn store(
        &self,
        file: &mut File,
        name: &Name,
    ) -> Result<Option<(Pending, Unoffered)>, ArchiveError> {
        let Shared { destination, settings, .. } = &*self.shared;
        let (size, crc32) = (file.body.len(), file.body.checksum());
        let fingerprint = Fingerprint { size: size as u64, checksum: Some(crc32) };
        let Some(key) = self.free_key(name, fingerprint).await? else { return Ok(None) };
        let content_type = file.address.kind().map_or("application/x-ndjson", |kind| kind.content_type());
        let description =
            Description { content_type, checksum: Some(crc32), is_data: file.address.kind().is_some() };
        let part_size = (settings.uploads.capacity() / 4).clamp(SMALLEST_PART, LARGEST_USUAL_PART);
        let part_size = part_size.max(size.div_ceil(MOST_PARTS));
        if !settings.exactly_once && size <= part_size {
            return self.put(&mut file.body, &key, description).await.map(|()| None);
        }
        let owner = names::owner(&self.partition);
        let create = || destination.store().create_upload(&key, &owner, description);
        let upload = destination.insist("start uploading", &key, &[], create).await?;
        let unoffered = Unoffered { destination: destination.clone(), upload: Some(upload.clone()) };
        let parts = self.send_parts(&mut file.body, &upload, part_size).await?;
        if !settings.exactly_once {
            let completed = destination.complete(&upload, &parts, false).await;
            if completed.is_err() && destination.head(&key).await? != Some(fingerprint) {
                completed?;
            }
            unoffered.keep();
            return Ok(None);
        }
        let (rows, offsets) = (file.rows(), file.offsets.take());
        let (upload_id, size, first_offset, last_offset) = (upload.id, size as u64, rows.first, rows.last);
        Ok(Some((
            Pending { key, upload_id, parts, size, crc32, first_offset, last_offset, offsets },
            unoffered,
        )))
    }

    /// The first edition of `name` that is free, or nothing if one holds these very bytes. Names are
    /// met again after offsets have been set back, or a topic has been made anew.
    async fn free_key(&self, name: &Name, fingerprint: Fingerprint) -> Result<Option<String>, ArchiveError> {
        let mut edition = 1;
        loop {
            let key = name.key(edition);
            match self.shared.destination.head(&key).await? {
                None => return Ok(Some(key)),
                Some(found) if found == fingerprint => return Ok(None),
                Some(_) => edition += 1,
            }
        }
    }

    async fn put(&self, body: &mut Body, key: &str, description: Description) -> Result<(), ArchiveError> {
        let _room = self.shared.settings.uploads.reserve(body.on_disk()).await;
        let (chunks, charge) = body.take(body.len())?;
        let outcome = self.shared.destination.put(key, &chunks, description, Precondition::None).await;
        drop(charge);
        // It may yet go up under another name.
        outcome.map(drop).inspect_err(|_| body.restore(chunks))
    }

    /// Gives the parts' receipts. Each part's memory and scratch disk are free once it is up.
    async fn send_parts(
        &self,
        body: &mut Body,
        upload: &Upload,
        size: usize,
    ) -> Result<Vec<String>, ArchiveError> {
        let Shared { destination, settings, .. } = &*self.shared;
        let parts = stream::try_unfold((body, 0), |(body, index): (&mut Body, u32)| async move {
            if index > 0 && body.len() == 0 {
                return Ok(None);
            }
            let from_disk = size.min(body.on_disk());
            let room = if from_disk > 0 { Some(settings.uploads.reserve(from_disk).await) } else { None };
            let (chunks, charge) = body.take(size)?;
            let send = async move {
                let (_held, start) = ((room, charge), u64::from(index) * size as u64);
                let attempt = || destination.store().upload_part(upload, index + 1, start, &chunks);
                Ok((index, destination.insist("upload", &upload.key, &chunks, attempt).await?))
            };
            Ok::<_, ArchiveError>(Some((send, (body, index + 1))))
        });
        let mut receipts: Vec<_> = parts.try_buffer_unordered(PARTS_AT_ONCE).try_collect().await?;
        receipts.sort_unstable();
        Ok(receipts.into_iter().map(|(_, receipt)| receipt).collect())
    }
}

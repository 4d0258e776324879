//! Finding and reading files.

use std::fs::{File, Metadata};
use std::io::{self, Read, Seek, SeekFrom};
use std::ops::Range;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use bytes::Bytes;
use futures::stream::{self, LocalBoxStream, StreamExt};
use sluicebox_engine::Source;
use sluicebox_record::{Cause, ObjectId, Rejection};
use walkdir::WalkDir;

const CHUNK: u64 = 256 << 10;

/// A file, a pipe or standard input.
#[derive(Clone, Debug)]
pub struct LocalFile {
    /// Absent for standard input.
    path: Option<PathBuf>,
    /// How many components of the path lie below what was listed.
    depth: usize,
    size: Option<u64>,
    /// The size and modification time that it has to have.
    stamp: Option<String>,
}

/// The file at `path`, or else those under it, by name. Files and folders whose names start with a
/// dot are passed over. `-` is standard input.
pub fn list(path: &Path) -> impl Iterator<Item = io::Result<LocalFile>> + use<> {
    let stdin = (path == "-").then_some(LocalFile { path: None, depth: 0, size: None, stamp: None });
    let walk = stdin.is_none().then(|| WalkDir::new(path).follow_links(true).sort_by_file_name());
    let entries = walk.into_iter().flat_map(|walk| {
        walk.into_iter().filter_entry(|entry| entry.depth() == 0 || !is_hidden(entry.path()))
    });
    let files = entries.map(|entry| {
        let entry = match entry {
            Ok(entry) => entry,
            Err(error) => {
                return unlisted(&error)
                    .ok_or(error.into())
                    .map(|file| (!file.path.as_deref().is_some_and(is_hidden)).then_some(file));
            }
        };
        let (kind, depth) = (entry.file_type(), entry.depth());
        let size = kind.is_file().then(|| entry.metadata()).transpose()?.map(|metadata| metadata.len());
        let wanted = kind.is_file() || (depth == 0 && !kind.is_dir());
        Ok(wanted.then(|| LocalFile { path: Some(entry.into_path()), depth, size, stamp: None }))
    });
    stdin.map(Ok).into_iter().chain(files.filter_map(Result::transpose))
}

/// A dangling link or a closed folder stands as a file, whose reading then says what is wrong.
fn unlisted(error: &walkdir::Error) -> Option<LocalFile> {
    let path = error.path().filter(|_| error.depth() > 0)?;
    Some(LocalFile { path: Some(path.to_owned()), depth: error.depth(), size: Some(0), stamp: None })
}

fn is_hidden(path: &Path) -> bool {
    path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."))
}

fn stamp(metadata: &Metadata) -> String {
    format!("{}-{}.{:09}", metadata.len(), metadata.mtime(), metadata.mtime_nsec())
}

impl LocalFile {
    /// The [`pinned`](Self::pinned) file whose [`object`](Self::object) this is, if it is at or below `listed`.
    pub fn below(listed: &Path, object: &ObjectId) -> Option<Self> {
        let relative = Path::new(&object.key).strip_prefix(listed).ok()?;
        let descends = relative.components().all(|part| matches!(part, std::path::Component::Normal(_)));
        let size = object.etag.as_ref().and_then(|stamp| stamp.split_once('-')?.0.parse().ok()).unwrap_or(0);
        descends.then(|| Self {
            path: Some(object.key.clone().into()),
            depth: relative.components().count(),
            size: Some(size),
            stamp: object.etag.clone(),
        })
    }

    /// The file as it is now: with another size or modification time, reading it fails.
    pub fn pinned(self) -> Self {
        Self { stamp: self.path.as_ref().and_then(|path| path.metadata().ok()).as_ref().map(stamp), ..self }
    }

    /// Its path as the key, with no bucket. The ETag is what it is [`pinned`](Self::pinned) to.
    pub fn object(&self) -> ObjectId {
        let key = self.path.as_ref().map_or("standard input".into(), |path| path.to_string_lossy());
        ObjectId { key: key.into_owned(), etag: self.stamp.clone(), ..ObjectId::default() }
    }

    /// Its path below the folder that was listed, or else its name.
    pub fn relative_path(&self) -> PathBuf {
        let components = self.path.iter().flat_map(|path| path.components());
        let above = components.clone().count().saturating_sub(self.depth.max(1));
        components.skip(above).collect()
    }

    /// Its size, unless it is a stream, which can be read only once and from its start.
    pub fn size(&self) -> Option<u64> {
        self.size
    }

    /// Emits all its bytes. If they cannot be read, the stream fails with a [`Rejection`].
    pub fn source(&self) -> Source<Bytes> {
        let file = self.clone();
        let stream = match (&self.path, self.size) {
            (Some(_), Some(_)) => return Source::from_stream_with(move || file.range(0..u64::MAX)),
            (None, _) => Source::from_async_read(tokio::io::stdin()),
            (Some(path), None) => match File::open(path) {
                Ok(pipe) => Source::from_async_read(tokio::fs::File::from_std(pipe)),
                Err(error) => Source::failed(error),
            },
        };
        stream.map_error(|error| sluicebox_engine::StreamError::new(unreadable(Cause::AccessDenied, &error)))
    }

    /// The bytes of `range`, or to the end if that comes first. Reads block, which a disk keeps short.
    pub fn range(&self, range: Range<u64>) -> LocalBoxStream<'static, Result<Bytes, Rejection>> {
        let open = || {
            let mut file = File::open(self.path.as_ref().ok_or(io::ErrorKind::NotSeekable)?)?;
            if self.stamp.is_some() && self.stamp != Some(stamp(&file.metadata()?)) {
                return Err(io::Error::new(
                    io::ErrorKind::StaleNetworkFileHandle,
                    "it has changed since it was listed",
                ));
            }
            if range.start > 0 {
                file.seek(SeekFrom::Start(range.start))?;
            }
            Ok(Some(file.take(range.end - range.start)))
        };
        let capacity = self.size.map_or(CHUNK, |size| size.min(range.end - range.start).min(CHUNK)) as usize;
        let next = move |file: io::Result<Option<io::Take<File>>>| {
            let Some(mut file) = file? else { return Ok(None) };
            let mut chunk = Vec::with_capacity(capacity);
            let length = file.by_ref().take(CHUNK).read_to_end(&mut chunk)? as u64;
            // A short chunk is the last, and the file is closed at once.
            Ok((length > 0).then(|| (chunk.into_boxed_slice().into(), Ok((length == CHUNK).then_some(file)))))
        };
        let explain = |error: io::Error| match error.kind() {
            io::ErrorKind::NotFound => unreadable(Cause::ObjectMissing, &error),
            io::ErrorKind::StaleNetworkFileHandle => unreadable(Cause::ObjectChanged, &error),
            _ => unreadable(Cause::AccessDenied, &error),
        };
        stream::try_unfold(open(), move |file| std::future::ready(next(file).map_err(explain))).boxed_local()
    }
}

fn unreadable(cause: Cause, error: &dyn std::fmt::Display) -> Rejection {
    Rejection::new(cause, format!("the file cannot be read: {error}"))
}

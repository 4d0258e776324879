//! A local folder as a [`Store`].
//!
//! A file is written and synced in a staging folder, and then takes its name in one step: by a hard
//! link, which fails if the name is taken, or by a rename, under a lock if it has a condition.

use std::fs::{self, File};
use std::hash::{DefaultHasher, Hasher};
use std::io::{self, BufRead, BufReader, ErrorKind, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bytes::Bytes;
use sluicebox_record::{Attempt, Description, Fingerprint, Precondition, Store, StoreError, Upload};
use walkdir::WalkDir;

/// Query engines pass over the first name, and [`list`](crate::list) over the second.
const STAGING: &str = "_sluicebox/.staging";
const LONGEST_KEY: usize = 1024;

/// Writes under one folder, which is created if need be. Several processes may share it.
#[derive(Clone, Debug)]
pub struct FolderStore(Arc<Path>);

impl FolderStore {
    /// Writes under `folder`.
    pub fn new(folder: &Path) -> Self {
        Self(std::path::absolute(folder).unwrap_or_else(|_| folder.to_owned()).into())
    }

    /// Syncing may take long, so all work is done off the caller's thread.
    fn run<T: Send + 'static>(
        &self,
        key: &str,
        work: impl FnOnce(&Self, &Path) -> Result<T, Failed> + Send + 'static,
    ) -> Attempt<'static, T> {
        let (store, path) = (self.clone(), self.0.join(key));
        Box::pin(async move {
            let done = tokio::task::spawn_blocking(move || work(&store, &path)).await;
            done.map_err(|error| StoreError::Outage(error.to_string()))?.map_err(|Failed(error)| error)
        })
    }

    fn staged(&self, id: &str) -> PathBuf {
        self.0.join(STAGING).join(id)
    }

    fn stage(&self, owner: &str) -> io::Result<(String, File)> {
        let id = format!("{owner}/{:032x}", fastrand::u128(..));
        make_folder(&self.staged(owner))?;
        File::create_new(self.staged(&id)).map(|file| (id, file))
    }

    fn publish(&self, staged: &Path, path: &Path, precondition: Precondition<'_>) -> Result<(), Failed> {
        make_folder(parent(path))?;
        match precondition {
            Precondition::None => fs::rename(staged, path)?,
            Precondition::Absent => fs::hard_link(staged, path)?,
            Precondition::Version(expected) => {
                let _lock = self.lock(path)?;
                if if_present(fs::read(path))?.is_none_or(|bytes| version(&[bytes.into()]) != expected) {
                    return Err(Failed(StoreError::Precondition));
                }
                fs::rename(staged, path)?;
            }
        }
        sync(parent(path))?;
        Ok(if_present(fs::remove_file(staged)).map(drop)?)
    }

    /// Does not wait, because the holder may be frozen.
    fn lock(&self, path: &Path) -> io::Result<File> {
        let key = path.strip_prefix(&self.0).unwrap_or(path).as_os_str().as_encoded_bytes();
        let lock = File::create(self.staged(&format!("{:08x}.lock", crc32fast::hash(key))))?;
        lock.try_lock()?;
        Ok(lock)
    }
}

impl Store for FolderStore {
    fn url(&self, key: &str) -> String {
        self.0.join(key).display().to_string()
    }

    fn longest_key(&self) -> usize {
        LONGEST_KEY
    }

    fn get<'a>(&'a self, key: &'a str) -> Attempt<'a, Option<(Bytes, String)>> {
        self.run(key, |_, path| {
            let bytes = if_present(fs::read(path))?.map(Bytes::from);
            Ok(bytes.map(|bytes| (bytes.clone(), version(&[bytes]))))
        })
    }

    fn head<'a>(&'a self, key: &'a str) -> Attempt<'a, Option<Fingerprint>> {
        self.run(key, |_, path| {
            let Some(file) = if_present(File::open(path))? else { return Ok(None) };
            // Its writer may have died before it made the name durable.
            sync(parent(path))?;
            let (mut file, mut hasher, mut size) = (BufReader::new(file), crc32fast::Hasher::new(), 0);
            while let chunk @ [_, ..] = file.fill_buf()? {
                let length = chunk.len();
                hasher.update(chunk);
                file.consume(length);
                size += length as u64;
            }
            Ok(Some(Fingerprint { size, checksum: Some(hasher.finalize()) }))
        })
    }

    fn put<'a>(
        &'a self,
        key: &'a str,
        body: &'a [Bytes],
        description: Description,
        precondition: Precondition<'a>,
    ) -> Attempt<'a, String> {
        let (body, create_only) = (body.to_vec(), precondition == Precondition::Absent);
        let expected = if let Precondition::Version(it) = precondition { Some(it.to_owned()) } else { None };
        self.run(key, move |store, path| {
            let otherwise = if create_only { Precondition::Absent } else { Precondition::None };
            let precondition = expected.as_deref().map_or(otherwise, Precondition::Version);
            let (id, file) = store.stage("whole")?;
            let staged = store.staged(&id);
            let written = write(file, 0, &body).map_err(Failed::from);
            let published = written.and_then(|()| store.publish(&staged, path, precondition));
            published.inspect_err(|_| drop(fs::remove_file(&staged)))?;
            // Data is never replaced on condition, so it is not worth hashing.
            Ok(if description.is_data { String::new() } else { version(&body) })
        })
    }

    fn delete<'a>(&'a self, key: &'a str) -> Attempt<'a, ()> {
        self.run(key, |_, path| Ok(if_present(fs::remove_file(path)).map(drop)?))
    }

    fn list<'a>(&'a self, folder: &'a str) -> Attempt<'a, Vec<String>> {
        self.run(folder, |store, path| {
            let files = files_under(path, &store.0)?;
            Ok(files.into_iter().filter(|key| !key.starts_with(STAGING)).collect())
        })
    }

    fn create_upload<'a>(&'a self, key: &'a str, owner: &'a str, _: Description) -> Attempt<'a, Upload> {
        let (name, owner) = (key.to_owned(), owner.to_owned());
        self.run(key, move |store, path| {
            // A name that the file system refuses has to show now, while the file can take another.
            make_folder(parent(path))?;
            let (id, _) = store.stage(&owner)?;
            sync(&store.staged(&owner))?;
            Ok(Upload { key: name, id })
        })
    }

    fn upload_part<'a>(
        &'a self,
        upload: &'a Upload,
        _: u32,
        start: u64,
        body: &'a [Bytes],
    ) -> Attempt<'a, String> {
        let (staged, body) = (self.staged(&upload.id), body.to_vec());
        self.run(&upload.key, move |_, _| {
            let file = if_present(File::options().write(true).open(staged))?;
            write(file.ok_or(Failed(StoreError::NoUpload))?, start, &body)?;
            Ok(String::new())
        })
    }

    fn complete<'a>(&'a self, upload: &'a Upload, _: &'a [String], create_only: bool) -> Attempt<'a, ()> {
        let staged = self.staged(&upload.id);
        let precondition = if create_only { Precondition::Absent } else { Precondition::None };
        self.run(&upload.key, move |store, path| match staged.try_exists()? {
            true => store.publish(&staged, path, precondition),
            false => Err(Failed(StoreError::NoUpload)),
        })
    }

    fn abort<'a>(&'a self, upload: &'a Upload) -> Attempt<'a, ()> {
        let staged = self.staged(&upload.id);
        self.run("", move |_, _| Ok(if_present(fs::remove_file(staged)).map(drop)?))
    }

    fn leftovers<'a>(&'a self, owner: &'a str) -> Attempt<'a, Vec<Upload>> {
        let folder = self.staged(owner);
        self.run(STAGING, move |_, staging| {
            Ok(files_under(&folder, staging)?
                .into_iter()
                .map(|id| Upload { key: String::new(), id })
                .collect())
        })
    }
}

/// Lets `?` say what an I/O error means.
struct Failed(StoreError);

impl From<io::Error> for Failed {
    fn from(error: io::Error) -> Self {
        use ErrorKind::*;
        let described = error.to_string();
        Self(match error.kind() {
            AlreadyExists => StoreError::Precondition,
            InvalidFilename | InvalidInput | NotADirectory | IsADirectory => StoreError::BadName(described),
            PermissionDenied | ReadOnlyFilesystem | StorageFull | QuotaExceeded => {
                StoreError::Refused(described)
            }
            Unsupported => StoreError::Unsupported(described),
            _ => StoreError::Outage(described),
        })
    }
}

fn if_present<T>(outcome: io::Result<T>) -> io::Result<Option<T>> {
    match outcome {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        outcome => outcome.map(Some),
    }
}

/// Only compared within one process, so the hash need not be stable.
fn version(body: &[Bytes]) -> String {
    let mut hasher = DefaultHasher::new();
    hasher.write(&body.concat());
    format!("{:016x}", hasher.finish())
}

fn write(mut file: File, start: u64, body: &[Bytes]) -> io::Result<()> {
    file.seek(SeekFrom::Start(start))?;
    body.iter().try_for_each(|chunk| file.write_all(chunk))?;
    file.sync_data()
}

fn parent(path: &Path) -> &Path {
    path.parent().unwrap_or(path)
}

fn sync(folder: &Path) -> io::Result<()> {
    File::open(folder)?.sync_all()
}

/// Makes each missing level, durably.
fn make_folder(path: &Path) -> io::Result<()> {
    if path.is_dir() {
        return Ok(());
    }
    make_folder(path.parent().ok_or(ErrorKind::NotFound)?)?;
    match fs::create_dir(path) {
        Err(error) if error.kind() != ErrorKind::AlreadyExists => Err(error),
        _ if !path.is_dir() => Err(ErrorKind::NotADirectory.into()),
        _ => sync(parent(path)),
    }
}

/// Their paths from `base` on, in order.
fn files_under(folder: &Path, base: &Path) -> io::Result<Vec<String>> {
    let mut keys = Vec::new();
    for entry in WalkDir::new(folder) {
        let file = if_present(entry.map_err(io::Error::from))?.filter(|entry| entry.file_type().is_file());
        keys.extend(file.and_then(|file| Some(file.path().strip_prefix(base).ok()?.to_str()?.to_owned())));
    }
    keys.sort();
    Ok(keys)
}

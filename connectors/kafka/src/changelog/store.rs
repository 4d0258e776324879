//! The rows of many partitions, as tables of one embedded store in a file that has no name.

use std::fs::File;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use redb::{Database, TableDefinition, WriteTransaction};
use sluicebox_record::{BatchBuilder, MIB};

use crate::ConsumeError;
use crate::fleet::scratch_database;

/// What a transaction remembers of the pages that one change has moved, at most.
const BYTES_PER_CHANGE: usize = 64;
/// The copies of a piece that the stages after it may hold.
const COPIES: usize = 4;

pub(super) type Table<'a> = redb::Table<'a, &'static [u8], &'static [u8]>;

/// Where changelogs keep their rows.
#[derive(Clone, Debug)]
pub struct RowSpace {
    /// The folder for their file.
    pub folder: PathBuf,
    /// The bytes of memory for all partitions together.
    pub memory: usize,
    /// A file that outgrows this many bytes is warned of, and again each time that it has doubled.
    pub expected_size: u64,
}

impl RowSpace {
    fn cache(&self) -> usize {
        self.memory / 8 * 5
    }

    fn changes_per_commit(&self) -> usize {
        self.memory / 8 / BYTES_PER_CHANGE
    }

    fn for_pieces(&self) -> usize {
        self.memory / 8
    }
}

/// Gives each partition its [`Rows`].
pub(super) struct Stores {
    space: RowSpace,
    /// The file goes with its last partition.
    current: Mutex<Weak<Store>>,
}

struct Store {
    space: RowSpace,
    /// A failure closes it for all partitions, and is kept to tell them.
    open: Mutex<Result<Open, String>>,
    tables: AtomicU64,
    /// Tables that the next writer deletes, as a drop can neither wait nor fail.
    abandoned: Mutex<Vec<String>>,
}

/// One transaction serves many batches, since it copies each page only at its first change.
struct Open {
    writing: WriteTransaction,
    changes: usize,
    database: Database,
    file: File,
    warn_above: u64,
}

/// One partition's rows, for one run.
pub(super) struct Rows {
    store: Arc<Store>,
    table: String,
}

impl Stores {
    pub(super) fn new(space: RowSpace) -> Self {
        Self { space, current: Mutex::default() }
    }

    pub(super) fn rows(&self) -> Rows {
        let mut current = self.current.lock();
        let store = current.upgrade().filter(|store| store.open.lock().is_ok()).unwrap_or_else(|| {
            let open = Mutex::new(Open::new(&self.space).map_err(|error| error.to_string()));
            Arc::new(Store { space: self.space.clone(), open, tables: 0.into(), abandoned: Mutex::default() })
        });
        *current = Arc::downgrade(&store);
        Rows { table: store.tables.fetch_add(1, Relaxed).to_string(), store }
    }
}

impl Rows {
    /// The bytes of changes to emit at once. Every partition may be left holding a piece.
    pub(super) fn piece_size(&self) -> usize {
        (self.store.space.for_pieces() / COPIES / Arc::strong_count(&self.store))
            .clamp(1, BatchBuilder::BYTES)
    }

    /// Lends the table to `work`, which also says how many rows it has changed.
    pub(super) fn change<T>(
        &self,
        work: impl FnOnce(&mut Table<'_>) -> Result<(T, usize), redb::Error>,
    ) -> Result<T, ConsumeError> {
        let Store { space, open, abandoned, .. } = &*self.store;
        let attempt = |mut open: Open| {
            let abandoned = std::mem::take(&mut *abandoned.lock());
            for table in &abandoned {
                open.writing.delete_table(definition(table))?;
            }
            let (outcome, changes) = work(&mut open.writing.open_table(definition(&self.table))?)?;
            open.changes += changes;
            if open.changes >= space.changes_per_commit() || !abandoned.is_empty() {
                open = open.commit()?;
            }
            open.watch_size(space)?;
            Ok::<_, redb::Error>((open, outcome))
        };
        let mut state = open.lock();
        let taken = std::mem::replace(&mut *state, Err("another partition has failed".into()));
        match taken.and_then(|open| attempt(open).map_err(|error| error.to_string())) {
            Ok((open, outcome)) => {
                *state = Ok(open);
                Ok(outcome)
            }
            Err(reason) => {
                *state = Err(reason.clone());
                Err(ConsumeError::Scratch { folder: space.folder.clone(), reason })
            }
        }
    }
}

impl Drop for Rows {
    fn drop(&mut self) {
        self.store.abandoned.lock().push(std::mem::take(&mut self.table));
    }
}

impl Open {
    fn new(space: &RowSpace) -> Result<Self, redb::Error> {
        let file = sluicebox_record::scratch_file(&space.folder)?;
        let database = scratch_database(file.try_clone()?, space.cache())?;
        let writing = database.begin_write()?;
        Ok(Self { writing, changes: 0, database, file, warn_above: space.expected_size })
    }

    fn commit(self) -> Result<Self, redb::Error> {
        self.writing.commit()?;
        Ok(Self { writing: self.database.begin_write()?, changes: 0, ..self })
    }

    /// The file has holes, so its length says little.
    fn watch_size(&mut self, space: &RowSpace) -> io::Result<()> {
        let size = self.file.metadata()?.blocks() * 512;
        if size > self.warn_above {
            self.warn_above = 2 * size;
            tracing::warn!(
                "a changelog's rows take {} MiB in {}, which is more than `scratch_size`; make sure of room \
                 there and raise it, or start more workers",
                size.div_ceil(MIB as u64),
                space.folder.display(),
            );
        }
        Ok(())
    }
}

fn definition(table: &str) -> TableDefinition<'_, &'static [u8], &'static [u8]> {
    TableDefinition::new(table)
}

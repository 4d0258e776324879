//! The local copy of one partition of the ledger: an ordered map in a file that has no name.

use std::collections::BTreeMap;
use std::fs::File;
use std::ops::Bound;
use std::os::unix::fs::FileExt;
use std::path::Path;

use parking_lot::RwLock;
use redb::{
    BackendError, Database, ReadOnlyTable, ReadableDatabase, ReadableTable, StorageBackend, TableDefinition,
};

const TABLE: TableDefinition<&[u8], &[u8]> = TableDefinition::new("ledger");
/// Enough for the tree's upper levels. The system's file cache holds the rest.
const MEMORY: usize = 128 << 10;
/// A commit of the store costs as much as a hundred rows, so this many bytes of them wait for one.
const UNWRITTEN: usize = 32 << 10;

/// What to put under each key, or that it is to be removed.
pub(super) type Changes = BTreeMap<Vec<u8>, Option<Vec<u8>>>;
pub(super) type Row = (Vec<u8>, Vec<u8>);

pub(super) struct Cache {
    layers: RwLock<Layers>,
    store: Database,
}

struct Layers {
    written: ReadOnlyTable<&'static [u8], &'static [u8]>,
    unwritten: Changes,
    bytes: usize,
}

impl Cache {
    pub(super) fn new(folder: &Path) -> Result<Self, redb::Error> {
        let store = scratch_database(sluicebox_record::scratch_file(folder)?, MEMORY)?;
        let layers = Layers { written: write(&store, &Changes::new())?, unwritten: Changes::new(), bytes: 0 };
        Ok(Self { layers: layers.into(), store })
    }

    pub(super) fn apply(&self, changes: Changes) -> Result<(), redb::Error> {
        let layers = &mut *self.layers.write();
        let size =
            |(key, value): (&Vec<u8>, &Option<Vec<u8>>)| key.len() + value.as_ref().map_or(0, Vec::len);
        layers.bytes += changes.iter().map(size).sum::<usize>();
        layers.unwritten.append(&mut { changes });
        if layers.bytes >= UNWRITTEN {
            layers.written = write(&self.store, &layers.unwritten)?;
            (layers.unwritten, layers.bytes) = Default::default();
        }
        Ok(())
    }

    /// The value of `key`, with `newer` changes laid over the cache, oldest first.
    pub(super) fn get(&self, key: &[u8], newer: &[&Changes]) -> Result<Option<Vec<u8>>, redb::Error> {
        let Layers { written, unwritten, .. } = &*self.layers.read();
        if let Some(value) = newer.iter().rev().chain([&unwritten]).find_map(|changes| changes.get(key)) {
            return Ok(value.clone());
        }
        Ok(written.get(key)?.map(|value| value.value().to_vec()))
    }

    /// The next rows whose keys start with `prefix`, about `most` of them, and none only at the end.
    pub(super) fn scan(
        &self,
        prefix: &[u8],
        after: Option<&[u8]>,
        most: usize,
        newer: &[&Changes],
    ) -> Result<Vec<Row>, redb::Error> {
        let Layers { written, unwritten, .. } = &*self.layers.read();
        let mut after = after.map(<[u8]>::to_vec);
        loop {
            let (start, mut rows) =
                (after.as_deref().map_or(Bound::Included(prefix), Bound::Excluded), Changes::new());
            for row in written.range((start, Bound::Unbounded))?.take(most) {
                let (key, value) = row?;
                if !key.value().starts_with(prefix) {
                    break;
                }
                rows.insert(key.value().to_vec(), Some(value.value().to_vec()));
            }
            let cut = rows.last_key_value().filter(|_| rows.len() == most).map(|(key, _)| key.clone());
            let range = (start, cut.as_deref().map_or(Bound::Unbounded, Bound::Included));
            for changes in [&unwritten].into_iter().chain(newer) {
                let changed = changes.range::<[u8], _>(range).take_while(|(key, _)| key.starts_with(prefix));
                rows.extend(changed.map(|(key, value)| (key.clone(), value.clone())));
            }
            let rows: Vec<_> = rows.into_iter().filter_map(|(key, value)| Some((key, value?))).collect();
            if !rows.is_empty() || cut.is_none() {
                return Ok(rows);
            }
            after = cut;
        }
    }
}

/// Gives the table as `changes` leave it.
fn write(
    store: &Database,
    changes: &Changes,
) -> Result<ReadOnlyTable<&'static [u8], &'static [u8]>, redb::Error> {
    let writing = store.begin_write()?;
    let mut table = writing.open_table(TABLE)?;
    for (key, value) in changes {
        match value {
            Some(value) => table.insert(&key[..], &value[..])?,
            None => table.remove(&key[..])?,
        };
    }
    drop(table);
    writing.commit()?;
    Ok(store.begin_read()?.open_table(TABLE)?)
}

/// An empty store that lasts as long as it is open.
pub(crate) fn scratch_database(file: File, memory: usize) -> Result<Database, redb::Error> {
    Ok(Database::builder().set_cache_size(memory).create_with_backend(Unsynced(file))?)
}

/// The file dies with the process, so waiting for the disk would gain nothing.
#[derive(Debug)]
struct Unsynced(File);

impl StorageBackend for Unsynced {
    fn len(&self) -> Result<u64, BackendError> {
        Ok(self.0.metadata()?.len())
    }

    fn read(&self, offset: u64, out: &mut [u8]) -> Result<(), BackendError> {
        Ok(self.0.read_exact_at(out, offset)?)
    }

    fn set_len(&self, len: u64) -> Result<(), BackendError> {
        Ok(self.0.set_len(len)?)
    }

    fn sync_data(&self) -> Result<(), BackendError> {
        Ok(())
    }

    fn write(&self, offset: u64, data: &[u8]) -> Result<(), BackendError> {
        Ok(self.0.write_all_at(data, offset)?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_scan_in_pages_agrees_with_a_map() {
        for seed in 0..20 {
            let mut random = fastrand::Rng::with_seed(seed);
            let layers: [Changes; 4] = std::array::from_fn(|layer| {
                // The first is large enough to be written, and the second is not.
                let value = vec![layer as u8; if layer == 0 { UNWRITTEN / 8 } else { 1 }];
                let change =
                    |_| (vec![random.u8(0..3), random.u8(0..30)], random.bool().then(|| value.clone()));
                (0..80).map(change).collect()
            });
            let cache = Cache::new(&std::env::temp_dir()).unwrap();
            layers[..2].iter().for_each(|layer| cache.apply(layer.clone()).unwrap());
            let (newer, mut found) = ([&layers[2], &layers[3]], Vec::<Row>::new());
            while let page = cache.scan(&[1], found.last().map(|row| &row.0[..]), 2, &newer).unwrap()
                && !page.is_empty()
            {
                found.extend(page);
            }
            let mut model = Changes::new();
            layers.iter().for_each(|layer| model.extend(layer.clone()));
            model.iter().for_each(|(key, value)| assert_eq!(&cache.get(key, &newer).unwrap(), value));
            let wanted = model.into_iter().filter(|(key, _)| key[0] == 1);
            assert_eq!(
                found,
                Vec::from_iter(wanted.filter_map(|(key, value)| Some((key, value?)))),
                "seed {seed}"
            );
        }
    }
}

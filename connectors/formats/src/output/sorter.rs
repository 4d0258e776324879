//! Collecting the rows of one batch, file by file.

use jiff::Timestamp;
use sluicebox_record::{RecordBatch, Rejection};

use super::folders::Folders;
use super::{FileKind, Group, RowEnd, Rows};
use crate::fields::Fault;
use crate::fields::lookup::Record;
use crate::fields::projection::Projection;

/// Knows each record's folder, and takes its row.
pub(crate) struct Sorter {
    places: Vec<Place>,
    folders: Vec<Folder>,
    rows: Rows,
}

struct Place {
    /// The error is gone once it has been reported.
    folder: Result<usize, Option<Box<Rejection>>>,
    is_json: bool,
}

#[derive(Default)]
struct Folder {
    path: String,
    /// About what its rows will take, so that they are seldom moved.
    bytes: usize,
    records: usize,
    groups: Vec<usize>,
}

impl Sorter {
    /// With `checks_json`, a value that is looked into for its folder is read to its end.
    pub(super) fn new(folders: &Folders, batch: &RecordBatch, now: Timestamp, checks_json: bool) -> Self {
        let mut finder = folders.finder(now);
        let (mut places, mut folders) = (Vec::with_capacity(batch.len()), Vec::<Folder>::new());
        for record in Record::all(batch, None) {
            let is_json = finder.read(record, checks_json);
            let folder = finder.folder(record).map_err(|fault| Some(Box::new(reject(record, fault))));
            if let Ok(index) = folder {
                folders.resize_with(finder.paths.len(), Folder::default);
                folders[index].bytes += record.bytes.len() + 1;
                folders[index].records += 1;
            }
            places.push(Place { folder, is_json });
        }
        folders.iter_mut().zip(finder.paths).for_each(|(folder, path)| folder.path = path);
        Self { places, folders, rows: Rows::default() }
    }

    /// The batch without the fields that `projection` removes. Every record keeps its index.
    pub(super) fn project(&mut self, batch: &RecordBatch, projection: &Projection) -> RecordBatch {
        let mut records = Record::all(batch, None).zip(&mut self.places);
        batch.rewrite(|_, output| {
            let Some((record, place)) = records.next() else { return false };
            let rejection = match &mut place.folder {
                Ok(_) => projection.apply(record, output).err().map(|fault| reject(record, fault)),
                Err(rejection) => rejection.take().map(|rejection| *rejection),
            };
            place.is_json = !record.bytes.is_empty();
            if let Some(rejection) = rejection {
                place.folder = Err(Some(Box::new(projection.redact(rejection))));
            }
            true
        })
    }

    /// Whether the record at `index` is known to have JSON's syntax. It may not be UTF-8.
    #[inline]
    pub(crate) fn is_json(&self, index: usize) -> bool {
        self.places[index].is_json
    }

    /// Adds the row that `write` appends for `record` to its folder's group of `kind`. A record
    /// that has no folder, or for which `write` fails, is rejected.
    #[inline]
    pub(crate) fn push(
        &mut self,
        record: Record<'_>,
        kind: &FileKind,
        write: impl FnOnce(&mut Vec<u8>) -> Result<(), Fault>,
    ) {
        let Some(folder) = self.folder(record) else { return };
        let group = self.group(folder, kind);
        let start = group.rows.len();
        match write(&mut group.rows) {
            Ok(()) => {
                let offset = record.batch.position(record.index).offset;
                group.ends.push(RowEnd { offset, end: group.rows.len() });
            }
            Err(fault) => {
                group.rows.truncate(start);
                self.rows.rejections.push(reject(record, fault));
            }
        }
    }

    /// Rejects a record that has no row.
    pub(crate) fn reject(&mut self, record: Record<'_>, fault: Fault) {
        if self.folder(record).is_some() {
            self.rows.rejections.push(reject(record, fault));
        }
    }

    pub(super) fn skip_tombstone(&mut self) {
        self.rows.tombstones += 1;
    }

    pub(super) fn finish(mut self) -> Rows {
        self.rows.groups.retain(|group| !group.ends.is_empty());
        self.rows
    }

    /// Reports why, if the record has none.
    #[inline]
    fn folder(&mut self, record: Record<'_>) -> Option<usize> {
        match &mut self.places[record.index].folder {
            Ok(folder) => Some(*folder),
            Err(rejection) => {
                self.rows.rejections.extend(rejection.take().map(|rejection| *rejection));
                None
            }
        }
    }

    #[inline]
    fn group(&mut self, folder: usize, kind: &FileKind) -> &mut Group {
        let (folder, groups) = (&mut self.folders[folder], &mut self.rows.groups);
        let known = folder.groups.iter().copied().find(|&group| groups[group].kind == *kind);
        let index = known.unwrap_or_else(|| {
            folder.groups.push(groups.len());
            groups.push(Group {
                folder: folder.path.clone(),
                kind: kind.clone(),
                rows: Vec::with_capacity(std::mem::take(&mut folder.bytes)),
                ends: Vec::with_capacity(std::mem::take(&mut folder.records)),
            });
            groups.len() - 1
        });
        &mut groups[index]
    }
}

#[cold]
fn reject(record: Record<'_>, Fault { cause, message }: Fault) -> Rejection {
    record.batch.reject(record.index, cause, message)
}

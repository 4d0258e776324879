//! From records to files: which file each belongs in, and that file's bytes.
//!
//! [`Output::rows`] sorts a batch into groups of rows, and finds every record that cannot be written.
//! Whoever keeps the files collects each one's rows, and hands them to its [`FileEncoder`] block by block.

mod avro;
mod codec;
mod csv;
mod encoder;
mod enveloped;
mod folders;
mod kind;
mod parquet;
mod settings;
mod sorter;
mod stream;
mod table;
mod template;
mod term;
mod time_headers;
mod value;

use std::sync::Arc;

pub use encoder::FileEncoder;
use enveloped::Envelopes;
use folders::Folders;
use jiff::Timestamp;
pub use kind::FileKind;
pub(crate) use kind::Kinds;
pub use settings::{OutputCodec, OutputFormat, OutputSettings};
use sluicebox_record::{RecordBatch, Rejection};
pub(crate) use sorter::Sorter;
pub use template::{FileFacts, KeyTemplate, RESERVED_FOLDERS};
pub use term::{Clock, PartitionTerm};
use time_headers::TimeHeaders;
pub use time_headers::{TimeFormat, TimeHeader};
use value::Values;

use crate::InvalidSetting;
use crate::fields::projection::Projection;

/// Settings that have been checked. Clones share what has been learnt about schemas.
///
/// ```
/// use sluicebox_formats::{Output, OutputSettings};
/// let partition_by = vec!["value.city".parse()?];
/// let output = Output::new(OutputSettings { partition_by, ..Default::default() })?;
/// let batch = sluicebox_record::RecordBatch::single(r#"{"city":"Oslo"}"#.into());
/// let group = output.rows(&batch, jiff::Timestamp::now()).groups.remove(0);
/// let (mut encoder, mut file) = (group.kind.encoder(), Vec::new());
/// assert!(encoder.block(&group.rows, 1, &mut file));
/// encoder.finish(&mut file);
/// assert_eq!((&*group.folder, &*file), ("city=Oslo/", &b"{\"city\":\"Oslo\"}\n"[..]));
/// # Ok::<(), sluicebox_formats::InvalidSetting>(())
/// ```
#[derive(Clone, Debug)]
pub struct Output(Arc<Plan>);

#[derive(Debug)]
struct Plan {
    settings: OutputSettings,
    headers: Option<TimeHeaders>,
    folders: Folders,
    projection: Option<Projection>,
    kinds: Kinds,
    envelopes: Option<Envelopes>,
}

/// A batch, sorted by file.
#[derive(Debug, Default)]
pub struct Rows {
    /// One for each folder and kind.
    pub groups: Vec<Group>,
    /// The records that cannot be written.
    pub rejections: Vec<Rejection>,
    /// The tombstones that a format without an envelope has no place for.
    pub tombstones: u64,
}

/// Rows for one file, in the batch's order.
#[derive(Debug)]
pub struct Group {
    /// Empty, or escaped names that each end in `/`.
    pub folder: String,
    /// Rows of different kinds cannot share a file.
    pub kind: FileKind,
    /// In a form that only a [`FileEncoder`] reads. Rows of one kind may be cut apart at their
    /// `ends`, and joined end to end.
    pub rows: Vec<u8>,
    /// One for each row.
    pub ends: Vec<RowEnd>,
}

/// What lets a file be cut after any row, at an exact count or size.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RowEnd {
    /// The record's offset in its partition.
    pub offset: u64,
    /// Where the row ends in its group's `rows`.
    pub end: usize,
}

impl Output {
    /// Checks that the settings go together.
    pub fn new(settings: OutputSettings) -> Result<Self, InvalidSetting> {
        settings.check()?;
        let kinds = Kinds::new(&settings)?;
        Ok(Self(Arc::new(Plan {
            headers: TimeHeaders::new(&settings)?,
            folders: Folders::new(&settings)?,
            projection: Projection::new(&settings.select, &settings.drop)?,
            envelopes: settings.envelope.then(|| Envelopes::new(&settings, &kinds)),
            kinds,
            settings,
        })))
    }

    /// Whether records are sorted into folders.
    pub fn is_partitioned(&self) -> bool {
        !self.0.settings.partition_by.is_empty()
    }

    /// The template for the files' keys, if there is one.
    pub fn file_name(&self) -> Option<&KeyTemplate> {
        self.0.settings.file_name.as_ref()
    }

    /// The folder of the records that have these values, each under the name of its term. There is none
    /// if the names are other ones, or if a record may get another folder when it is read again.
    pub fn folder_of(&self, values: &[(String, String)]) -> Option<String> {
        self.0.folders.spell(values)
    }

    /// Whether another `time_zone` could put a record in another folder.
    pub fn folders_depend_on_zone(&self) -> bool {
        folders::depend_on_zone(&self.0.settings)
    }

    /// Takes out of a rejection's bytes what `select` and `drop` remove, or else all of them. Those
    /// from [`rows`](Self::rows) have lost it already.
    pub fn redact(&self, rejection: Rejection) -> Rejection {
        match &self.0.projection {
            Some(projection) => projection.redact(rejection),
            None => rejection,
        }
    }

    /// Sorts `batch`, which arrived at `now`.
    pub fn rows(&self, batch: &RecordBatch, now: Timestamp) -> Rows {
        let Some(headers) = &self.0.headers else { return self.sort(batch, now) };
        let (batch, rejections) = headers.add(batch, now);
        let mut rows = self.sort(&batch, now);
        rows.rejections.extend(rejections.into_iter().map(|rejection| self.redact(rejection)));
        rows
    }

    fn sort(&self, batch: &RecordBatch, now: Timestamp) -> Rows {
        let Plan { settings, folders, projection, kinds, envelopes, .. } = &*self.0;
        if let Some(envelopes) = envelopes {
            let mut sorter = Sorter::new(folders, batch, now, false);
            envelopes.write(batch, projection.as_ref(), kinds, &mut sorter);
            return sorter.finish();
        }
        let values = Values::new(settings, kinds, batch);
        let mut sorter = Sorter::new(folders, batch, now, values.checks_json());
        let projected = projection.as_ref().map(|projection| sorter.project(batch, projection));
        let batch = projected.as_ref().unwrap_or(batch);
        values.write(batch, &mut sorter);
        sorter.finish()
    }
}

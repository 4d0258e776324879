//! What the rows of one file have in common.

use std::collections::HashMap;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use foldhash::fast::RandomState;
use parking_lot::Mutex;
use sluicebox_record::MIB;

use super::codec::Packer;
use super::table::{Learner, Table};
use super::{FileEncoder, OutputCodec, OutputFormat, OutputSettings};
use crate::avro::{AvroSchema, InvalidSchema};
use crate::{Field, InvalidSetting};

/// Kinds are equal by their schemas, so forgetting them costs only time.
const MOST_SCHEMAS: usize = 256;

/// A format, and what else its rows have in common, such as a schema.
#[derive(Clone, Debug)]
pub struct FileKind(pub(super) Arc<Kind>);

#[derive(Debug)]
pub(super) struct Kind {
    pub(super) format: OutputFormat,
    pub(super) packer: Packer,
    pub(super) rows: RowForm,
    extension: String,
}

#[derive(Debug)]
pub(super) enum RowForm {
    /// The file's very bytes, before compression.
    Final,
    /// Avro datums, end to end.
    Datums(Arc<Table>),
    /// Lines of JSON, which get their schema only when a file is begun.
    Json(Learner),
}

impl FileKind {
    fn of_lines(settings: &OutputSettings) -> Result<Self, InvalidSetting> {
        let (format, packer) = (settings.format, Packer::new(settings)?);
        let extension = match format {
            OutputFormat::Json => ".json",
            OutputFormat::Avro => ".avro",
            OutputFormat::Parquet => ".parquet",
            OutputFormat::Csv { .. } => ".csv",
            OutputFormat::Text => ".txt",
            OutputFormat::Bytes => ".bin",
        };
        let usual = || format!("{extension}{}", packer.wrapping().map_or("", |(extension, _)| extension));
        let extension = settings.extension.clone().unwrap_or_else(usual);
        Ok(Self(Arc::new(Kind { format, packer, rows: RowForm::Final, extension })))
    }

    /// The end of the file's name, such as `.json.zst`.
    pub fn extension(&self) -> &str {
        &self.0.extension
    }

    /// The file's media type.
    pub fn content_type(&self) -> &'static str {
        let plain = match self.0.format {
            OutputFormat::Json => "application/x-ndjson",
            OutputFormat::Avro => "application/avro",
            OutputFormat::Parquet => "application/vnd.apache.parquet",
            OutputFormat::Csv { .. } => "text/csv",
            OutputFormat::Text => "text/plain",
            OutputFormat::Bytes => "application/octet-stream",
        };
        self.0.packer.wrapping().map_or(plain, |(_, media_type)| media_type)
    }

    /// How many bytes of rows make a block that compresses and reads well. Smaller ones work too.
    pub fn block_size(&self) -> usize {
        match (self.0.format, &self.0.rows, self.0.packer.codec) {
            (OutputFormat::Parquet, ..) => 48 * MIB,
            // Short rows that lack most columns grow many times over.
            (_, RowForm::Json(_), OutputCodec::None) => MIB / 8,
            _ => MIB,
        }
    }

    /// The memory that encoding a block of this many bytes takes, beyond those and what they become.
    pub fn working_memory(&self, block: usize) -> usize {
        let own = match (self.0.format, &self.0.rows) {
            (OutputFormat::Parquet, _) => super::parquet::working_memory(block),
            (_, RowForm::Json(_)) => 2 * block,
            _ => block,
        };
        own + self.0.packer.memory(block)
    }

    /// Whether each row is a file. Whoever keeps the files cuts the groups.
    pub fn is_single(&self) -> bool {
        self.0.format == OutputFormat::Bytes
    }

    /// Starts a file.
    pub fn encoder(&self) -> FileEncoder {
        FileEncoder::new(self.0.clone())
    }

    /// The schema of its rows, if they are datums.
    pub(crate) fn schema(&self) -> Option<&AvroSchema> {
        match &self.0.rows {
            RowForm::Datums(table) => Some(&table.schema),
            _ => None,
        }
    }
}

impl PartialEq for FileKind {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        let by_schema = || match (self.schema(), other.schema()) {
            (Some(ours), Some(theirs)) => {
                (self.0.format, self.0.packer, ours.text()) == (other.0.format, other.0.packer, theirs.text())
            }
            _ => false,
        };
        Arc::ptr_eq(&self.0, &other.0) || by_schema()
    }
}

impl Eq for FileKind {}

impl Hash for FileKind {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (self.0.format, self.schema().map(|schema| schema.text().len())).hash(state);
    }
}

type BySchema = Mutex<HashMap<Arc<str>, Result<FileKind, InvalidSchema>, RandomState>>;

/// The kinds of one output.
#[derive(Debug)]
pub(crate) struct Kinds {
    lines: FileKind,
    select: Vec<Vec<String>>,
    drop: Vec<Vec<String>>,
    of_datums: BySchema,
    of_values: BySchema,
    by_topic: Mutex<HashMap<Option<Arc<str>>, FileKind>>,
}

impl Kinds {
    pub(super) fn new(settings: &OutputSettings) -> Result<Self, InvalidSetting> {
        let paths = |fields: &[Field]| fields.iter().filter_map(Field::value_path).map(Vec::from).collect();
        Ok(Self {
            lines: FileKind::of_lines(settings)?,
            select: paths(&settings.select),
            drop: paths(&settings.drop),
            of_datums: Mutex::default(),
            of_values: Mutex::default(),
            by_topic: Mutex::default(),
        })
    }

    /// For JSON lines, text and bytes, whose rows are the file's bytes.
    pub(crate) fn of_lines(&self) -> FileKind {
        self.lines.clone()
    }

    /// For Avro and Parquet rows that are valid datums of `schema`.
    pub(crate) fn of_datums(&self, schema: &str) -> Result<FileKind, InvalidSchema> {
        self.remembered(&self.of_datums, schema, || AvroSchema::parse(schema, &[]))
    }

    /// Like [`of_datums`](Self::of_datums), for what `select` and `drop` leave of `schema`.
    pub(crate) fn of_values(&self, schema: &Arc<str>) -> Result<FileKind, InvalidSchema> {
        self.remembered(&self.of_values, schema, || AvroSchema::of_file(schema, &self.select, &self.drop))
    }

    /// For Avro, Parquet and CSV rows that are lines of JSON, with no space at their start. Each topic
    /// has a schema of its own.
    pub(crate) fn of_json(&self, topic: Option<&Arc<str>>) -> FileKind {
        let new = || {
            let dropped = |name: &String| self.drop.iter().any(|path| path == std::slice::from_ref(name));
            let selected = self.select.iter().filter_map(|path| path.first()).filter(|name| !dropped(name));
            self.with(RowForm::Json(Learner::new(self.lines.0.format, selected.map(String::as_str))))
        };
        self.by_topic.lock().entry(topic.cloned()).or_insert_with(new).clone()
    }

    fn remembered(
        &self,
        known: &BySchema,
        text: &str,
        parse: impl FnOnce() -> Result<AvroSchema, InvalidSchema>,
    ) -> Result<FileKind, InvalidSchema> {
        let mut known = known.lock();
        if let Some(kind) = known.get(text) {
            return kind.clone();
        }
        if known.len() == MOST_SCHEMAS {
            known.clear();
        }
        let kind = parse().map(|schema| self.with(RowForm::Datums(Arc::new(Table::of_datums(schema)))));
        known.entry(text.into()).or_insert(kind).clone()
    }

    fn with(&self, rows: RowForm) -> FileKind {
        let Kind { format, packer, ref extension, .. } = *self.lines.0;
        FileKind(Arc::new(Kind { format, packer, rows, extension: extension.clone() }))
    }
}

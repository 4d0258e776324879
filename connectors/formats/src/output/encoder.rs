//! From blocks of rows to a file's bytes.

use std::sync::Arc;

use super::OutputFormat;
use super::avro::AvroFile;
use super::csv::{CsvFile, Dialect};
use super::kind::{Kind, RowForm};
use super::parquet::ParquetFile;
use super::stream::Stream;
use super::table::{Table, TooNarrow};

/// Writes one file. Between calls it holds little, so that thousands may be open.
#[derive(Debug)]
pub struct FileEncoder {
    kind: Arc<Kind>,
    /// Absent before the first block, which decides the schema.
    file: Option<File>,
}

#[derive(Debug)]
enum File {
    Plain(Stream),
    Csv(CsvFile),
    Avro(AvroFile),
    Parquet(ParquetFile),
}

impl FileEncoder {
    pub(super) fn new(kind: Arc<Kind>) -> Self {
        Self { kind, file: None }
    }

    /// Appends the file's next bytes, for `count` rows, to `output`. Returns false, having appended
    /// nothing, if the rows need a wider schema than the file has; a new file takes any.
    #[must_use]
    pub fn block(&mut self, rows: &[u8], count: u64, output: &mut Vec<u8>) -> bool {
        if let Some(file) = &mut self.file {
            return file.block(&self.kind, rows, count, output).is_ok();
        }
        let mut table = match &self.kind.rows {
            RowForm::Final => None,
            RowForm::Datums(table) => Some(table.clone()),
            RowForm::Json(learner) => Some(learner.latest()),
        };
        let mut file = File::new(&self.kind, table.clone());
        while let Err(TooNarrow) = file.block(&self.kind, rows, count, output) {
            if let RowForm::Json(learner) = &self.kind.rows {
                table = table.map(|narrow| learner.widen(&narrow, rows));
            }
            file = File::new(&self.kind, table.clone());
        }
        self.file = Some(file);
        true
    }

    /// About how many bytes [`finish`](Self::finish) would append now, such as a footer. They count
    /// towards the file's size.
    pub fn closing_size(&self) -> usize {
        match &self.file {
            Some(File::Parquet(file)) => file.footer_size(),
            _ => 0,
        }
    }

    /// Appends the file's last bytes.
    pub fn finish(mut self, output: &mut Vec<u8>) {
        if self.file.is_none() {
            _ = self.block(&[], 0, output);
        }
        match self.file {
            Some(File::Plain(stream)) => stream.finish(output),
            Some(File::Csv(file)) => file.finish(output),
            Some(File::Parquet(file)) => file.finish(output),
            Some(File::Avro(_)) | None => {}
        }
    }
}

impl File {
    fn new(kind: &Kind, table: Option<Arc<Table>>) -> Self {
        let Some(table) = table else { return Self::Plain(Stream::new(kind.packer)) };
        match kind.format {
            OutputFormat::Csv { header, excel, quote_all } => {
                Self::Csv(CsvFile::new(table, kind.packer, Dialect { header, excel, quote_all }))
            }
            OutputFormat::Parquet => Self::Parquet(ParquetFile::new(table, kind.packer)),
            _ => Self::Avro(AvroFile::new(table, kind.packer)),
        }
    }

    /// A failure leaves the file and `output` as they were.
    fn block(&mut self, kind: &Kind, rows: &[u8], count: u64, output: &mut Vec<u8>) -> Result<(), TooNarrow> {
        match (self, &kind.rows) {
            (Self::Plain(stream), _) => stream.write(rows, output),
            (Self::Csv(file), _) => file.json(rows, output)?,
            (Self::Avro(file), RowForm::Json(_)) => file.json(rows, output)?,
            (Self::Avro(file), _) => file.datums(rows, count, output),
            (Self::Parquet(file), RowForm::Json(_)) => file.json(rows, output)?,
            (Self::Parquet(file), _) => file.datums(rows, count, output),
        }
        Ok(())
    }
}

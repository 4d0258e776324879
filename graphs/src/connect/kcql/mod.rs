//! KCQL, in today's form and that of 2023.

mod lexer;
mod parser;

pub(super) use parser::parse;

use super::remark::Remark;
use super::text::Text;

/// In the order that Lenses demands.
const CLAUSES: [&str; 10] = [
    "BATCH",
    "PARTITIONBY",
    "NOPARTITION",
    "STOREAS",
    "LIMIT",
    "WITHPARTITIONER",
    "WITH_FLUSH_SIZE",
    "WITH_FLUSH_INTERVAL",
    "WITH_FLUSH_COUNT",
    "PROPERTIES",
];

/// Whether the `key` of a line of properties is rather the start of a statement or a clause.
pub(super) fn is_keyword(key: &str) -> bool {
    let word = key.split('(').next().unwrap_or(key);
    CLAUSES.iter().chain(&["INSERT", "SELECT", "FROM"]).any(|keyword| keyword.eq_ignore_ascii_case(word))
}

/// `INSERT INTO target SELECT * FROM source`, and its clauses.
pub(super) struct Statement {
    pub(super) target: Text,
    pub(super) source: Text,
    pub(super) partition_by: Vec<Term>,
    pub(super) properties: Vec<(Text, Text)>,
    clauses: Vec<Clause>,
}

struct Clause {
    keyword: Text,
    /// The keyword again, for a clause that has no single value.
    value: Text,
}

/// A term of `PARTITIONBY`.
pub(super) struct Term {
    pub(super) text: Text,
    /// What lies between its dots. There is at least one.
    pub(super) names: Vec<Text>,
}

/// What `STOREAS` names.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Format {
    Json,
    Avro,
    Parquet,
    Text,
    Csv { header: bool },
    Bytes,
}

impl Format {
    pub(super) fn has_envelope(self) -> bool {
        matches!(self, Self::Json | Self::Avro | Self::Parquet)
    }
}

impl Statement {
    /// Takes `STOREAS`, and gives what to blame for it too.
    pub(super) fn format(&mut self) -> Result<(Format, Text), Remark> {
        let Some(name) = self.take("STOREAS") else { return Ok((Format::Json, self.target.clone())) };
        let format = name.trimmed_of(|character| character == '`').choice(&[
            ("JSON", Format::Json),
            ("AVRO", Format::Avro),
            ("PARQUET", Format::Parquet),
            ("TEXT", Format::Text),
            ("CSV", Format::Csv { header: false }),
            ("CSV_WITHHEADERS", Format::Csv { header: true }),
            ("BYTES", Format::Bytes),
        ])?;
        Ok((format, name))
    }

    pub(super) fn has_flush_clause(&self) -> bool {
        self.clauses.iter().any(|clause| clause.keyword.raw().to_ascii_uppercase().starts_with("WITH_FLUSH"))
    }

    /// Removes a clause, and gives its value.
    pub(super) fn take(&mut self, keyword: &str) -> Option<Text> {
        debug_assert!(CLAUSES.contains(&keyword));
        let index = self.clauses.iter().position(|clause| clause.keyword.is(keyword))?;
        Some(self.clauses.remove(index).value)
    }

    /// The keywords of the clauses that nothing has taken.
    pub(super) fn unused(&self) -> impl Iterator<Item = &Text> {
        self.clauses.iter().map(|clause| &clause.keyword).filter(|keyword| !keyword.is("PROPERTIES"))
    }
}

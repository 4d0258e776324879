//! Creating the table, and adding the columns that records need.

use std::collections::HashMap;

use sluicebox_formats::{JsonPart, each_member};
use sluicebox_record::{Decoded, Label, parse_time};
use tokio_postgres::Client;

use crate::error::Result;
use crate::names::{Place, quoted, shortened};
use crate::rows::{KeyField, key_field, label};
use crate::table::Table;

/// Records whose fields' names are data must not use up the 1,600 that a table can ever have.
const MOST_COLUMNS: usize = 1000;
const SYSTEM_COLUMNS: [&str; 6] = ["tableoid", "xmin", "cmin", "xmax", "cmax", "ctid"];
/// Workers take turns, as `IF NOT EXISTS` alone fails when two of them race.
const TAKE_TURN: &str = "SET LOCAL lock_timeout = '3s'; SELECT pg_advisory_xact_lock(8317708082043511394)";

/// Runs `statements` as one message, so that a worker which freezes cannot be left holding their locks.
pub(crate) async fn define(client: &Client, statements: &str) -> Result<()> {
    Ok(client.batch_execute(&format!("{TAKE_TURN}; {statements}")).await?)
}

/// The widest type for a kind of value, so that later values fit too.
#[derive(Clone, Copy, PartialEq)]
enum Guess {
    Unknown,
    Boolean,
    Numeric,
    Time,
    Text,
    Json,
}

impl Guess {
    fn of(value: JsonPart<'_>) -> Self {
        match value.written()[0] {
            b'n' => Self::Unknown,
            b't' | b'f' => Self::Boolean,
            b'"' => Self::Text,
            b'{' | b'[' => Self::Json,
            _ => Self::Numeric,
        }
    }

    /// Numbers and times would be in the wrong order as text.
    fn to_compare(value: JsonPart<'_>) -> Self {
        let mut scratch = Vec::new();
        match value.text(&mut scratch) {
            [] => Self::Unknown,
            text if JsonPart::parse(text).is_some_and(|it| Self::of(it) == Self::Numeric) => Self::Numeric,
            text if text.iter().all(u8::is_ascii_digit) => Self::Numeric,
            text if str::from_utf8(text).ok().and_then(parse_time).is_some() => Self::Time,
            _ => Self::of(value),
        }
    }

    fn widen(&mut self, other: Self) {
        *self = match (*self, other) {
            (Self::Unknown, one) | (one, Self::Unknown) => one,
            (one, other) if one == other => one,
            (Self::Json, _) | (_, Self::Json) => Self::Json,
            _ => Self::Text,
        };
    }

    fn sql(self) -> &'static str {
        match self {
            Self::Boolean => "boolean",
            Self::Numeric => "numeric",
            Self::Time => "timestamptz",
            Self::Text | Self::Unknown => "text",
            Self::Json => "jsonb",
        }
    }
}

/// The table's columns, and then those that it lacks, with what the records show of their types.
struct Survey<'a> {
    table: &'a Table,
    columns: Vec<(String, Guess)>,
    added: HashMap<String, usize>,
    /// How many values of `newer_by` read as each type. In a tie, the later type wins.
    votes: [(Guess, usize); 3],
    has_records: bool,
}

impl Survey<'_> {
    fn record(&mut self, value: &[u8], key: Option<&[u8]>) {
        if each_member(value, |_, _| {}).is_err() {
            return;
        }
        self.has_records = true;
        let mut in_value = Vec::new();
        let _ = each_member(value, |name, value| {
            let Some(column) = self.table.find(name).or_else(|| self.add(name)) else { return };
            if self.table.version == Some(column) {
                let vote = Guess::to_compare(value);
                self.votes.iter_mut().for_each(|(guess, count)| *count += usize::from(*guess == vote));
            }
            self.columns[column].1.widen(Guess::of(value));
            in_value.extend((!value.is_null()).then_some(column));
        });
        for &column in self.table.key.iter().filter(|column| !in_value.contains(column)) {
            self.columns[column].1.widen(match key.and_then(|key| key_field(self.table, column, key)) {
                Some(KeyField::Member(value)) => Guess::of(value),
                Some(KeyField::Whole(_)) => Guess::Text,
                None => Guess::Unknown,
            });
        }
    }

    /// One odd value must not make the column of `newer_by` text, where 10 is older than 9.
    fn elect_version(&mut self) {
        let winner = self.votes.into_iter().filter(|(_, count)| *count > 0).max_by_key(|(_, count)| *count);
        if let Some((version, (guess, _))) = self.table.version.zip(winner) {
            self.columns[version].1 = guess;
        }
    }

    fn add(&mut self, field: &[u8]) -> Option<usize> {
        let name = shortened(str::from_utf8(field).ok()?);
        let lower_case = name.to_lowercase();
        let is_possible = !name.is_empty() && !name.contains('\0') && !SYSTEM_COLUMNS.contains(&name);
        if !self.added.contains_key(&lower_case) && is_possible && self.columns.len() < MOST_COLUMNS {
            self.added.insert(lower_case.clone(), self.columns.len());
            self.columns.push((name.into(), Guess::Unknown));
        }
        self.added.get(&lower_case).copied()
    }
}

/// The statement that gives `records` their columns, if any helps. While columns can still be added, a
/// field that has only been null gets none.
pub(crate) fn definition(
    records: &[Decoded],
    table: &Table,
    place: &Place,
    adds_columns: bool,
) -> Option<String> {
    let columns = table.columns.iter().map(|column| (column.name.clone(), Guess::Unknown)).collect();
    let votes = [Guess::Text, Guess::Time, Guess::Numeric].map(|guess| (guess, 0));
    let mut survey = Survey { table, columns, added: HashMap::new(), votes, has_records: false };
    for batch in records.iter().flatten() {
        (0..batch.len())
            .for_each(|index| survey.record(batch.record(index), label(batch, index).and_then(Label::key)));
    }
    survey.elect_version();
    let (known, new) = survey.columns.split_at(table.columns.len());
    let new = new.iter().filter(|(_, guess)| *guess != Guess::Unknown || !adds_columns);
    let define = |(name, guess): &(String, Guess)| format!("{} {}", quoted(name), guess.sql());
    if table.exists {
        let additions =
            Vec::from_iter(new.map(|column| format!("ADD COLUMN IF NOT EXISTS {}", define(column))));
        return (!additions.is_empty()).then(|| format!("ALTER TABLE {place} {}", additions.join(", ")));
    }
    if !survey.has_records || known.iter().any(|(_, guess)| *guess == Guess::Unknown) {
        return None;
    }
    let key = Vec::from_iter(table.key.iter().map(|&column| quoted(&table.columns[column].name)));
    let key = (!key.is_empty()).then(|| format!("PRIMARY KEY ({})", key.join(", ")));
    let parts = Vec::from_iter(known.iter().chain(new).map(define).chain(key));
    Some(format!("CREATE TABLE IF NOT EXISTS {place} ({})", parts.join(", ")))
}

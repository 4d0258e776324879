//! What the catalogue says about the table. It is read for each batch, so a change counts at once.

use std::collections::HashMap;

use tokio_postgres::types::Type;
use tokio_postgres::{Client, Row};

use crate::error::Result;
use crate::names::{Place, shortened};
use crate::value::{Item, Kind};
use crate::{PostgresError, Settings};

/// Text is cast to the type below any domain and without a length, because such a cast would cut it short.
/// Assigning it to the column then refuses what is too long.
const COLUMNS: &str = "
    WITH RECURSIVE typed (attnum, type) AS (
        SELECT attnum, atttypid FROM pg_attribute
        WHERE attrelid = to_regclass($1) AND attnum > 0 AND NOT attisdropped
        UNION ALL
        SELECT attnum, typbasetype FROM typed JOIN pg_type ON oid = type AND typtype = 'd')
    SELECT attname::text, format_type(base.oid, -1), format_type(atttypid, atttypmod),
        base.typcategory = 'A', CASE base.typcategory WHEN 'A' THEN base.typelem ELSE base.oid END,
        atthasdef OR attidentity <> '' OR own.typdefault IS NOT NULL, attgenerated <> '', attidentity = 'a',
        relhastriggers OR relhassubclass, relrowsecurity
    FROM typed JOIN pg_type base ON base.oid = type AND base.typtype <> 'd'
    JOIN pg_attribute a ON attrelid = to_regclass($1) AND a.attnum = typed.attnum
    JOIN pg_type own ON own.oid = atttypid
    JOIN pg_class ON pg_class.oid = attrelid
    ORDER BY a.attnum";

#[derive(Default)]
pub(crate) struct Column {
    pub(crate) name: String,
    /// What follows `::` to make a value for it of text.
    pub(crate) cast: String,
    /// Its type, with any length or precision.
    pub(crate) declared: String,
    pub(crate) kind: Kind,
    pub(crate) has_default: bool,
    pub(crate) is_generated: bool,
    /// Whether it is an identity that no update may set.
    pub(crate) is_fixed: bool,
}

pub(crate) struct Table {
    pub(crate) exists: bool,
    pub(crate) columns: Vec<Column>,
    /// Where the columns of `primary_key` and `newer_by` are.
    pub(crate) key: Vec<usize>,
    pub(crate) version: Option<usize>,
    /// Whether it may have triggers, foreign keys or partitions.
    pub(crate) has_ties: bool,
    pub(crate) has_row_security: bool,
    exact: HashMap<String, usize>,
    /// Nothing for a name that several columns share.
    lower_case: HashMap<String, Option<usize>>,
}

impl Column {
    fn read(row: &Row) -> Result<Self> {
        let (mut cast, is_array, item): (String, bool, u32) =
            (row.try_get(1)?, row.try_get(3)?, row.try_get(4)?);
        if item == Type::TIMESTAMP.oid() {
            // On its own, this type ignores an offset from UTC.
            cast = format!("timestamptz{}::{cast}", if is_array { "[]" } else { "" });
        }
        Ok(Self {
            name: row.try_get(0)?,
            cast,
            declared: row.try_get(2)?,
            kind: Kind { item: Item::of(item), is_array },
            has_default: row.try_get(5)?,
            is_generated: row.try_get(6)?,
            is_fixed: row.try_get(7)?,
        })
    }
}

impl Table {
    /// A table that is still to be created has only the columns that the settings name.
    pub(crate) async fn describe(client: &Client, place: &Place, settings: &Settings) -> Result<Self> {
        let rows = client.query_typed(COLUMNS, &[(&place.to_string(), Type::TEXT)]).await?;
        let exists = !rows.is_empty() || exists(client, place).await?;
        let rows = match exists {
            // It may have been created between the two questions.
            true if rows.is_empty() => {
                client.query_typed(COLUMNS, &[(&place.to_string(), Type::TEXT)]).await?
            }
            _ => rows,
        };
        let flag = |index: usize| rows.first().map_or(Ok(false), |row| row.try_get(index));
        let (has_ties, has_row_security) = (flag(8)?, flag(9)?);
        let mut columns = rows.iter().map(Column::read).collect::<Result<Vec<_>>>()?;
        if !exists {
            if !settings.create_table {
                let fix = "create it, correct `table`, or set `create_table = true`";
                return Err(PostgresError::setting(format!("table {place} does not exist"), fix));
            }
            let named = settings.primary_key.iter().chain(&settings.newer_by);
            columns.extend(named.map(|name| Column { name: shortened(name).into(), ..Column::default() }));
        }
        Self { has_ties, has_row_security, ..Self::new(exists, columns) }.with_roles(place, settings)
    }

    fn new(exists: bool, columns: Vec<Column>) -> Self {
        let (mut exact, mut lower_case) = (HashMap::new(), HashMap::new());
        for (index, Column { name, .. }) in columns.iter().enumerate() {
            exact.insert(name.clone(), index);
            lower_case.entry(name.to_lowercase()).and_modify(|it| *it = None).or_insert(Some(index));
        }
        Self {
            exists,
            columns,
            key: Vec::new(),
            version: None,
            has_ties: false,
            has_row_security: false,
            exact,
            lower_case,
        }
    }

    fn with_roles(self, place: &Place, settings: &Settings) -> Result<Self> {
        let find = |option: &str, name: &String| {
            let found = self.find(name.as_bytes()).filter(|&index| !self.columns[index].is_generated);
            let problem = || format!("table {place} has no column `{name}` that can be written");
            found.ok_or_else(|| PostgresError::setting(problem(), format!("add it, or correct `{option}`")))
        };
        let key = settings.primary_key.iter().map(|name| find("primary_key", name)).collect::<Result<_>>()?;
        let version = settings.newer_by.as_ref().map(|name| find("newer_by", name)).transpose()?;
        Ok(Self { key, version, ..self })
    }

    /// The privileges and policies that it takes to write a record.
    pub(crate) fn commands(&self) -> &'static [&'static str] {
        if self.key.is_empty() { &["INSERT"] } else { &["SELECT", "INSERT", "UPDATE"] }
    }

    /// The column of a field: the one of its name, or else the only one that differs in letter case.
    pub(crate) fn find(&self, field: &[u8]) -> Option<usize> {
        let name = shortened(str::from_utf8(field).ok()?);
        self.exact.get(name).copied().or_else(|| *self.lower_case.get(&name.to_lowercase())?)
    }
}

pub(crate) async fn exists(client: &Client, place: &Place) -> Result<bool> {
    let sql = "SELECT to_regclass($1) IS NOT NULL";
    Ok(client.query_typed_one(sql, &[(&place.to_string(), Type::TEXT)]).await?.try_get(0)?)
}

//! Writing a batch's rows inside a transaction, and finding those that the database refuses.

use std::collections::BTreeMap;

use sluicebox_record::{Cause, Rejection};
use tokio_postgres::Client;
use tokio_postgres::error::SqlState;
use tokio_postgres::types::{ToSql, Type};

use crate::error::{Result, is_of_policy, message};
use crate::names::Place;
use crate::rows::{DELETE, Rows};
use crate::statements::{Statements, TextArray};
use crate::table::Table;
use crate::{PostgresError, order, rules};

/// Bounds the nulls that rows with few fields need in a wide table.
const MOST_CELLS: usize = 1 << 18;
/// So few rows are tried one by one, and not in halves.
const FEW: usize = 4;

pub(crate) struct Apply<'a> {
    pub(crate) client: &'a Client,
    pub(crate) place: &'a Place,
    pub(crate) table: &'a Table,
    pub(crate) rows: &'a Rows<'a>,
    pub(crate) null_missing: bool,
    /// Whether every change has to reach the table, and in its place.
    pub(crate) in_order: bool,
}

#[derive(Default)]
pub(crate) struct Applied {
    /// Rows that `newer_by` has left out.
    pub(crate) stale: u64,
    pub(crate) refused: Vec<Rejection>,
}

impl Apply<'_> {
    /// Writes all rows at once. What fails is undone and split, in order, until the rows at fault stand alone.
    pub(crate) async fn all(&self) -> Result<Applied> {
        let (mut applied, mut left) = (Applied::default(), vec![Vec::from_iter(0..self.rows.rows.len())]);
        let (mut is_screened, mut has_policies) = (false, false);
        // Without a policy, a delete finds no row and reports nothing.
        if self.table.has_row_security && self.rows.rows.iter().any(|row| row.shape == DELETE) {
            self.require_policies(&["SELECT", "DELETE"]).await?;
        }
        self.client.batch_execute("SAVEPOINT part").await?;
        while let Some(part) = left.pop() {
            let error = match self.part(&part).await {
                Ok(stale) => {
                    applied.stale += stale;
                    if !left.is_empty() {
                        self.client.batch_execute("RELEASE part; SAVEPOINT part").await?;
                    }
                    continue;
                }
                Err(error) => error,
            };
            let Some(refusal) = error.refusal() else { return Err(error) };
            self.client.batch_execute("ROLLBACK TO part").await?;
            if is_of_policy(refusal) && !std::mem::replace(&mut has_policies, true) {
                self.require_policies(self.table.commands()).await?;
            }
            match part[..] {
                [index] => applied.refused.push(self.refuse(index, message(refusal))),
                _ if part.len() <= FEW => left.extend(part.iter().rev().map(|&index| vec![index])),
                _ if !std::mem::replace(&mut is_screened, true) => {
                    let unreadable = self.unreadable(&part).await?;
                    let rest =
                        Vec::from_iter(part.into_iter().filter(|index| !unreadable.contains_key(index)));
                    left.extend((!rest.is_empty()).then_some(rest));
                    applied
                        .refused
                        .extend(unreadable.into_iter().map(|(index, why)| self.refuse(index, why)));
                }
                _ => left.extend(part.chunks(part.len().div_ceil(2)).rev().map(<[usize]>::to_vec)),
            }
        }
        Ok(applied)
    }

    async fn require_policies(&self, commands: &[&str]) -> Result<()> {
        let missing = rules::missing_policy(self.client, self.place, commands).await?;
        missing.map_or(Ok(()), |remedy| Err(PostgresError::NotAllowed(remedy)))
    }

    fn refuse(&self, index: usize, message: String) -> Rejection {
        self.rows.rows[index].reject(Cause::RecordRefused, message)
    }

    /// The rows with a value that its column's type cannot read, and why. That is the usual fault, and from
    /// version 16 on, the server finds them all at once.
    async fn unreadable(&self, indexes: &[usize]) -> Result<BTreeMap<usize, String>> {
        let sql = "SELECT n, message || ' (SQLSTATE ' || sql_error_code || ')'
            FROM unnest($1) WITH ORDINALITY input (value, n), pg_input_error_info(value, $2)
            WHERE NOT pg_input_is_valid(value, $2)";
        let mut found = BTreeMap::new();
        for column in self.columns_of(indexes) {
            let (declared, values) =
                (&self.table.columns[column].declared, TextArray::of(self.rows, indexes, &[column]));
            let rows =
                self.client.query_typed(sql, &[(&values[0], Type::TEXT_ARRAY), (declared, Type::TEXT)]).await;
            match rows {
                Ok(rows) => {
                    for row in rows {
                        found
                            .entry(indexes[row.try_get::<_, i64>(0)? as usize - 1])
                            .or_insert(row.try_get(1)?);
                    }
                }
                // Splitting finds whatever this misses, and meets any outage again.
                Err(error) => {
                    self.client.batch_execute("ROLLBACK TO part").await?;
                    if error.code() == Some(&SqlState::UNDEFINED_FUNCTION) {
                        break;
                    }
                }
            }
        }
        Ok(found)
    }

    async fn part(&self, part: &[usize]) -> Result<u64> {
        let mut stale = 0;
        for group in self.groups(part.to_vec()).await? {
            let columns = self.columns_of(&group);
            for indexes in group.chunks(MOST_CELLS / columns.len().max(1)) {
                stale += self.write(indexes, &columns).await?;
            }
        }
        Ok(stale)
    }

    /// The rows of each statement, in the order in which they have to run.
    async fn groups(&self, indexes: Vec<usize>) -> Result<Vec<Vec<usize>>> {
        let shape = |index: usize| self.rows.rows[index].shape;
        if self.in_order && self.table.key.is_empty() {
            return Ok(indexes.chunk_by(|&one, &next| shape(one) == shape(next)).map(Vec::from).collect());
        }
        if indexes.iter().all(|&index| shape(index) == shape(indexes[0]))
            && (!self.in_order || indexes.len() == 1)
        {
            return Ok(vec![indexes]);
        }
        if self.table.key.is_empty() {
            let mut groups = BTreeMap::<_, Vec<usize>>::new();
            indexes.into_iter().for_each(|index| groups.entry(shape(index)).or_default().push(index));
            return Ok(groups.into_values().collect());
        }
        // Only the database knows that `07` is `7`, or that two spellings are one time or one UUID.
        let sql = self.statements(&indexes, &self.table.key).number_keys();
        let keys: Vec<i64> = self
            .query(&sql, &indexes, &self.table.key)
            .await?
            .map_or(Ok(Vec::new()), |row| row.try_get(0))?;
        let changes = Vec::from_iter(keys.into_iter().zip(indexes.iter().map(|&index| shape(index))));
        let groups = match self.in_order {
            true => order::runs(&changes),
            false => order::statements(&changes, self.table.version.is_some()),
        };
        Ok(groups
            .into_iter()
            .map(|group| group.into_iter().map(|position| indexes[position]).collect())
            .collect())
    }

    fn columns_of(&self, indexes: &[usize]) -> Vec<usize> {
        let mut is_given = vec![false; self.table.columns.len()];
        for &index in indexes {
            self.rows.cells(index).for_each(|(column, _)| is_given[column] = true);
        }
        (0..is_given.len()).filter(|&column| is_given[column]).collect()
    }

    /// Gives how many of the rows were stale.
    async fn write(&self, indexes: &[usize], columns: &[usize]) -> Result<u64> {
        let statements = self.statements(indexes, columns);
        let sql = match self.table.version {
            _ if self.rows.rows[indexes[0]].shape == DELETE => statements.delete(),
            _ if self.table.key.is_empty() => statements.insert(),
            None => statements.upsert(self.null_missing),
            Some(version) => statements.upsert_newer(version, self.null_missing),
        };
        let stale =
            self.query(&sql, indexes, columns).await?.map_or(Ok(0), |row| row.try_get::<_, i64>(0))?;
        Ok(stale as u64)
    }

    fn statements<'a>(&'a self, indexes: &[usize], columns: &'a [usize]) -> Statements<'a> {
        Statements {
            table: self.table,
            place: self.place,
            columns,
            rows: indexes.len(),
            in_order: self.in_order,
        }
    }

    async fn query(
        &self,
        sql: &str,
        indexes: &[usize],
        columns: &[usize],
    ) -> Result<Option<tokio_postgres::Row>> {
        let arrays = TextArray::of(self.rows, indexes, columns);
        let parameters =
            Vec::from_iter(arrays.iter().map(|array| (array as &(dyn ToSql + Sync), Type::TEXT_ARRAY)));
        Ok(self.client.query_typed_opt(sql, &parameters).await?)
    }
}

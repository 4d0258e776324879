//! The table of offsets, a row for each partition. Every later release must read it: see `golden/`.
//!
//! A transaction begins by moving its partition's row from the offset that it expects, so no stretch of
//! the log is committed twice, whoever tries.

use sluicebox_record::TopicPartition;
use tokio_postgres::error::SqlState;
use tokio_postgres::types::{ToSql, Type};
use tokio_postgres::{Client, Row};

use crate::error::Result;
use crate::names::Place;
use crate::{PostgresError, Remedy};

const VERSION: i16 = 1;
pub(crate) const TABLE: &str = "sluicebox_offsets";
pub(crate) const COLUMNS: &str = "
    target text,
    consumer_group text,
    topic text,
    partition integer,
    version smallint NOT NULL,
    cluster_id text NOT NULL,
    topic_id text NOT NULL,
    next_offset bigint NOT NULL CHECK (next_offset >= 0),
    cut_at bigint,
    writer bigint NOT NULL,
    time timestamptz NOT NULL,
    PRIMARY KEY (target, consumer_group, topic, partition)";
const OURS: &str = "(target, consumer_group, topic, partition) = ($1, $2, $3, $4)";
/// The settings end with the transaction, so a pooler may share the session. Deferred constraints are
/// checked early, because a failure at the commit would not tell which row is at fault.
const BEGIN: &str = "BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL lock_timeout = '3s';
    SET LOCAL idle_in_transaction_session_timeout = '60s'; SET LOCAL TimeZone = 'UTC'; SET LOCAL jit = off;
    SET CONSTRAINTS ALL IMMEDIATE";

/// Which log a partition's offsets refer to. An id is empty if Kafka gives none.
#[derive(Clone, Debug)]
pub struct Log {
    /// The partition.
    pub partition: TopicPartition,
    /// Its cluster's id.
    pub cluster_id: String,
    /// Its topic's id.
    pub topic_id: String,
}

/// One partition's row.
pub(crate) struct Offset<'a> {
    pub(crate) client: &'a Client,
    pub(crate) target: &'a Place,
    pub(crate) group: &'a str,
    pub(crate) log: &'a Log,
}

type Parameter<'a> = (&'a (dyn ToSql + Sync), Type);

impl Offset<'_> {
    /// Makes `writer` the only one, and gives the next offset. Without a row, one is made at any `start`.
    pub(crate) async fn take(&self, writer: i64, start: Option<u64>) -> Result<Option<u64>> {
        let (table, Log { cluster_id, topic_id, .. }) = (self.table(), self.log);
        let update = format!(
            "UPDATE {table} SET writer = $5 WHERE {OURS} RETURNING version, cluster_id, topic_id, next_offset, cut_at"
        );
        let insert = format!(
            "INSERT INTO {table} (target, consumer_group, topic, partition, version, cluster_id, topic_id, next_offset, writer, time)
             VALUES ($1, $2, $3, $4, {VERSION}, $5, $6, $7, 0, now()) ON CONFLICT DO NOTHING"
        );
        if let Some(start) = start {
            // On its own, so that nobody can be left holding a row that others cannot see.
            self.query(
                &insert,
                &[(cluster_id, Type::TEXT), (topic_id, Type::TEXT), (&(start as i64), Type::INT8)],
            )
            .await?;
        }
        let row = self.begin_with(&update, &[(&writer, Type::INT8)]).await?;
        let next_offset = row.map(|row| self.check(&row)).transpose()?;
        self.client.batch_execute("COMMIT").await?;
        Ok(next_offset)
    }

    fn check(&self, row: &Row) -> Result<u64> {
        let differs = |column: usize, ours: &str| {
            row.try_get::<_, &str>(column)
                .map(|stored| !stored.is_empty() && !ours.is_empty() && stored != ours)
        };
        let (table, version) = (self.table(), row.try_get::<_, i16>(0)?);
        let anew = format!("delete its row from {table} to read it from `start`");
        let remedy = if version != VERSION {
            Remedy::new(format!("its row in {table} has format version {version}"), "upgrade Sluicebox")
        } else if differs(1, &self.log.cluster_id)? {
            Remedy::new("its stored offset is of another cluster", anew)
        } else if differs(2, &self.log.topic_id)? {
            Remedy::new("its stored offset is of an earlier topic of this name", anew)
        } else if let Some(cut) = row.try_get::<_, Option<i64>>(4)? {
            let fix =
                format!("in {table}, set its `next_offset` to where to go on, and its `cut_at` to null");
            Remedy::new(
                format!("its log was cut back to offset {cut} or earlier, after it had been read"),
                fix,
            )
        } else {
            return Ok(row.try_get::<_, i64>(3)? as u64);
        };
        Err(PostgresError::Stopped(self.log.partition.clone(), remedy))
    }

    /// Begins a transaction that moves the offset. Gives false, and begins none, if `writer` has committed
    /// just that already: the reply was lost.
    pub(crate) async fn advance(&self, writer: i64, from: u64, to: u64) -> Result<bool> {
        let (table, from, to) = (self.table(), from as i64, to as i64);
        let is_at = format!("{OURS} AND writer = $5 AND next_offset = $6");
        let update =
            format!("UPDATE {table} SET next_offset = $7, time = now() WHERE {is_at} RETURNING true");
        let parameters: [Parameter<'_>; 3] = [(&writer, Type::INT8), (&from, Type::INT8), (&to, Type::INT8)];
        if self.begin_with(&update, &parameters).await?.is_some() {
            return Ok(true);
        }
        self.client.batch_execute("ROLLBACK").await?;
        let select = format!("SELECT true FROM {table} WHERE {is_at}");
        let done = self.query(&select, &[(&writer, Type::INT8), (&to, Type::INT8)]).await?;
        done.map(|_| false).ok_or_else(|| PostgresError::Fenced(self.log.partition.clone()))
    }

    pub(crate) async fn note_cut(&self, offset: u64) -> Result<()> {
        let sql = format!("UPDATE {} SET cut_at = $5 WHERE {OURS} AND topic_id IN ($6, '')", self.table());
        self.begin_with(&sql, &[(&(offset as i64), Type::INT8), (&self.log.topic_id, Type::TEXT)]).await?;
        Ok(self.client.batch_execute("COMMIT").await?)
    }

    /// Begins a transaction with a statement that locks the row. A worker that holds it and has fallen
    /// silent loses its session, since no timeout of the server's ends one that has sent half a message.
    async fn begin_with(&self, sql: &str, more: &[Parameter<'_>]) -> Result<Option<Row>> {
        loop {
            self.client.batch_execute(BEGIN).await?;
            let error = match self.query(sql, more).await {
                Err(error) if error.is(&SqlState::LOCK_NOT_AVAILABLE) => error,
                outcome => return outcome,
            };
            self.client.batch_execute("ROLLBACK").await?;
            let evict = format!(
                "SELECT pg_terminate_backend(pid) FROM pg_stat_activity
                 WHERE backend_xid = (SELECT xmax FROM {} WHERE {OURS}) AND wait_event_type = 'Client'
                 AND usename = session_user AND application_name = current_setting('application_name')",
                self.table()
            );
            if self.query(&evict, &[]).await?.is_none() {
                return Err(error);
            }
            tracing::warn!(partition = %self.log.partition, "ended the session of a silent writer");
        }
    }

    async fn query(&self, sql: &str, more: &[Parameter<'_>]) -> Result<Option<Row>> {
        let TopicPartition { topic, partition } = &self.log.partition;
        let row: [Parameter<'_>; 4] = [
            (&self.target.name, Type::TEXT),
            (&self.group, Type::TEXT),
            (&&**topic, Type::TEXT),
            (partition, Type::INT4),
        ];
        Ok(self.client.query_typed_opt(sql, &[&row, more].concat()).await?)
    }

    fn table(&self) -> Place {
        self.target.beside(TABLE)
    }
}

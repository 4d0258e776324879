//! One pipeline's table, its connections, and the waiting out of outages.

use std::sync::Arc;
use std::time::Duration;

use sluicebox_record::{Backoff, Health, Impact, MIB, Pool, Troubles};
use tokio::time::timeout;
use tokio_postgres::Client;

use crate::connections::Connections;
use crate::error::Result;
use crate::inspect::inspect_with;
use crate::names::Place;
use crate::offsets::{self, Offset};
use crate::{Log, PostgresError, Server, TableName, columns, letters, table};

/// Work that takes longer is reported as an outage, and goes on.
const SLOW: Duration = Duration::from_secs(30);
const LARGEST_BATCH: usize = MIB;

/// Which table is written, and how.
#[derive(Clone, Debug)]
pub struct Settings {
    /// The pipeline's name, for its dead letters.
    pub pipeline: String,
    /// The consumer group, under which offsets are stored.
    pub group: String,
    /// Where the database is.
    pub server: Server,
    /// The table.
    pub table: TableName,
    /// The columns that identify a row. Without any, each record is inserted.
    pub primary_key: Vec<String>,
    /// The column by which a record may be older than the stored row.
    pub newer_by: Option<String>,
    /// Whether an update sets a column without a default to null if the record has no field for it.
    pub null_missing: bool,
    /// Whether a missing table is created.
    pub create_table: bool,
    /// Whether a field without a column gets one.
    pub add_columns: bool,
    /// The most connections that are open at once.
    pub connections: usize,
}

/// A table that can be written. Clones share their connections and memory.
#[derive(Clone)]
pub struct Database(pub(crate) Arc<Shared>);

pub(crate) struct Shared {
    pub(crate) settings: Settings,
    pub(crate) place: Place,
    pub(crate) batch_size: usize,
    /// For records that wait for a transaction.
    pub(crate) waiting: Pool,
    /// For their rows and statements.
    pub(crate) working: Pool,
    connections: Connections,
    troubles: Troubles,
}

impl Database {
    /// Checks the table, and creates those for offsets and dead letters. It waits for as long as the server
    /// is out of reach or turns us away, and tells `health` why. Writing stays within `memory` bytes.
    pub async fn open(settings: Settings, memory: usize, health: &Health) -> Result<Self> {
        let connections = Connections::new(settings.server.clone(), settings.connections);
        let (service, mut backoff) = (health.service("postgres", Impact::Report), Backoff::default());
        let place = loop {
            match connections.turn().await.run(async |client| prepare(client, &settings).await).await {
                Ok(place) => break place,
                Err(error @ PostgresError::Setting(_)) => return Err(error),
                Err(error) if error.turns_us_away() => {
                    service.refused(format!("{}: {}", settings.server, error.remedy()))
                }
                Err(error) => service.failing(format!("{}: {error}", settings.server)),
            }
            backoff.wait().await;
        };
        service.working();
        let (waiting, working) = (Pool::new(memory / 4), Pool::new(memory / 2));
        let (batch_size, troubles) = ((memory / 32).clamp(1, LARGEST_BATCH), Troubles::new(service));
        Ok(Self(Arc::new(Shared { settings, place, batch_size, waiting, working, connections, troubles })))
    }

    /// Keeps a partition stopped whose log was cut back to `offset`, since it may soon look whole again.
    pub async fn note_cut(&self, log: &Log, offset: u64) -> Result<()> {
        self.0.insist(async |client| self.0.offset(client, log).note_cut(offset).await).await
    }

    /// The table of offsets, as SQL names it.
    pub fn offsets_table(&self) -> String {
        self.0.place.beside(offsets::TABLE).to_string()
    }
}

async fn prepare(client: &Client, settings: &Settings) -> Result<Place> {
    let inspection = inspect_with(client, settings).await?;
    for (name, definition) in [(offsets::TABLE, offsets::COLUMNS), (letters::TABLE, letters::COLUMNS)] {
        let place = inspection.place.beside(name);
        // Even `IF NOT EXISTS` needs the privilege to create.
        if !table::exists(client, &place).await? {
            columns::define(client, &format!("CREATE TABLE IF NOT EXISTS {place} ({definition})")).await?;
        }
    }
    inspection.warnings.iter().for_each(|warning| tracing::warn!(pipeline = settings.pipeline, "{warning}"));
    Ok(inspection.place)
}

impl Shared {
    pub(crate) fn offset<'a>(&'a self, client: &'a Client, log: &'a Log) -> Offset<'a> {
        Offset { client, target: &self.place, group: &self.settings.group, log }
    }

    /// Tries `work` until it succeeds, or finds that its partition cannot go on.
    pub(crate) async fn insist<T>(&self, mut work: impl AsyncFnMut(&Client) -> Result<T>) -> Result<T> {
        let (mut backoff, mut _trouble) = (Backoff::default(), None);
        let report = |error| Some(self.troubles.report(format_args!("{}: {error}", self.settings.server)));
        loop {
            let mut attempt = Box::pin(self.connections.turn().await.run(&mut work));
            let outcome = match timeout(SLOW, &mut attempt).await {
                Ok(outcome) => outcome,
                Err(_) => {
                    _trouble = report(PostgresError::Silent(SLOW.as_secs()));
                    attempt.await
                }
            };
            match outcome {
                Ok(_) | Err(PostgresError::Fenced(_) | PostgresError::Stopped(..)) => return outcome,
                Err(error) => _trouble = report(error),
            }
            backoff.wait().await;
        }
    }
}

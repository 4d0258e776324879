//! A few connections, shared by any number of partitions.

use std::ops::Deref;

use parking_lot::Mutex;
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::task::AbortHandle;
use tokio::time::timeout;
use tokio_postgres::Client;

use crate::error::Result;
use crate::{PostgresError, Server};

/// A session. Dropping it closes it at once, which rolls its transaction back.
pub(crate) struct Connection {
    client: Client,
    task: AbortHandle,
}

impl Connection {
    pub(crate) async fn open(server: &Server) -> Result<Self> {
        let (patience, tls) = (server.patience(), server.tls.connector()?);
        let connected = timeout(patience, server.config.connect(tls)).await;
        let (client, connection) = connected.map_err(|_| PostgresError::Silent(patience.as_secs()))??;
        Ok(Self { client, task: tokio::spawn(connection).abort_handle() })
    }
}

impl Deref for Connection {
    type Target = Client;

    fn deref(&self) -> &Client {
        &self.client
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.task.abort();
    }
}

pub(crate) struct Connections {
    server: Server,
    turns: Semaphore,
    idle: Mutex<Vec<Connection>>,
}

/// The right to use one connection.
pub(crate) struct Turn<'a> {
    connections: &'a Connections,
    _permit: Option<SemaphorePermit<'a>>,
}

impl Connections {
    pub(crate) fn new(server: Server, most: usize) -> Self {
        Self { server, turns: Semaphore::new(most), idle: Mutex::default() }
    }

    pub(crate) async fn turn(&self) -> Turn<'_> {
        Turn { connections: self, _permit: self.turns.acquire().await.ok() }
    }
}

impl Turn<'_> {
    /// A connection is used again only if `work` succeeds, so none is found in the middle of a transaction.
    pub(crate) async fn run<T>(self, work: impl AsyncFnOnce(&Client) -> Result<T>) -> Result<T> {
        let Connections { server, idle, .. } = self.connections;
        let open = std::iter::from_fn(|| idle.lock().pop()).find(|connection| !connection.is_closed());
        let connection = match open {
            Some(connection) => connection,
            None => Connection::open(server).await?,
        };
        let outcome = work(&connection).await?;
        idle.lock().push(connection);
        Ok(outcome)
    }
}

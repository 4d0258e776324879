//! A database of its own on the shared PostgreSQL server.

use tokio_postgres::error::SqlState;
use tokio_postgres::{Client, NoTls, SimpleQueryMessage};

use crate::services::variable;
use crate::{block_on, runtime, unique_name, wait_until};

/// A new, empty database, and a superuser's session in it. It is dropped with this value.
pub struct Database {
    /// Its name, which needs no quotes.
    pub name: String,
    /// The superuser's URL for it, with a password and no parameters.
    pub url: String,
    /// The server's `host:port`.
    pub address: String,
    client: Client,
}

impl Database {
    /// Creates one on the server at `POSTGRES_URL`.
    pub fn create() -> Self {
        let (server, name) = (variable("POSTGRES_URL"), unique_name("database").replace('-', "_"));
        block_on(connect(&server).batch_execute(&format!("CREATE DATABASE {name}")))
            .expect("create a database");
        let url = format!("{server}/{name}");
        let address = server.rsplit('@').next().unwrap_or_default().to_owned();
        Self { client: connect(&url), name, url, address }
    }

    /// Runs statements.
    #[track_caller]
    pub fn execute(&self, sql: &str) {
        self.rows(sql);
    }

    /// The rows that `sql` gives, each value as text or null.
    #[track_caller]
    pub fn rows(&self, sql: &str) -> Vec<Vec<Option<String>>> {
        let messages = match block_on(self.client.simple_query(sql)) {
            Ok(messages) => messages,
            Err(error) => panic!("{sql}: {error:?}"),
        };
        let rows = messages.iter().filter_map(|message| match message {
            SimpleQueryMessage::Row(row) => Some(row),
            _ => None,
        });
        rows.map(|row| (0..row.len()).map(|index| row.get(index).map(str::to_owned)).collect()).collect()
    }

    /// The same, a row a line: `|` between values, and `NULL` for a null.
    #[track_caller]
    pub fn lines(&self, sql: &str) -> Vec<String> {
        let line = |row: Vec<Option<String>>| {
            Vec::from_iter(row.iter().map(|value| value.as_deref().unwrap_or("NULL"))).join("|")
        };
        self.rows(sql).into_iter().map(line).collect()
    }

    /// The number that `sql` gives. Null, no row and a table that does not exist yet all give 0.
    #[track_caller]
    pub fn number(&self, sql: &str) -> u64 {
        match block_on(self.client.query_typed_one(&format!("SELECT ({sql})::bigint"), &[])) {
            Ok(row) => row.get::<_, Option<i64>>(0).unwrap_or(0) as u64,
            Err(error) if error.code() == Some(&SqlState::UNDEFINED_TABLE) => 0,
            Err(error) => panic!("{sql}: {error:?}"),
        }
    }

    /// The authority that has signed the server's certificate, in PEM. That certificate names 127.0.0.1 alone.
    pub fn root_certificate(&self) -> String {
        self.lines("SELECT pg_read_file('ca.crt')").concat()
    }
}

impl Drop for Database {
    fn drop(&mut self) {
        let drop = format!("DROP DATABASE {} WITH (FORCE)", self.name);
        let _ = try_connect(&variable("POSTGRES_URL")).map(|server| block_on(server.batch_execute(&drop)));
    }
}

/// The server listens a moment before it is ready.
fn connect(url: &str) -> Client {
    let mut client = None;
    wait_until("PostgreSQL has started", || {
        client = match try_connect(url) {
            Err(error) if error.code() == Some(&SqlState::CANNOT_CONNECT_NOW) => None,
            connected => Some(connected.expect("connect to PostgreSQL")),
        };
        client.is_some()
    });
    client.expect("a connection")
}

fn try_connect(url: &str) -> Result<Client, tokio_postgres::Error> {
    let (client, connection) = block_on(tokio_postgres::connect(url, NoTls))?;
    runtime().spawn(connection);
    Ok(client)
}

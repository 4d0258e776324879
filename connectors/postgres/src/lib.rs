//! Writes records to a PostgreSQL table, each one once.
//!
//! A [`Database`] gives a [`Claim`] on each partition, whose flow makes one transaction of each batch:
//! the partition's offset (`offsets`), the rows (`rows`, `apply`), and the dead letters (`letters`).

mod apply;
mod claim;
mod columns;
mod connections;
mod database;
mod error;
mod inspect;
mod letters;
mod names;
mod offsets;
mod order;
mod rows;
mod rules;
mod server;
mod statements;
mod table;
mod tls;
mod value;

pub use claim::{Claim, Written};
pub use database::{Database, Settings};
pub use error::{PostgresError, Remedy};
pub use inspect::{Inspection, inspect};
pub use names::TableName;
pub use offsets::Log;
pub use server::Server;

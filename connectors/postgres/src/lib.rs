//! Writes records to a PostgreSQL table.

//! Whether the database is as the settings need it. Nothing here changes anything.

use tokio_postgres::Client;
use tokio_postgres::config::SslMode;
use tokio_postgres::error::SqlState;
use tokio_postgres::types::Type;

use crate::connections::Connection;
use crate::error::Result;
use crate::names::{Place, quoted};
use crate::table::{self, Table};
use crate::tls::Verify;
use crate::{PostgresError, Remedy, Settings, TableName, letters, offsets, rules};

const OLDEST_SERVER: i32 = 120_000;

/// What was found where records can be written.
#[derive(Debug)]
pub struct Inspection {
    /// What works.
    pub summary: String,
    /// What may stop some records later, or is unsafe.
    pub warnings: Vec<Remedy>,
    pub(crate) place: Place,
}

/// Signs in once, and looks at the table and the privileges.
pub async fn inspect(settings: &Settings) -> Result<Inspection> {
    let connection = Connection::open(&settings.server).await?;
    inspect_with(&connection, settings).await
}

pub(crate) async fn inspect_with(client: &Client, settings: &Settings) -> Result<Inspection> {
    check_server(client).await?;
    let place = locate(client, &settings.table).await?;
    let table = Table::describe(client, &place, settings).await?;
    let needed = table.commands();
    let offsets = (place.beside(offsets::TABLE), &["SELECT", "INSERT", "UPDATE"][..]);
    for (place, privileges) in [(place.clone(), needed), offsets, (place.beside(letters::TABLE), &["INSERT"])]
    {
        if let Some(remedy) = lacking(client, &place, privileges).await? {
            return Err(PostgresError::NotAllowed(remedy));
        }
    }
    let mut warnings = Vec::new();
    if table.exists && !table.key.is_empty() {
        check_key(client, &place, &table).await?;
        warnings.extend(lacking(client, &place, &["DELETE"]).await?);
    }
    if table.has_row_security {
        let deletes = if table.key.is_empty() { &[][..] } else { &["DELETE"] };
        warnings.extend(rules::missing_policy(client, &place, &[needed, deletes].concat()).await?);
    }
    if !table.exists && has_offsets(client, &place, &settings.group).await? {
        let problem =
            format!("table {place} does not exist, and will lack the records before its stored offsets");
        let fix = format!("to load it anew, delete its rows from {}", place.beside(offsets::TABLE));
        warnings.push(Remedy::new(problem, fix));
    }
    let is_owner = "SELECT pg_has_role(relowner, 'USAGE') FROM pg_class WHERE oid = to_regclass($1)";
    if table.exists && settings.add_columns && !holds(client, is_owner, &place.to_string()).await? {
        let fix = "make the user its owner, or set `add_columns = false`";
        warnings.push(Remedy::new(format!("the user cannot add columns to table {place}"), fix));
    }
    let security = match (settings.server.config.get_ssl_mode(), settings.server.tls.verify) {
        (SslMode::Disable, _) => "no TLS",
        (_, Verify::Nothing) => "the server's identity is not verified",
        _ => "TLS, verified",
    };
    let state = if table.exists { "can be written" } else { "will be created" };
    Ok(Inspection { summary: format!("table {place} {state} ({security})"), warnings, place })
}

async fn check_server(client: &Client) -> Result<()> {
    let sql =
        "SELECT current_setting('server_version_num')::int, current_setting('transaction_read_only')::bool";
    let row = client.query_typed_one(sql, &[]).await?;
    if row.try_get::<_, i32>(0)? < OLDEST_SERVER {
        return Err(PostgresError::setting("the server is older than PostgreSQL 12", "upgrade it"));
    }
    if row.try_get(1)? {
        return Err(PostgresError::NotAllowed(Remedy::new(
            "the database is read-only",
            "name the primary in `url`",
        )));
    }
    Ok(())
}

/// Where the table is, or would be created.
async fn locate(client: &Client, name: &TableName) -> Result<Place> {
    let sql = "SELECT nspname::text, relname::text, relkind IN ('r', 'p')
        FROM pg_class JOIN pg_namespace n ON n.oid = relnamespace WHERE pg_class.oid = to_regclass($1)";
    for candidate in name.candidates() {
        let Some(row) = client.query_typed_opt(sql, &[(&candidate, Type::TEXT)]).await? else { continue };
        let place = Place { schema: row.try_get(0)?, name: row.try_get(1)? };
        let no_table = || PostgresError::setting(format!("{place} is not a table"), "correct `table`");
        return if row.try_get(2)? { Ok(place) } else { Err(no_table()) };
    }
    let (written, folded) = name.schema.as_ref().map(|part| (&part.written, &part.folded)).unzip();
    let sql = "SELECT nspname::text FROM pg_namespace WHERE nspname::text IN ($1, coalesce($2, current_schema()::text))
        ORDER BY nspname::text = $1 DESC LIMIT 1";
    let schema = client.query_typed_opt(sql, &[(&written, Type::TEXT), (&folded, Type::TEXT)]).await?;
    let missing =
        || PostgresError::setting("the table's schema does not exist", "create it, or correct `table`");
    Ok(Place { schema: schema.ok_or_else(missing)?.try_get(0)?, name: name.table.folded.clone() })
}

/// What keeps the user from having `privileges` on a table, or from creating it.
async fn lacking(client: &Client, place: &Place, privileges: &[&str]) -> Result<Option<Remedy>> {
    if !table::exists(client, place).await? {
        let may_create = holds(client, "SELECT has_schema_privilege($1, 'CREATE')", &place.schema).await?;
        let fix = format!("create it, or grant CREATE on schema {}", quoted(&place.schema));
        return Ok((!may_create).then(|| Remedy::new(format!("the user cannot create table {place}"), fix)));
    }
    for &privilege in privileges {
        let test = if privilege == "DELETE" { "has_table_privilege" } else { "has_any_column_privilege" };
        if !holds(client, &format!("SELECT {test}($1, '{privilege}')"), &place.to_string()).await? {
            return Ok(Some(Remedy::new(format!("the user lacks {privilege} on table {place}"), "grant it")));
        }
    }
    Ok(None)
}

async fn holds(client: &Client, sql: &str, name: &str) -> Result<bool> {
    Ok(client.query_typed_one(sql, &[(&name, Type::TEXT)]).await?.try_get(0)?)
}

/// Whether `group` is past the first record of any partition.
async fn has_offsets(client: &Client, place: &Place, group: &str) -> Result<bool> {
    let offsets = place.beside(offsets::TABLE);
    if !table::exists(client, &offsets).await? {
        return Ok(false);
    }
    let sql = format!(
        "SELECT EXISTS (SELECT FROM {offsets} WHERE (target, consumer_group) = ($1, $2) AND next_offset > 0)"
    );
    Ok(client.query_typed_one(&sql, &[(&place.name, Type::TEXT), (&group, Type::TEXT)]).await?.try_get(0)?)
}

/// Planning an upsert shows whether an index fits its key, but only running it would refuse a deferrable one.
async fn check_key(client: &Client, place: &Place, table: &Table) -> Result<()> {
    let names = Vec::from_iter(table.key.iter().map(|&column| table.columns[column].name.as_str()));
    let key = Vec::from_iter(names.iter().map(|name| quoted(name))).join(", ");
    let deferrable = "SELECT conname::text FROM pg_constraint
        WHERE conrelid = to_regclass($1) AND contype IN ('p', 'u') AND condeferrable AND cardinality(conkey) = cardinality($2)
        AND conkey <@ ARRAY(SELECT attnum FROM pg_attribute WHERE attrelid = conrelid AND attname::text = ANY ($2)) LIMIT 1";
    let found = client
        .query_typed_opt(deferrable, &[(&place.to_string(), Type::TEXT), (&names, Type::TEXT_ARRAY)])
        .await?;
    if let Some(row) = found {
        return Err(PostgresError::setting(
            format!(
                "constraint {} of table {place} is deferrable, which no upsert can use",
                quoted(row.try_get(0)?)
            ),
            "create it again without DEFERRABLE",
        ));
    }
    let sql = format!(
        "EXPLAIN INSERT INTO {place} ({key}) OVERRIDING SYSTEM VALUE SELECT {key} FROM {place} ON CONFLICT ({key}) DO NOTHING"
    );
    match client.batch_execute(&sql).await.map_err(PostgresError::from) {
        Err(error) if error.is(&SqlState::INVALID_COLUMN_REFERENCE) => Err(PostgresError::setting(
            format!("table {place} has no primary key or unique index on ({key})"),
            "add one, or correct `primary_key`",
        )),
        outcome => outcome,
    }
}

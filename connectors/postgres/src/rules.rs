//! What the database does around a write: triggers, cascades and row-level security.

use tokio_postgres::Client;
use tokio_postgres::types::Type;

use crate::Remedy;
use crate::error::Result;
use crate::names::Place;

/// From the table to its partitions, and along the foreign keys that act on a change.
const FEELS_ORDER: &str = "
    WITH RECURSIVE reached (id, by_cascade) AS (
        SELECT to_regclass($1)::oid, false
        UNION
        SELECT next, by_cascade OR cascades FROM reached JOIN (
            SELECT inhparent, inhrelid, false FROM pg_inherits
            UNION ALL
            SELECT confrelid, conrelid, true FROM pg_constraint
            WHERE confdeltype IN ('c', 'n', 'd') OR confupdtype IN ('c', 'n', 'd')
        ) edge (id, next, cascades) USING (id))
    SELECT EXISTS (SELECT FROM reached WHERE by_cascade AND id IN (SELECT id FROM reached WHERE NOT by_cascade))
        OR EXISTS (SELECT FROM reached JOIN pg_trigger ON tgrelid = id WHERE NOT tgisinternal AND tgenabled <> 'D')";

/// A restrictive policy lets nothing in by itself. Role 0 is `PUBLIC`.
const WITHOUT_POLICY: &str = "
    SELECT command FROM unnest($2) command
    WHERE row_security_active(to_regclass($1)) AND NOT EXISTS (
        SELECT FROM pg_policy, unnest(polroles) role
        WHERE polrelid = to_regclass($1) AND polpermissive
        AND polcmd::text IN ('*', CASE command WHEN 'SELECT' THEN 'r' WHEN 'INSERT' THEN 'a' WHEN 'UPDATE' THEN 'w' ELSE 'd' END)
        AND CASE role WHEN 0 THEN true ELSE pg_has_role(role, 'USAGE') END)
    LIMIT 1";

/// Whether a change may reach a trigger, or cascade back into the table, so that its place among the changes
/// of other keys matters.
pub(crate) async fn feels_order(client: &Client, place: &Place) -> Result<bool> {
    Ok(client.query_typed_one(FEELS_ORDER, &[(&place.to_string(), Type::TEXT)]).await?.try_get(0)?)
}

/// Names one of `commands` that row-level security allows for no row at all. Like a missing privilege, that
/// is the fault of no record.
pub(crate) async fn missing_policy(
    client: &Client,
    place: &Place,
    commands: &[&str],
) -> Result<Option<Remedy>> {
    let found = client
        .query_typed_opt(WITHOUT_POLICY, &[(&place.to_string(), Type::TEXT), (&commands, Type::TEXT_ARRAY)])
        .await?;
    let Some(row) = found else { return Ok(None) };
    let command: &str = row.try_get(0)?;
    let problem = format!("table {place} has row-level security, and no policy gives the user {command}");
    Ok(Some(Remedy::new(problem, "create one")))
}

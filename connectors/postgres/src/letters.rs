//! The table of dead letters. Every later release must be able to write to it: see `golden/`.

use sluicebox_record::{Rejection, TopicPartition};
use tokio_postgres::Client;
use tokio_postgres::types::{ToSql, Type};

use crate::error::Result;
use crate::names::Place;

pub(crate) const TABLE: &str = "sluicebox_dead_letters";
pub(crate) const COLUMNS: &str = "
    version smallint NOT NULL,
    time timestamptz NOT NULL,
    pipeline text NOT NULL,
    target text NOT NULL,
    topic text NOT NULL,
    partition integer NOT NULL,
    record_offset bigint NOT NULL,
    cause text NOT NULL,
    message text NOT NULL,
    key bytea,
    value bytea";

pub(crate) fn offset(rejection: &Rejection) -> u64 {
    rejection.position.map_or(0, |position| position.offset)
}

/// Stores `rejections` beside `target`, as part of the transaction that passes their offsets.
pub(crate) async fn store(
    client: &Client,
    target: &Place,
    pipeline: &str,
    partition: &TopicPartition,
    rejections: &[Rejection],
) -> Result<()> {
    let sql = format!(
        "INSERT INTO {} (version, time, pipeline, target, topic, partition, record_offset, cause, message, key, value)
         SELECT 1, now(), $1, $2, $3, $4, * FROM unnest($5, $6, $7, $8, $9)",
        target.beside(TABLE)
    );
    let offsets = Vec::from_iter(rejections.iter().map(|it| offset(it) as i64));
    let causes = Vec::from_iter(rejections.iter().map(|it| it.cause.to_string()));
    let messages = Vec::from_iter(rejections.iter().map(|it| storable(&it.message)));
    let keys = Vec::from_iter(rejections.iter().map(|it| it.key.as_deref()));
    let values = Vec::from_iter(rejections.iter().map(|it| it.data.as_deref()));
    let parameters: [(&(dyn ToSql + Sync), Type); 9] = [
        (&pipeline, Type::TEXT),
        (&target.name, Type::TEXT),
        (&&*partition.topic, Type::TEXT),
        (&partition.partition, Type::INT4),
        (&offsets, Type::INT8_ARRAY),
        (&causes, Type::TEXT_ARRAY),
        (&messages, Type::TEXT_ARRAY),
        (&keys, Type::BYTEA_ARRAY),
        (&values, Type::BYTEA_ARRAY),
    ];
    client.execute_typed(&sql, &parameters).await?;
    Ok(())
}

/// A letter that the database refused would stop its partition, and every encoding has ASCII.
fn storable(message: &str) -> String {
    let mut text = String::with_capacity(message.len());
    for character in message.chars() {
        match character {
            ' '..='~' => text.push(character),
            _ => text.extend(character.escape_default()),
        }
    }
    text
}

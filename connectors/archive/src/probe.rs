//! Finds out at the start whether a store can keep the promises.

use bytes::Bytes;
use sluicebox_record::{Description, Precondition, StoreError};

use crate::{ArchiveError, Destination, names};

/// Writes a small object, `conditionally` in every way that the protocol does, and deletes it.
pub async fn probe(destination: &Destination, conditionally: bool) -> Result<(), ArchiveError> {
    let key = names::probe();
    let outcome = match conditionally {
        true => honours_conditions(destination, &key).await,
        false => write(destination, &key, "0", Precondition::None).await,
    };
    if outcome.is_ok() {
        // Nothing else needs the permission to delete, so a refusal only leaves the object behind.
        let _ = destination.tidy(|| destination.store().delete(&key)).await;
    }
    outcome?.then_some(()).ok_or_else(|| ArchiveError::NoConditions(destination.store().url("")))
}

/// Judges by what is stored afterwards, since a lost reply makes a write that happened look refused.
async fn honours_conditions(destination: &Destination, key: &str) -> Result<bool, ArchiveError> {
    write(destination, key, "1", Precondition::Absent).await?;
    write(destination, key, "2", Precondition::Absent).await?;
    write(destination, key, "3", Precondition::Version("0123456789abcdef0123456789abcdef")).await?;
    let Some((_, version)) = destination.get(key).await?.filter(|(body, _)| body == "1") else {
        return Ok(false);
    };
    write(destination, key, "4", Precondition::Version(&version)).await?;
    Ok(destination.get(key).await?.is_some_and(|(body, _)| body == "4"))
}

/// Whether the store says that it has written.
async fn write(
    destination: &Destination,
    key: &str,
    body: &'static str,
    precondition: Precondition<'_>,
) -> Result<bool, ArchiveError> {
    let outcome = destination.put(key, &[Bytes::from(body)], Description::STATE, precondition).await;
    match outcome.as_ref().err().and_then(ArchiveError::answer) {
        Some(StoreError::Precondition | StoreError::Unsupported(_)) if precondition != Precondition::None => {
            Ok(false)
        }
        _ => outcome.map(|_| true),
    }
}

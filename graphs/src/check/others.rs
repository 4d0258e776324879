//! Probing a sink of files, the Schema Registry and the scratch folder.

use std::io::Write;
use std::path::Path;

use sluicebox_archive::{ArchiveError, Destination};
use sluicebox_aws::Aws;
use sluicebox_record::{Description, Health, StoreError};
use sluicebox_schema_registry::{Registry, RegistryOptions};

use super::Observation;
use super::aws::{bucket_fix, sign_in};
use crate::archive::destination;
use crate::config::{ArchivePlan, Place};
use crate::contact::until_failing;

/// Nothing is ever stored under it.
const PROBE_FOLDER: &str = "_sluicebox/check/";

pub(super) async fn files(plan: &ArchivePlan) -> Vec<Observation> {
    let health = Health::new("");
    let destination = destination(plan, &health, true).await;
    let (url, access) = (destination.store().url(""), plan.access.as_deref());
    let in_bucket = matches!(plan.place, Place::Bucket(_));
    if in_bucket && let Err(observation) = sign_in(&url, &Aws::load_anywhere(access).await, access).await {
        return vec![observation];
    }
    let failed = |action: &str, error: Option<&StoreError>, problem: String| {
        let fix = match error {
            _ if !in_bucket => "make the folder writable, or correct `url`".into(),
            Some(StoreError::NoBucket) => "create the bucket, or correct `url`".into(),
            Some(StoreError::Refused(_)) => bucket_fix(action, access),
            _ => "check the endpoint, the credentials and the clock".into(),
        };
        Observation::failed(&url, problem, fix)
    };
    let writing =
        match until_failing(&health, sluicebox_archive::probe(&destination, plan.exactly_once)).await {
            Ok(Ok(())) if plan.exactly_once => {
                Observation::good(&url, "writes and reads, and honours conditions")
            }
            Ok(Ok(())) => Observation::good(&url, "writes"),
            Ok(Err(ArchiveError::NoConditions(_))) => {
                let fix = "use another store, or set `delivery = \"at-least-once\"`";
                Observation::failed(&url, "it does not honour conditional writes", fix)
            }
            Ok(Err(error)) => {
                let cause = if let ArchiveError::Store { cause, .. } = &error { Some(cause) } else { None };
                let action = "s3:PutObject and s3:GetObject (and the use of a KMS key)";
                return vec![failed(action, cause, error.to_string())];
            }
            Err(outage) => return vec![failed("", None, outage)],
        };
    if !in_bucket {
        return vec![writing];
    }
    let (listed, aborted) =
        tokio::join!(destination.store().list(PROBE_FOLDER), abort_an_upload(&destination));
    let outcomes = [("s3:ListBucket", listed.map(drop)), ("s3:AbortMultipartUpload", aborted)];
    let observations = outcomes.map(|(action, outcome)| match outcome {
        Ok(()) => Observation::good(&url, action),
        Err(error) => failed(action, Some(&error), error.to_string()),
    });
    [writing].into_iter().chain(observations).collect()
}

/// It is begun as a file of records is, so that the storage class is tried too.
async fn abort_an_upload(destination: &Destination) -> Result<(), StoreError> {
    let (store, key) = (destination.store(), format!("{PROBE_FOLDER}upload"));
    let upload =
        store.create_upload(&key, "check", Description { is_data: true, ..Description::STATE }).await?;
    store.abort(&upload).await
}

/// With no `subjects`, it is only read from.
pub(super) async fn registry(options: &RegistryOptions, subjects: &[String]) -> Vec<Observation> {
    const SUBJECT: &str = "schema registry";
    const FIX: &str = "check `[schema_registry]`";
    let health = Health::new("");
    let registry = match Registry::new(options.clone(), &health) {
        Ok(registry) => registry,
        Err(error) => return vec![Observation::failed(SUBJECT, error, FIX)],
    };
    if subjects.is_empty() {
        let answer = until_failing(&health, registry.schema(1)).await;
        return vec![answer.map_or_else(
            |it| Observation::failed(SUBJECT, it, FIX),
            |_| Observation::good(SUBJECT, "answers"),
        )];
    }
    let mut observations = Vec::new();
    for name in subjects {
        let subject = format!("subject `{name}`");
        observations.push(match until_failing(&health, registry.latest(name)).await {
            Ok(Ok(Some(latest))) => Observation::good(subject, format!("is at version {}", latest.number)),
            Ok(Ok(None)) => Observation::good(subject, "has no version yet"),
            Ok(Err(refusal)) => Observation::failed(subject, refusal, "correct `subject`"),
            Err(outage) => Observation::failed(subject, outage, FIX),
        });
    }
    observations.push(Observation::not_probed(SUBJECT, "registering, which would add a version"));
    observations
}

pub(super) fn scratch(folder: &Path) -> Observation {
    let subject = format!("scratch folder {}", folder.display());
    match sluicebox_record::scratch_file(folder).and_then(|mut file| file.write_all(b"probe")) {
        Ok(()) => Observation::good(subject, "writes"),
        Err(error) => Observation::failed(subject, error, "set `scratch` to a folder that can be written"),
    }
}

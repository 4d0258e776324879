//! Probing a stream.

use sluicebox_aws::{Aws, Failure};
use sluicebox_kinesis::{Client, Start, is_missing, is_throttling};

use super::Observation;
use super::aws::{UNREACHABLE, sign_in, twice};
use super::needs::Need;
use crate::config::StreamPlan;

pub(super) async fn stream(plan: &StreamPlan) -> Vec<Observation> {
    let (need, access) = (&Need::Stream(plan), plan.plan.access.as_deref());
    let Ok(aws) = Aws::load(plan.region.as_deref(), access).await else {
        return vec![Observation::failed(need, "no AWS region is configured", "set `region`, or AWS_REGION")];
    };
    if let Err(observation) = sign_in(need, &aws, access).await {
        return vec![observation];
    }
    let judge = |action: &str, failure: Option<&Failure>| match failure {
        None => Observation::good(need, action),
        Some(failure) if is_throttling(failure) => {
            Observation::not_probed(need, format!("{action}, which was throttled"))
        }
        Some(failure) if is_missing(failure) => {
            Observation::failed(need, failure, "create the stream, or correct `stream` or the region")
        }
        Some(failure) if failure.is_outage() => Observation::failed(need, failure, UNREACHABLE),
        Some(failure) if failure.code.starts_with("KMS") => {
            Observation::failed(need, failure, "enable the stream's key, and allow kms:Decrypt on it")
        }
        Some(failure) => Observation::failed(need, failure, format!("allow {action}")),
    };
    let client = Client::new(&aws, &plan.stream);
    let described = twice(|| client.describe()).await;
    let mut observations = vec![judge("kinesis:DescribeStreamSummary", described.as_ref().err())];
    if described.as_ref().is_err_and(|failure| is_missing(failure) || failure.is_outage()) {
        return observations;
    }
    let shards = twice(|| client.shards()).await;
    observations.push(judge("kinesis:ListShards", shards.as_ref().err()));
    let Some(shard) = shards.ok().and_then(|mut shards| shards.pop()) else { return observations };
    let iterator = twice(|| client.iterator(&shard.id, &Start::Oldest)).await;
    observations.push(judge("kinesis:GetShardIterator", iterator.as_ref().err()));
    let Ok(iterator) = iterator else { return observations };
    observations
        .push(judge("kinesis:GetRecords", twice(|| client.probe_records(&iterator)).await.as_ref().err()));
    if described.is_ok_and(|stream| stream.is_encrypted) {
        observations.push(Observation::not_probed(need, "kms:Decrypt, which a key of your own needs"));
    }
    observations
}

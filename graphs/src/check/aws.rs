//! Probing queues, and the buckets that are read.

use std::fmt::Display;

use sluicebox_aws::{Access, Aws, Failure};
use sluicebox_s3::BucketProbe;
use sluicebox_sqs::{QueueProbe, QueueSettings};

use super::Observation;
use super::needs::{Lists, ObjectsNeed, QueueNeed, Usage, is_literal};

/// A drain, a restart and an outage each hand a message back, and each receipt counts.
const FEW_RECEIPTS: u64 = 5;
pub(super) const UNREACHABLE: &str = "check the endpoint, the region, the credentials and the clock";

/// Whether there are credentials, which all other probes take for granted.
pub(super) async fn sign_in(
    subject: impl Display,
    aws: &Aws,
    access: Option<&Access>,
) -> Result<(), Observation> {
    aws.sign_in().await.map_err(|failure| match access.and_then(|access| access.role.as_ref()) {
        Some(role) => Observation::failed(
            subject,
            format!("cannot assume {}: {failure}", role.arn),
            "allow sts:AssumeRole, and check the role's trust policy and `external_id`",
        ),
        None => Observation::failed(
            subject,
            format!("there are no AWS credentials: {failure}"),
            "give the process a role, a profile, or AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY",
        ),
    })
}

pub(super) async fn queue(need: &QueueNeed<'_>) -> Vec<Observation> {
    let aws = match Aws::load(sluicebox_sqs::region_of(need.url), need.access).await {
        Ok(aws) => aws,
        Err(_) => return vec![Observation::failed(need, "no AWS region is configured", "set AWS_REGION")],
    };
    if let Err(observation) = sign_in(need, &aws, need.access).await {
        return vec![observation];
    }
    let probe = QueueProbe::new(&aws, need.url);
    let mut observations = match twice(|| probe.settings()).await {
        Ok(settings) => judge_settings(need, &settings),
        Err(failure) if is_denial(&failure) => {
            let detail =
                format!("its settings cannot be read, so its visibility timeout counts as 30 s: {failure}");
            vec![Observation::warning(need, detail, "allow sqs:GetQueueAttributes")]
        }
        Err(failure) if failure.is_outage() => return vec![Observation::failed(need, failure, UNREACHABLE)],
        Err(failure) => {
            return vec![Observation::failed(need, failure, "create the queue, or correct `queue`")];
        }
    };
    let (deleted, changed) = tokio::join!(twice(|| probe.delete()), twice(|| probe.change_visibility()));
    for (action, outcome) in [("sqs:DeleteMessage", deleted), ("sqs:ChangeMessageVisibility", changed)] {
        observations.push(match outcome {
            Ok(()) => Observation::good(need, action),
            Err(failure) if failure.is_outage() => Observation::failed(need, failure, UNREACHABLE),
            Err(failure) => Observation::failed(need, failure, format!("allow {action}")),
        });
    }
    observations.push(Observation::not_probed(need, "sqs:ReceiveMessage, which would take a message"));
    observations
}

fn judge_settings(need: &QueueNeed<'_>, settings: &QueueSettings) -> Vec<Observation> {
    let mut observations = vec![Observation::good(need, "sqs:GetQueueAttributes")];
    match settings.most_receipts {
        None if need.redrives => observations.push(Observation::failed(
            need,
            "it has no redrive policy, so bad input would come back until it expires",
            "give the queue one, or remove `dead_letter = \"redrive\"`",
        )),
        Some(most) if most < FEW_RECEIPTS => observations.push(Observation::warning(
            need,
            format!("its redrive policy gives up after {most} receipts, which restarts can use up"),
            format!("raise its maxReceiveCount to {FEW_RECEIPTS} or more"),
        )),
        _ => {}
    }
    let key = settings.kms_key.iter();
    observations
        .extend(key.map(|key| Observation::not_probed(need, format!("kms:Decrypt on its key, {key}"))));
    observations
}

pub(super) async fn objects(need: &ObjectsNeed<'_>) -> Vec<Observation> {
    let aws = Aws::load_anywhere(need.access).await;
    if let Err(observation) = sign_in(need, &aws, need.access).await {
        return vec![observation];
    }
    let Some(bucket) = need.bucket.filter(|bucket| is_literal(bucket)) else {
        return vec![Observation::not_probed(
            need,
            "only messages name them; list them in the source's `buckets`",
        )];
    };
    let probe = BucketProbe::new(&aws, bucket);
    let (listing, keys) = match twice(|| probe.list(need.prefix)).await {
        Ok(keys) => (Observation::good(need, "s3:ListBucket"), Some(keys)),
        Err(failure) if !is_denial(&failure) => return vec![refusal(need, "s3:ListBucket", &failure)],
        Err(failure) if matches!(need.usage, Usage::Read { lists: Lists::Keys | Lists::Versions, .. }) => {
            (refusal(need, "s3:ListBucket", &failure), None)
        }
        Err(failure) => {
            let detail = format!("it cannot be listed, so a missing object looks forbidden: {failure}");
            (Observation::warning(need, detail, bucket_fix("s3:ListBucket", need.access)), None)
        }
    };
    let Usage::Read { lists, deletes, .. } = need.usage else {
        return vec![listing, Observation::not_probed(need, "s3:PutObject, which would leave an object")];
    };
    let reading = match keys.as_ref().map(|keys| keys.first()) {
        None => Observation::not_probed(need, "s3:GetObject, as no object's name is known"),
        Some(None) => Observation::not_probed(need, "s3:GetObject, as there is no object to read"),
        Some(Some(key)) => match twice(|| probe.read(key)).await {
            Ok(()) => Observation::good(need, "s3:GetObject"),
            Err(failure) if failure.code == "InvalidObjectState" || failure.status == Some(404) => {
                Observation::not_probed(need, "s3:GetObject, as the first object is archived or gone")
            }
            Err(failure) => {
                refusal(need, "s3:GetObject and s3:GetObjectVersion (and kms:Decrypt for SSE-KMS)", &failure)
            }
        },
    };
    let mut versions = None;
    if lists == Lists::Versions {
        versions = Some(match twice(|| probe.list_versions(need.prefix)).await {
            Ok(()) => Observation::good(need, "s3:ListBucketVersions"),
            Err(failure) => refusal(need, "s3:ListBucketVersions", &failure),
        });
    }
    let deleting =
        deletes.then(|| Observation::not_probed(need, "s3:DeleteObject, which would remove an object"));
    [listing, reading].into_iter().chain(versions).chain(deleting).collect()
}

fn refusal(need: &ObjectsNeed<'_>, action: &str, failure: &Failure) -> Observation {
    match failure.code.as_str() {
        "NoSuchBucket" => Observation::failed(need, failure, "create the bucket, or correct its name"),
        _ if failure.is_outage() => Observation::failed(need, failure, UNREACHABLE),
        _ => Observation::failed(need, failure, bucket_fix(action, need.access)),
    }
}

/// S3 answers a wrong owner, and a payer who has not agreed, as it answers a missing permission.
pub(super) fn bucket_fix(action: &str, access: Option<&Access>) -> String {
    let terms = access.map(|access| access.terms.clone()).unwrap_or_default();
    let owner = if terms.owner.is_some() { "; check `bucket_owner`" } else { "" };
    let payer =
        if terms.requester_pays { "" } else { "; a Requester Pays bucket needs `requester_pays = true`" };
    format!("allow {action}{owner}{payer}")
}

/// One dropped connection, or one 503, says nothing about the set-up.
pub(super) async fn twice<T, Reply>(request: impl Fn() -> Reply) -> Result<T, Failure>
where
    Reply: Future<Output = Result<T, Failure>>,
{
    match request().await {
        Err(failure) if failure.is_outage() => request().await,
        answer => answer,
    }
}

fn is_denial(failure: &Failure) -> bool {
    failure.code.contains("AccessDenied")
}

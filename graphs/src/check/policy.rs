//! The least IAM policies.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};
use sluicebox_aws::Access;
use sluicebox_kafka::Operation;

use super::needs::{KafkaNeed, Kind, Lists, Need, ObjectsNeed, QueueNeed, Usage, is_literal, literal_start};
use crate::config::{ArchivePlan, Place, StreamPlan};

type Actions = BTreeSet<&'static str>;

/// For each identity, the actions on each resource.
struct Grants {
    partition: &'static str,
    by_identity: BTreeMap<String, BTreeMap<String, Actions>>,
}

pub(super) fn policies(needs: &[&Need<'_>]) -> Vec<(String, Value)> {
    let mut grants = Grants { partition: partition(needs), by_identity: BTreeMap::new() };
    for need in needs {
        match need {
            Need::Queue(queue) => grants.queue(queue),
            Need::Objects(objects) => grants.objects(objects),
            Need::Stream(plan) => grants.stream(plan),
            Need::Files(plan) => grants.files(plan),
            Need::Kafka(kafka) => grants.cluster(kafka),
            Need::Registry(..) | Need::Scratch(_) => {}
            #[cfg(feature = "postgres")]
            Need::Postgres(_) => {}
        }
    }
    grants.by_identity.into_iter().map(|(identity, resources)| (identity, document(resources))).collect()
}

/// One statement for all the resources that have the same actions.
fn document(resources: BTreeMap<String, Actions>) -> Value {
    let mut statements = BTreeMap::<Actions, Vec<String>>::new();
    for (resource, actions) in resources {
        statements.entry(actions).or_default().push(resource);
    }
    let statement =
        |(actions, resources)| json!({"Effect": "Allow", "Action": actions, "Resource": resources});
    json!({"Version": "2012-10-17", "Statement": Vec::from_iter(statements.into_iter().map(statement))})
}

fn partition(needs: &[&Need<'_>]) -> &'static str {
    let named = needs.iter().find_map(|need| match need {
        Need::Queue(queue) => sluicebox_sqs::region_of(queue.url),
        Need::Stream(plan) => plan.region.as_deref(),
        Need::Kafka(kafka) => kafka.msk.as_ref()?.region.as_deref(),
        _ => None,
    });
    match named.map(str::to_owned).or_else(|| std::env::var("AWS_REGION").ok()) {
        Some(region) if region.starts_with("cn-") => "aws-cn",
        Some(region) if region.starts_with("us-gov-") => "aws-us-gov",
        _ => "aws",
    }
}

impl Grants {
    /// `resource` is an ARN, or what follows the partition in one.
    fn allow(&mut self, access: Option<&Access>, resource: &str, actions: &[&'static str]) {
        let arn = if resource.starts_with("arn:") {
            resource.into()
        } else {
            format!("arn:{}:{resource}", self.partition)
        };
        let mut grant = |identity: String, arn: String, actions: &[&'static str]| {
            self.by_identity.entry(identity).or_default().entry(arn).or_default().extend(actions);
        };
        let Some(role) = access.and_then(|access| access.role.as_ref()) else {
            return grant(signer(access), arn, actions);
        };
        grant(signer(access), role.arn.clone(), &["sts:AssumeRole"]);
        grant(role.arn.clone(), arn, actions);
    }

    fn queue(&mut self, QueueNeed { access, url, .. }: &QueueNeed<'_>) {
        let mut path = url.trim_end_matches('/').rsplit('/');
        let (name, account) = (path.next().unwrap_or_default(), path.next().unwrap_or_default());
        let account = if account.bytes().all(|byte| byte.is_ascii_digit()) { account } else { "ACCOUNT" };
        let region = sluicebox_sqs::region_of(url).unwrap_or("REGION");
        let actions = [
            "sqs:ReceiveMessage",
            "sqs:DeleteMessage",
            "sqs:ChangeMessageVisibility",
            "sqs:GetQueueAttributes",
        ];
        self.allow(*access, &format!("sqs:{region}:{account}:{name}"), &actions);
    }

    fn stream(&mut self, StreamPlan { stream, region, plan, .. }: &StreamPlan) {
        let actions = [
            "kinesis:DescribeStreamSummary",
            "kinesis:ListShards",
            "kinesis:GetShardIterator",
            "kinesis:GetRecords",
        ];
        let region = region.as_deref().unwrap_or("REGION");
        self.allow(plan.access.as_deref(), &format!("kinesis:{region}:ACCOUNT:stream/{stream}"), &actions);
    }

    fn objects(&mut self, &ObjectsNeed { access, bucket, prefix, usage }: &ObjectsNeed<'_>) {
        let bucket = match bucket {
            None => "BUCKET".into(),
            Some(name) if is_literal(&name.replace(['*', '?'], "")) => name.into(),
            Some(pattern) => format!("{}*", literal_start(pattern)),
        };
        let mut actions = vec!["s3:GetObject"];
        match usage {
            Usage::Read { lists, deletes, moves } => {
                if lists == Lists::Versions {
                    self.allow(access, &format!("s3:::{bucket}"), &["s3:ListBucketVersions"]);
                }
                actions.push("s3:GetObjectVersion");
                actions.extend(deletes.then_some("s3:DeleteObject"));
                // A copy takes the object's tags along.
                actions.extend(moves.then_some("s3:GetObjectTagging"));
            }
            Usage::MoveHere => {
                actions.extend(["s3:PutObject", "s3:PutObjectTagging", "s3:AbortMultipartUpload"])
            }
        }
        self.prefix(access, &bucket, prefix, &actions);
    }

    fn files(&mut self, plan: &ArchivePlan) {
        let Place::Bucket(location) = &plan.place else { return };
        let (access, (bucket, prefix)) = (plan.access.as_deref(), location.parts());
        self.prefix(access, bucket, prefix, &["s3:GetObject", "s3:PutObject", "s3:AbortMultipartUpload"]);
        let probes = format!("s3:::{bucket}/{}_sluicebox/*.probe", escaped(prefix));
        self.allow(access, &probes, &["s3:DeleteObject"]);
        let key = match plan.kms_key.as_deref() {
            None => return,
            // A policy cannot name a key by its alias.
            Some(alias) if alias.contains("alias/") => "kms:REGION:ACCOUNT:key/KEY".into(),
            Some(arn) if arn.starts_with("arn:") => arn.into(),
            Some(id) => format!("kms:*:*:key/{id}"),
        };
        self.allow(access, &key, &["kms:GenerateDataKey", "kms:Decrypt"]);
    }

    /// Listing is not confined to the prefix, or else a missing object would look forbidden.
    fn prefix(&mut self, access: Option<&Access>, bucket: &str, prefix: &str, actions: &[&'static str]) {
        self.allow(access, &format!("s3:::{bucket}"), &["s3:ListBucket"]);
        self.allow(access, &format!("s3:::{bucket}/{}*", escaped(prefix)), actions);
    }

    fn cluster(&mut self, KafkaNeed { msk, resources, .. }: &KafkaNeed) {
        let Some(msk) = msk else { return };
        let access = Access { role: msk.role.clone(), ..Access::default() };
        let (access, region) = (Some(&access), msk.region.as_deref().unwrap_or("REGION"));
        let arn = |kind: &str| format!("kafka:{region}:ACCOUNT:{kind}/CLUSTER/*");
        self.allow(access, &arn("cluster"), &["kafka-cluster:Connect"]);
        for resource in resources {
            let (kind, describe) = match resource.kind {
                Kind::Topic | Kind::UnkeyedTopic | Kind::TopicPattern => {
                    ("topic", "kafka-cluster:DescribeTopic")
                }
                Kind::Group => ("group", "kafka-cluster:DescribeGroup"),
                Kind::TransactionalIds => ("transactional-id", "kafka-cluster:DescribeTransactionalId"),
            };
            let actions = resource.operations.iter().map(|operation| match (resource.kind, operation) {
                (_, Operation::Describe) => describe,
                (Kind::Group, _) => "kafka-cluster:AlterGroup",
                (Kind::TransactionalIds, _) => "kafka-cluster:AlterTransactionalId",
                (_, Operation::Read) => "kafka-cluster:ReadData",
                (_, Operation::Write) => "kafka-cluster:WriteData",
                (_, Operation::Create) => "kafka-cluster:CreateTopic",
                (_, Operation::Delete) => "kafka-cluster:DeleteTopic",
                (_, Operation::DescribeConfigs) => "kafka-cluster:DescribeTopicDynamicConfiguration",
            });
            let (name, is_start) = resource.granted_name();
            let named = format!("{}/{}{}", arn(kind), escaped(name), if is_start { "*" } else { "" });
            self.allow(access, &named, &Vec::from_iter(actions.chain([describe])));
            if resource.operations.contains(&Operation::Write) {
                self.allow(access, &arn("cluster"), &["kafka-cluster:WriteDataIdempotently"]);
            }
        }
    }
}

/// Whose credentials are used, or assume the role.
fn signer(access: Option<&Access>) -> String {
    let Some(keys) = access.and_then(|access| access.connection.keys.as_ref()) else {
        return "the worker".into();
    };
    let end = keys.id.floor_char_boundary(keys.id.len().saturating_sub(4));
    format!("the access key that ends in {:?}", &keys.id[end..])
}

/// So that a policy takes every character as itself.
fn escaped(text: &str) -> String {
    let escape = |character| match character {
        '*' | '?' | '$' => format!("${{{character}}}"),
        _ => String::from(character),
    };
    text.chars().map(escape).collect()
}

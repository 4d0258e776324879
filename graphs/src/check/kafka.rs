//! Probing a cluster, its topics and its groups.

use sluicebox_kafka::{Inspector, Operation, Standing, Topics};

use super::Observation;
use super::needs::{KafkaNeed, Kind, Resource};

/// Of those that a pattern matches.
const MOST_TOPICS: usize = 50;
const CONNECTION_FIX: &str =
    "check `brokers`, `auth` and `tls`, and the addresses that the brokers advertise";

pub(super) async fn cluster(need: KafkaNeed) -> Vec<Observation> {
    let subject = need.to_string();
    let probed = tokio::task::spawn_blocking(move || {
        let inspector = Inspector::connect(&need.cluster)?;
        let mut observations = vec![Observation::good(&need, "answers")];
        for resource in &need.resources {
            observations.extend(probe(&inspector, resource)?);
        }
        Ok(observations)
    });
    let probed: Result<_, String> = probed.await.unwrap_or_else(|panic| Err(panic.to_string()));
    probed.unwrap_or_else(|problem| vec![Observation::failed(subject, problem, CONNECTION_FIX)])
}

fn probe(inspector: &Inspector, resource: &Resource) -> Result<Vec<Observation>, String> {
    let Resource { name, operations, .. } = resource;
    match resource.kind {
        Kind::Topic | Kind::UnkeyedTopic => topic(inspector, resource, name),
        Kind::TopicPattern => pattern(inspector, resource),
        Kind::Group => Ok(judge(&format!("group `{name}`"), operations, &inspector.group(name)?)),
        Kind::TransactionalIds => {
            let subject = format!("transactional ids `{name}*`");
            // No worker has this id, so none is fenced.
            Ok(vec![match inspector.may_transact(&format!("{name}check"))? {
                true => Observation::good(subject, "Write"),
                false => Observation::failed(subject, "they are refused", "allow Write on them"),
            }])
        }
    }
}

fn pattern(inspector: &Inspector, resource: &Resource) -> Result<Vec<Observation>, String> {
    let subject = format!("topics `{}`", resource.name);
    let names = match inspector.names(&Topics::Matching(resource.name.clone())) {
        Ok(names) if names.is_empty() => {
            let fix = "correct `topic_pattern`, or allow Read on the topics";
            return Ok(vec![Observation::warning(
                subject,
                "no topic that may be described matches yet",
                fix,
            )]);
        }
        Ok(names) => names,
        Err(problem) => return Ok(vec![Observation::failed(subject, problem, "correct `topic_pattern`")]),
    };
    let mut observations = Vec::new();
    for name in names.iter().take(MOST_TOPICS) {
        observations.extend(topic(inspector, resource, name)?);
    }
    let more = names.len().saturating_sub(MOST_TOPICS);
    observations
        .extend((more > 0).then(|| Observation::not_probed(subject, format!("{more} more that match"))));
    Ok(observations)
}

fn topic(inspector: &Inspector, resource: &Resource, name: &str) -> Result<Vec<Observation>, String> {
    let (subject, standing) = (format!("topic `{name}`"), inspector.topic(name)?);
    let mut operations = resource.operations.clone();
    operations.retain(|operation| *operation != Operation::Create);
    if standing != Standing::Missing {
        let mut observations = judge(&subject, &operations, &standing);
        if resource.kind == Kind::UnkeyedTopic
            && standing != Standing::Hidden
            && inspector.is_compacted(name)?
        {
            let fix = "set the sink's `key`, or use a topic with `cleanup.policy=delete`";
            observations.push(Observation::failed(
                subject,
                "it is compacted, so it refuses records without a key",
                fix,
            ));
        }
        return Ok(observations);
    }
    if !resource.operations.contains(&Operation::Create) {
        let or_option =
            if operations.contains(&Operation::Write) { ", or set `create_topic = true`" } else { "" };
        let fix = format!("create it, or correct the name{or_option}");
        return Ok(vec![Observation::failed(subject, "it does not exist", fix)]);
    }
    Ok(match inspector.refusal_to_create(name)? {
        None => vec![
            Observation::good(&subject, "does not exist yet, and can be created"),
            Observation::not_probed(&subject, format!("{}, until it exists", listed(&operations))),
        ],
        Some(refusal) => {
            let detail = format!("it does not exist, and cannot be created: {refusal}");
            vec![Observation::failed(subject, detail, "create it, or allow Create on it")]
        }
    })
}

fn judge(subject: &str, wanted: &[Operation], standing: &Standing) -> Vec<Observation> {
    let allowed = match standing {
        Standing::Allows(allowed) => &allowed[..],
        Standing::Hidden => {
            return vec![Observation::failed(
                subject,
                "all access is refused",
                format!("allow {} on it", listed(wanted)),
            )];
        }
        Standing::Visible | Standing::Missing if wanted == [Operation::Describe] => wanted,
        Standing::Visible | Standing::Missing => {
            let detail = format!("{}, which the broker does not tell; Describe is allowed", listed(wanted));
            return vec![Observation::not_probed(subject, detail)];
        }
    };
    let (granted, refused): (Vec<Operation>, Vec<Operation>) =
        wanted.iter().partition(|wanted| allowed.contains(wanted));
    let refusals = refused.into_iter().map(|operation| {
        let fix = format!("allow {operation:?} on it");
        match operation {
            Operation::DescribeConfigs => Observation::warning(subject, "its settings cannot be read", fix),
            _ => Observation::failed(subject, format!("{operation:?} is refused"), fix),
        }
    });
    (!granted.is_empty())
        .then(|| Observation::good(subject, listed(&granted)))
        .into_iter()
        .chain(refusals)
        .collect()
}

fn listed(operations: &[Operation]) -> String {
    Vec::from_iter(operations.iter().map(|operation| format!("{operation:?}"))).join(", ")
}

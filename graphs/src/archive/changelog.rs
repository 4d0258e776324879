//! A changelog's rows are rebuilt from its topic, so the topic must not forget what the reader still needs.

use sluicebox_kafka::{Administrator, TopicDescription, Topics};
use sluicebox_record::Health;

use crate::RunError;
use crate::config::ConsumePlan;

pub(crate) async fn warn_of_forgetful_topics(plan: &ConsumePlan, health: &Health) -> Result<(), RunError> {
    let (Some(_), Topics::Named(topics)) = (&plan.changelog, &plan.topics) else { return Ok(()) };
    let administrator = Administrator::new(&plan.cluster, health)?;
    for topic in topics {
        if let Some(fix) = administrator.describe(topic).await.as_ref().and_then(fix) {
            tracing::warn!(
                pipeline = plan.name,
                "topic `{topic}` may drop old rows that the changelog needs after a restart; {fix}"
            );
        }
    }
    Ok(())
}

fn fix(topic: &TopicDescription) -> Option<&'static str> {
    let setting = |name: &str| topic.effective.get(name).map(String::as_str);
    let policy = setting("cleanup.policy")?;
    let is_limited = ["retention.ms", "retention.bytes"].into_iter().any(|name| setting(name) != Some("-1"));
    if policy.contains("delete") && is_limited {
        return Some("set `cleanup.policy=compact`");
    }
    let is_eager = policy.contains("compact") && setting("min.compaction.lag.ms") == Some("0");
    is_eager.then_some("set `min.compaction.lag.ms` to more than this reader is ever behind")
}

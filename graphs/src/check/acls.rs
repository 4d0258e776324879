//! The least ACLs, as commands for Kafka's own tool.

use std::collections::{BTreeMap, BTreeSet};

use sluicebox_kafka::Operation;

use super::needs::{Kind, Need};

/// Read and Write imply Describe, and Write implies what an idempotent producer needs.
pub(super) fn commands(needs: &[&Need<'_>]) -> Vec<String> {
    let mut grants = BTreeMap::<_, BTreeSet<Operation>>::new();
    let clusters =
        needs.iter().filter_map(|need| if let Need::Kafka(kafka) = need { Some(kafka) } else { None });
    for kafka in clusters.filter(|kafka| kafka.msk.is_none()) {
        for resource in &kafka.resources {
            let flag = match resource.kind {
                Kind::Topic | Kind::UnkeyedTopic | Kind::TopicPattern => "--topic",
                Kind::Group => "--group",
                Kind::TransactionalIds => "--transactional-id",
            };
            let named = match resource.granted_name() {
                ("", true) => format!("{flag} '*'"),
                (start, true) => format!("{flag} {} --resource-pattern-type prefixed", quoted(start)),
                (name, false) => format!("{flag} {}", quoted(name)),
            };
            grants.entry((quoted(kafka.cluster.brokers()), named)).or_default().extend(&resource.operations);
        }
    }
    let commands = grants.into_iter().map(|((brokers, named), operations)| {
        let operations = String::from_iter(operations.iter().map(|it| format!(" --operation {it:?}")));
        format!(
            "kafka-acls.sh --bootstrap-server {brokers} --add --allow-principal User:NAME {named}{operations}"
        )
    });
    commands.collect()
}

/// As one word for a shell.
fn quoted(text: &str) -> String {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"._-:,".contains(&byte);
    if !text.is_empty() && text.bytes().all(is_plain) {
        text.into()
    } else {
        format!("'{}'", text.replace('\'', r"'\''"))
    }
}

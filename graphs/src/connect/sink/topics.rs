//! Which of the subscribed topics each statement takes.

use regex::Regex;

use crate::connect::document::Table;
use crate::connect::kcql::Statement;
use crate::connect::options::{Notes, Options};
use crate::connect::remark::Remark;
use crate::connect::text::Text;

enum Subscription {
    Names(Vec<Text>),
    Pattern(Text),
    /// Connect demands one. Here the statements' own topics will do.
    None,
}

/// Each statement that has a topic, with the source's options that name it. `*` has those that no
/// other statement names.
pub(super) fn assign(
    connector: &mut Options,
    statements: Vec<Statement>,
    notes: &mut Notes,
) -> Result<Vec<(Statement, Table)>, Remark> {
    let subscription = match (connector.take("topics"), connector.take("topics.regex")) {
        (Some(_), Some(pattern)) => return Err(pattern.remark("set `topics` or `topics.regex`, not both")),
        (Some(names), None) => Subscription::Names(names.items()),
        (None, Some(pattern)) => Subscription::Pattern(pattern),
        (None, None) => Subscription::None,
    };
    let (stars, named): (Vec<_>, Vec<_>) =
        statements.iter().map(|it| it.source.clone()).partition(|it| it.is("*"));
    let rest = subscription.others(&named, stars.first(), notes)?;
    let mut assigned = Vec::new();
    for statement in statements {
        let (topic, mut table) = (&statement.source, Table::default());
        match &rest {
            Some(rest) if topic.is("*") => table.include(rest),
            _ if !topic.is("*") && subscription.has(topic)? => {
                table.set_template("topics", vec![topic.template()], topic)
            }
            _ => {
                notes.add(
                    topic,
                    format!(
                        "no topic in the subscription is left for `{topic}`, so its statement is ignored"
                    ),
                );
                continue;
            }
        }
        assigned.push((statement, table));
    }
    if assigned.is_empty() {
        return Err(Remark::whole("no statement is for a topic that `topics` or `topics.regex` names"));
    }
    Ok(assigned)
}

impl Subscription {
    fn has(&self, topic: &Text) -> Result<bool, Remark> {
        match self {
            Self::Names(names) => Ok(names.iter().any(|name| name.raw() == topic.raw())),
            Self::Pattern(pattern) => {
                let wrong = |_| {
                    pattern.remark("expected a regular expression without look-around or back-references")
                };
                Ok(Regex::new(&format!("^(?:{})$", pattern.plain()?))
                    .map_err(wrong)?
                    .is_match(topic.plain()?))
            }
            Self::None => Ok(true),
        }
    }

    /// The options for the topics that are not `named`, if there are any and a `star` to take them.
    fn others(
        &self,
        named: &[Text],
        star: Option<&Text>,
        notes: &mut Notes,
    ) -> Result<Option<Table>, Remark> {
        let mut table = Table::default();
        match (self, star) {
            (Self::Names(names), _) => {
                let is_other = |name: &&Text| named.iter().all(|it| it.raw() != name.raw());
                let others = Vec::from_iter(names.iter().filter(is_other));
                let (Some(first), Some(last)) = (others.first(), others.last()) else { return Ok(None) };
                if star.is_none() {
                    first.plain()?;
                    return Err(
                        first.remark(format!("no statement is for `{first}`; add one, or one FROM `*`"))
                    );
                }
                let templates = Vec::from_iter(others.iter().map(|name| name.template()));
                table.set_template("topics", templates, &first.through(last));
            }
            (Self::Pattern(pattern), Some(star)) => {
                for topic in named {
                    if self.has(topic)? {
                        return Err(star.remark(format!(
                            "with `topics.regex`, `*` would take `{topic}` too; list the topics in `topics`"
                        )));
                    }
                }
                table.copy("topic_pattern", pattern);
            }
            (Self::Pattern(pattern), None) => {
                notes.add(pattern, "of the topics that match, only those with a statement are read");
                return Ok(None);
            }
            (Self::None, Some(star)) => return Err(star.remark("`*` needs `topics` or `topics.regex`")),
            (Self::None, None) => return Ok(None),
        }
        Ok(Some(table))
    }
}

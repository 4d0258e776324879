//! From the options of an `s3` source to its plan.

use std::ops::Range;
use std::time::Duration;

use sluicebox_formats::Shaper;
use sluicebox_record::{ObjectId, parse_time};
use sluicebox_s3::{Notified, Prefix};

use super::error::Problem;
use super::kafka::Shared;
use super::options::{Changes, ObjectSource};
use super::plan::{Plan, Tables};
use super::values::At;
use crate::restore::is_aside;

const INTERVAL: Duration = Duration::from_secs(1);
const LEAST_INTERVAL: Duration = Duration::from_millis(100);

/// A pipeline from a bucket that is polled. Its plan has a fleet, and goes into Kafka.
#[derive(Clone, Debug)]
pub(crate) struct PollPlan {
    pub(crate) prefix: Prefix,
    pub(crate) interval: Duration,
    /// Milliseconds since 1970, at the start of a second: S3 drops the fraction from an object's time.
    pub(crate) since: Option<i64>,
    pub(crate) start_after: Option<String>,
    pub(crate) all_changes: bool,
    pub(crate) plan: Plan,
}

impl PollPlan {
    pub(super) fn check(name: &str, mut tables: Tables, shared: &Shared) -> Result<Self, Problem> {
        tables.refuse_queue()?;
        // They are taken out, because a plan refuses those that are left.
        let source = &mut tables.source;
        let missing =
            || Problem::whole(format!("`url` is missing from the source of pipeline `{name}`; add it"));
        let prefix = source.url.take().ok_or_else(missing)?.0.clone();
        let interval = source.poll_interval.take();
        if let Some(short) = interval.as_ref().filter(|interval| interval.0 < LEAST_INTERVAL) {
            return Err(Problem::at(short, "`poll_interval` must be at least \"100ms\""));
        }
        let since = source.since.take().map(|text| {
            let wrong = || Problem::at(&text, "expected a time such as \"2027-01-02T14:00Z\"");
            parse_time(&text).map(|time| time.as_second() * 1000).ok_or_else(wrong)
        });
        let start_after = source.start_after.take().filter(|key| !key.is_empty());
        if let Some(key) = start_after.as_ref().filter(|key| !key.starts_with(prefix.start_of_keys())) {
            let start = prefix.start_of_keys().escape_debug();
            return Err(Problem::at(
                key,
                format!("`start_after` is a whole key, so it starts with `{start}`"),
            ));
        }
        let all_changes = source.changes.take().as_deref() == Some(&Changes::All);
        let order = tables.order();
        tables.source.order = None;

        let kafka = shared.target(&tables.sink, tables.pipeline.dead_letter.as_ref())?;
        let (mut plan, mut fleet) = (tables.plan(name, Some(kafka))?, tables.ledger(name, shared)?);
        fleet.standing.push(listing_subject(&prefix));
        (plan.fleet, plan.order) = (Some(fleet), order);
        if all_changes {
            tables.check_deletions()?;
            plan.follow_changes()?;
        }
        Ok(Self {
            prefix,
            interval: interval.map_or(INTERVAL, |interval| interval.0),
            since: since.transpose()?,
            start_after: start_after.as_deref().cloned(),
            all_changes,
            plan,
        })
    }

    /// What the lister's entries are kept under.
    pub(crate) fn subject(&self) -> String {
        listing_subject(&self.prefix)
    }

    /// Whether polling queues `object`, which may be anywhere.
    pub(crate) fn finds(&self, Notified { id, modified, .. }: &Notified) -> bool {
        id.bucket == self.prefix.bucket()
            && id.key.starts_with(self.prefix.start_of_keys())
            && self.takes(id)
            && self.since.zip(*modified).is_none_or(|(since, time)| time.as_millisecond() >= since)
    }

    /// Whether an object under the prefix is input, by its name.
    pub(crate) fn takes(&self, object: &ObjectId) -> bool {
        self.start_after.as_ref().is_none_or(|last| object.key > *last)
            && self.plan.selection.takes(&object.key)
            && !self.plan.s3.after.made(object)
            && !is_aside(&object.key, self.prefix.start_of_keys())
    }
}

/// No object has this subject, since no bucket's name has a space. It outlasts a change of the prefix.
fn listing_subject(prefix: &Prefix) -> String {
    format!("listing of {}", prefix.bucket())
}

impl Plan {
    fn follow_changes(&mut self) -> Result<(), Problem> {
        self.s3.describe = true;
        // The key is what keeps one object's changes in order.
        for route in self.routes.iter_mut().filter(|route| !route.is_keyed()) {
            route.shape.key = Some("object".parse().map_err(Problem::whole)?);
            route.shaper = Shaper::new(route.shape.clone()).map_err(Problem::whole)?;
        }
        Ok(())
    }
}

impl Tables {
    fn refuse_queue(&self) -> Result<(), Problem> {
        let redrive = self.pipeline.dead_letter.as_ref().filter(|topic| topic.0 == "redrive");
        let places = [
            place(&self.source.queue),
            place(&self.source.notification),
            place(&self.source.buckets),
            redrive.map(At::span),
        ];
        refuse(places, "this needs a source of `type = \"sqs\"`")
    }

    pub(super) fn refuse_polling(&self) -> Result<(), Problem> {
        let ObjectSource { url, poll_interval, since, start_after, changes, order, .. } = &self.source;
        let places = [
            place(url),
            place(poll_interval),
            place(since),
            place(start_after),
            place(changes),
            place(order).filter(|_| self.sink.upsert().is_none()),
        ];
        refuse(places, "this option needs a source of `type = \"s3\"` in a pipeline file")
    }
}

fn place<T>(option: &Option<At<T>>) -> Option<Range<usize>> {
    option.as_ref().map(At::span)
}

fn refuse<const N: usize>(places: [Option<Range<usize>>; N], why: &str) -> Result<(), Problem> {
    places.into_iter().flatten().next().map_or(Ok(()), |place| Err(Problem::in_span(place, why)))
}

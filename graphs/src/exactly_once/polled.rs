//! What an owner does differently for a polled bucket. A key keeps the entry of its last version for as
//! long as it exists, and an object that is gone by the time it is read is left to the next listing.

use std::sync::Arc;

use bytes::Bytes;
use sluicebox_formats::Format;
use sluicebox_kafka::{Step, Stopped, Task, Work};
use sluicebox_record::{Cause, Decoded, LabelsBuilder, ObjectId, RecordBatch, Rejection};
use sluicebox_s3::{After, Description};

use super::stored::{self, Change, Doubt, Operation, Order, json};
use super::{Job, Owner};
use crate::config::PollPlan;
use crate::copy::{Route, Routed};

const OPERATION: &[u8] = b"sluicebox.operation";
const CONTENT_TYPE: &[u8] = b"sluicebox.content-type";
const METADATA: &str = "sluicebox.metadata.";

pub(crate) struct PolledJob(Kind);

enum Kind {
    Read(Job),
    /// Its one step is ready.
    Write(Task, Step),
}

/// One task's view of its source.
pub(super) struct Polled {
    plan: Arc<PollPlan>,
    /// Absent unless the lister gave the order.
    change: Option<Change>,
    /// What the names of the object's entries start with.
    scope: String,
}

impl Owner {
    pub(crate) async fn admit_polled(
        self: &Arc<Self>,
        task: Task,
        plan: &Arc<PollPlan>,
    ) -> Result<PolledJob, Stopped> {
        let (work, mut step) = (task.work(), Step::default());
        let polled = Polled { plan: plan.clone(), change: Order::change(work), scope: stored::scope(work) };
        if let Some(ordered) = stored::in_line(work, plan.plan.order) {
            step.submit(ordered);
        } else if polled.operation() == Operation::Delete
            && let Some(object) = Order::read(work)
        {
            polled.forget(&task, &mut step)?;
            self.report_deletion(&task, plan, object.id, &mut step);
        } else {
            let mut job = self.clone().admit(task).await?;
            if let Job::Read(reading) = &mut job {
                reading.polled = Some(polled);
            }
            return Ok(PolledJob(Kind::Read(job)));
        }
        step.finish();
        Ok(PolledJob(Kind::Write(task, step)))
    }

    pub(crate) async fn run_polled(self: &Arc<Self>, PolledJob(job): PolledJob) -> Result<(), Stopped> {
        match job {
            Kind::Read(job) => self.clone().run(job).await,
            Kind::Write(task, step) => task.run(task.write(step)).await?,
        }
    }

    /// Sends a tombstone. Where `after` removes objects, deletions are ours and no news.
    fn report_deletion(&self, task: &Task, plan: &PollPlan, object: ObjectId, step: &mut Step) {
        if !plan.all_changes || plan.plan.s3.after != After::Keep || !plan.takes(&object) {
            return;
        }
        let Routed::To(route) = self.copier.route(&object, &object.key) else { return };
        let mut label = LabelsBuilder::default();
        label.header(OPERATION, Some(Operation::Delete.name().as_bytes()));
        label.push(Some(&route.key_of_deleted(&object)), None);
        label.mark_tombstone();
        let tombstone = RecordBatch::single(Bytes::new()).with_labels(label.finish());
        for element in task.screen(route.topic(), Ok(tombstone)) {
            match element {
                Ok(batch) => {
                    let (counters, count) = (self.copier.counters.clone(), batch.len() as u64);
                    step.send(route.topic(), batch);
                    step.then(move || {
                        counters.records_read.add(count);
                        counters.records_delivered.add(count);
                    });
                }
                Err(refusal) => {
                    self.copier.dead_letters.add_to(step, task, Some(object.clone()), vec![refusal])
                }
            }
        }
    }
}

impl Operation {
    /// Adds the headers that say what has happened to the object.
    pub(crate) fn stamp(self, elements: Vec<Decoded>, description: &Description) -> Vec<Decoded> {
        let mut headers = vec![(OPERATION.to_vec(), self.name())];
        headers.extend(description.content_type.as_deref().map(|value| (CONTENT_TYPE.to_vec(), value)));
        let metadata = description.metadata.iter();
        headers.extend(metadata.map(|(name, value)| (format!("{METADATA}{name}").into(), value.as_str())));
        let stamp = |batch: RecordBatch| {
            let mut labels = LabelsBuilder::with_capacity(batch.len());
            for index in 0..batch.len() {
                headers.iter().for_each(|(name, value)| labels.header(name, Some(value.as_bytes())));
                match batch.labels().map(|labels| labels.get(index)) {
                    Some(label) => labels.push_copy(label, label.key()),
                    None => labels.push(None, None),
                }
            }
            batch.with_labels(labels.finish())
        };
        elements.into_iter().map(|element| element.map(stamp)).collect()
    }
}

impl Polled {
    pub(super) fn operation(&self) -> Operation {
        self.change.map_or(Operation::Snapshot, |change| change.operation)
    }

    /// Whether an empty object is a record, since a consumer would otherwise keep its earlier value.
    pub(super) fn reports_empty(&self, route: &Route) -> bool {
        self.plan.all_changes && matches!(route.format(), Format::Bytes)
    }

    /// The last step for an object of which nothing was read, if `fault` only says that it has changed since.
    ///
    /// The lister is told, as the object may be back unchanged by the next listing. Then it is queued again,
    /// and a second miss is a fault.
    pub(super) fn miss(&self, object: ObjectId, fault: &Rejection) -> Option<Step> {
        let is_gone = matches!(fault.cause, Cause::ObjectMissing | Cause::ObjectChanged);
        if !is_gone || self.change.is_some_and(|change| change.again) {
            return None;
        }
        let mut step = Step::default();
        if let Some(Change { modified, .. }) = self.change {
            let doubt = Doubt { key: object.key, etag: object.etag, modified };
            step.submit(Work { subject: self.plan.subject(), order: json(&doubt) });
        }
        step.finish();
        Some(step)
    }

    /// Removes the object's entries, so that the same bytes are news if they come back.
    pub(super) fn forget(&self, task: &Task, step: &mut Step) -> Result<(), Stopped> {
        let mut after = None;
        while let page = task.entries(&self.scope, after.as_deref())?
            && let Some((last, _)) = page.last()
        {
            after = Some(last.clone());
            page.into_iter().for_each(|(name, _)| step.remove(name));
        }
        Ok(())
    }
}

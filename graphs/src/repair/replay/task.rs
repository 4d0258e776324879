//! The graph for one order. Each step holds some records, their new letters, and the entries which say that
//! they were sent, so a replay that is repeated or resumed sends nothing twice.

use std::sync::Arc;

use sluicebox_engine::Source;
use sluicebox_kafka::{Fleet, Step, Stopped, Task};
use sluicebox_record::{Decoded, ObjectId, Rejection};
use sluicebox_s3::Notified;

use super::Replayed;
use super::sieve::Sieve;
use super::stored::{self, Order, Tried};
use crate::copy::{BadRecords, Copier, JOBS, Origin, Route, Routed, Store};
use crate::exactly_once::{Operation, Stepper, step_through};

struct Replay {
    task: Task,
    copier: Arc<Copier>,
    tally: Arc<Replayed>,
    route: Arc<Route>,
    origin: Arc<Origin>,
    /// As its letters name it.
    object: ObjectId,
    operation: Option<Operation>,
    /// Higher than that of any of those letters.
    replays: u32,
    sieve: Sieve,
    bad: BadRecords,
    is_halted: bool,
}

/// Does the fleet's work, and emits an element for each task.
pub(super) fn work(fleet: &Fleet, copier: Arc<Copier>, tally: Arc<Replayed>) -> Source<()> {
    let admit = move |task: Task| {
        let (copier, tally) = (copier.clone(), tally.clone());
        async move { task.run(Replay::admit(task.clone(), copier, tally)).await? }
    };
    fleet
        .tasks()
        .map_async(1, admit)
        .collect(|it| it.ok().flatten())
        .map_async_unordered(JOBS, Replay::run)
        .map(drop)
}

impl Replay {
    /// Finishes a task that has nothing to send.
    async fn admit(
        task: Task,
        copier: Arc<Copier>,
        tally: Arc<Replayed>,
    ) -> Result<Option<Box<Self>>, Stopped> {
        if let Ok(Order { object, parts, operation }) = serde_json::from_str(&task.work().order)
            && let Routed::To(route) = copier.route(&object, &object.key)
        {
            let (mut sieve, mut replays) = (Sieve::default(), 0);
            for (part, of_letter) in parts {
                let tried = Tried::read(task.entry(&part.name(&object))?.as_deref());
                if of_letter >= tried.replays {
                    replays = replays.max(of_letter.saturating_add(1));
                    sieve.add(part, tried);
                }
            }
            if sieve.left() > 0 {
                let download = route.admit(Notified { id: object.clone(), ..Notified::default() }).await;
                let origin = Origin::new(Store::S3(download), None, &copier.counters);
                let (bad, is_halted) = (BadRecords::new(route.max_bad_records(), 0), false);
                let replay = Self {
                    task,
                    copier,
                    tally,
                    route,
                    origin,
                    object,
                    operation,
                    replays,
                    sieve,
                    bad,
                    is_halted,
                };
                return Ok(Some(replay.into()));
            }
        }
        let mut step = Step::default();
        step.finish();
        task.write(step).await.map(|()| None)
    }

    async fn run(mut self: Box<Self>) -> Result<(), Stopped> {
        let (task, copier) = (self.task.clone(), self.copier.clone());
        let work = async {
            if self.sieve.wants_all()
                && let Some(fault) = copier.validate(&self.route, &self.origin).await
            {
                self.sieve.give_up_rest();
                return self.finish(vec![Rejection { whole_object: true, ..fault }]).await;
            }
            let frames = copier.frames(&self.route, &self.origin, None);
            let (mut replay, fault) = step_through(frames, self, &copier.workers).await?;
            if fault.is_some() {
                replay.sieve.take_passed();
                replay.sieve.take_moved().for_each(drop);
                replay.sieve.fault = fault;
            } else if !replay.is_halted {
                replay.sieve.end();
            }
            replay.finish(Vec::new()).await
        };
        task.run(work).await?
    }

    /// What has not passed keeps its letter.
    async fn finish(&mut self, rejections: Vec<Rejection>) -> Result<(), Stopped> {
        let (mut step, left, tally) = (Step::default(), self.sieve.left() as u64, self.tally.clone());
        if left > 0 {
            let (object, fault) = (self.object.clone(), self.sieve.fault.take());
            let unmatched = || "no record starts there with the present settings".to_owned();
            let why = fault.map_or_else(unmatched, |fault| format!("{fault} [{}]", fault.cause));
            step.then(move || {
                tally.left.add(left);
                tracing::warn!("{object}: {left} of its letters stay: {why}");
            });
        }
        step.finish();
        self.write(step, rejections).await
    }

    async fn write(&mut self, mut step: Step, mut rejections: Vec<Rejection>) -> Result<(), Stopped> {
        let (passed, replays, object) = (self.sieve.take_passed(), self.replays, &self.object);
        for part in &passed {
            step.put_lasting(part.name(object), &stored::json(&Tried { replays, next: None }));
        }
        for (part, tried) in self.sieve.take_moved() {
            step.put_lasting(part.name(object), &stored::json(&tried));
        }
        let (closed, written, name) =
            (passed.len() as u64, rejections.len() as u64, stored::balance_name(object));
        if closed != written {
            let balance = stored::read_balance(self.task.entry(&name)?) + written as i64 - closed as i64;
            step.put_lasting(name, &balance.to_string());
        }
        rejections.iter_mut().for_each(|rejection| rejection.replays = replays);
        self.copier.dead_letters.add_to(&mut step, &self.task, Some(self.origin.object()), rejections);
        let tally = self.tally.clone();
        step.then(move || {
            tally.letters.add(closed);
            tally.failed.add(written);
        });
        self.task.write(step).await
    }
}

impl Stepper for Replay {
    async fn step(&mut self, frame: Decoded) -> Result<bool, Stopped> {
        if self.is_halted {
            return Ok(false);
        }
        if let Some(fault) = frame.as_ref().err().filter(|fault| self.sieve.is_halted_by(fault)) {
            (self.sieve.fault, self.is_halted) = (Some(fault.clone()), true);
            return Ok(false);
        }
        let Some(wanted) = self.sieve.sift(frame) else { return Ok(self.sieve.left() > 0) };
        let (mut step, mut rejections, mut delivered, topic) =
            (Step::default(), Vec::new(), 0, self.route.topic());
        let mut prepared = self.route.prepare(wanted, &self.origin.object()).await;
        if let Some((operation, description)) = self.operation.zip(self.origin.description()) {
            prepared = operation.stamp(prepared, &description);
        }
        for element in prepared.into_iter().flat_map(|element| self.task.screen(topic, element)) {
            match if self.sieve.wants_rest() { self.bad.pass(element) } else { Some(element) } {
                Some(Ok(batch)) => {
                    delivered += batch.len() as u64;
                    step.send(topic, batch);
                }
                Some(Err(rejection)) => rejections.push(rejection),
                None => {}
            }
        }
        if self.bad.are_too_many() {
            self.sieve.give_up_rest();
            self.is_halted = true;
        }
        let tally = self.tally.clone();
        step.then(move || tally.records.add(delivered));
        self.write(step, rejections).await?;
        Ok(!self.is_halted && self.sieve.left() > 0)
    }
}

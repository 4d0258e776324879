//! The graph for one object. Each batch of its input becomes one step: the records, their dead letters and
//! the count of frames, which are committed together.

use std::pin::pin;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use sluicebox_kafka::{Step, Stopped, Task};
use sluicebox_record::{Cause, Decoded, ObjectId, RecordBatch, Rejection};
use tokio::time::{Instant, Sleep, sleep_until};

use super::cursor::{Cursor, Fresh, cannot_resume};
use super::polled::Polled;
use super::stepping::{Sending, Stepper, step_through};
use super::stored::{self, Progress, Standing};
use crate::copy::{BadRecords, Copier, Origin, Route, count};

pub(super) struct Reading {
    task: Task,
    copier: Arc<Copier>,
    route: Arc<Route>,
    origin: Arc<Origin>,
    /// Its entry's name, once the store has said which object this is.
    name: Option<String>,
    /// As far as steps have been made.
    standing: Standing,
    cursor: Cursor,
    /// A fault that is no record waits for the next frame. If none comes it is why the object ended, and
    /// no frame: another reading may get further.
    fault: Option<Rejection>,
    stage: Stage,
    /// Present if the bucket is polled.
    pub(super) polled: Option<Polled>,
}

enum Stage {
    Reading,
    /// The ledger has it as done.
    Duplicate,
    /// This step ends it.
    Ending(Step),
    /// It is committed, and `after` is left.
    Read,
    /// Its last step is written.
    Finished,
}

impl Reading {
    pub(super) fn new(
        task: Task,
        copier: Arc<Copier>,
        route: Arc<Route>,
        origin: Arc<Origin>,
        progress: Option<Progress>,
    ) -> Self {
        let stage = if progress.as_ref().is_some_and(|it| it.is_read) { Stage::Read } else { Stage::Reading };
        let (name, standing) = progress.map(|it| (Some(it.name), it.standing)).unwrap_or_default();
        let cursor = Cursor::after(standing.frames, standing.mark);
        Self { task, copier, route, origin, name, standing, cursor, fault: None, stage, polled: None }
    }

    pub(super) async fn run(mut self: Box<Self>) -> Result<(), Stopped> {
        let (task, copier) = (self.task.clone(), self.copier.clone());
        // Pinned, so that it is not copied into each future around it.
        let work = pin!(async {
            if matches!(self.stage, Stage::Read) {
                return Box::pin(self.remove()).await;
            }
            if self.standing.frames == 0 {
                self.fault = copier.validate(&self.route, &self.origin).await;
            }
            if self.fault.is_some() {
                return Box::pin(self.end()).await;
            }
            let frames = copier.gathered(&self.route, &self.origin);
            let (mut reading, fault) = step_through(frames, self, &copier.workers).await?;
            if matches!(reading.stage, Stage::Finished) {
                return Ok(());
            }
            reading.fault = fault.or(reading.fault.take());
            Box::pin(reading.end()).await
        });
        task.run(work).await?
    }

    /// Names the object, and takes up what the ledger has under that name.
    fn identify(&mut self) -> Result<(), Stopped> {
        if self.name.is_none() {
            let mut name = stored::name(&self.origin.object(), self.origin.written().as_ref());
            name.insert_str(0, &stored::scope(self.task.work()));
            if let Some(entry) = self.task.entry(&name)? {
                self.standing = Standing::read(&entry);
                self.cursor = Cursor::after(self.standing.frames, self.standing.mark);
                match self.standing.stopped {
                    None => self.stage = Stage::Duplicate,
                    // This reading answers the letter for what stopped the last one.
                    Some(_) => self.standing.letters = self.standing.letters.saturating_sub(1),
                }
            }
            self.name = Some(name);
        }
        Ok(())
    }

    async fn pass(&mut self, frame: Decoded) -> Result<(), Stopped> {
        let Fresh { decoded, frames, mark } = match self.cursor.advance(frame) {
            Ok(Some(fresh)) => fresh,
            Ok(None) => return Ok(()),
            Err(fault) => {
                (self.fault, self.stage) = (Some(*fault), Stage::Ending(Step::default()));
                return Ok(());
            }
        };
        let (Self { task, route, copier, .. }, object, read) =
            (&*self, self.origin.object(), count(&decoded));
        let (topic, mut bad) = (route.topic(), BadRecords::new(route.max_bad_records(), self.standing.bad));
        let (mut sending, mut rejections, mut left) = (Sending::default(), Vec::new(), 0);
        let mut prepared = route.prepare(decoded, &object).await;
        if let Some((polled, description)) = self.polled.as_ref().zip(self.origin.description()) {
            prepared = polled.operation().stamp(prepared, &description);
        }
        for element in route.thin(prepared.into_iter().flat_map(|element| task.screen(topic, element))) {
            left += count(&element);
            match bad.pass(element) {
                Some(Ok(batch)) => sending.add(topic, batch),
                Some(Err(rejection)) => rejections.push(rejection),
                None => {}
            }
        }
        let delivered = sending.records();
        let mut step = sending.into_step(&copier.counters, read.saturating_sub(left));
        let letters = rejections.len() as u64;
        if letters > 0 {
            copier.dead_letters.add_to(&mut step, task, Some(object.clone()), rejections);
        }
        let before = &self.standing;
        let standing = Standing {
            frames,
            mark: mark.unwrap_or(before.mark),
            delivered: before.delivered + delivered,
            letters: before.letters + letters,
            bad: bad.seen(),
            stopped: before.stopped.filter(|_| frames == before.frames),
        };
        if bad.are_too_many() {
            self.stage = Stage::Ending(step);
        } else {
            step.progress(self.progress(object, &standing, false));
            self.task.write(step).await?;
        }
        // Only now: a graph that fails drops a step that is still waiting.
        self.standing = standing;
        Ok(())
    }

    fn progress(
        &self,
        object: ObjectId,
        standing: &Standing,
        is_read: bool,
    ) -> impl FnOnce() -> String + use<> {
        let progress = Progress {
            object,
            name: self.name.clone().unwrap_or_default(),
            standing: standing.clone(),
            is_read,
        };
        move || progress.write()
    }

    /// Writes the entry, with the letter for any fault that ended the object.
    async fn end(&mut self) -> Result<(), Stopped> {
        if let Some(polled) = self.polled.as_ref().filter(|_| self.standing.frames == 0) {
            if let Some(fault) = &self.fault {
                if let Some(step) = polled.miss(self.origin.object(), fault) {
                    return self.task.write(step).await;
                }
            } else if polled.reports_empty(&self.route) {
                Box::pin(self.step(Ok(RecordBatch::single(Default::default())))).await?;
            }
        }
        let is_explained = self.name.is_none() && self.origin.written().is_none() && self.is_explained()?;
        self.identify()?;
        self.origin.count_rest();
        let counters = self.copier.counters.clone();
        let mut step = match std::mem::replace(&mut self.stage, Stage::Reading) {
            Stage::Ending(step) => step,
            Stage::Reading if !is_explained => Step::default(),
            _ => return self.pass_over().await,
        };
        let fault = self.fault.take().or_else(|| self.cursor.is_skipping().then(cannot_resume));
        let earlier = std::mem::replace(&mut self.standing.stopped, fault.as_ref().map(|fault| fault.cause));
        if let Some(mut fault) = fault {
            if earlier.is_some_and(|earlier| fault.cause == earlier || fault.cause == Cause::CannotResume) {
                return self.pass_over().await;
            }
            if self.standing.frames > 0 {
                fault.message += &format!("; {} of its records are delivered", self.standing.delivered);
                fault.position.take_if(|_| self.cursor.is_skipping());
            }
            self.standing.letters += 1;
            fault.resumable = true;
            self.copier.dead_letters.add_to(&mut step, &self.task, Some(self.origin.object()), vec![fault]);
        }
        let (name, entry) = (self.name.clone().unwrap_or_default(), self.standing.write());
        match &self.polled {
            Some(polled) => {
                polled.forget(&self.task, &mut step)?;
                step.put_lasting(name, &entry);
            }
            None => step.put(name, &entry),
        }
        step.then(move || counters.objects.add(1));
        if self.standing.letters > 0 || !self.copier.removes_objects() {
            step.finish();
            return self.task.write(step).await;
        }
        step.progress(self.progress(self.origin.object(), &self.standing, true));
        self.origin.release();
        Box::pin(self.task.commit(step)).await?;
        Box::pin(self.remove()).await
    }

    /// Whether the store's refusal is of an object that has been dealt with.
    fn is_explained(&self) -> Result<bool, Stopped> {
        let Some(fault) = &self.fault else { return Ok(false) };
        let (object, is_gone) =
            (self.origin.object(), matches!(fault.cause, Cause::ObjectMissing | Cause::ObjectChanged));
        let is_known = object.etag.is_some() || object.version.is_some();
        stored::has_entry(&self.task, &object, |entry| is_gone || (is_known && entry.stopped.is_none()))
    }

    async fn pass_over(&self) -> Result<(), Stopped> {
        let (mut step, counters) = (Step::default(), self.copier.counters.clone());
        step.then(move || counters.duplicates.add(1));
        step.finish();
        self.task.write(step).await
    }

    /// Does what `after` says.
    async fn remove(&self) -> Result<(), Stopped> {
        let mut step = Step::default();
        if let Err(rejection) = self.origin.finish().await {
            self.copier.dead_letters.add_to(
                &mut step,
                &self.task,
                Some(self.origin.object()),
                vec![rejection],
            );
        } else if let Some(polled) = &self.polled {
            polled.forget(&self.task, &mut step)?;
        }
        step.finish();
        self.task.write(step).await
    }
}

impl Stepper for Reading {
    async fn step(&mut self, frame: Decoded) -> Result<bool, Stopped> {
        if self.origin.written().is_some() {
            self.identify()?;
        }
        if let Some(fault) = self.fault.take_if(|_| matches!(self.stage, Stage::Reading)) {
            Box::pin(self.pass(Err(fault))).await?;
        }
        match frame {
            _ if !matches!(self.stage, Stage::Reading) => {}
            Err(fault) if !fault.is_record() => self.fault = Some(fault),
            frame => self.pass(frame).await?,
        }
        Ok(matches!(self.stage, Stage::Reading))
    }

    /// Only the usual ending, which can be begun again if a fault cuts it short.
    async fn finish(&mut self) -> Result<(), Stopped> {
        if self.fault.is_none()
            && self.standing.frames > 0
            && !self.cursor.is_skipping()
            && !self.copier.removes_objects()
        {
            self.end().await?;
            self.stage = Stage::Finished;
            if self.origin.is_remote() {
                next_beat().await;
            }
        }
        Ok(())
    }
}

/// Objects end together, as they do when each waits for Kafka's answer. One by one, each would wake the
/// control thread, and its successor a worker.
fn next_beat() -> Sleep {
    const BEAT_MS: u64 = 10;
    static FIRST: LazyLock<Instant> = LazyLock::new(Instant::now);
    let passed = FIRST.elapsed().as_millis() as u64;
    sleep_until(*FIRST + Duration::from_millis((passed + 1).next_multiple_of(BEAT_MS)))
}

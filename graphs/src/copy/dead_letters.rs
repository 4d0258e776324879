//! Where bad input goes.

use std::sync::Arc;

use bytes::Bytes;
use sluicebox_kafka::{Step, Task, Topic};
use sluicebox_record::{BatchBuilder, DeadLetter, ObjectId, Position, Rejection, Reservation};

use crate::Counters;

/// After this many dead letters only each thousandth is logged, if a topic has them all.
const LOGGED_IN_FULL: u64 = 1000;

#[derive(Clone)]
pub(crate) struct DeadLetters {
    pub(super) pipeline: String,
    /// Without one, the log is their only record.
    pub(super) topic: Option<Topic>,
    /// Whether a person reads the log as it is written.
    pub(super) attended: bool,
    pub(super) counters: Arc<Counters>,
}

/// A letter, and the memory for sending it.
pub(crate) struct Admitted {
    letter: DeadLetter,
    _room: Option<Reservation>,
}

impl DeadLetters {
    /// Whether a letter outlasts the process, so that its input may be acknowledged.
    pub(crate) fn are_stored(&self) -> bool {
        self.topic.is_some()
    }

    /// Returns once the dead letter is stored.
    pub(crate) async fn reject(&self, object: Option<ObjectId>, rejection: Rejection) {
        // Rare, and too large to be part of every job's future.
        Box::pin(async { self.store(vec![self.admit(object, rejection).await]).await }).await;
    }

    pub(super) async fn admit(&self, object: Option<ObjectId>, mut rejection: Rejection) -> Admitted {
        let (mut room, data) = (None, rejection.data.take());
        if let Some(topic) = &self.topic {
            let data = data.filter(|data| data.len() < topic.max_record_size());
            room = Some(topic.room_for_one(data.as_ref().map_or(0, Bytes::len)).await);
            // A copy lets go of the batch around it.
            rejection.data = data.as_deref().map(Bytes::copy_from_slice);
        }
        Admitted { letter: DeadLetter::new(&self.pipeline, object, rejection), _room: room }
    }

    /// Gives the number of letters, once all are stored.
    pub(super) async fn store(&self, letters: Vec<Admitted>) -> u64 {
        if let Some(topic) = &self.topic {
            topic.deliver_each(&letters, |admitted, limit| admitted.letter.to_json(limit)).await;
        }
        letters.iter().for_each(|admitted| self.count(&admitted.letter));
        letters.len() as u64
    }

    /// Makes the letters for `rejections` part of `step`, and counts them once that is committed.
    pub(crate) fn add_to(
        &self,
        step: &mut Step,
        task: &Task,
        object: Option<ObjectId>,
        rejections: Vec<Rejection>,
    ) {
        let Some(topic) = self.topic.as_ref().filter(|_| !rejections.is_empty()) else { return };
        let limit = if task.was_refused_by(topic) { 0 } else { topic.max_record_size() };
        let mut batch = BatchBuilder::default();
        let letters = rejections.into_iter().map(|rejection| {
            let mut letter = DeadLetter::new(&self.pipeline, object.clone(), rejection);
            batch.output().extend_from_slice(&letter.to_json(limit));
            batch.commit(Position::START);
            letter.rejection.data = None;
            letter
        });
        let this = Arc::new(self.clone());
        // A callback each, because a transaction bounds what it holds by their number.
        for (letter, this) in letters.zip(std::iter::repeat(this)) {
            step.then(move || {
                this.counters.records_read.add(letter.rejection.is_record().into());
                this.count(&letter);
            });
        }
        batch.take().into_iter().for_each(|batch| step.send(topic, batch));
    }

    fn count(&self, letter: &DeadLetter) {
        self.counters.records_dead_lettered.add(letter.rejection.is_record().into());
        self.counters.dead_letters.add(1);
        let count = self.counters.dead_letters.get();
        if count <= LOGGED_IN_FULL || count.is_multiple_of(LOGGED_IN_FULL) || !self.are_stored() {
            self.log(letter);
        }
    }

    fn log(&self, letter: &DeadLetter) {
        let DeadLetter { object, rejection, .. } = letter;
        if self.attended {
            return tracing::warn!("{letter}");
        }
        tracing::warn!(
            pipeline = self.pipeline,
            object = object.as_ref().map(tracing::field::display),
            member = rejection.member.as_deref(),
            line = rejection.position.map(|position| position.line),
            cause = %rejection.cause,
            problem = rejection.message,
            "{}",
            if self.are_stored() { "dead letter" } else { "left to the queue's redrive policy" },
        );
    }
}

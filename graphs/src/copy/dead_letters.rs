//! Where bad input goes.

use std::sync::Arc;

use bytes::Bytes;
use sluicebox_kafka::Topic;
use sluicebox_record::{DeadLetter, ObjectId, Rejection, Reservation};

use crate::Counters;

/// After this many dead letters only each thousandth is logged, if a topic has them all.
const LOGGED_IN_FULL: u64 = 1000;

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
    room: Option<Reservation>,
}

impl DeadLetters {
    /// Whether a letter outlasts the process, so that its input may be acknowledged.
    pub(crate) fn are_stored(&self) -> bool {
        self.topic.is_some()
    }

    /// Returns once the dead letter is stored.
    pub(crate) async fn reject(&self, object: Option<ObjectId>, rejection: Rejection) {
        // Rare, and too large to be part of every job's future.
        Box::pin(async { self.store(self.admit(object, rejection).await).await }).await;
    }

    pub(super) async fn admit(&self, object: Option<ObjectId>, mut rejection: Rejection) -> Admitted {
        let mut room = None;
        if let Some(topic) = &self.topic {
            let data = rejection.data.take().filter(|data| data.len() < topic.max_record_size());
            room = Some(topic.room_for_one(data.as_ref().map_or(0, Bytes::len)).await);
            // A copy lets go of the batch around it.
            rejection.data = data.as_deref().map(Bytes::copy_from_slice);
        }
        Admitted { letter: DeadLetter::new(&self.pipeline, object, rejection), room }
    }

    pub(super) async fn store(&self, Admitted { letter, room }: Admitted) {
        if let Some((topic, room)) = self.topic.as_ref().zip(room) {
            topic.deliver_one(room, |limit| letter.to_json(limit)).await;
        }
        self.counters.records_dead_lettered.add(letter.rejection.is_record().into());
        self.counters.dead_letters.add(1);
        let count = self.counters.dead_letters.get();
        if count <= LOGGED_IN_FULL || count.is_multiple_of(LOGGED_IN_FULL) || !self.are_stored() {
            self.log(&letter);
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

//! The graph for one object.

use std::sync::Arc;

use sluicebox_engine::{Completion, Flow, Keep, RunnableGraph, Sink, Source, StreamError};
use sluicebox_formats::Envelope;
use sluicebox_kafka::Delivered;
use sluicebox_record::{Decoded, ObjectId, Rejection};

use super::tally::{self, internal};
use super::{Buffer, Copier, Origin, Output, Route, bad_records, buffer, print};
use crate::Counters;

/// Letters that come while others are on their way go together. Their pool bounds them further.
const DEAD_LETTERS_IN_A_BATCH: u64 = 1024;
const DEAD_LETTER_BATCHES_IN_FLIGHT: usize = 4;

/// Takes records, and emits what became of them.
pub(crate) type Destination = Flow<Decoded, Result<Delivered, Rejection>>;

/// Gives the number of dead letters, if there were any.
type ObjectGraph = RunnableGraph<Completion<Option<u64>>>;

impl Route {
    pub(crate) fn destination(&self, object: &ObjectId) -> Destination {
        self.destination_with(|| object.clone())
    }

    fn destination_with(&self, object: impl FnOnce() -> ObjectId) -> Destination {
        match &self.output {
            Output::Kafka(topic) => topic.flow(),
            Output::Print { envelope } => {
                print::flow(envelope.then(Envelope::default), envelope.then(object))
            }
        }
    }

    /// Shapes and encodes one element, for a caller that has to know what came of which.
    pub(crate) async fn prepare(&self, decoded: Decoded, object: &ObjectId) -> Vec<Decoded> {
        let shaped = match &self.plan.shaper {
            Some(shaper) => shaper.apply(decoded, object),
            None => vec![decoded],
        };
        let Some(encoding) = &self.encoding else { return shaped };
        let mut encoded = Vec::new();
        for element in shaped {
            encoded.extend(Box::pin(encoding.apply(element)).await);
        }
        encoded
    }

    /// Leaves out the records that the sink's buffer replaces, if it has one.
    pub(crate) fn thin(&self, elements: impl Iterator<Item = Decoded>) -> Vec<Decoded> {
        let elements = elements.collect();
        if self.plan.buffer.is_some() { buffer::keep_last(elements) } else { elements }
    }

    fn screen(&self, decoded: Decoded) -> Vec<Decoded> {
        match &self.output {
            Output::Kafka(topic) => topic.screen(decoded),
            Output::Print { .. } => vec![decoded],
        }
    }
}

impl Copier {
    /// Copies one object, and returns whether nothing of it was rejected.
    pub(crate) async fn copy(
        self: &Arc<Self>,
        route: &Arc<Route>,
        origin: &Arc<Origin>,
    ) -> Result<bool, StreamError> {
        self.copy_to(route, origin, route.destination_with(|| origin.object())).await
    }

    /// Like [`copy`](Self::copy), to another destination than the route's own.
    pub(crate) async fn copy_to(
        self: &Arc<Self>,
        route: &Arc<Route>,
        origin: &Arc<Origin>,
        destination: Destination,
    ) -> Result<bool, StreamError> {
        let graph = match self.validate(route, origin).await {
            Some(fault) => self.dead_letter(Source::single(fault), origin),
            None => self.deliver(route, origin, destination),
        };
        let dead_letters = graph.run_scoped(&self.workers).await?.unwrap_or(0);
        origin.count_rest();
        self.counters.objects.add(1);
        tracing::debug!(pipeline = self.name(), object = %origin.object(), dead_letters, "object read");
        if dead_letters > 0 {
            return Ok(false);
        }
        let Err(rejection) = origin.finish().await else { return Ok(true) };
        self.dead_letters.reject(Some(origin.object()), rejection).await;
        Ok(false)
    }

    /// Why nothing of the object is to be delivered, if its route has it checked first.
    pub(crate) async fn validate(&self, route: &Route, origin: &Arc<Origin>) -> Option<Rejection> {
        if !route.plan.validate {
            return None;
        }
        let faults = bad_records::first_fault(route.plan.max_bad_records.unwrap_or(0));
        let records = self.records(route, origin, false).recover(|error| Ok(Err(internal(&error))));
        let check = records.via(faults).to_mat(Sink::head_option(), Keep::right);
        let outcome = check.named("validate").run_scoped(&self.workers).await;
        outcome.unwrap_or_else(|error| Some(internal(&error)))
    }

    /// The object's records and faults, as they are read.
    pub(crate) fn frames(
        &self,
        route: &Route,
        origin: &Arc<Origin>,
        counted: Option<Arc<Counters>>,
    ) -> Source<Decoded> {
        origin
            .records(&route.read, route.plan.envelope.as_ref(), &self.budget.decoding.account(), counted)
            .named("records")
    }

    /// Like [`frames`](Self::frames), in the batches that the sink's buffer gathers, if it has one.
    pub(crate) fn gathered(&self, route: &Route, origin: &Arc<Origin>) -> Source<Decoded> {
        let Some(buffer) = route.plan.buffer else { return self.frames(route, origin, None) };
        // A batch is sent as a whole, and others have to fit beside it.
        let buffer = Buffer { size: buffer.size.min(self.budget.output.capacity() / 8), ..buffer };
        let memory = self.budget.decoding.account();
        let frames = origin.records(&route.read, None, &memory, None);
        frames.via(buffer.gather(memory, origin.clone())).named("records")
    }

    /// Like [`records`](Self::records), without those that the sink's buffer replaces.
    fn buffered(&self, route: &Arc<Route>, origin: &Arc<Origin>) -> Source<Decoded> {
        let (gathered, counters) = (self.gathered(route, origin), self.counters.clone());
        let (route, origin) = (route.clone(), origin.clone());
        let thin = move |decoded: Decoded| {
            let (route, object, counters) = (route.clone(), origin.object(), counters.clone());
            async move {
                let (before, prepared) = (count(&decoded), route.prepare(decoded, &object).await);
                let left = route.thin(prepared.into_iter().flat_map(|element| route.screen(element)));
                count_filtered(before, &left, &counters);
                left
            }
        };
        gathered.map_async(1, thin).map_concat(|left| left).named("shape")
    }

    /// Completes when the destination has acknowledged every record or the dead letter for it.
    fn deliver(
        self: &Arc<Self>,
        route: &Arc<Route>,
        origin: &Arc<Origin>,
        destination: Destination,
    ) -> ObjectGraph {
        let copier = self.clone();
        let mut records = match route.plan.buffer {
            Some(_) => self.buffered(route, origin),
            None => self.records(route, origin, true),
        };
        if let Some(most) = route.plan.max_bad_records {
            records = records.via(bad_records::at_most(most));
        }
        let rejections = records
            .via(tally::flow(self.counters.clone()))
            .via(destination)
            .collect(move |outcome| copier.count_delivered(outcome))
            .named("kafka");
        self.dead_letter(rejections, origin)
    }

    /// The object's records as the destination is to get them.
    fn records(&self, route: &Route, origin: &Arc<Origin>, counted: bool) -> Source<Decoded> {
        let counters = counted.then(|| self.counters.clone());
        let mut records = self.frames(route, origin, counters.clone());
        if let Some(shaper) = route.plan.shaper.clone() {
            let origin = origin.clone();
            records = records.map_concat(move |decoded| {
                filter(decoded, counters.as_deref(), |decoded| shaper.apply(decoded, &origin.object()))
            });
            records = records.named("shape");
        }
        if let Some(encoding) = &route.encoding {
            records = records.via(encoding.flow()).named("encode");
        }
        let plan = &route.plan;
        if let Output::Kafka(topic) = &route.output
            && (plan.validate || plan.max_bad_records.is_some() || plan.may_shrink())
        {
            let topic = topic.clone();
            records = records.map_concat(move |decoded| topic.screen(decoded));
        }
        records
    }

    /// Most objects have no rejection, and so do without the stages for them.
    fn dead_letter(self: &Arc<Self>, rejections: Source<Rejection>, origin: &Arc<Origin>) -> ObjectGraph {
        let (copier, origin) = (self.clone(), origin.clone());
        rejections.to_mat(Sink::lazy(move || copier.letter_sink(origin)), Keep::right).named("dead letters")
    }

    /// Stores each rejection, and counts them: all but that of an object which our own `after` removed.
    fn letter_sink(self: Arc<Self>, origin: Arc<Origin>) -> Sink<Rejection, Completion<u64>> {
        let [admitting, storing] = [self.clone(), self];
        Flow::identity()
            .map_async(1, move |rejection: Rejection| {
                let (copier, origin) = (admitting.clone(), origin.clone());
                Box::pin(async move {
                    if origin.is_explained(&rejection).await {
                        copier.counters.ignored_events.add(1);
                        return None;
                    }
                    Some(copier.dead_letters.admit(Some(origin.object()), rejection).await)
                })
            })
            .batch(DEAD_LETTERS_IN_A_BATCH, Vec::from_iter, |mut letters, admitted| {
                letters.extend(admitted);
                letters
            })
            .map_async_unordered(DEAD_LETTER_BATCHES_IN_FLIGHT, move |letters| {
                let copier = storing.clone();
                Box::pin(async move { copier.dead_letters.store(letters).await })
            })
            .to_mat(Sink::fold(0, |sum, letters| sum + letters), Keep::right)
    }

    /// Counts what was delivered, and passes on what was not.
    pub(crate) fn count_delivered(&self, outcome: Result<Delivered, Rejection>) -> Option<Rejection> {
        let count = |delivered: Delivered| {
            self.counters.records_delivered.add(delivered.records);
            self.counters.skipped.add(delivered.skipped);
        };
        outcome.map(count).err()
    }
}

/// Applies `step`, and counts the records that it leaves out.
pub(crate) fn filter(
    decoded: Decoded,
    counters: Option<&Counters>,
    step: impl FnOnce(Decoded) -> Vec<Decoded>,
) -> Vec<Decoded> {
    let (before, left) = (count(&decoded), step(decoded));
    if let Some(counters) = counters {
        count_filtered(before, &left, counters);
    }
    left
}

fn count_filtered(before: u64, left: &[Decoded], counters: &Counters) {
    counters.add_filtered(before.saturating_sub(left.iter().map(count).sum()));
}

pub(crate) fn count(decoded: &Decoded) -> u64 {
    decoded.as_ref().map_or_else(|rejection| rejection.is_record().into(), |batch| batch.len() as u64)
}

//! Junctions that other streams join and leave while they run.

use std::mem;
use std::sync::Arc;
use std::task::Waker;

use parking_lot::Mutex;

use crate::channel::{Credit, Receive, Receiver, Sender, Transmit};
use crate::operators::Confluence;
use crate::{Context, GraphStage, Inlet, Sink, Source, StageResult, StreamError};

/// A source that any number of streams can run into.
///
/// ```
/// # use sluicebox_engine::*;
/// # #[tokio::main] async fn main() -> Result<(), BoxError> {
/// let (sink, numbers) = MergeHub::source().take(2).to_mat(Sink::seq(), Keep::both).start();
/// Source::single(1).start_with(sink.clone());
/// Source::single(2).start_with(sink);
/// assert_eq!(numbers.await?.iter().sum::<i32>(), 3);
/// # Ok(()) }
/// ```
#[derive(Debug)]
pub enum MergeHub {}

impl MergeHub {
    /// [`source_of`](Self::source_of) 16 elements for each producer.
    pub fn source<T: Send + 'static>() -> Source<T, Sink<T>> {
        Self::source_of(16)
    }

    /// Materializes a sink, and emits from any stream that is run into it. Backpressures a producer
    /// that is `capacity` elements ahead. One that completes or fails just leaves.
    ///
    /// It completes only on a drain, which cancels the producers and emits what they have handed over.
    pub fn source_of<T: Send + 'static>(capacity: usize) -> Source<T, Sink<T>> {
        let credit = Credit::window(capacity);
        Source::from_stage_mat("merge_hub", move || {
            let (door, doorman) = Door::new();
            // Dropping a receiver that came too late cancels its producer.
            let sink =
                Transmit::sink("merge_hub_producer", credit, move |receiver| drop(door.enter(receiver)));
            (|output| Merging { doorman, producers: Confluence::new(output), draining: false }, sink)
        })
    }
}

/// A sink that any number of streams can run from.
///
/// ```
/// # use sluicebox_engine::*;
/// # #[tokio::main] async fn main() -> Result<(), BoxError> {
/// let (queue, numbers) = Source::queue(4).to_mat(BroadcastHub::sink(), Keep::both).start();
/// let (first, second) = (numbers.clone().to_vec(), numbers.to_vec());
/// queue.send(7).await?;
/// queue.complete();
/// assert_eq!((first.await?, second.await?), (vec![7], vec![7]));
/// # Ok(()) }
/// ```
#[derive(Debug)]
pub enum BroadcastHub {}

impl BroadcastHub {
    /// [`sink_of`](Self::sink_of) 256 elements for each consumer.
    pub fn sink<T: Clone + Send + 'static>() -> Sink<T, Source<T>> {
        Self::sink_of(256)
    }

    /// Materializes a source, each run of which gets every element from its start on. Backpressures
    /// while there is no consumer, or one is `capacity` elements behind. Consumers end as upstream
    /// did, after their elements, and so do those that start later.
    pub fn sink_of<T: Clone + Send + 'static>(capacity: usize) -> Sink<T, Source<T>> {
        let credit = Credit::window(capacity);
        Sink::from_stage_mat("broadcast_hub", move || {
            let (door, doorman) = Door::new();
            let source = Receive::source("broadcast_hub_consumer", credit, move |sender| {
                if let Err((mut late, end)) = door.enter(sender) {
                    Sender::close(&mut late, end);
                }
            });
            (|input| Broadcasting { input, doorman, consumers: Vec::new() }, source)
        })
    }
}

/// Where the channel ends of joining streams wait for the hub.
struct Door<End>(Arc<Mutex<Lobby<End>>>);

/// The hub's side of a [`Door`], which closes when this is dropped.
struct Doorman<End>(Arc<Mutex<Lobby<End>>>);

struct Lobby<End> {
    waiting: Vec<End>,
    hub: Option<Waker>,
    /// How the hub ended.
    closed: Option<Result<(), StreamError>>,
}

impl<End> Door<End> {
    fn new() -> (Self, Doorman<End>) {
        let lobby = Arc::new(Mutex::new(Lobby { waiting: Vec::new(), hub: None, closed: None }));
        (Self(lobby.clone()), Doorman(lobby))
    }

    fn enter(&self, end: End) -> Result<(), (End, Result<(), StreamError>)> {
        let mut lobby = self.0.lock();
        if let Some(closed) = &lobby.closed {
            return Err((end, closed.clone()));
        }
        lobby.waiting.push(end);
        lobby.hub.iter().for_each(Waker::wake_by_ref);
        Ok(())
    }
}

impl<End> Doorman<End> {
    fn admit(&self, hub: &Waker) -> Vec<End> {
        let mut lobby = self.0.lock();
        lobby.hub.get_or_insert_with(|| hub.clone());
        mem::take(&mut lobby.waiting)
    }

    /// Returns those that were still waiting.
    fn close(&self, end: Result<(), StreamError>) -> Vec<End> {
        let mut lobby = self.0.lock();
        lobby.closed.get_or_insert(end);
        mem::take(&mut lobby.waiting)
    }
}

impl<End> Drop for Doorman<End> {
    fn drop(&mut self) {
        self.close(Ok(()));
    }
}

struct Merging<T> {
    doorman: Doorman<Receiver<T>>,
    producers: Confluence<T>,
    draining: bool,
}

impl<T: Send + 'static> GraphStage for Merging<T> {
    fn pre_start(&mut self, ctx: &mut Context<Self>) -> StageResult {
        self.on_wake(ctx)
    }

    fn on_pull(&mut self, _: usize, ctx: &mut Context<Self>) -> StageResult {
        // A producer's failure is its own stream's business.
        while self.producers.advance(ctx).is_err() {}
        if self.draining && self.producers.is_empty() {
            ctx.complete_stage();
        }
        Ok(())
    }

    fn on_wake(&mut self, ctx: &mut Context<Self>) -> StageResult {
        self.producers.receivers.extend(self.doorman.admit(ctx.waker()));
        self.on_pull(0, ctx)
    }

    fn on_drain(&mut self, ctx: &mut Context<Self>) -> StageResult {
        self.draining = true;
        self.producers.receivers.extend(self.doorman.close(Ok(())));
        self.producers.receivers.iter_mut().for_each(Receiver::drain);
        self.on_pull(0, ctx)
    }

    fn post_stop(self, outcome: Result<(), StreamError>) {
        self.producers.cancel(outcome);
    }
}

struct Broadcasting<T> {
    input: Inlet<T>,
    doorman: Doorman<Sender<T>>,
    consumers: Vec<Sender<T>>,
}

impl<T: Clone + Send + 'static> Broadcasting<T> {
    fn has_room(&self) -> bool {
        !self.consumers.is_empty() && self.consumers.iter().all(Sender::has_credit)
    }
}

impl<T: Clone + Send + 'static> GraphStage for Broadcasting<T> {
    fn pre_start(&mut self, ctx: &mut Context<Self>) -> StageResult {
        // The last element may have to wait for a new consumer.
        ctx.set_keep_going(true);
        self.on_wake(ctx)
    }

    fn on_push(&mut self, _: usize, ctx: &mut Context<Self>) -> StageResult {
        self.on_wake(ctx)
    }

    fn on_wake(&mut self, ctx: &mut Context<Self>) -> StageResult {
        self.consumers.extend(self.doorman.admit(ctx.waker()));
        self.consumers.retain_mut(|consumer| consumer.exchange(ctx.waker()).is_ok());
        if self.has_room()
            && let Some(element) = self.input.try_grab()
        {
            self.consumers.retain_mut(|consumer| consumer.send(element.clone(), ctx.waker()).is_ok());
        }
        if self.input.is_exhausted() {
            ctx.complete_stage();
        } else if self.has_room() {
            self.input.pull_if_idle();
        }
        Ok(())
    }

    fn on_upstream_finish(&mut self, _: usize, ctx: &mut Context<Self>) -> StageResult {
        self.on_wake(ctx)
    }

    fn post_stop(self, outcome: Result<(), StreamError>) {
        let waiting = self.doorman.close(outcome.clone());
        self.consumers.into_iter().chain(waiting).for_each(|mut consumer| consumer.close(outcome.clone()));
    }
}

//! One policy for the errors of every fallible operator.

use std::any::Any;
use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crate::graph::{Attributes, StageName};
use crate::{BoxError, StreamError};

/// What to do about an element whose operator returned an error.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Directive {
    /// Fail the stream.
    Stop,
    /// Drop the element and carry on.
    Resume,
    /// Drop the element, and carry on with the operator's state as it was at the start. What its
    /// closure has captured is part of that state.
    Restart,
}

/// Decides what the errors of the `try_…` operators do, in the part of a graph that is
/// [`supervised`](crate::Graph::supervised) by it. Without one, they fail the stream. So does a
/// panic, always. Clones share one count.
///
/// ```
/// # use sluicebox_engine::*;
/// # #[tokio::main] async fn main() -> Result<(), BoxError> {
/// let (rejects, rejected) = std::sync::mpsc::channel();
/// let supervision = Supervision::resume().divert(move |text: &str, failure| {
///     rejects.send(format!("{text}: {}", failure.error)).ok();
/// });
/// let numbers = Source::from_iter(["1", "x", "3"]).try_map(str::parse::<u8>);
/// assert_eq!(numbers.supervised(supervision.clone()).to_vec().await?, [1, 3]);
/// assert_eq!(supervision.dropped(), 1);
/// assert_eq!(rejected.recv()?, "x: invalid digit found in string");
/// # Ok(()) }
/// ```
#[derive(Clone)]
pub struct Supervision(Arc<Policy>);

#[derive(Clone)]
struct Policy {
    decide: Arc<dyn Fn(&StreamError) -> Directive + Send + Sync>,
    /// Each is a `Diversion` of some type.
    diversions: Vec<Arc<dyn Any + Send + Sync>>,
    dropped: Arc<AtomicU64>,
}

struct Diversion<T> {
    copy: fn(&T) -> T,
    receive: Box<dyn Fn(T, Failure) + Send + Sync>,
}

/// Where and why an element was dropped.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Failure {
    /// The stage's name.
    pub stage: String,
    /// What its operator returned.
    pub error: StreamError,
}

impl Supervision {
    /// Has `decide` choose for each error.
    pub fn new(decide: impl Fn(&StreamError) -> Directive + Send + Sync + 'static) -> Self {
        Self(Arc::new(Policy { decide: Arc::new(decide), diversions: Vec::new(), dropped: Arc::default() }))
    }

    /// Always [`Directive::Stop`]: for exempting a part of a supervised graph.
    pub fn stop() -> Self {
        Self::new(|_| Directive::Stop)
    }

    /// Always [`Directive::Resume`].
    pub fn resume() -> Self {
        Self::new(|_| Directive::Resume)
    }

    /// Always [`Directive::Restart`].
    pub fn restart() -> Self {
        Self::new(|_| Directive::Restart)
    }

    /// Hands each dropped element of type `T` to `receive`, at the price of a clone before each
    /// attempt. Call it once for each type that a supervised operator takes: with any diversion
    /// set, an element that none can take stops the stream rather than vanish.
    ///
    /// For a destination that backpressures, see [`divert_errors_to`](crate::Graph::divert_errors_to).
    #[must_use]
    pub fn divert<T: Clone + 'static>(
        mut self,
        receive: impl Fn(T, Failure) + Send + Sync + 'static,
    ) -> Self {
        let diversion = Diversion { copy: T::clone, receive: Box::new(receive) };
        Arc::make_mut(&mut self.0).diversions.push(Arc::new(diversion));
        self
    }

    /// How many elements have been dropped, diverted ones included, in all runs.
    pub fn dropped(&self) -> u64 {
        self.0.dropped.load(Relaxed)
    }

    fn diversion<T: 'static>(&self) -> Option<&Diversion<T>> {
        self.0.diversions.iter().find_map(|diversion| diversion.downcast_ref())
    }
}

impl fmt::Debug for Supervision {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Supervision").field("dropped", &self.dropped()).finish_non_exhaustive()
    }
}

/// How work on one element went, unless it is to fail the stage.
#[derive(Debug)]
pub enum Attempt<T> {
    /// It succeeded.
    Done(T),
    /// The element is dropped; carry on.
    Resume,
    /// The element is dropped; reset the stage's state and carry on.
    Restart,
}

/// A stage's view of its [`Supervision`], from [`Context::supervisor`](crate::Context::supervisor).
#[derive(Debug)]
pub struct Supervisor {
    stage: StageName,
    supervision: Option<Supervision>,
}

impl Supervisor {
    pub(crate) fn new(stage: StageName, supervision: Option<Supervision>) -> Self {
        Self { stage, supervision }
    }

    /// Calls `work` with `element` and applies the policy to its error. An `Err` is for the handler
    /// to return.
    #[inline]
    pub fn attempt<In: 'static, T, E: Into<BoxError>>(
        &self,
        element: In,
        work: impl FnOnce(In) -> Result<T, E>,
    ) -> Result<Attempt<T>, BoxError> {
        let kept = self.keep(&element);
        self.judge(kept, work(element))
    }

    /// The first half of [`attempt`](Self::attempt), for work that ends later: a copy of `element`,
    /// if it would be diverted.
    #[inline]
    pub fn keep<In: 'static>(&self, element: &In) -> Option<In> {
        Some((self.supervision.as_ref()?.diversion::<In>()?.copy)(element))
    }

    /// The second half of [`attempt`](Self::attempt). `kept` is what [`keep`](Self::keep) returned.
    #[inline]
    pub fn judge<In: 'static, T, E: Into<BoxError>>(
        &self,
        kept: Option<In>,
        result: Result<T, E>,
    ) -> Result<Attempt<T>, BoxError> {
        result.map(Attempt::Done).or_else(|error| self.decide(kept, error.into()))
    }

    #[cold]
    fn decide<In: 'static, T>(&self, kept: Option<In>, error: BoxError) -> Result<Attempt<T>, BoxError> {
        let Some(supervision) = &self.supervision else { return Err(error) };
        let error = StreamError::new(error);
        let attempt = match (supervision.0.decide)(&error) {
            Directive::Stop => return Err(error.into()),
            Directive::Resume => Attempt::Resume,
            Directive::Restart => Attempt::Restart,
        };
        match supervision.diversion().zip(kept) {
            Some((diversion, element)) => {
                (diversion.receive)(element, Failure { stage: self.stage.to_string(), error })
            }
            None if supervision.0.diversions.is_empty() => {}
            None => return Err(error.into()),
        }
        supervision.0.dropped.fetch_add(1, Relaxed);
        Ok(attempt)
    }

    /// Whether an error could do anything but fail the stage.
    pub(crate) fn is_set(&self) -> bool {
        self.supervision.is_some()
    }

    /// Holds the place until a stage starts.
    pub(crate) fn unset() -> Self {
        Self::new(StageName { label: None, operator: "" }, None)
    }

    pub(crate) fn duplicate(&self) -> Self {
        Self::new(self.stage.clone(), self.supervision.clone())
    }

    pub(crate) fn stage(&self) -> &StageName {
        &self.stage
    }

    /// What an inner graph inherits from this stage.
    pub(crate) fn attributes(&self) -> Attributes {
        Attributes { label: self.stage.label.clone(), supervision: self.supervision.clone() }
    }
}

/// Puts a fallible closure under supervision. It gives `None` for a dropped element, and a restart
/// replaces it with a fresh clone.
pub(crate) fn supervise<In: 'static, T, E: Into<BoxError>>(
    fresh: impl FnMut(In) -> Result<T, E> + Clone + Send + Sync + 'static,
) -> impl FnMut(In, &Supervisor) -> Result<Option<T>, BoxError> + Clone + Send + Sync + 'static {
    let mut work = fresh.clone();
    move |element, supervisor| match supervisor.attempt(element, &mut work)? {
        Attempt::Done(result) => Ok(Some(result)),
        Attempt::Resume => Ok(None),
        Attempt::Restart => {
            work = fresh.clone();
            Ok(None)
        }
    }
}

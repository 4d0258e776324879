//! Why a stream failed or was cancelled.

use std::any::Any;
use std::error::Error;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

/// Any error, as handlers and fallible operators return it.
pub type BoxError = Box<dyn Error + Send + Sync>;

/// The cause of a stream's failure, shared by every stage that it reaches.
#[derive(Clone)]
pub struct StreamError(Arc<dyn Error + Send + Sync>);

impl StreamError {
    /// Wraps `cause`, unless it is a `StreamError` already.
    pub fn new(cause: impl Into<BoxError>) -> Self {
        match cause.into().downcast::<Self>() {
            Ok(wrapped) => *wrapped,
            Err(cause) => Self(cause.into()),
        }
    }

    /// The cause, if it is an `E`.
    pub fn downcast_ref<E: Error + 'static>(&self) -> Option<&E> {
        self.0.downcast_ref()
    }

    pub(crate) fn from_panic(stage: &impl fmt::Display, payload: &(dyn Any + Send)) -> Self {
        let text = payload.downcast_ref::<String>().map(String::as_str);
        let text = text.or_else(|| payload.downcast_ref::<&str>().copied());
        let message = text.unwrap_or("no message").to_owned();
        Self::new(EngineError::Panicked { stage: stage.to_string(), message })
    }
}

impl fmt::Display for StreamError {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&self.0, formatter)
    }
}

impl fmt::Debug for StreamError {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(&self.0, formatter)
    }
}

impl Error for StreamError {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        self.0.source()
    }
}

/// Failures that the engine itself raises.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum EngineError {
    /// A handler panicked, or broke the port protocol.
    #[error("stage `{stage}` panicked: {message}")]
    Panicked {
        /// The stage's name.
        stage: String,
        /// What the panic said.
        message: String,
    },
    /// The stream was torn down before it gave a result.
    #[error("the stream stopped before it gave a result")]
    AbruptStop,
    /// A port was added to a graph and never connected.
    #[error("{side} {port} of stage `{stage}` is not wired")]
    Unwired {
        /// The stage's name.
        stage: String,
        /// `"inlet"` or `"outlet"`.
        side: &'static str,
        /// The port's number among those of its side, from zero.
        port: usize,
    },
    /// The stream completed without the element that was needed.
    #[error("the stream is empty")]
    Empty,
    /// A buffer that was told to fail when full received one more element.
    #[error("the buffer of {0} elements overflowed")]
    BufferOverflow(usize),
    /// An element reached an enforcing throttle too early.
    #[error("elements came faster than the throttle allows")]
    RateExceeded,
    /// No element passed for this long.
    #[error("no element passed for {0:?}")]
    IdleTimeout(Duration),
    /// A new key came while this many substreams were open.
    #[error("more than {0} substreams would be open at once")]
    TooManySubstreams(usize),
    /// A partition function chose an output that does not exist.
    #[error("output {chosen} was chosen, but there are only {outputs}")]
    NoSuchOutput {
        /// What the function returned.
        chosen: usize,
        /// How many outputs the junction has.
        outputs: usize,
    },
    /// A blueprint that wraps one live stream, reader or writer was run a second time.
    #[error("`{0}` wraps a live value and can be run only once")]
    AlreadyRun(&'static str),
    /// An element was sent to a stream that wants no more.
    #[error("the stream takes no more elements")]
    Closed,
}

/// Why an inlet stopped listening.
#[derive(Clone, Debug)]
pub enum CancelCause {
    /// Downstream has all that it needs.
    Satisfied,
    /// Downstream failed.
    Failed(StreamError),
}

impl CancelCause {
    pub(crate) fn of(failure: Option<StreamError>) -> Self {
        failure.map_or(Self::Satisfied, Self::Failed)
    }

    /// `Ok` if downstream is satisfied, and otherwise its failure.
    pub fn into_result(self) -> Result<(), StreamError> {
        self.into_failure().map_or(Ok(()), Err)
    }

    pub(crate) fn into_failure(self) -> Option<StreamError> {
        match self {
            Self::Satisfied => None,
            Self::Failed(error) => Some(error),
        }
    }
}

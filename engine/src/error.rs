//! Why a stream failed or was cancelled.

use std::any::Any;
use std::error::Error;
use std::fmt;
use std::sync::Arc;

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

    pub(crate) fn from_panic(stage: &'static str, payload: &(dyn Any + Send)) -> Self {
        let text = payload.downcast_ref::<String>().map(String::as_str);
        let text = text.or_else(|| payload.downcast_ref::<&str>().copied());
        let message = text.unwrap_or("no message").to_owned();
        Self::new(EngineError::Panicked { stage, message })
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
        stage: &'static str,
        /// What the panic said.
        message: String,
    },
    /// The stream was torn down before it gave a result.
    #[error("the stream stopped before it gave a result")]
    AbruptStop,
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

    pub(crate) fn into_failure(self) -> Option<StreamError> {
        match self {
            Self::Satisfied => None,
            Self::Failed(error) => Some(error),
        }
    }
}

//! Lets a reusable blueprint carry a value that cannot be cloned.

use std::sync::Arc;

use parking_lot::Mutex;

use crate::EngineError;

/// A live value that the first run of a blueprint takes.
pub(crate) struct Once<T>(Arc<Mutex<Option<T>>>);

impl<T> Once<T> {
    pub(crate) fn new(value: T) -> Self {
        Self(Arc::new(Mutex::new(Some(value))))
    }

    pub(crate) fn take(&self, stage: &'static str) -> Result<T, EngineError> {
        self.0.lock().take().ok_or(EngineError::AlreadyRun(stage))
    }
}

impl<T> Clone for Once<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

//! Running a source, flow or sink again, after a growing delay, when it ends.

mod settings;
mod stage;

use std::fmt;
use std::sync::Arc;

use parking_lot::Mutex;
pub use settings::RestartSettings;
use stage::{Ends, Restart};

use crate::channel::{Receive, Transmit};
use crate::{Flow, Keep, Sink, Source, StreamError};

/// One handle on every attempt of a restarting source, flow or sink.
///
/// The graph's [`Control`](crate::Control) spans the attempts too: a drain reaches the current one,
/// and a drained source is not restarted.
pub struct Restarts<Mat>(Arc<Mutex<History<Mat>>>);

struct History<Mat> {
    latest: Option<Mat>,
    restarts: u64,
    last_failure: Option<StreamError>,
}

impl<Mat> Restarts<Mat> {
    fn new() -> Self {
        Self(Arc::new(Mutex::new(History { latest: None, restarts: 0, last_failure: None })))
    }

    /// The materialized value of the latest attempt, once one has started.
    pub fn latest(&self) -> Option<Mat>
    where
        Mat: Clone,
    {
        self.0.lock().latest.clone()
    }

    /// Takes the materialized value of the latest attempt, for one that cannot be cloned.
    pub fn take_latest(&self) -> Option<Mat> {
        self.0.lock().latest.take()
    }

    /// How many attempts have started after the first.
    pub fn count(&self) -> u64 {
        self.0.lock().restarts
    }

    /// The failure of the latest attempt that failed.
    pub fn last_failure(&self) -> Option<StreamError> {
        self.0.lock().last_failure.clone()
    }
}

impl<Out: Send + 'static, Mat: Send + 'static> Source<Out, Mat> {
    /// Emits this source's elements, and runs it again as `settings` say. Ends as its last attempt did.
    ///
    /// ```
    /// # use {sluicebox_engine::*, std::time::Duration};
    /// # #[tokio::main] async fn main() -> Result<(), BoxError> {
    /// let flaky = Source::from_iter(["1", "x"]).try_map(str::parse::<u8>);
    /// let settings = RestartSettings::new(Duration::from_millis(1), Duration::from_secs(1));
    /// assert_eq!(flaky.restart_with_backoff(settings).take(3).to_vec().await?, [1, 1, 1]);
    /// # Ok(()) }
    /// ```
    pub fn restart_with_backoff(self, settings: RestartSettings) -> Source<Out, Restarts<Mat>> {
        let attempt =
            self.to_mat(Transmit::to_outer(), |value, receiver| (Ends::<(), _>(None, Some(receiver)), value));
        Source::from_stage_mat("restart", move || {
            let (restart, restarts) = Restart::prepare(&attempt, &settings);
            (|output| restart(None, Some(output)), restarts)
        })
    }
}

impl<In: Send + 'static, Out: Send + 'static, Mat: Send + 'static> Flow<In, Out, Mat> {
    /// Runs this flow again as `settings` say, until upstream ends or downstream cancels.
    /// Backpressures between attempts. The elements inside an attempt that ends are lost.
    ///
    /// ```
    /// # use {sluicebox_engine::*, std::time::Duration};
    /// # #[tokio::main] async fn main() -> Result<(), BoxError> {
    /// let settings = RestartSettings::new(Duration::from_millis(1), Duration::from_secs(1));
    /// let parse = Flow::identity().try_map(str::parse::<u8>).restart_with_backoff(settings);
    /// assert_eq!(Source::from_iter(["1", "x", "3"]).via(parse).to_vec().await?, [1, 3]);
    /// # Ok(()) }
    /// ```
    pub fn restart_with_backoff(self, settings: RestartSettings) -> Flow<In, Out, Restarts<Mat>> {
        let fed = Receive::from_outer().via_mat(self, Keep::both);
        let attempt = fed.to_mat(Transmit::to_outer(), |(sender, value), receiver| {
            (Ends(Some(sender), Some(receiver)), value)
        });
        Flow::from_stage_mat("restart", move || {
            let (restart, restarts) = Restart::prepare(&attempt, &settings);
            (|input, output| restart(Some(input), Some(output)), restarts)
        })
    }
}

impl<In: Send + 'static, Mat: Send + 'static> Sink<In, Mat> {
    /// Runs this sink again as `settings` say when it cancels, until upstream ends. Backpressures
    /// between attempts. The elements inside an attempt that ends are lost.
    ///
    /// ```
    /// # use {sluicebox_engine::*, std::time::Duration};
    /// # #[tokio::main] async fn main() -> Result<(), BoxError> {
    /// let settings = RestartSettings::new(Duration::from_millis(1), Duration::from_secs(1));
    /// let sink = Sink::try_for_each(|text: &str| text.parse::<u8>().map(drop)).restart_with_backoff(settings);
    /// let (restarts, control) = Source::from_iter(["1", "x", "3"]).to_mat(sink, Keep::right).start_controlled();
    /// control.terminated().await;
    /// assert_eq!(restarts.count(), 1);
    /// # Ok(()) }
    /// ```
    pub fn restart_with_backoff(self, settings: RestartSettings) -> Sink<In, Restarts<Mat>> {
        let attempt =
            Receive::from_outer().to_mat(self, |sender, value| (Ends::<_, ()>(Some(sender), None), value));
        Sink::from_stage_mat("restart", move || {
            let (restart, restarts) = Restart::prepare(&attempt, &settings);
            (|input| restart(Some(input), None), restarts)
        })
    }
}

impl<Mat> Clone for Restarts<Mat> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<Mat> fmt::Debug for Restarts<Mat> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Restarts").field("count", &self.count()).finish_non_exhaustive()
    }
}

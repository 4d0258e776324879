//! Ending streams from outside, at a chosen point.

use tokio::sync::watch;

use super::take::Until;
use crate::{Flow, GraphStage, Inlet, Outlet, StreamError};

const NAME: &str = "kill_switch";

/// Ends every stream that passes through it: downstream completes or fails, and upstream is
/// cancelled, so what is in flight there is lost. To lose nothing, [drain](crate::Control::drain).
///
/// The first call wins, for streams that start later too. Clones are the same switch.
///
/// ```
/// # use sluicebox_engine::*;
/// # #[tokio::main] async fn main() -> Result<(), BoxError> {
/// let switch = KillSwitch::new();
/// let streams = [1, 2].map(|n| Source::repeat(n).via(switch.flow()).start_with(Sink::ignore()));
/// switch.shutdown();
/// futures::future::try_join_all(streams).await?;
/// # Ok(()) }
/// ```
#[derive(Clone, Debug, Default)]
pub struct KillSwitch(watch::Sender<Option<Result<(), StreamError>>>);

impl KillSwitch {
    /// A switch to share among any number of streams.
    pub fn new() -> Self {
        Self::default()
    }

    /// A flow that materializes a new switch for each run.
    ///
    /// ```
    /// # use sluicebox_engine::*;
    /// # #[tokio::main] async fn main() -> Result<(), BoxError> {
    /// let source = Source::repeat(1).via_mat(KillSwitch::single(), Keep::right);
    /// let (switch, done) = source.to_mat(Sink::ignore(), Keep::both).start();
    /// switch.abort(StreamError::new("enough"));
    /// assert_eq!(done.await.unwrap_err().to_string(), "enough");
    /// # Ok(()) }
    /// ```
    pub fn single<T: 'static>() -> Flow<T, T, Self> {
        Flow::from_stage_mat(NAME, || {
            let switch = Self::new();
            let own = switch.clone();
            (|input, output| own.stage(input, output), switch)
        })
    }

    /// A flow that emits each element until this switch is used.
    pub fn flow<T: 'static>(&self) -> Flow<T, T> {
        let switch = self.clone();
        Flow::from_stage(NAME, |input, output| switch.stage(input, output))
    }

    /// Completes downstream and cancels upstream.
    pub fn shutdown(&self) {
        self.throw(Ok(()));
    }

    /// Fails downstream and cancels upstream.
    pub fn abort(&self, error: StreamError) {
        self.throw(Err(error));
    }

    fn throw(&self, end: Result<(), StreamError>) {
        self.0.send_modify(|thrown| *thrown = thrown.take().or(Some(end)));
    }

    fn stage<T: 'static>(self, input: Inlet<T>, output: Outlet<T>) -> impl GraphStage {
        Until::new(input, output, async move {
            let mut watching = self.0.subscribe();
            // The wait cannot fail, as this future holds a sender.
            let end = watching.wait_for(Option::is_some).await;
            end.ok().and_then(|end| end.clone()).unwrap_or(Ok(()))
        })
    }
}

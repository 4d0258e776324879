//! The source that reads from something that has to be opened and closed.

use crate::{Attempt, BoxError, Context, GraphStage, Outlet, Source, StageResult, StreamError};

impl<Out: 'static> Source<Out> {
    /// Opens a resource for each run, and emits what `read` gives on demand until that is `None`.
    /// However the stream ends, the resource goes to `close`. An error from `read` is
    /// [supervised](crate::Supervision), where a restart closes the resource and opens another.
    ///
    /// The calls block the island's thread, so give slow ones a [`Materializer`](crate::Materializer)
    /// of their own.
    ///
    /// ```
    /// # use sluicebox_engine::*;
    /// # #[tokio::main] async fn main() -> Result<(), BoxError> {
    /// use std::io::{BufRead, Cursor};
    /// let lines = Source::unfold_resource(|| Ok(Cursor::new("a\nb").lines()), |lines| lines.next().transpose(), drop);
    /// assert_eq!(lines.to_vec().await?, ["a", "b"]);
    /// # Ok(()) }
    /// ```
    pub fn unfold_resource<R: 'static, E: Into<BoxError> + 'static>(
        open: impl FnMut() -> Result<R, E> + Clone + Send + Sync + 'static,
        read: impl FnMut(&mut R) -> Result<Option<Out>, E> + Clone + Send + Sync + 'static,
        close: impl FnMut(R) + Clone + Send + Sync + 'static,
    ) -> Self {
        Self::from_stage("unfold_resource", |output| Resource { output, open, read, close, resource: None })
    }
}

struct Resource<Out, R, Open, Read, Close> {
    output: Outlet<Out>,
    open: Open,
    read: Read,
    close: Close,
    resource: Option<R>,
}

impl<Out: 'static, R: 'static, E: Into<BoxError>, Open, Read, Close> GraphStage
    for Resource<Out, R, Open, Read, Close>
where
    Open: FnMut() -> Result<R, E> + 'static,
    Read: FnMut(&mut R) -> Result<Option<Out>, E> + 'static,
    Close: FnMut(R) + 'static,
{
    fn pre_start(&mut self, _: &mut Context<Self>) -> StageResult {
        self.resource.take().into_iter().for_each(&mut self.close);
        self.resource = Some((self.open)().map_err(Into::into)?);
        Ok(())
    }

    #[inline]
    fn on_pull(&mut self, _: usize, ctx: &mut Context<Self>) -> StageResult {
        let Some(resource) = self.resource.as_mut().filter(|_| self.output.is_available()) else {
            return Ok(());
        };
        match ctx.supervisor().attempt((), |()| (self.read)(resource))? {
            Attempt::Done(Some(element)) => self.output.push(element),
            Attempt::Done(None) => ctx.complete_stage(),
            // By way of the event queue, so that endless errors cannot hold the thread.
            Attempt::Resume => ctx.waker().wake_by_ref(),
            Attempt::Restart => {
                ctx.waker().wake_by_ref();
                return self.pre_start(ctx);
            }
        }
        Ok(())
    }

    fn on_wake(&mut self, ctx: &mut Context<Self>) -> StageResult {
        self.on_pull(0, ctx)
    }

    fn post_stop(self, _: Result<(), StreamError>) {
        self.resource.into_iter().for_each(self.close);
    }
}

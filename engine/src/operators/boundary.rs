//! The async boundary: two stages on different islands, joined by a channel.

use crate::channel::{Credit, Receive, Transmit, channel};
use crate::{Chain, Graph, Linear};

const DEFAULT_CAPACITY: usize = 16;

impl<Head: 'static, Out: Send + 'static, Mat: 'static> Chain<Head, Out, Mat> {
    /// Runs all that comes before as an island of its own, with up to 16 elements in between.
    /// Completion arrives after those elements; failure discards them.
    ///
    /// ```
    /// # use sluicebox_engine::*;
    /// # #[tokio::main] async fn main() -> Result<(), BoxError> {
    /// assert_eq!(Source::from_iter(1..=3).async_boundary().map(|n| n * 2).to_vec().await?, [2, 4, 6]);
    /// # Ok(()) }
    /// ```
    pub fn async_boundary(self) -> Self {
        self.async_boundary_of(DEFAULT_CAPACITY)
    }

    /// An [`async_boundary`](Self::async_boundary) with up to `capacity` elements in between. Small
    /// elements cross faster in a large one, as each batch wakes the other thread.
    ///
    /// ```
    /// # use sluicebox_engine::*;
    /// # #[tokio::main] async fn main() -> Result<(), BoxError> {
    /// assert_eq!(Source::from_iter(1..=3).async_boundary_of(1024).to_vec().await?, [1, 2, 3]);
    /// # Ok(()) }
    /// ```
    pub fn async_boundary_of(self, capacity: usize) -> Self {
        let credit = Credit::window(capacity);
        self.via(Graph::create(move |builder| {
            let (sender, receiver) = channel(credit);
            let input = builder.add_stage("boundary_out", |input| Transmit { input, sender });
            let output = builder.add_stage("boundary_in", |output| Receive::of_boundary(output, receiver));
            Linear { input, output }
        }))
    }
}

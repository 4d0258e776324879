//! The limit for each key of `map_async_partitioned`.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::Arc;

use futures::FutureExt;
use futures::future::LocalBoxFuture;
use tokio::sync::Semaphore;
use tokio::task::unconstrained;

use super::stage::{Restartable, Start};

/// Makes futures wait for their key's turn.
pub(super) struct Turns<K, Key, F> {
    per_key: usize,
    key: Key,
    start: Restartable<F>,
    gates: HashMap<K, Arc<Semaphore>>,
}

/// Gives the constructor of the [`Turns`] of one run.
pub(super) fn turns<K, Key: Clone + Send + Sync, F: Clone + Send + Sync>(
    per_key: usize,
    key: Key,
    start: F,
) -> impl FnOnce() -> Turns<K, Key, F> + Clone + Send + Sync {
    assert!(per_key > 0, "`map_async_partitioned` needs at least 1 future for each key");
    let per_key = per_key.min(Semaphore::MAX_PERMITS);
    move || Turns { per_key, key, start: Restartable::new(start), gates: HashMap::new() }
}

impl<In, K: Hash + Eq + 'static, Key, Fut: Future + 'static, F> Start<In> for Turns<K, Key, F>
where
    Key: FnMut(&In) -> K + 'static,
    F: FnMut(In) -> Fut + Clone + 'static,
{
    type Future = LocalBoxFuture<'static, Fut::Output>;

    fn start(&mut self, element: In) -> Self::Future {
        if self.gates.len() == self.gates.capacity() {
            self.gates.retain(|_, gate| Arc::strong_count(gate) > 1);
        }
        let gate =
            self.gates.entry((self.key)(&element)).or_insert_with(|| Semaphore::new(self.per_key).into());
        let (gate, work) = (gate.clone(), self.start.start(element));
        async move {
            // Unconstrained, or tokio's budget could put off queueing and so change the order.
            let _turn = unconstrained(gate.acquire()).await;
            work.await
        }
        .boxed_local()
    }

    fn restart(&mut self) {
        Start::<In>::restart(&mut self.start);
    }
}

//! The engine's core through its public interface.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::time::Duration;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use sluicebox_engine::*;

fn one_thread() -> Materializer {
    Materializer::new("test", 1).unwrap()
}

/// Counts up for ever, and materializes how it was stopped.
fn counter(pushed: Arc<AtomicU64>) -> Source<u64, Completion<()>> {
    struct Counter(Outlet<u64>, Arc<AtomicU64>, Promise<()>);
    impl GraphStage for Counter {
        fn on_pull(&mut self, _: usize, _: &mut Context<Self>) -> StageResult {
            self.0.push(self.1.fetch_add(1, SeqCst));
            Ok(())
        }
        fn post_stop(self, outcome: Result<(), StreamError>) {
            self.2.settle(outcome);
        }
    }
    Source::from_stage_mat("counter", move || {
        let ((promise, stopped), pushed) = (Promise::new(), pushed.clone());
        (|output| Counter(output, pushed, promise), stopped)
    })
}

#[tokio::test]
async fn each_run_of_a_blueprint_has_fresh_state() {
    let mut total = 0;
    let sums = Source::from_iter(1..=3).map(move |n| {
        total += n;
        total
    });
    let graph = sums.to_mat(Sink::seq(), Keep::right);
    for _ in 0..2 {
        assert_eq!(graph.run(&one_thread()).await.unwrap(), [1, 3, 6]);
    }
}

#[tokio::test]
async fn a_failure_reaches_the_source_across_a_boundary_as_the_cause() {
    let failing =
        counter(Arc::default()).async_boundary().try_map(|n| if n < 50 { Ok(n) } else { Err("too big") });
    let (source, sink) = failing.to_mat(Sink::ignore(), Keep::both).run(&one_thread());
    assert_eq!(sink.await.unwrap_err().to_string(), "too big");
    assert_eq!(source.await.unwrap_err().to_string(), "too big");
}

#[tokio::test]
async fn a_panic_fails_its_stream_and_spares_the_thread() {
    let materializer = one_thread();
    let panicking = Source::single(0).map(|n| assert!(n > 0, "no zeros"));
    let error = panicking.run_with(Sink::ignore(), &materializer).await.unwrap_err();
    assert_eq!(error.to_string(), "stage `map` panicked: no zeros");
    assert_eq!(Source::single(1).run_with(Sink::seq(), &materializer).await.unwrap(), [1]);
}

#[tokio::test]
async fn a_boundary_holds_no_more_than_its_credit() {
    let pushed = Arc::new(AtomicU64::new(0));
    let seen = pushed.clone();
    let lead = counter(pushed).async_boundary_of(8).map(move |n| seen.load(SeqCst) - n).take(10_000);
    let most = lead.run_with(Sink::fold(0, u64::max), &Materializer::new("test", 2).unwrap());
    assert!(most.await.unwrap() <= 9);
}

#[tokio::test]
async fn a_drain_delivers_all_that_the_source_pushed() {
    let pushed = Arc::new(AtomicU64::new(0));
    let slow = counter(pushed.clone()).async_boundary().map_async(4, |_| tokio::task::yield_now());
    let (count, control) =
        slow.to_mat(Sink::fold(0, |n, ()| n + 1), Keep::right).run_controlled(&one_thread());
    while pushed.load(SeqCst) < 100 {
        tokio::task::yield_now().await;
    }
    control.drain();
    assert_eq!(count.await.unwrap(), pushed.load(SeqCst));
    control.terminated().await;
}

#[tokio::test]
async fn an_endless_stream_starves_no_timer_and_can_be_aborted() {
    let materializer = one_thread();
    let (endless, control) = counter(Arc::default()).to(Sink::ignore()).run_controlled(&materializer);
    let sparse = counter(Arc::default()).filter(|n| *n == 0).grouped_within(10, Duration::from_millis(5));
    assert_eq!(sparse.take(1).run_with(Sink::seq(), &materializer).await.unwrap(), [[0]]);
    control.abort(StreamError::new("enough"));
    assert_eq!(endless.await.unwrap_err().to_string(), "enough");
}

#[tokio::test]
async fn dropping_a_scoped_run_aborts_it() {
    let (sender, stopped) = std::sync::mpsc::channel();
    let source = counter(Arc::default()).map_materialized_value(move |stop| sender.send(stop).unwrap());
    drop(source.to_mat(Sink::ignore(), Keep::right).run_scoped(&one_thread()));
    let error = stopped.recv().unwrap().await.unwrap_err();
    assert!(matches!(error.downcast_ref(), Some(EngineError::AbruptStop)));
}

#[tokio::test]
async fn an_async_callback_runs_inside_its_stage_in_order() {
    struct Fed(Outlet<u8>);
    impl GraphStage for Fed {
        fn pre_start(&mut self, ctx: &mut Context<Self>) -> StageResult {
            let callback = ctx.async_callback(|stage, n, _| {
                stage.0.emit(n);
                Ok(())
            });
            std::thread::spawn(move || (0..5).all(|n| callback.invoke(n)));
            Ok(())
        }
    }
    let fed = Source::from_stage("fed", Fed).take(5);
    assert_eq!(fed.run_with(Sink::seq(), &one_thread()).await.unwrap(), [0, 1, 2, 3, 4]);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn a_random_chain_agrees_with_an_iterator(length in 0..200u64, steps in prop::collection::vec((0..7u8, 1..40u64), 0..8)) {
        let (mut source, mut model) = (Source::from_iter(0..length), Vec::from_iter(0..length));
        for (kind, n) in steps {
            let items = model.into_iter();
            (source, model) = match kind {
                0 => (source.map(move |x| x + n), items.map(|x| x + n).collect()),
                1 => (source.filter(move |x| x % n != 1), items.filter(|x| x % n != 1).collect()),
                2 => (source.map_concat(|x| 0..x % 4), items.flat_map(|x| 0..x % 4).collect()),
                3 => (source.take(n * 3), items.take(n as usize * 3).collect()),
                4 => (source.async_boundary_of(n as usize), items.collect()),
                5 => (source.grouped_within(n as usize, Duration::ZERO).map_concat(|group| group), items.collect()),
                _ => (source.map_async(n as usize, |x| async move { tokio::task::yield_now().await; x }), items.collect()),
            };
        }
        let (result, control) = source.to_mat(Sink::seq(), Keep::right).run_controlled(&Materializer::new("test", 2).unwrap());
        prop_assert_eq!(futures::executor::block_on(result).unwrap(), model);
        futures::executor::block_on(control.terminated());
    }
}

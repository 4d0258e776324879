//! How streams start, share threads and end, on real threads and the real clock.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::time::Duration;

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

#[tokio::test]
async fn a_panic_anywhere_fails_only_its_own_stream() {
    struct Faulty(Outlet<u8>);
    impl GraphStage for Faulty {
        fn on_pull(&mut self, _: usize, _: &mut Context<Self>) -> StageResult {
            self.0.push(1);
            self.0.push(2);
            Ok(())
        }
        fn post_stop(self, _: Result<(), StreamError>) {
            panic!("in post_stop");
        }
    }
    let materializer = one_thread();
    let (queue, neighbour) = Source::queue(1).to_mat(Sink::count(), Keep::both).run(&materializer);
    let faulty: [(Source<u8>, &str); 5] = [
        (Source::from_stage("faulty", Faulty), "`faulty` panicked: pushed to an outlet"),
        (Source::from_stage("unborn", |_| -> Faulty { panic!("early") }), "`unborn` panicked: early"),
        (Source::single(1).map_async(1, |_| async { panic!("later") }), "`map_async` panicked: later"),
        (Source::single(1).map(|n| n).filter(|_| panic!("within")).map(|n| n), "`filter` panicked: within"),
        (
            Source::single(1).flat_map_concat(|n| Source::single(n).map(|_| panic!("inner"))),
            "`map` panicked: inner",
        ),
    ];
    for (source, message) in faulty {
        let (result, control) = source.to_mat(Sink::seq(), Keep::right).run_controlled(&materializer);
        let error = result.await.unwrap_err().to_string();
        assert!(error.contains(message), "{error}");
        control.terminated().await;
        queue.send(()).await.unwrap();
    }
    queue.complete();
    assert_eq!(neighbour.await.unwrap(), 5);
}

#[tokio::test]
async fn no_kind_of_endless_work_starves_a_timer_on_its_island_or_beside_it() {
    let materializer = one_thread();
    let errors =
        Source::unfold_resource(|| Ok(()), |()| Err("again"), drop).supervised(Supervision::resume());
    let endless: [Source<u8>; 5] = [
        Source::repeat(0).filter(|_| false),
        Source::repeat(0).map_async(4, std::future::ready).filter(|_| false),
        Source::repeat(0).flat_map_merge(4, |_| Source::empty()),
        Source::repeat(0).async_boundary().filter(|_| false),
        errors,
    ];
    let tick = Source::tick(Duration::from_millis(1), Duration::from_millis(1), 1).take(2);
    for source in endless {
        let (_, control) = source.clone().to(Sink::ignore()).run_controlled(&materializer);
        assert_eq!(tick.clone().run_with(Sink::seq(), &materializer).await.unwrap(), [1, 1]);
        assert_eq!(source.merge(tick.clone()).run_with(Sink::head(), &materializer).await.unwrap(), 1);
        control.abort(StreamError::new("enough"));
        control.terminated().await;
    }
}

#[test]
fn a_million_materializations_leak_nothing() {
    let simple = Source::single(1).map(|n| n + 1).to_mat(Sink::last(), Keep::right);
    let nested =
        Source::single(1).async_boundary().flat_map_concat(Source::single).to_mat(Sink::last(), Keep::right);
    let stuck = Source::never().keep_alive(Duration::from_secs(1), || 1).to_mat(Sink::last(), Keep::right);
    // On the testkit's one thread, which is the one that is counted.
    let peak_bytes_of = |thousands: usize| {
        let run_all = async {
            for _ in 0..thousands {
                for _ in 0..998 {
                    simple.start().await.unwrap();
                }
                nested.start().await.unwrap();
                let running = stuck.run_scoped(&Materializer::shared());
                // Long enough to set its timer.
                tokio::time::sleep(Duration::from_millis(1)).await;
                drop(running);
            }
        };
        allocation_counter::measure(|| testkit::run(run_all)).bytes_max
    };
    let (few, many) = (peak_bytes_of(2), peak_bytes_of(1000));
    assert!(many < few + 8192, "the peak grew from {few} to {many} bytes");
}

#[tokio::test]
async fn an_abort_cannot_be_recovered_from_across_a_boundary() {
    let materializer = Materializer::new("test", 2).unwrap();
    for _ in 0..50 {
        let pushed = Arc::new(AtomicU64::new(0));
        let recovering = counter(pushed.clone()).async_boundary().recover(|_| Ok(0));
        let (done, control) = recovering.to_mat(Sink::ignore(), Keep::right).run_controlled(&materializer);
        while pushed.load(SeqCst) < 1000 {
            tokio::task::yield_now().await;
        }
        control.abort(StreamError::new("enough"));
        assert_eq!(done.await.unwrap_err().to_string(), "enough");
    }
}

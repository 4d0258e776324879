//! Operators that depend on time or on the pace of their two sides, in virtual time.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use sluicebox_engine::testkit::probe;
use sluicebox_engine::*;
use tokio::time::{Instant, sleep};

use crate::{SECOND, engine_error, in_any_order};

/// Each element with the virtual second at which it arrived.
async fn timeline<T: Send + 'static>(source: Source<T>) -> Vec<(T, u64)> {
    let start = Instant::now();
    source.map(move |element| (element, start.elapsed().as_secs())).to_vec().await.unwrap()
}

/// Emits each number at that second.
fn at_seconds<const N: usize>(seconds: [u32; N]) -> Source<u32> {
    Source::from_iter(seconds).map_async(N, |second| async move {
        sleep(SECOND * second).await;
        second
    })
}

#[test]
fn a_full_buffer_does_as_its_strategy_says() {
    let kept: [(_, &[u8]); 5] = [
        (Overflow::Backpressure, &[1, 2, 3, 4, 5]),
        (Overflow::DropHead, &[3, 4, 5]),
        (Overflow::DropTail, &[1, 2, 5]),
        (Overflow::DropBuffer, &[4, 5]),
        (Overflow::DropNew, &[1, 2, 3]),
    ];
    in_any_order(async || {
        for (overflow, expected) in kept {
            let mut sink = Source::from_iter(1..=5).buffer(3, overflow).start_with(testkit::sink_probe());
            sink.expect_no_message(SECOND).await;
            sink.request(9);
            assert_eq!(sink.next_n(expected.len()).await, expected);
            sink.expect_complete().await;
        }
        let mut sink = Source::from_iter(1..=4).buffer(3, Overflow::Fail).start_with(testkit::sink_probe());
        assert!(matches!(engine_error(&sink.expect_error().await), EngineError::BufferOverflow(3)));
    });
}

#[test]
fn conflate_never_backpressures_and_batch_does_at_its_maximum() {
    in_any_order(async || {
        let mut sums = Source::from_iter(1..=100).conflate(|a, b| a + b).start_with(testkit::sink_probe());
        sums.expect_no_message(SECOND).await;
        sums.request_next(5050).await;
        let (mut source, mut sink) = probe(Flow::identity().batch(2, |n: u8| n, |a, b| a + b));
        source.send_next(1).await;
        source.send_next(2).await;
        source.expect_no_request(SECOND).await;
        sink.request_next(3).await;
        source.expect_request().await;
    });
}

#[test]
fn a_throttle_spends_its_burst_and_then_keeps_its_rate() {
    in_any_order(async || {
        let rate = Rate::new(1, SECOND).burst(2);
        assert_eq!(timeline(Source::from_iter(1..=4).throttle(rate)).await, [(1, 0), (2, 0), (3, 1), (4, 2)]);
        let weighed = Source::from_iter([5, 1]).throttle_weighted(rate, |n| *n);
        assert_eq!(timeline(weighed).await, [(5, 3), (1, 4)]);
        let after_a_rest = at_seconds([9, 9, 9]).throttle(rate);
        assert_eq!(timeline(after_a_rest).await, [(9, 9), (9, 9), (9, 10)]);
        let error = Source::repeat(1).throttle(rate.enforcing()).to_vec().await.unwrap_err();
        assert!(matches!(engine_error(&error), EngineError::RateExceeded));
    });
}

#[test]
fn a_delay_shifts_each_element_and_does_not_add_up() {
    in_any_order(async || {
        let delayed = at_seconds([0, 1, 7]).delay(SECOND * 5, 8, Overflow::Backpressure);
        assert_eq!(timeline(delayed).await, [(0, 5), (1, 6), (7, 12)]);
    });
}

#[test]
fn a_group_is_due_a_period_after_its_first_element() {
    in_any_order(async || {
        let groups = at_seconds([1, 2, 10, 11, 12, 20]).grouped_within(3, SECOND * 4);
        assert_eq!(timeline(groups).await, [(vec![1, 2], 5), (vec![10, 11, 12], 12), (vec![20], 20)]);
    });
}

#[test]
fn idleness_is_measured_from_the_last_element() {
    in_any_order(async || {
        let filled = at_seconds([2, 9]).keep_alive(SECOND * 3, || 0);
        assert_eq!(timeline(filled).await, [(2, 2), (0, 5), (0, 8), (9, 9)]);
        let limited = at_seconds([2, 4, 9]).idle_timeout(SECOND * 3).recover(|_| Ok(0));
        assert_eq!(timeline(limited).await, [(2, 2), (4, 4), (0, 7)]);
    });
}

#[test]
fn fillers_and_ticks_do_not_pile_up_without_demand() {
    in_any_order(async || {
        for source in [Source::never().keep_alive(SECOND * 4, || 0), Source::tick(SECOND, SECOND * 4, 0)] {
            let mut sink = source.start_with(testkit::sink_probe());
            sleep(SECOND * 60).await;
            sink.request(9);
            sink.expect_next(0).await;
            sink.expect_no_message(SECOND * 3).await;
            sink.expect_next(0).await;
        }
    });
}

#[test]
fn a_tick_with_no_initial_delay_comes_at_once() {
    in_any_order(async || {
        let began = Instant::now();
        let ticks = (0..40).fold(Source::tick(Duration::ZERO, SECOND, ()), |ticks, _| ticks.take(2));
        let times = ticks.map(move |()| began.elapsed()).to_vec().await.unwrap();
        assert_eq!(times, [Duration::ZERO, SECOND]);
    });
}

async fn slept(seconds: u32) -> u32 {
    sleep(SECOND * seconds).await;
    seconds
}

#[test]
fn a_slow_first_future_holds_back_only_the_ordered_operator() {
    in_any_order(async || {
        let source = Source::from_iter([5, 1, 2]);
        assert_eq!(timeline(source.clone().map_async(2, slept)).await, [(5, 5), (1, 5), (2, 7)]);
        assert_eq!(timeline(source.map_async_unordered(2, slept)).await, [(1, 1), (2, 3), (5, 5)]);
    });
}

#[test]
fn futures_advance_without_demand() {
    in_any_order(async || {
        let done = Arc::new(Mutex::new(Vec::new()));
        let log = done.clone();
        let (mut source, mut sink) = probe(Flow::identity().map_async(2, move |n| {
            let log = log.clone();
            async move {
                let seconds = slept(n).await;
                log.lock().unwrap().push(seconds);
            }
        }));
        sink.request(1);
        source.send_next(1).await;
        source.send_next(5).await;
        sleep(SECOND * 9).await;
        assert_eq!(*done.lock().unwrap(), [1, 5]);
    });
}

#[test]
fn futures_of_one_key_run_one_after_the_other() {
    in_any_order(async || {
        let by_parity = Source::from_iter([3, 2, 1, 4]).map_async_partitioned(4, 1, |n| n % 2, slept);
        assert_eq!(timeline(by_parity).await, [(3, 3), (2, 3), (1, 4), (4, 6)]);
    });
}

#[test]
fn a_failed_future_fails_the_stream_ahead_of_a_slow_one() {
    in_any_order(async || {
        let check = |n| async move { if slept(n).await > 1 { Ok(n) } else { Err("bad") } };
        let source = Source::from_iter([9, 1]).try_map_async(2, check).recover(|_| Ok(0));
        assert_eq!(timeline(source).await, [(0, 1)]);
    });
}

#[test]
fn a_drain_completes_every_kind_of_source() {
    in_any_order(async || {
        let backoff = RestartSettings::new(SECOND, Duration::MAX).also_on_completion();
        let (queue_handles, sink_handles) =
            (Arc::new(Mutex::new(Vec::new())), Arc::new(Mutex::new(Vec::new())));
        let sources: [Source<u32>; 12] = [
            Source::repeat(1),
            Source::never(),
            Source::tick(SECOND, SECOND, 1),
            Source::future(std::future::pending),
            Source::from_stream(futures::stream::pending()),
            Source::unfold_resource(|| Ok::<_, BoxError>(()), |()| Ok(Some(1)), drop),
            Source::queue(1).map_materialized_value(move |queue| queue_handles.lock().unwrap().push(queue)),
            Source::as_futures_sink()
                .map_materialized_value(move |sink| sink_handles.lock().unwrap().push(sink)),
            MergeHub::source().map_materialized_value(drop),
            Source::never().restart_with_backoff(backoff.clone()).map_materialized_value(drop),
            Source::failed("down").restart_with_backoff(backoff).map_materialized_value(drop),
            Source::failed("down").recover_with_retries(1, |_| Ok(Source::never())),
        ];
        for source in sources {
            let graph = source.map_async(1, slept).to_mat(Sink::ignore(), Keep::right);
            let (done, control) = graph.start_controlled();
            sleep(SECOND * 5).await;
            control.drain();
            done.await.unwrap();
        }
    });
}

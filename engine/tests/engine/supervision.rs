//! Supervision, and restarts with backoff.

use std::sync::{Arc, Mutex};

use sluicebox_engine::testkit::{probe, sink_probe};
use sluicebox_engine::*;
use tokio::time::{Instant, sleep};
use tokio_util::codec::LinesCodec;

use crate::{SECOND, in_any_order};

type Counting = Flow<u8, u8>;

/// Fails on zero, and otherwise gives how many elements this clone has seen.
fn counter() -> impl FnMut(u8) -> Result<u8, &'static str> + Clone + Send + Sync {
    let mut seen = 0;
    move |element| {
        seen += 1;
        if element == 0 { Err("zero") } else { Ok(seen) }
    }
}

/// Every fallible operator, made to behave as `try_map(counter())`.
fn fallible_operators() -> Vec<Counting> {
    let start = Flow::identity;
    let mut count = counter();
    let ready = move |n| std::future::ready(count(n));
    let (mut concat, mut stateful, mut scan) = (counter(), counter(), counter());
    vec![
        start().try_map(counter()),
        start().inline(Inline::new().try_map(counter())),
        start().try_map_concat(move |n| concat(n).map(Some)),
        start().try_stateful_map((), move |(), n| stateful(n), |()| None),
        start().try_scan(None, move |_, n| scan(n).map(Some)).collect(|state| state),
        start().try_map_async(1, ready.clone()),
        start().try_map_async_unordered(1, ready.clone()),
        start().try_map_async_partitioned(1, 1, |_| (), ready),
    ]
}

#[test]
fn every_fallible_operator_stops_resumes_restarts_counts_and_diverts_alike() {
    in_any_order(async || {
        for flow in fallible_operators() {
            let source = Source::from_iter([7, 0, 7]).via(flow.named("count"));
            assert_eq!(source.clone().to_vec().await.unwrap_err().to_string(), "zero");
            for (supervision, expected) in [(Supervision::resume(), [1, 3]), (Supervision::restart(), [1, 1])]
            {
                let (sender, diverted) = std::sync::mpsc::channel();
                let supervision =
                    supervision.divert(move |element: u8, failure| sender.send((element, failure)).unwrap());
                assert_eq!(source.clone().supervised(supervision.clone()).to_vec().await.unwrap(), expected);
                let (element, failure) = diverted.try_recv().unwrap();
                assert_eq!(
                    (element, failure.error.to_string().as_str(), supervision.dropped()),
                    (0, "zero", 1)
                );
                assert!(failure.stage.starts_with("count/"));
            }
        }
    });
}

#[test]
fn the_innermost_supervision_wins_and_inner_graphs_inherit_it() {
    in_any_order(async || {
        let failing = || Source::from_iter([7, 0, 7]).try_map(counter());
        let exempt = failing().supervised(Supervision::stop()).supervised(Supervision::resume());
        assert!(exempt.to_vec().await.is_err());
        let inner = Source::single(()).flat_map_concat(move |()| failing()).supervised(Supervision::resume());
        assert_eq!(inner.to_vec().await.unwrap(), [1, 3]);
        let later = Source::single(0).supervised(Supervision::resume()).try_map(counter());
        assert!(later.to_vec().await.is_err());
    });
}

#[test]
fn an_element_that_no_diversion_takes_stops_the_stream() {
    let supervision = Supervision::resume().divert(|_: String, _| ());
    let source = Source::single(0).try_map(counter()).supervised(supervision.clone());
    assert!(testkit::run(async { source.to_vec().await }).is_err());
    assert_eq!(supervision.dropped(), 0);
}

#[test]
fn a_resource_is_reopened_on_a_restart_and_always_closed() {
    in_any_order(async || {
        let closed = Arc::new(Mutex::new(Vec::new()));
        let log = closed.clone();
        let read = |reads: &mut u8| {
            *reads += 1;
            if *reads == 3 { Err("stale") } else { Ok(Some(*reads)) }
        };
        let source = Source::unfold_resource(|| Ok(0), read, move |reads| log.lock().unwrap().push(reads));
        assert_eq!(source.supervised(Supervision::restart()).take(3).to_vec().await.unwrap(), [1, 2, 1]);
        testkit::assert_all_stages_stopped().await;
        assert_eq!(*closed.lock().unwrap(), [3, 1]);
    });
}

#[test]
fn an_async_unfold_resumes_from_its_state_and_restarts_from_the_first() {
    in_any_order(async || {
        let pages = || {
            // Shared, so that it outlives a restart.
            let faults = Arc::new(Mutex::new(vec![false, true, false]));
            Source::unfold_async(1, move |page| {
                let fails = faults.lock().unwrap().pop().unwrap_or(false);
                async move { if fails { Err("busy") } else { Ok((page < 4).then_some((page + 1, page))) } }
            })
        };
        assert_eq!(pages().to_vec().await.unwrap_err().to_string(), "busy");
        assert_eq!(pages().supervised(Supervision::resume()).to_vec().await.unwrap(), [1, 2, 3]);
        assert_eq!(pages().supervised(Supervision::restart()).to_vec().await.unwrap(), [1, 1, 2, 3]);
    });
}

#[test]
fn a_stream_goes_on_after_a_bad_item_but_a_reader_never_passes_for_complete() {
    in_any_order(async || {
        let supervision = Supervision::resume();
        let items = futures::stream::iter(["1", "x", "3"].map(str::parse::<u8>));
        let numbers = Source::from_try_stream(items).supervised(supervision.clone());
        assert_eq!(numbers.to_vec().await.unwrap(), [1, 3]);
        let broken = Source::from_async_read(Source::failed("broken").into_async_read());
        assert!(broken.supervised(supervision.clone()).to_vec().await.is_err());
        assert_eq!(supervision.dropped(), 1);
    });
}

#[test]
fn a_decoder_goes_on_after_a_bad_frame_unless_it_is_stuck() {
    in_any_order(async || {
        let lines = |bytes: &'static [u8], supervision| {
            let chunks = Source::single(bytes.into());
            chunks.decode(LinesCodec::new_with_max_length(3)).supervised(supervision).to_vec()
        };
        let supervision = Supervision::resume();
        assert_eq!(lines(b"a\n\xff\n\xfe\ntoo long\nb", supervision.clone()).await.unwrap(), ["a", "b"]);
        assert_eq!(lines(b"a\n\xff\nb", Supervision::restart()).await.unwrap(), ["a", "b"]);
        // A fresh decoder has forgotten to discard the long line.
        assert!(lines(b"too long\nb", Supervision::restart()).await.is_err());
        assert_eq!(supervision.dropped(), 3);
    });
}

fn exact() -> RestartSettings {
    RestartSettings::new(SECOND, SECOND * 4).random_factor(0.0)
}

/// Emits the second at which it starts, and fails after `lifetime` seconds.
fn mortal(lifetime: u32) -> Source<u64> {
    let start = Instant::now();
    let death = Source::future(move || sleep(SECOND * lifetime)).try_map(|()| Err("died"));
    Source::single(()).map(move |()| start.elapsed().as_secs()).concat(death)
}

#[test]
fn delays_double_to_the_maximum_and_start_again_after_a_long_attempt() {
    testkit::run(async {
        let short = mortal(1).restart_with_backoff(exact().max_restarts(9, SECOND * 2));
        assert_eq!(short.take(5).to_vec().await.unwrap(), [0, 2, 5, 10, 15]);
        let long = mortal(3).restart_with_backoff(exact().max_restarts(1, SECOND * 2));
        assert_eq!(long.take(4).to_vec().await.unwrap(), [0, 4, 8, 12]);
    });
}

#[test]
fn restarts_end_at_their_limit_or_on_an_error_that_is_not_wanted() {
    in_any_order(async || {
        let limits = [
            (exact().max_restarts(2, SECOND * 9), 2),
            (exact().restart_on(|error| error.to_string() != "died"), 0),
        ];
        for (settings, expected) in limits {
            let (restarts, end) =
                mortal(1).restart_with_backoff(settings).to_mat(Sink::ignore(), Keep::both).start();
            assert_eq!(end.await.unwrap_err().to_string(), "died");
            assert_eq!(restarts.count(), expected);
            assert!(restarts.last_failure().is_some());
        }
    });
}

#[test]
fn completion_restarts_only_when_asked_to() {
    in_any_order(async || {
        let restarted = |settings| Source::single(1).restart_with_backoff(settings).take(3).to_vec();
        assert_eq!(restarted(exact()).await.unwrap(), [1]);
        assert_eq!(restarted(exact().also_on_completion()).await.unwrap(), [1, 1, 1]);
    });
}

#[test]
fn one_handle_reaches_the_value_of_each_attempt() {
    in_any_order(async || {
        let (restarts, mut sink) =
            Source::queue(1).restart_with_backoff(exact()).to_mat(sink_probe(), Keep::both).start();
        for attempt in 0..3 {
            sleep(SECOND * 9).await;
            let queue = restarts.latest().unwrap();
            queue.offer(attempt).unwrap();
            queue.fail(StreamError::new("lost"));
            sink.request_next(attempt).await;
        }
    });
}

#[test]
fn a_restarting_flow_hides_its_own_failure_but_not_upstreams() {
    in_any_order(async || {
        let (mut source, mut sink) = probe(Flow::identity().try_map(counter()).restart_with_backoff(exact()));
        sink.request(9);
        for element in [7, 7, 0] {
            source.send_next(element).await;
        }
        source.expect_no_request(SECOND / 2).await;
        source.send_next(7).await;
        assert_eq!(sink.next_n(3).await, [1, 2, 1]);
        source.send_error("upstream");
        assert_eq!(sink.expect_error().await.to_string(), "upstream");
    });
}

//! Substreams, inner sources, hubs and the queue.

use sluicebox_engine::testkit::{probe, sink_probe, source_probe};
use sluicebox_engine::*;
use tokio::time::sleep;

use crate::{SECOND, engine_error, in_any_order};

#[test]
fn group_by_keeps_each_keys_order_and_fails_past_its_maximum() {
    in_any_order(async || {
        let grouped = |max| {
            Source::from_iter(0..30)
                .group_by(max, |n| n % 3)
                .flat_map_merge(9, |(_, group)| group.grouped(99))
        };
        let mut groups = grouped(3).to_vec().await.unwrap();
        groups.sort();
        assert_eq!(groups, [0, 1, 2].map(|first| Vec::from_iter((first..30).step_by(3))));
        assert!(matches!(
            engine_error(&grouped(2).to_vec().await.unwrap_err()),
            EngineError::TooManySubstreams(2)
        ));
    });
}

#[test]
fn an_idle_key_is_evicted_and_can_come_back() {
    in_any_order(async || {
        let sessions = Flow::identity().group_by_evicting(1, SECOND * 2, |key: &char| *key);
        let (mut source, mut sink) = probe(sessions.flat_map_merge(9, |(_, session)| session.grouped(9)));
        sink.request(9);
        for key in ['a', 'b', 'a'] {
            for _ in 0..4 {
                source.send_next(key).await;
                sink.expect_no_message(SECOND).await;
            }
            sink.expect_next(vec![key; 4]).await;
        }
    });
}

#[test]
fn a_substream_outlives_its_parents_downstream_and_runs_once() {
    in_any_order(async || {
        let (_, evens) =
            Source::from_iter(0..6).group_by(2, |n| n % 2).start_with(Sink::head()).await.unwrap();
        sleep(SECOND).await;
        assert_eq!(evens.clone().to_vec().await.unwrap(), [0, 2, 4]);
        assert!(matches!(engine_error(&evens.to_vec().await.unwrap_err()), EngineError::AlreadyRun(_)));
    });
}

#[test]
fn a_cancelled_part_loses_its_rest_and_a_dropped_tail_cancels_upstream() {
    in_any_order(async || {
        let firsts = Source::from_iter(0..9).split_when(|n| n % 3 == 0).flat_map_concat(|part| part.take(1));
        assert_eq!(firsts.to_vec().await.unwrap(), [0, 3, 6]);
        let prefixes = Source::from_iter(0..).prefix_and_tail(2).map(|(prefix, _)| prefix);
        assert_eq!(prefixes.to_vec().await.unwrap(), [[0, 1]]);
    });
}

#[test]
fn flat_map_merge_runs_no_more_than_its_breadth_and_fails_with_any_source() {
    in_any_order(async || {
        let (mut source, mut sink) = probe(Flow::identity().flat_map_merge(2, |inner: Source<u8>| inner));
        sink.request(9);
        source.send_next(Source::never()).await;
        source.send_next(Source::single(1).delay(SECOND * 5, 1, Overflow::Backpressure)).await;
        source.expect_no_request(SECOND * 4).await;
        sink.expect_next(1).await;
        source.send_next(Source::failed("inner")).await;
        assert_eq!(sink.expect_error().await.to_string(), "inner");
    });
}

#[test]
fn a_drain_lets_an_inner_source_finish_and_an_abort_does_not() {
    in_any_order(async || {
        let slow = |_| Source::from_iter(1..=3).throttle(Rate::new(1, SECOND * 2));
        let graph = Source::repeat(()).flat_map_concat(slow).to_mat(Sink::seq(), Keep::right);
        let ((drained, first), (aborted, second)) = (graph.start_controlled(), graph.start_controlled());
        sleep(SECOND).await;
        first.drain();
        second.abort(StreamError::new("stop"));
        assert_eq!(drained.await.unwrap(), [1, 2, 3]);
        assert!(aborted.await.is_err());
    });
}

#[test]
fn a_queue_rejects_the_newest_when_full_and_delivers_all_it_accepted_on_a_drain() {
    in_any_order(async || {
        let ((queue, mut sink), control) =
            Source::queue(2).to_mat(sink_probe(), Keep::both).start_controlled();
        assert_eq!([1, 2, 3].map(|n| queue.offer(n)), [Ok(()), Ok(()), Err(OfferError::Full(3))]);
        let (sent, ()) = tokio::join!(queue.send(4), sink.request_next(1));
        assert_eq!(sent, Ok(()));
        let (refused, ()) = tokio::join!(queue.send(5), async { control.drain() });
        assert_eq!(refused, Err(OfferError::Closed(5)));
        sink.request(9);
        assert_eq!(sink.next_n(2).await, [2, 4]);
        sink.expect_complete().await;
    });
}

#[tokio::test(flavor = "multi_thread")]
async fn many_tasks_can_wait_for_one_queue() {
    let (queue, count) = Source::queue(1).to_mat(Sink::count(), Keep::both).start();
    for queue in vec![queue; 8] {
        tokio::spawn(async move {
            for _ in 0..200 {
                queue.send(()).await.unwrap();
            }
        });
    }
    assert_eq!(count.await.unwrap(), 1600);
}

#[test]
fn a_merge_hub_backpressures_each_producer_outlives_a_failed_one_and_cancels_the_rest() {
    in_any_order(async || {
        let (hub, mut sink) = MergeHub::source_of(2).to_mat(sink_probe(), Keep::both).start();
        Source::failed("broken").start_with(hub.clone());
        let mut producer = source_probe().to(hub.clone()).start();
        for element in 1..=3 {
            producer.send_next(element).await;
        }
        producer.expect_no_request(SECOND).await;
        sink.request(3);
        assert_eq!(sink.next_n(3).await, [1, 2, 3]);
        sink.cancel();
        producer.expect_cancellation().await;
        source_probe().to(hub).start().expect_cancellation().await;
    });
}

#[test]
fn a_broadcast_hub_goes_at_its_slowest_consumers_pace_and_passes_on_its_end() {
    in_any_order(async || {
        let (mut producer, hub) = source_probe().to_mat(BroadcastHub::sink_of(2), Keep::both).start();
        producer.expect_no_request(SECOND).await;
        let (mut fast, mut slow) =
            (hub.clone().start_with(sink_probe()), hub.clone().start_with(sink_probe()));
        fast.request(9);
        producer.send_next(1).await;
        producer.send_next(2).await;
        producer.expect_no_request(SECOND).await;
        slow.cancel();
        producer.send_next(3).await;
        producer.send_error("broken");
        assert_eq!(fast.next_n(3).await, [1, 2, 3]);
        assert_eq!(fast.expect_error().await.to_string(), "broken");
        assert_eq!(hub.to_vec().await.unwrap_err().to_string(), "broken");
    });
}

#[test]
fn a_part_that_is_cancelled_on_its_way_downstream_holds_nothing_up() {
    in_any_order(async || {
        let parts = Source::from_iter(0..).split_when(|n| n % 3 == 0);
        let sums = parts.flat_map_concat(|part| part.fold(0, |sum, n| sum + n));
        assert_eq!(sums.take(2).to_vec().await.unwrap(), [3, 12]);
    });
}

#[test]
fn a_lazy_sink_is_built_for_its_first_element_and_then_stands_for_the_real_one() {
    in_any_order(async || {
        let unbuilt = Sink::lazy(|| -> Sink<u8, Completion<()>> { panic!("built without an element") });
        assert_eq!(Source::empty().start_with(unbuilt).await.unwrap(), None);
        let slow = || Flow::identity().throttle(Rate::new(1, SECOND)).to_mat(Sink::seq(), Keep::right);
        for count in [1, 5] {
            let all = Source::from_iter(0..count).start_with(Sink::lazy(slow));
            assert_eq!(all.await.unwrap(), Some(Vec::from_iter(0..count)));
        }
        assert_eq!(Source::from_iter(7..).start_with(Sink::lazy(Sink::head)).await.unwrap(), Some(7));
    });
}

#[test]
fn a_lazy_sink_backpressures_and_fails_with_either_side() {
    in_any_order(async || {
        let refusing = || {
            Sink::for_each_async(1, async |_: u8| {
                sleep(SECOND * 5).await;
                Err::<(), _>("refused")
            })
        };
        for failure in ["refused", "upstream"] {
            let (mut source, result) = source_probe().to_mat(Sink::lazy(refusing), Keep::both).start();
            source.send_next(1).await;
            source.expect_no_request(SECOND).await;
            if failure == "upstream" {
                source.send_error(failure);
            }
            assert_eq!(result.await.unwrap_err().to_string(), failure);
        }
    });
}

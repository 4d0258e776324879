//! Elements that cross stages by direct calls behave as if each crossing were an event.

use std::future::{pending, poll_fn};
use std::pin::pin;
use std::task::Poll;
use std::time::Duration;

use sluicebox_engine::*;
use tokio::task::coop::consume_budget;

use crate::{SECOND, in_any_order};

#[test]
fn a_panic_in_one_branch_costs_the_other_no_element() {
    in_any_order(async || {
        let faulty: [(Sink<u8, Completion<()>>, &str); 2] = [
            (Sink::for_each(|n| assert!(n < 5)), "for_each"),
            (
                Flow::from_fn(|n| n).inspect(|n| assert!(*n < 5)).to_mat(Sink::ignore(), Keep::right),
                "inspect",
            ),
        ];
        for (sink, name) in faulty {
            let graph = Graph::create_mat(move |b| {
                let (broadcast, [copy]) = b.fan_out(Broadcast::all());
                let ((first, failed), (second, all)) = (b.add_mat(sink.clone()), b.add_mat(Sink::seq()));
                b.add(Source::from_iter(0..9) >> broadcast >> first);
                b.add(copy >> second);
                ((), (failed, all))
            });
            let (failed, all) = graph.start();
            assert!(failed.await.unwrap_err().to_string().starts_with(&format!("stage `{name}` panicked")));
            assert_eq!(all.await.unwrap(), Vec::from_iter(0..9));
        }
    });
}

#[test]
fn a_chain_of_any_length_fits_on_the_stack() {
    for flow in [Flow::from_fn(|n| n + 1), Flow::from_fn(|n| n + 1).take(9)] {
        let source = Graph::create(move |b| {
            (0..20_000).fold(b.add(Source::from_iter(0..3)), |chain, _| b.add(chain >> &flow))
        });
        assert_eq!(testkit::run(async { source.to_vec().await }).unwrap(), [20_000, 20_001, 20_002]);
    }
}

#[test]
fn a_cycle_may_lead_back_to_the_stage_that_is_running() {
    in_any_order(async || {
        let countdown = Graph::create(|b| {
            let (merge, [back]) = b.fan_in(Merge::all());
            let (partition, [again]) = b.fan_out(Partition::eager_by(|n: &u32| usize::from(*n > 0)));
            b.add(again >> Flow::from_fn(|n| n - 1) >> back);
            b.add(Source::single(1000) >> merge >> partition)
        });
        assert_eq!(countdown.take(1).to_vec().await.unwrap(), [0]);
    });
}

#[test]
fn a_preferred_feedback_loop_keeps_moving_without_a_buffer() {
    in_any_order(async || {
        let counting = Graph::create(|b| {
            let (merge, [back]) = b.fan_in(Merge::preferred(1));
            let (broadcast, [again]) = b.fan_out(Broadcast::eager());
            b.add(again >> Flow::from_fn(|n| n + 1) >> back);
            b.add(Source::repeat(0) >> merge >> broadcast)
        });
        assert_eq!(counting.take(50).take_within(SECOND).to_vec().await.unwrap(), Vec::from_iter(0..50));
    });
}

#[test]
fn a_diamond_of_any_length_keeps_each_side_whole_and_in_order() {
    for length in [0, 1, 13, 14, 15, 29, 30, 31, 40] {
        in_any_order(async || {
            let side = move |tag: bool| {
                let long = (0..length).fold(Flow::identity(), |flow, place| match place % 4 {
                    0 => flow.map_concat(Some),
                    1 if tag => flow.map_async(2, std::future::ready),
                    _ => flow.map(|n: u8| n),
                });
                long.map(move |n| (tag, n))
            };
            let diamond = Graph::create(move |b| {
                let (broadcast, [copy]) = b.fan_out(Broadcast::all());
                let (merge, [other]) = b.fan_in(Merge::preferred(1));
                b.add(copy >> side(true) >> other);
                b.add(Source::from_iter(0..20) >> broadcast >> side(false) >> merge)
            });
            let mut both = diamond.grouped(3).map_concat(|group| group).to_vec().await.unwrap();
            both.sort_by_key(|(tag, _)| *tag);
            assert!(both.into_iter().map(|(_, n)| n).eq((0..20).chain(0..20)));
        });
    }
}

#[test]
fn two_sources_that_are_always_ready_take_turns() {
    let both = Source::repeat('a').merge(Source::repeat('b')).take(1000);
    let merged = testkit::run(async { both.to_vec().await }).unwrap();
    assert!(merged.windows(3).all(|three| three[0] != three[1] || three[1] != three[2]));
}

#[test]
fn a_source_is_read_no_further_than_there_is_demand() {
    in_any_order(async || {
        let (sender, read) = std::sync::mpsc::channel();
        let source = Source::from_iter((0..).inspect(move |n| sender.send(*n).unwrap()));
        let pairs = source.map(|n| n).map_concat(|n| [n, n]).take(5);
        assert_eq!(pairs.to_vec().await.unwrap(), [0, 0, 1, 1, 2]);
        assert_eq!(read.try_iter().count(), 3);
    });
}

#[test]
fn each_edge_in_a_run_of_maps_has_its_own_count_and_state() {
    in_any_order(async || {
        let run = Source::from_iter(1..).map(|n| n).filter(|n| n % 3 == 0).drop(1).map(|n| n);
        let ((), control) = run.map_async(2, |_| pending::<()>()).to(Sink::ignore()).start_controlled();
        tokio::time::sleep(SECOND).await;
        let edges = control.snapshot().await.edges;
        assert_eq!(Vec::from_iter(edges.iter().map(|edge| edge.elements)), [9, 9, 3, 2, 2, 0]);
        assert!(edges[..5].iter().all(|edge| edge.state == EdgeState::Backpressured));
        control.abort(StreamError::new("seen"));
    });
}

#[tokio::test]
async fn standing_demand_and_restless_futures_starve_no_timer() {
    let restless = |_| {
        poll_fn(|cx| {
            cx.waker().wake_by_ref();
            Poll::Pending
        })
    };
    let endless: [Source<u8>; 3] = [
        Source::repeat(0),
        Source::single(0).map_concat(std::iter::repeat),
        Source::repeat(0).map_async(4, restless),
    ];
    let materializer = Materializer::new("test", 1).unwrap();
    for source in endless {
        let limited = source.take_within(Duration::from_millis(5));
        limited.run_with(Sink::ignore(), &materializer).await.unwrap();
    }
}

#[tokio::test]
async fn a_stage_that_spends_all_of_tokios_budget_starves_no_timer() {
    let greedy = |()| {
        poll_fn(|cx| {
            while pin!(consume_budget()).poll(cx).is_ready() {}
            cx.waker().wake_by_ref();
            Poll::<()>::Pending
        })
    };
    let one = Source::repeat(()).map_async(1, greedy);
    let spawning = Source::repeat(()).map_async_unordered(512, |()| tokio::spawn(async {})).map(drop);
    let materializer = Materializer::new("test", 1).unwrap();
    for source in [spawning, one.clone(), one.clone().merge(one)] {
        let limited = source.take_within(Duration::from_millis(5)).to_mat(Sink::ignore(), Keep::right);
        let ended = tokio::time::timeout(10 * SECOND, limited.run_scoped(&materializer)).await;
        ended.expect("the timer never fired").unwrap();
    }
}

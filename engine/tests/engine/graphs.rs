//! The graph DSL and the junctions.

use sluicebox_engine::testkit::{SinkProbe, SourceProbe, sink_probe, source_probe};
use sluicebox_engine::*;

use crate::{SECOND, engine_error, in_any_order};

fn probe_fan_out(junction: FanOut<usize>) -> (SourceProbe<usize>, SinkProbe<usize>, SinkProbe<usize>) {
    let graph = Graph::create_mat(move |b| {
        let (through, [second]) = b.fan_out(junction.clone());
        let ((from, source), (to_left, left), (to_right, right)) =
            (b.add_mat(source_probe()), b.add_mat(sink_probe()), b.add_mat(sink_probe()));
        b.add(from >> through >> to_left);
        b.add(second >> to_right);
        ((), (source, left, right))
    });
    graph.start()
}

fn probe_fan_in(junction: FanIn<usize>) -> (SourceProbe<usize>, SourceProbe<usize>, SinkProbe<usize>) {
    let source = Graph::create_mat(move |b| {
        let (through, [second]) = b.fan_in(junction.clone());
        let ((from_left, left), (from_right, right)) = (b.add_mat(source_probe()), b.add_mat(source_probe()));
        b.add(from_right >> second);
        (b.add(from_left >> through), (left, right))
    });
    source.to_mat(sink_probe(), |(left, right), sink| (left, right, sink)).start()
}

#[test]
fn broadcast_waits_for_its_slowest_output_and_outlives_one_that_fails() {
    in_any_order(async || {
        let (mut source, mut left, mut right) = probe_fan_out(Broadcast::all());
        left.request(2);
        source.expect_no_request(SECOND).await;
        right.cancel_with("broken");
        source.send_next(1).await;
        left.expect_next(1).await;
        left.cancel();
        assert!(matches!(source.expect_cancellation().await, CancelCause::Satisfied));
    });
}

#[test]
fn an_eager_fan_out_passes_one_outputs_failure_to_every_side() {
    for junction in [Broadcast::eager(), Balance::eager(), Partition::eager_by(|n| *n)] {
        in_any_order(async || {
            let (mut source, mut left, mut right) = probe_fan_out(junction.clone());
            right.cancel_with("broken");
            assert_eq!(left.expect_error().await.to_string(), "broken");
            assert!(matches!(source.expect_cancellation().await, CancelCause::Failed(_)));
        });
    }
}

#[test]
fn balance_keeps_an_element_whose_output_has_left_for_another() {
    in_any_order(async || {
        let (mut source, mut left, mut right) = probe_fan_out(Balance::all());
        left.request(1);
        source.expect_request().await;
        left.cancel();
        right.expect_no_message(SECOND).await;
        source.send_next(1).await;
        source.send_complete();
        right.expect_no_message(SECOND).await;
        right.request_next(1).await;
        right.expect_complete().await;
    });
}

#[test]
fn partition_waits_for_the_chosen_output_and_refuses_one_that_does_not_exist() {
    in_any_order(async || {
        let (mut source, mut left, mut right) = probe_fan_out(Partition::by(|n| *n));
        left.request(1);
        source.send_next(1).await;
        source.expect_no_request(SECOND).await;
        right.request_next(1).await;
        source.send_next(2).await;
        let error = left.expect_error().await;
        assert!(matches!(engine_error(&error), EngineError::NoSuchOutput { chosen: 2, outputs: 2 }));
    });
}

#[test]
fn merges_serve_the_oldest_or_the_preferred_or_the_least() {
    let cases: [(_, &[_], &[_]); 3] = [
        (Merge::all(), &[3], &[5, 3]),
        (Merge::preferred(1), &[3, 4], &[3, 4, 5]),
        (Merge::sorted(), &[3], &[3, 5]),
    ];
    for (junction, read_ahead, order) in cases {
        in_any_order(async || {
            let (mut left, mut right, mut sink) = probe_fan_in(junction.clone());
            for (source, elements) in [(&mut left, &[5][..]), (&mut right, read_ahead)] {
                for element in elements {
                    source.send_next(*element).await;
                }
                source.expect_no_request(SECOND).await;
            }
            right.send_complete();
            sink.request(4);
            assert_eq!(sink.next_n(order.len()).await, order);
            sink.expect_no_message(SECOND).await;
            left.send_complete();
            sink.expect_complete().await;
        });
    }
}

#[test]
fn an_eager_merge_emits_what_it_holds_and_ends_with_its_first_input() {
    in_any_order(async || {
        let (mut left, mut right, mut sink) = probe_fan_in(Merge::eager());
        left.send_next(1).await;
        sink.expect_no_message(SECOND).await;
        right.send_complete();
        left.expect_cancellation().await;
        sink.request_next(1).await;
        sink.expect_complete().await;
    });
}

#[test]
fn a_wire_tap_gets_the_latest_and_never_holds_up_the_stream() {
    in_any_order(async || {
        let (sender, taps) = std::sync::mpsc::channel();
        let tap = sink_probe().map_materialized_value(move |probe| sender.send(probe).unwrap());
        assert_eq!(Source::from_iter(1..=3).wire_tap(tap).to_vec().await.unwrap(), [1, 2, 3]);
        let mut tap = taps.recv().unwrap();
        tap.request_next(3).await;
        tap.expect_complete().await;
    });
}

#[test]
fn a_junction_can_be_as_wide_as_a_variable_says() {
    in_any_order(async || {
        let width = 5;
        let workers: Flow<u32, u32> = Graph::create(move |b| {
            let (input, outputs) = b.add(Balance::all().with_outputs(width));
            let (inputs, output) = b.add(Merge::all().with_inputs(width));
            for (from, to) in outputs.into_iter().zip(inputs) {
                b.add(from >> Flow::from_fn(|n| n * 2).async_boundary() >> to);
            }
            Linear { input, output }
        });
        let mut doubled = Source::from_iter(0..200).via(workers).to_vec().await.unwrap();
        doubled.sort_unstable();
        assert_eq!(doubled, Vec::from_iter((0..400).step_by(2)));
    });
}

#[test]
fn a_zip_loop_primed_with_one_element_keeps_running() {
    in_any_order(async || {
        let sums = Graph::create(|b| {
            let (add, previous) = b.add(Zip::with(|n: u32, sum: u32| n + sum));
            let (broadcast, [back]) = b.fan_out(Broadcast::all());
            let (concat, [later]) = b.fan_in(Concat::all());
            b.add(back >> later);
            b.add(Source::single(0) >> concat >> previous);
            b.add(Source::from_iter(1..=4) >> add >> broadcast)
        });
        assert_eq!(sums.to_vec().await.unwrap(), [1, 3, 6, 10]);
    });
}

#[test]
fn maps_that_are_wired_out_of_order_still_run_in_order() {
    in_any_order(async || {
        let source = Graph::create(|b| {
            let last = b.add(Flow::from_fn(|n| n + 1));
            let middle = b.add(Flow::identity().filter(|n| n % 4 == 0));
            b.add(Source::from_iter(1..=4).map(|n| n * 2) >> middle >> last)
        });
        assert_eq!(source.to_vec().await.unwrap(), [5, 9]);
    });
}

fn half_wired() -> Source<u8> {
    let source = Graph::create(|b| {
        let (merge, [_forgotten]) = b.fan_in(Merge::all());
        b.add(Source::single(1) >> merge)
    });
    source.named("intake")
}

#[test]
#[should_panic = "inlet 1 of stage `intake/merge` is not wired"]
fn starting_a_graph_with_an_unwired_port_names_it() {
    half_wired().to(Sink::ignore()).start();
}

#[test]
fn an_unwired_port_in_an_inner_graph_fails_the_stream() {
    let result = testkit::run(async { Source::single(()).flat_map_concat(|()| half_wired()).to_vec().await });
    assert!(matches!(engine_error(&result.unwrap_err()), EngineError::Unwired { port: 1, .. }));
}

#[test]
fn a_kill_switch_ends_both_sides_and_its_first_call_wins() {
    in_any_order(async || {
        let switch = KillSwitch::new();
        let (mut source, mut sink) = testkit::probe(switch.flow::<u8>());
        sink.expect_no_message(SECOND).await;
        switch.abort(StreamError::new("first"));
        switch.shutdown();
        assert_eq!(sink.expect_error().await.to_string(), "first");
        source.expect_cancellation().await;
        let late = Source::repeat(1).via(switch.flow()).start_with(Sink::head());
        assert_eq!(late.await.unwrap_err().to_string(), "first");
    });
}

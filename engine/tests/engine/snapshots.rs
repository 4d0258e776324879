//! What a snapshot says about a stream that is stuck, and what the testkit says about one that is left.

use std::future::pending;

use sluicebox_engine::*;

use crate::{SECOND, in_any_order};

async fn snapshot_of<T: 'static>(source: Source<T>) -> Snapshot {
    let ((), control) = source.to(Sink::ignore()).start_controlled();
    tokio::time::sleep(SECOND).await;
    let snapshot = control.snapshot().await;
    control.abort(StreamError::new("seen"));
    snapshot
}

async fn bottlenecks<T: 'static>(source: Source<T>) -> Vec<String> {
    snapshot_of(source).await.bottlenecks().map(|stage| stage.name.clone()).collect()
}

fn stuck() -> Flow<u8, u8> {
    Flow::identity().map_async(1, |_| pending()).named("stuck")
}

#[test]
fn the_stage_that_everything_waits_for_is_found_across_maps_boundaries_and_inner_graphs() {
    in_any_order(async || {
        let around = |middle| {
            Source::repeat(1).map(|n| n).async_boundary().via(middle).map(|n| n).map(|n| n).async_boundary()
        };
        assert_eq!(bottlenecks(around(stuck())).await, ["stuck/map_async"]);
        assert_eq!(
            bottlenecks(around(Flow::identity().also_to(stuck().to(Sink::ignore())))).await,
            ["stuck/map_async"]
        );
        let inner = Flow::identity().flat_map_concat(|n| Source::repeat(n).via(stuck()));
        assert_eq!(bottlenecks(around(inner)).await, ["stuck/map_async"]);
        assert_eq!(
            bottlenecks(Source::<u8>::never().map(|n| n).map(|n| n).async_boundary()).await,
            ["never"]
        );
    });
}

#[test]
fn a_deadlocked_cycle_waits_for_no_stage() {
    in_any_order(async || {
        let cycle = Graph::create(|b| {
            let (merge, [back]) = b.fan_in(Merge::all());
            let (broadcast, [again]) = b.fan_out(Broadcast::all());
            b.add(again >> back);
            b.add(Source::repeat(1) >> merge >> broadcast)
        });
        assert_eq!(bottlenecks(cycle).await, [""; 0]);
    });
}

#[test]
fn a_snapshot_counts_each_edge_as_text_and_as_mermaid() {
    let source =
        Source::from_iter(1..).filter(|n| n % 3 == 0).named("a \"b\"").map_async(2, |_| pending::<()>());
    let snapshot = testkit::run(snapshot_of(source));
    assert_eq!(
        snapshot.to_string().lines().collect::<Vec<_>>(),
        [
            "a \"b\"/from_iter -> a \"b\"/filter: 6 passed, backpressured",
            "a \"b\"/filter -> map_async: 2 passed, backpressured",
            "map_async -> ignore: 0 passed, demanding",
            "waiting for map_async",
        ]
    );
    let chart = r#"flowchart LR
  subgraph island0
    s0["a #quot;b#quot;/from_iter"]
    s1["a #quot;b#quot;/filter"]
    s2["map_async"]
    s3["ignore"]
  end
  s0 ==>|"6, backpressured"| s1
  s1 ==>|"2, backpressured"| s2
  s2 -->|"0, demanding"| s3
  style s2 stroke:#d00,stroke-width:3px
"#;
    assert_eq!(snapshot.to_mermaid(), chart);
}

#[test]
#[should_panic = "waiting for forgotten/never"]
fn the_testkit_names_a_stage_that_was_left_running() {
    testkit::run(async { Source::<u8>::never().named("forgotten").to(Sink::ignore()).start() });
}

#[test]
fn a_seed_decides_the_order_of_events() {
    let order = |seed| {
        let both = Source::repeat('a').take(9).merge(Source::repeat('b').take(9));
        testkit::run_shuffled(seed, async { both.to_vec().await.unwrap() })
    };
    assert_eq!(order(1), order(1));
    assert!((2..9).any(|seed| order(seed) != order(1)));
}

#[test]
fn a_snapshot_taken_at_once_does_not_blame_a_sink_that_has_yet_to_ask() {
    testkit::run(async {
        let ((), control) = Source::<u8>::never().to(Sink::ignore()).start_controlled();
        let snapshot = control.snapshot().await;
        control.drain();
        assert_eq!(Vec::from_iter(snapshot.bottlenecks().map(|stage| &stage.name)), ["never"]);
    });
}

#[test]
fn an_observer_counts_each_element_once_in_runs_that_are_going_or_over() {
    testkit::run(async {
        let observer = Observer::default();
        let materializer = Materializer::shared().observed_by(&observer);
        let numbers = Source::from_iter(1..=3).map(|n: u8| n).named("numbers");
        let run =
            |source: Source<u8>| source.to(Sink::ignore()).named("rest").run_controlled(&materializer).1;
        let held = run(numbers.clone().via(stuck()));
        for _ in 0..100 {
            run(numbers.clone().map(|n| n)).terminated().await;
        }
        let elements = async |to: &str| {
            let traffic = observer.overview().await.traffic;
            traffic.iter().find(|it| it.from == "numbers" && it.to == to).map(|it| it.elements)
        };
        let [(_, snapshot)] = &observer.overview().await.runs[..] else { panic!("one run is going") };
        assert_eq!(Vec::from_iter(snapshot.bottlenecks().map(StageSnapshot::part)), ["stuck"]);
        assert_eq!([elements("rest").await, elements("stuck").await], [Some(300), Some(1)]);

        held.abort(StreamError::new("seen"));
        held.terminated().await;
        assert!(observer.overview().await.runs.is_empty());
        assert_eq!(elements("stuck").await, Some(1));
    });
}

//! Random chains of operators against a plain iterator, under random demand, cancellation and failure.

mod operators;
mod spy;

use futures::executor::block_on;
use operators::Operator;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use sluicebox_engine::*;
use spy::Spies;

use crate::SECOND;

#[derive(Clone, Debug)]
struct Case {
    length: u64,
    /// Whether the source fails after its elements.
    fails: bool,
    /// Each with whether a spy follows it. Without one, neighbouring maps and filters run as one.
    chain: Vec<(Operator, bool)>,
    /// The sizes of the sink's requests, over and over.
    requests: Vec<u64>,
    cancel_after: Option<usize>,
}

fn cases() -> impl Strategy<Value = Case> {
    let chain = prop::collection::vec((operators::any(), prop::bool::weighted(0.3)), 0..8);
    let demand = (prop::collection::vec(1..12u64, 1..5), prop::option::weighted(0.3, 0..40usize));
    (0..60u64, prop::bool::weighted(0.3), chain, demand).prop_map(
        |(length, fails, chain, (requests, cancel_after))| Case {
            length,
            fails,
            chain,
            requests,
            cancel_after,
        },
    )
}

impl Case {
    fn source(&self, spies: &Spies) -> Source<u64> {
        let length = self.length;
        let checked = move |n| if n < length { Ok(n) } else { Err("planned") };
        let source = Source::from_iter(0..length + u64::from(self.fails)).try_map(checked).via(spies.spy());
        self.chain.iter().fold(source, |source, (operator, watched)| {
            let source = operator.apply(source);
            if *watched { source.via(spies.spy()) } else { source }
        })
    }

    /// What comes out if the source completes after its elements.
    fn model(&self) -> Vec<u64> {
        self.chain.iter().fold((0..self.length).collect(), |items, (operator, _)| operator.model(items))
    }

    /// `end` is absent if the sink cancelled first.
    fn check(&self, received: &[u64], end: Option<Result<(), StreamError>>) {
        let model = self.model();
        match end {
            Some(Ok(())) => {
                assert_eq!(received, model);
                assert!(!self.fails || self.chain.iter().any(|(operator, _)| operator.can_end_early()));
            }
            Some(Err(error)) => {
                assert!(self.fails && error.to_string() == "planned", "{error}");
                // A failure may overtake elements that a stage holds, and only those.
                assert!(model.starts_with(received), "{received:?} does not start {model:?}");
                assert!(
                    received == model || self.chain.iter().any(|(operator, _)| operator.holds_elements())
                );
            }
            None => assert!(model.starts_with(received), "{received:?} does not start {model:?}"),
        }
    }

    async fn run_with_probe(&self) {
        let spies = Spies::default();
        let (mut sink, control) =
            self.source(&spies).to_mat(testkit::sink_probe(), Keep::right).start_controlled();
        let (mut received, mut requests, mut requested) = (Vec::new(), self.requests.iter().cycle(), 0);
        let end = loop {
            if self.cancel_after == Some(received.len()) {
                sink.cancel();
                break None;
            }
            if requested == received.len() as u64 {
                // Lets the stream run as far as it will.
                tokio::time::sleep(SECOND).await;
                let passed = control.snapshot().await;
                let to_sink = passed.edges.iter().find(|edge| passed.stages[edge.to].name == "sink_probe");
                assert!(to_sink.is_none_or(|edge| edge.elements == requested), "more than was demanded");
                let more = *requests.next().unwrap();
                sink.request(more);
                requested += more;
            }
            match sink.receive().await {
                Ok(Some(element)) => received.push(element),
                end => break Some(end.map(drop)),
            }
        };
        self.check(&received, end);
        control.terminated().await;
        spies.assert_each_stopped_once();
    }

    fn run_on_threads(&self, materializer: &Materializer) {
        let (spies, limit) = (Spies::default(), self.cancel_after.unwrap_or(usize::MAX));
        let (sender, received) = std::sync::mpsc::channel();
        let sink = Sink::try_for_each(move |element| sender.send(element));
        let (end, control) =
            self.source(&spies).take(limit as u64).to_mat(sink, Keep::right).run_controlled(materializer);
        let end = block_on(end);
        let received = Vec::from_iter(received.try_iter());
        self.check(&received, (received.len() < limit).then_some(end));
        block_on(control.terminated());
        spies.assert_each_stopped_once();
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn a_chain_agrees_with_an_iterator(case in cases()) {
        testkit::run(case.run_with_probe());
    }

    #[test]
    fn a_chain_agrees_with_an_iterator_in_any_order_of_events(case in cases(), seed: u64) {
        testkit::run_shuffled(seed, case.run_with_probe());
    }

    #[test]
    fn a_chain_agrees_with_an_iterator_across_threads(case in cases()) {
        case.run_on_threads(&Materializer::new("model", 3).unwrap());
    }
}

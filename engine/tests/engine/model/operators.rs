//! Each operator beside what it should do to a list.

use std::collections::BTreeMap;
use std::iter;
use std::time::Duration;

use proptest::prelude::*;
use sluicebox_engine::*;

const INSTANT: Duration = Duration::from_micros(1);

type Apply = fn(Source<u64>, u64) -> Source<u64>;
type Model = fn(std::vec::IntoIter<u64>, u64) -> Vec<u64>;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    /// Passes each element on at once, or not at all.
    Prompt,
    /// May hold elements, which a failure then discards.
    Holds,
    /// May complete before upstream has, so that a later failure is never seen.
    Ends,
}

use Kind::{Ends, Holds, Prompt};

fn mix(left: u64, right: u64) -> u64 {
    (left * 31 + right) % 1009
}

fn digest(group: &[u64]) -> u64 {
    group.iter().copied().fold(7, mix)
}

fn unchanged(items: std::vec::IntoIter<u64>, _: u64) -> Vec<u64> {
    items.collect()
}

async fn after_a_while(element: u64) -> u64 {
    for _ in 0..element % 4 {
        tokio::task::yield_now().await;
    }
    element
}

fn append(mut all: Vec<u64>, element: u64) -> Vec<u64> {
    all.push(element);
    all
}

/// Numbers each key's elements, and puts all back in their order.
fn count_by_key(source: Source<u64>, keys: u64) -> Source<u64> {
    let groups = source.zip_with_index().group_by(keys as usize, move |(x, _)| x % keys);
    let counted = groups.flat_map_merge(keys as usize, |(_, group)| group.zip_with_index());
    let (mut early, mut next) = (BTreeMap::new(), 0);
    counted.map_concat(move |((x, position), count)| {
        early.insert(position, mix(x, count));
        Vec::from_iter(iter::from_fn(|| early.remove(&next).inspect(|_| next += 1)))
    })
}

fn counted_by_key(items: std::vec::IntoIter<u64>, keys: u64) -> Vec<u64> {
    let mut counts = vec![0..; keys as usize];
    items.map(|x| mix(x, counts[(x % keys) as usize].next().unwrap())).collect()
}

fn broadcast_and_zip() -> Flow<u64, u64> {
    Graph::create(|b| {
        let (broadcast, [copy]) = b.fan_out(Broadcast::all());
        let (zip, right) = b.add(Zip::with(mix));
        b.add(copy >> Flow::from_fn(|x| x + 1).async_boundary() >> right);
        b.add(broadcast >> zip)
    })
}

#[rustfmt::skip]
const OPERATORS: &[(&str, Kind, Apply, Model)] = &[
    ("map", Prompt, |s, n| s.map(move |x| x + n), |i, n| i.map(|x| x + n).collect()),
    ("filter", Prompt, |s, n| s.filter(move |x| x % n != 1), |i, n| i.filter(|x| x % n != 1).collect()),
    ("collect", Prompt, |s, n| s.collect(move |x| x.checked_sub(n)), |i, n| i.filter_map(|x| x.checked_sub(n)).collect()),
    ("inline", Prompt, |s, n| s.inline(Inline::new().map(move |x| x + n).filter(|x| x % 3 > 0)),
        |i, n| i.map(|x| x + n).filter(|x| x % 3 > 0).collect()),
    ("drop", Prompt, |s, n| s.drop(n), |i, n| i.skip(n as usize).collect()),
    ("drop_while", Prompt, |s, n| s.drop_while(move |x| *x < n), |i, n| i.skip_while(|x| *x < n).collect()),
    ("zip_with_index", Prompt, |s, _| s.zip_with_index().map(|(x, i)| mix(x, i)), |i, _| i.zip(0..).map(|(x, i)| mix(x, i)).collect()),
    ("kill_switch", Prompt, |s, _| s.via(KillSwitch::single()), unchanged),
    ("watch_termination", Prompt, |s, _| s.watch_termination(Keep::left), unchanged),
    ("idle_timeout", Prompt, |s, _| s.idle_timeout(Duration::from_secs(1 << 20)), unchanged),
    ("also_to", Prompt, |s, _| s.also_to(Sink::ignore()), unchanged),
    ("wire_tap", Prompt, |s, _| s.wire_tap(Sink::head()), unchanged),
    ("take", Ends, |s, n| s.take(n * 4), |i, n| i.take(n as usize * 4).collect()),
    ("take_while", Ends, |s, n| s.take_while(move |x| *x != n * 4), |i, n| i.take_while(|x| *x != n * 4).collect()),
    ("zip", Ends, |s, n| s.zip_with(Source::from_iter(0..n * 4), mix), |i, n| i.zip(0..n * 4).map(|(x, y)| mix(x, y)).collect()),
    ("scan", Holds, |s, n| s.scan(n, mix),
        |i, n| iter::once(n).chain(i.scan(n, |state, x| { *state = mix(*state, x); Some(*state) })).collect()),
    ("fold", Holds, |s, n| s.fold(n, mix), |i, n| vec![i.fold(n, mix)]),
    ("map_concat", Holds, |s, _| s.map_concat(|x| 0..x % 3), |i, _| i.flat_map(|x| 0..x % 3).collect()),
    ("grouped", Holds, |s, n| s.grouped(n as usize).map(|group| digest(&group)), |i, n| i.as_slice().chunks(n as usize).map(digest).collect()),
    ("sliding", Holds, |s, n| s.sliding(n as usize, 1).map(|window| digest(&window)),
        |i, n| i.as_slice().windows(i.len().clamp(1, n as usize)).map(digest).collect()),
    ("grouped_within", Holds, |s, n| s.grouped_within(n as usize, INSTANT).map_concat(|group| group), unchanged),
    ("grouped_weighted_within", Holds, |s, n| s.grouped_weighted_within(n, INSTANT, |x| x % 5).map_concat(|group| group), unchanged),
    ("batch_weighted", Holds, |s, n| s.batch_weighted(n, |x| x % 5, |x| vec![x], append).map_concat(|batch| batch), unchanged),
    ("conflate", Holds, |s, _| s.conflate_with_seed(|x| vec![x], append).map_concat(|batch| batch), unchanged),
    ("buffer", Holds, |s, n| s.buffer(n as usize, Overflow::Backpressure), unchanged),
    ("delay", Holds, |s, n| s.delay(INSTANT, n as usize + 8, Overflow::Backpressure), unchanged),
    ("throttle", Holds, |s, n| s.throttle(Rate::new(1, INSTANT * 10).burst(n)), unchanged),
    ("boundary", Holds, |s, n| s.async_boundary_of(n as usize), unchanged),
    ("boundary", Holds, |s, _| s.async_boundary(), unchanged),
    ("map_async", Holds, |s, n| s.map_async(n as usize, after_a_while), unchanged),
    ("map_async_unordered", Holds, |s, _| s.map_async_unordered(1, after_a_while), unchanged),
    ("map_async_partitioned", Holds, |s, n| s.map_async_partitioned(n as usize, 1, |x| x % 3, after_a_while), unchanged),
    ("flat_map_concat", Holds, |s, _| s.flat_map_concat(|x| Source::from_iter(0..x % 3)), |i, _| i.flat_map(|x| 0..x % 3).collect()),
    ("split_when", Holds, |s, n| s.split_when(move |x| x % n == 0).flat_map_concat(|part| part), unchanged),
    ("group_by", Holds, |s, _| s.group_by(1, |_| ()).flat_map_merge(1, |((), group)| group.take(3)), unchanged),
    ("group_by_many", Holds, count_by_key, counted_by_key),
    ("prefix_and_tail", Holds, |s, n| s.prefix_and_tail(n as usize - 1).flat_map_concat(|(head, tail)| Source::from_iter(head).concat(tail)), unchanged),
    ("concat", Holds, |s, n| s.concat(Source::from_iter(0..n)), |i, n| i.chain(0..n).collect()),
    ("merge", Holds, |s, _| s.merge(Source::empty()), unchanged),
    ("interleave", Holds, |s, n| s.interleave(Source::single(0), n),
        |mut i, n| { let head = Vec::from_iter(i.by_ref().take(n as usize)); head.into_iter().chain([0]).chain(i).collect() }),
    ("divert_to", Holds, |s, n| s.divert_to(Sink::ignore(), move |x| x % n == 1), |i, n| i.filter(|x| x % n != 1).collect()),
    ("broadcast_and_zip", Holds, |s, _| s.via(broadcast_and_zip()), |i, _| i.map(|x| mix(x, x + 1)).collect()),
    ("restart", Holds, |s, _| s.via(Flow::identity().restart_with_backoff(RestartSettings::new(INSTANT, INSTANT))), unchanged),
    ("recover_with_retries", Holds, |s, _| Source::failed("first").recover_with_retries(1, move |_| Ok(s.clone())), unchanged),
];

/// A row of the table, and a parameter of at least 1.
#[derive(Clone, Copy)]
pub struct Operator(usize, u64);

pub fn any() -> impl Strategy<Value = Operator> {
    // The first rows are drawn more often, so that there are runs of them.
    let row = prop_oneof![1 => 0..7usize, 3 => 0..OPERATORS.len()];
    (row, 1..10u64).prop_map(|(row, parameter)| Operator(row, parameter))
}

impl Operator {
    pub fn apply(self, source: Source<u64>) -> Source<u64> {
        OPERATORS[self.0].2(source, self.1)
    }

    pub fn model(self, items: Vec<u64>) -> Vec<u64> {
        OPERATORS[self.0].3(items.into_iter(), self.1)
    }

    pub fn can_end_early(self) -> bool {
        OPERATORS[self.0].1 == Ends
    }

    pub fn holds_elements(self) -> bool {
        OPERATORS[self.0].1 != Prompt
    }
}

impl std::fmt::Debug for Operator {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "{}({})", OPERATORS[self.0].0, self.1)
    }
}

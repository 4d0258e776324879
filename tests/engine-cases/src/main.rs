//! The graphs of the `engine` workloads. `peer.Engine` in the Pekko peer is the same program.
//!
//! Usage: `engine-cases CASE COUNT`. A round sends the numbers below `COUNT` through the case's
//! graph and adds up what comes out. For each number of seconds on stdin it runs rounds for that
//! long, and prints `done ROUNDS SECONDS SUM`.

use std::hint::black_box;
use std::time::Instant;
use std::{env, future, io};

use futures::executor::block_on;
use sluicebox_engine::{
    BoxError, Broadcast, Completion, Flow, Graph, Inline, Keep, Merge, Sink, Source, StreamError,
};

/// As in the product.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const PARALLELISM: usize = 4;
/// How many small graphs are started before their results are awaited.
const WAVE: u64 = 100;

type Round = Box<dyn Fn() -> Result<u64, StreamError>>;

/// Cheap, but two in a row cannot be folded into one.
fn scramble(number: u64) -> u64 {
    (number ^ (number >> 7)).wrapping_mul(31)
}

fn sum() -> Sink<u64, Completion<u64>> {
    Sink::fold(0, u64::wrapping_add)
}

fn broadcast_and_merge() -> Flow<u64, u64> {
    Graph::create(|b| {
        let (broadcast, [copy]) = b.fan_out(Broadcast::all());
        let (merge, [other]) = b.fan_in(Merge::all());
        b.add(copy >> Flow::from_fn(scramble) >> other);
        b.add(broadcast >> Flow::from_fn(scramble) >> merge)
    })
}

fn ten_maps_inlined(numbers: Source<u64>) -> Source<u64> {
    let five = Inline::new().map(scramble).map(scramble).map(scramble).map(scramble).map(scramble);
    numbers.inline(five.map(scramble).map(scramble).map(scramble).map(scramble).map(scramble))
}

fn small_graphs(count: u64) -> Result<u64, StreamError> {
    let start = |number| Source::single(number).map(scramble).map(scramble).start_with(sum());
    (0..count).step_by(WAVE as usize).try_fold(0, |total: u64, first| {
        let wave = Vec::from_iter((first..count.min(first + WAVE)).map(start));
        // From the last, so that this thread is not woken for each.
        wave.into_iter().rev().try_fold(total, |total, result| Ok(total.wrapping_add(block_on(result)?)))
    })
}

fn round(case: &str, count: u64) -> Result<Round, BoxError> {
    let numbers = Source::from_iter(0..black_box(count));
    let source = match case {
        "maps" => (0..10).fold(numbers, |source, _| source.map(scramble)),
        "inlined" => ten_maps_inlined(numbers),
        "broadcast" => numbers.via(broadcast_and_merge()),
        "boundary" => numbers.map(scramble).async_boundary().map(scramble),
        "boundary-1024" => numbers.map(scramble).async_boundary_of(1024).map(scramble),
        "map-async" => numbers.map_async(PARALLELISM, |number| future::ready(scramble(number))),
        "map-async-pending" => {
            numbers.try_map_async(PARALLELISM, |number| tokio::spawn(async move { scramble(number) }))
        }
        "materialize" => return Ok(Box::new(move || small_graphs(count))),
        _ => return Err(format!("there is no case {case}").into()),
    };
    let graph = source.to_mat(sum(), Keep::right);
    Ok(Box::new(move || block_on(graph.start())))
}

fn main() -> Result<(), BoxError> {
    let [_, case, count] = &Vec::from_iter(env::args())[..] else {
        return Err("usage: engine-cases CASE COUNT".into());
    };
    let round = round(case, count.parse()?)?;
    for line in io::stdin().lines() {
        let (seconds, began): (f64, _) = (line?.parse()?, Instant::now());
        let (mut rounds, mut sum) = (0, 0u64);
        while began.elapsed().as_secs_f64() < seconds {
            (rounds, sum) = (rounds + 1, sum.wrapping_add(round()?));
        }
        println!("done {rounds} {} {sum}", began.elapsed().as_secs_f64());
    }
    Ok(())
}

//! The graph DSL: sends two keys through two flows, and prints each key's address in each bucket.

use sluicebox_engine::{Broadcast, Flow, Graph, Merge, Sink, Source, StreamError};

fn in_bucket(bucket: &'static str) -> Flow<&'static str, String> {
    Flow::from_fn(move |key| format!("s3://{bucket}/{key}"))
}

#[tokio::main]
async fn main() -> Result<(), StreamError> {
    let graph = Graph::create_mat(|b| {
        let keys = Source::from_iter(["key1", "key2"]);
        let (broadcast, [copy]) = b.fan_out(Broadcast::all());
        let (merge, [other]) = b.fan_in(Merge::all());
        let (print, done) = b.add_mat(Sink::for_each(|address| println!("{address}")));

        b.add(keys >> broadcast >> in_bucket("bucketA") >> merge >> print);
        b.add(copy >> in_bucket("bucketB") >> other);
        ((), done)
    });
    graph.start().await
}

//! The whole SQS → S3 → Kafka job from the public API, with one stage of its own that masks digits.
//!
//! ```sh
//! cargo run --example redact -- QUEUE_URL BROKERS TOPIC
//! ```
//!
//! The stage knows nothing of acknowledgements: a message is deleted when its objects' graphs have
//! completed, and a graph completes when Kafka has acknowledged all that reached its producer.
//! Messages with bad input are left to the queue's redrive policy. Ctrl-C drains.

use sluicebox_aws::Aws;
use sluicebox_engine::{
    BoxError, Context, Flow, GraphStage, Inlet, Keep, Materializer, Outlet, Sink, StageResult,
};
use sluicebox_formats::{decompress, lines};
use sluicebox_kafka::{Cluster, Topic, TopicOptions};
use sluicebox_record::{Budget, Decoded, Health, MIB};
use sluicebox_s3::{Notified, ReadOptions, S3, parse_notification};
use sluicebox_sqs::{Message, Queue};

struct MaskDigits {
    input: Inlet<Decoded>,
    output: Outlet<Decoded>,
}

impl GraphStage for MaskDigits {
    fn on_push(&mut self, _: usize, _: &mut Context<Self>) -> StageResult {
        let masked = self.input.grab()?.rewrite(|record, output| {
            output.extend(record.iter().map(|&byte| if byte.is_ascii_digit() { b'#' } else { byte }));
            true
        });
        self.output.push(Ok(masked));
        Ok(())
    }
}

#[derive(Clone)]
struct Job {
    s3: S3,
    topic: Topic,
    budget: Budget,
    workers: Materializer,
}

impl Job {
    async fn copy(&self, object: Notified) -> Result<(), BoxError> {
        let (download, memory) = (self.s3.admit(object).await, self.budget.decoding.account());
        let graph = download
            .source(&memory)
            .via(decompress(&memory))
            .via(lines(self.topic.max_record_size(), &memory))
            .via(Flow::from_stage("mask_digits", |input, output| MaskDigits { input, output }))
            .via(self.topic.flow())
            .try_map(|delivered| delivered)
            .to_mat(Sink::ignore(), Keep::right);
        graph
            .run_scoped(&self.workers)
            .await
            .map_err(|error| format!("{}: {error}", download.object()).into())
    }

    async fn copy_all(&self, body: &str) -> Result<(), BoxError> {
        let notification = parse_notification(body)?;
        for object in notification.objects {
            self.copy(object).await?;
        }
        notification.malformed.map_or(Ok(()), |rejection| Err(rejection.into()))
    }
}

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    let arguments = Vec::from_iter(std::env::args().skip(1));
    let [url, brokers, name] =
        <[_; 3]>::try_from(arguments).map_err(|_| "usage: redact QUEUE_URL BROKERS TOPIC")?;

    let (aws, budget, health) = (Aws::load(None, None).await?, Budget::new(256 * MIB), Health::new("redact"));
    let options = TopicOptions { name, ..TopicOptions::default() };
    let topic = Topic::open(&Cluster::new(&brokers, [])?, options, &budget.output, &health).await?;
    let s3 = S3::new(&aws, ReadOptions::default(), &budget, &health);
    let job = Job { s3, topic, budget, workers: Materializer::new("objects", 2)? };

    let queue = Queue::new(&aws, &url, &health);
    let process = move |Message { body, lease }| {
        let job = job.clone();
        async move {
            lease.start().then_some(())?;
            let Err(error) = job.copy_all(&body).await else { return Some(lease) };
            eprintln!("{error}");
            lease.leave();
            None
        }
    };
    let graph = queue
        .source()
        .map_async_unordered(32, process)
        .collect(|lease| lease)
        .to_mat(queue.ack_sink(), Keep::right);
    let (deleted, control) = graph.run_controlled(&Materializer::new("queue", 1)?);

    tokio::select! {
        interrupt = tokio::signal::ctrl_c() => interrupt?,
        () = control.terminated() => {}
    }
    control.drain();
    control.terminated().await;
    println!("{} messages done", deleted.await?);
    Ok(())
}

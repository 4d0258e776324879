//! What a pipeline file needs from the world: whether it has that, and the least that would grant it.
//!
//! `needs` lists it once. The probes try each need, and `policy` and `acls` write each one out.

mod acls;
mod aws;
mod kafka;
#[cfg(feature = "kinesis")]
mod kinesis;
mod needs;
mod observation;
mod others;
mod policy;
#[cfg(feature = "postgres")]
mod postgres;

use std::time::Duration;

use futures::future::join_all;
use needs::Need;
pub use observation::{Observation, Verdict};

use crate::Config;

/// For all that one need takes.
const PATIENCE: Duration = Duration::from_secs(45);

/// The needs of a pipeline file.
pub struct Check<'a> {
    /// By pipeline.
    needs: Vec<(&'a str, Vec<Need<'a>>)>,
}

impl<'a> Check<'a> {
    /// Lists them. It makes no request.
    pub fn new(config: &'a Config) -> Self {
        Self {
            needs: config.pipelines.iter().map(|pipeline| (pipeline.name(), needs::of(pipeline))).collect(),
        }
    }

    /// Tries them all at once, and gives what was found for each pipeline. It takes no message, record or
    /// offset. All that it writes is a probe under each sink's `_sluicebox/`, as a worker does.
    pub async fn probe(&self) -> Vec<(&'a str, Vec<Observation>)> {
        let pipelines = self.needs.iter().map(async |(name, needs)| {
            (*name, join_all(needs.iter().map(probe)).await.into_iter().flatten().collect())
        });
        join_all(pipelines).await
    }

    /// The least IAM policy for each identity: the worker, each role, and each `aws` that has keys.
    /// Words in capitals stand for what the file does not say.
    pub fn policies(&self) -> Vec<(String, serde_json::Value)> {
        policy::policies(&self.all())
    }

    /// The commands that add the least ACLs, for the clusters that IAM does not govern.
    pub fn acls(&self) -> Vec<String> {
        acls::commands(&self.all())
    }

    fn all(&self) -> Vec<&Need<'a>> {
        self.needs.iter().flat_map(|(_, needs)| needs).collect()
    }
}

async fn probe(need: &Need<'_>) -> Vec<Observation> {
    let observations = async {
        match need {
            Need::Queue(queue) => aws::queue(queue).await,
            Need::Objects(objects) => aws::objects(objects).await,
            #[cfg(feature = "kinesis")]
            Need::Stream(plan) => kinesis::stream(plan).await,
            #[cfg(not(feature = "kinesis"))]
            Need::Stream(_) => unreachable!("the configuration was refused"),
            Need::Files(plan) => others::files(plan).await,
            Need::Kafka(kafka) => kafka::cluster(kafka.clone()).await,
            Need::Registry(options, subjects) => others::registry(options, subjects).await,
            #[cfg(feature = "postgres")]
            Need::Postgres(settings) => postgres::table(settings).await,
            Need::Scratch(folder) => vec![others::scratch(folder)],
        }
    };
    tokio::time::timeout(PATIENCE, observations).await.unwrap_or_else(|_| {
        let problem = format!("no answer within {} s", PATIENCE.as_secs());
        vec![Observation::failed(need, problem, "check its address and the network")]
    })
}

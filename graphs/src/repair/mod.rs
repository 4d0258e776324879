//! What a person does for a pipeline into Kafka, beside its workers: backfill, audit and replay.

mod audit;
mod backfill;
mod bookmark;
mod letters;
mod replay;
mod workers;

use std::path::PathBuf;
use std::time::Duration;

pub use audit::{Audited, Finding, Fix, State};
pub use backfill::{Backfill, Backfilled};
use futures::{Stream, TryStreamExt};
use jiff::Timestamp;
pub use letters::{Letter, LetterCount, LetterFilter};
pub use replay::Replayed;
use sluicebox_aws::{Aws, Failure};
use sluicebox_engine::{Materializer, Sink, Source};
use sluicebox_kafka::{Fleet, FleetError, FleetOptions};
use sluicebox_record::ObjectId;
use sluicebox_s3::{After, ListError, Notified, Prefix, ReadOptions, S3};

use crate::bounded::failure;
use crate::config::{KafkaTarget, Pipeline, Plan, PollPlan};
use crate::copy::Setting;
use crate::exactly_once::Ledger;
use crate::restore::is_aside;
use crate::{Config, RunError};

/// One pipeline from objects into Kafka, seen from outside its workers.
pub struct Maintenance {
    plan: Plan,
    kafka: KafkaTarget,
    /// Absent if the pipeline finds its objects by itself.
    queue: Option<String>,
    /// Present if it does.
    poll: Option<PollPlan>,
    scratch: PathBuf,
    drain_timeout: Duration,
    setting: Setting,
    control: Materializer,
}

/// Some of a bucket's objects.
#[derive(Clone, Debug)]
pub struct Stored {
    /// Where they are.
    pub prefix: Prefix,
    /// Only those written at or after this time.
    pub since: Option<Timestamp>,
    /// Only those written before this time.
    pub until: Option<Timestamp>,
}

impl Maintenance {
    /// For the pipeline of this name, or the only one into Kafka. It works within `memory` bytes.
    pub fn new(config: &Config, pipeline: Option<&str>, memory: usize) -> Result<Self, RunError> {
        let all = config.pipelines.iter().filter_map(|pipeline| match pipeline {
            Pipeline::Ingest(ingest) => Some((&ingest.plan, Some(&ingest.queue), None)),
            Pipeline::Poll(poll) => Some((&poll.plan, None, Some(&**poll))),
            Pipeline::Stream(stream) => Some((&stream.plan, None, None)),
            Pipeline::Archive(_) => None,
            #[cfg(feature = "postgres")]
            Pipeline::Postgres(_) => None,
        });
        let named = all.clone().filter(|(plan, ..)| pipeline.is_none_or(|name| plan.name == name));
        let [(plan, queue, poll)] = Vec::from_iter(named)[..] else {
            let names = Vec::from_iter(all.map(|(plan, ..)| plan.name.as_str())).join(", ");
            let mut meant = config.pipelines.iter().filter(|it| match pipeline {
                Some(name) => it.name() == name,
                None => names.is_empty(),
            });
            return Err(RunError::Input(meant.find_map(elsewhere).unwrap_or_else(|| {
                format!(
                    "name one pipeline into Kafka with `--pipeline`; the file has {}",
                    if names.is_empty() { "none" } else { &names }
                )
            })));
        };
        Ok(Self {
            kafka: plan.kafka.clone().expect("these pipelines go into Kafka"),
            queue: queue.cloned(),
            poll: poll.cloned(),
            scratch: config.process.scratch.folder.clone(),
            drain_timeout: config.process.drain_timeout,
            setting: Setting::attended(&plan.name, memory.saturating_sub(2 * Fleet::MEMORY))?,
            control: Materializer::new("control", 1)?,
            plan: plan.clone(),
        })
    }

    /// Whether the pipeline has a ledger.
    pub fn is_exactly_once(&self) -> bool {
        self.plan.fleet.is_some()
    }

    /// Fails for a pipeline that reads no objects, saying what to do `instead`.
    fn refuse_stream(&self, instead: &str) -> Result<(), RunError> {
        if self.queue.is_some() || self.poll.is_some() {
            return Ok(());
        }
        Err(RunError::Input(format!(
            "pipeline `{}` reads a stream, and this is for objects; {instead}",
            self.plan.name
        )))
    }

    /// Opens a fleet without creating anything.
    async fn look_at(&self, fleet: &FleetOptions) -> Result<Result<Fleet, FleetError>, RunError> {
        let options = FleetOptions { create_with: None, ..fleet.clone() };
        let open = Fleet::open(&self.kafka.cluster, options, Vec::new(), &self.setting.health);
        self.setting.first_contact(open).await
    }

    /// The pipeline's own fleet, if it has one.
    async fn fleet(&self) -> Result<Option<Fleet>, RunError> {
        let Some(options) = &self.plan.fleet else { return Ok(None) };
        Ok(Some(self.look_at(options).await??))
    }

    async fn ledger(&self, fleet: &Fleet) -> Result<Ledger, FleetError> {
        Ledger::read(fleet, self.poll.as_ref().map(|poll| poll.plan.order)).await
    }

    /// The objects of the time that is asked for, in key order, whether or not the pipeline takes them.
    async fn list(&self, Stored { prefix, since, until }: Stored) -> Source<Notified> {
        let folder = ObjectId { bucket: prefix.bucket().into(), ..ObjectId::default() };
        let route = self.plan.routes.iter().find(|route| route.takes(&folder, prefix.start_of_keys()));
        let aws = Aws::load_anywhere(route.map_or(&self.plan.access, |route| &route.access).as_deref()).await;
        let s3 = S3::new(&aws, self.reading(), &self.setting.budget, &self.setting.health);
        // It means what it would as the source's `url`.
        let objects = if self.poll.is_some() { s3.list_all(&prefix) } else { s3.list(&prefix) };
        objects.try_map_concat(move |object| {
            // Where listing is forbidden, the prefix is taken for a key that may not exist.
            let refused = || ListError::Failed(prefix.clone(), Failure::described("allow s3:ListBucket"));
            let time = object.modified.ok_or_else(refused)?;
            let is_asked = since.is_none_or(|it| time >= it) && until.is_none_or(|it| time < it);
            Ok::<_, ListError>(is_asked.then_some(object))
        })
    }

    /// A refusal is reported soon, and no object is removed.
    fn reading(&self) -> ReadOptions {
        ReadOptions { after: After::Keep, listed: true, ..self.plan.s3.clone() }
    }

    fn stream<T: Send + 'static>(
        &self,
        source: Source<T>,
    ) -> impl Stream<Item = Result<T, RunError>> + Unpin + use<T> {
        source.run_with(Sink::as_stream(), &self.control).map_err(failure)
    }
}

/// Where to turn for a pipeline that does not go into Kafka.
fn elsewhere(pipeline: &Pipeline) -> Option<String> {
    let advice = match pipeline {
        Pipeline::Archive(_) => {
            "it writes files, so see `sluicebox offsets`, and print its dead letters with \
             `sluicebox cat URL/_dead-letters/`"
        }
        #[cfg(feature = "postgres")]
        Pipeline::Postgres(_) => {
            "its dead letters are rows of the table `sluicebox_dead_letters`, so read them with SQL, and produce \
             the records to the topic again once the cause is removed"
        }
        _ => return None,
    };
    Some(format!("`{}` is no pipeline into Kafka; {advice}", pipeline.name()))
}

impl Plan {
    /// Whether a worker would read `object`.
    fn reads(&self, object: &ObjectId) -> bool {
        let key = &object.key;
        !(is_aside(key, "") || self.s3.after.made(object))
            && self.selection.takes(key)
            && self.selection.allows(&object.bucket)
            && self.routes.iter().any(|route| route.takes(object, key))
    }
}

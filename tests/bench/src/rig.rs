//! One contender's process, between a fresh queue and a fresh topic.

use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use rdkafka::admin::{AdminClient, AdminOptions};
use rdkafka::{ClientConfig, Offset, TopicPartitionList};
use sluicebox_harness::proxy::{Fault, HttpProxy, Rule, RuleHandle};
use sluicebox_harness::{Ledger, Process, Queue, Scratch, Services, Topic, block_on, holds_within};

use crate::archiving::watch;
use crate::contender::{Contender, Job, Task};
use crate::dataset::Dataset;
use crate::meter::Meter;
use crate::sample::{Metric, Sample};
use crate::segments;

pub const PARTITIONS: i32 = 8;
/// The default of SQS.
const VISIBILITY_SECONDS: u32 = 30;
const LONGEST_RUN: Duration = Duration::from_secs(30 * 60);

/// Everything that a run needs. Dropping it kills the process and deletes the rest.
pub struct Rig {
    pub contender: Contender,
    task: Task,
    pub process: Process,
    pub queue: Queue,
    pub topic: Topic,
    /// Present under exactly-once.
    ledger: Option<Ledger>,
    _dead_letters: Topic,
    s3_proxy: Option<(HttpProxy, RuleHandle)>,
    _dir: Scratch,
}

impl Rig {
    /// Starts the contender and waits until it receives.
    pub fn start(contender: Contender, task: Task, s3_fault: Option<Fault>) -> Result<Self> {
        let task = Task { exactly_once: task.exactly_once && contender == Contender::Sluicebox, ..task };
        let services = Services::from_env();
        let queue = services.queue(VISIBILITY_SECONDS);
        let topic = services.kafka.topic(PARTITIONS);
        let mut aws = services.aws.clone();
        let s3_proxy = s3_fault.map(|fault| {
            let proxy = HttpProxy::start(&aws.s3);
            let rule = proxy.add(Rule::new(fault));
            aws.s3 = proxy.url();
            (proxy, rule)
        });
        let job = Job {
            task,
            aws: &aws,
            queue_url: &queue.url,
            brokers: &services.kafka.brokers,
            topic: &topic.name,
        };
        let dir = Scratch::new("bench");
        let mut rig = Self {
            contender,
            task,
            process: Process::spawn(&mut contender.command(&job, &dir)?, &dir.path().join("log")),
            ledger: task.exactly_once.then(|| Ledger::of(&topic)),
            _dead_letters: topic.dead_letter_topic(),
            queue,
            topic,
            s3_proxy,
            _dir: dir,
        };
        rig.wait_until(|rig| rig.process.output().contains("pipeline started") && rig.is_settled())?;
        Ok(rig)
    }

    /// Hides the records so far from every reader.
    pub fn empty_topic(&self) -> Result<()> {
        let mut ends = TopicPartitionList::new();
        ends.add_partition_range(&self.topic.name, 0, PARTITIONS - 1);
        ends.set_all_offsets(Offset::End)?;
        let admin: AdminClient<_> =
            ClientConfig::new().set("bootstrap.servers", &Services::from_env().kafka.brokers).create()?;
        let outcomes = block_on(admin.delete_records(&ends, &AdminOptions::new()))?;
        Ok(outcomes.elements().iter().try_for_each(|it| it.error())?)
    }

    /// Holds the process until [`Self::work_off_queue`], so that sending is not part of a run.
    pub fn enqueue_while_paused(&mut self, dataset: &Dataset) {
        self.process.signal("STOP");
        self.queue.announce(&dataset.objects);
    }

    /// Lets the process run until it has deleted every message, and finished its work.
    pub fn work_off_queue(&mut self) -> Result<()> {
        self.process.signal("CONT");
        self.wait_until(|rig| rig.queue.is_empty() && rig.is_settled())
    }

    /// How many requests S3's proxy has seen, as soon as they are `count` or more.
    pub fn requests(&mut self, count: u64) -> Result<u64> {
        let rule = self.s3_proxy.as_ref().context("nothing counts requests")?.1.clone();
        self.wait_until(|_| rule.hits() >= count)?;
        Ok(rule.hits())
    }

    fn is_settled(&self) -> bool {
        self.ledger.as_ref().is_none_or(|ledger| ledger.is_settled(&[&self.topic]))
    }

    /// Measures the process while `run` has it work, and says how much.
    pub fn measure(&mut self, run: impl FnOnce(&mut Self) -> Result<f64>) -> Result<Sample> {
        let stored_before = segments::sizes(&self.topic);
        let meter = Meter::start(&self.process)?;
        let work = run(self)?;
        let sample = meter.stop(&self.process, work)?;
        Ok(sample.with(Metric::Stored, segments::growth(&self.topic, &stored_before) as f64))
    }

    /// Stops the process, then does as [`Self::verify`].
    pub fn stop_and_verify(mut self, dataset: &Dataset) -> Result<()> {
        self.process.signal("TERM");
        let status = self.process.wait();
        ensure!(status.success() || self.contender.is_peer(), "SIGTERM ended it with {status}");
        self.verify(dataset)
    }

    /// Fails unless the topic holds the dataset's records and nothing else.
    pub fn verify(&self, dataset: &Dataset) -> Result<()> {
        let tally = dataset.tally().keyed_by_user(self.task.keyed).read(&self.topic);
        ensure!(tally.lost == 0 && tally.foreign == 0, "{tally}");
        if tally.duplicates > 0 {
            ensure!(!self.task.exactly_once, "{tally}");
            eprintln!("  {tally}");
        }
        Ok(())
    }

    fn wait_until(&mut self, condition: impl Fn(&Self) -> bool) -> Result<()> {
        // This gives up much sooner. Sluicebox may rightly idle for long, as it waits for partitions.
        if self.contender.is_peer() {
            return watch(&self.process, || condition(self));
        }
        let in_time = holds_within(LONGEST_RUN, || self.process.exit_status().is_some() || condition(self));
        if let Some(status) = self.process.exit_status() {
            bail!("it ended with {status}:\n{}", self.process.output());
        }
        (in_time.then_some(())).with_context(|| format!("it hung:\n{}", self.process.output()))
    }
}

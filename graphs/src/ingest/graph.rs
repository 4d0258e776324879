//! The graph from SQS to Kafka.

use std::sync::Arc;

use sluicebox_engine::{Completion, Keep, RunnableGraph, Sink};
use sluicebox_formats::{ReadSettings, records};
use sluicebox_s3::Download;
use tokio_util::sync::CancellationToken;

use super::{Ingest, unexpected};
use crate::config::Format;

/// The budget limits the objects being read; this also bounds those that are parked.
const JOBS: usize = 4096;
const DEAD_LETTERS_IN_FLIGHT: usize = 256;

impl Ingest {
    /// A message is deleted when each of its jobs has ended. At the `deadline` of a drain, the jobs
    /// that have not are dropped, which aborts their graphs and hands their messages back.
    pub(crate) fn graph(self: &Arc<Self>, deadline: CancellationToken) -> RunnableGraph<Completion<u64>> {
        let [planning, admitting, running] = [self.clone(), self.clone(), self.clone()];
        self.queue
            .source()
            .map_concat(move |message| planning.plan(message))
            .map_async(1, move |job| admitting.clone().admit(job))
            .map_async_unordered(JOBS, move |job| running.clone().run(job))
            .collect(|finished| finished)
            .take_until(|| deadline.cancelled_owned())
            .to_mat(self.queue.ack_sink(), Keep::right)
    }

    /// One object's graph. It completes, with the number of dead letters, when Kafka has
    /// acknowledged every record or the dead letter for it.
    pub(super) fn copy(self: &Arc<Self>, download: &Download) -> RunnableGraph<Completion<u64>> {
        let memory = self.budget.decoding.account();
        let format = match self.format {
            Format::Auto => sluicebox_formats::Format::Auto,
            Format::Lines => sluicebox_formats::Format::Lines,
        };
        let settings =
            Arc::new(ReadSettings { max_record_size: self.topic.max_record_size(), ..format.into() });
        let text = download.source(&memory).via(records(&download.object().key, &settings, None, &memory));
        let ([reading, counting, rejecting], download) =
            ([self.clone(), self.clone(), self.clone()], download.clone());
        text.recover(|error| Ok(Err(unexpected(&error))))
            .map(move |decoded| reading.count_read(decoded))
            .via(self.topic.flow())
            .collect(move |outcome| counting.count_delivered(outcome))
            .map_async_unordered(DEAD_LETTERS_IN_FLIGHT, move |bad| {
                rejecting.clone().reject_from(download.clone(), bad)
            })
            .to_mat(Sink::fold(0, |sum, dead_letters| sum + dead_letters), Keep::right)
    }
}

//! The throughput trial: fill the queue, and measure until it is empty.

use std::collections::HashMap;

use anyhow::Result;
use sluicebox_harness::proxy::Fault;

use crate::contender::{Contender, Task};
use crate::dataset::Dataset;
use crate::floor;
use crate::rig::Rig;
use crate::warm_up::WarmUp;
use crate::workloads::Trial;

/// A backlog of objects to work off.
pub struct Drain {
    pub task: Task,
    pub backlog: Dataset,
    /// What the backlog amounts to, in the workload's unit.
    pub work: f64,
    pub warm_up: WarmUp,
    /// What a proxy does to every request to S3.
    pub s3_fault: Option<Fault>,
}

impl Drain {
    /// A JVM is warmed up once, and idles between its runs. All others start afresh for each.
    pub fn trial(self) -> Trial {
        let mut warm_peers = HashMap::new();
        Box::new(move |contender| {
            if contender == Contender::Floor {
                return floor::run(&self.backlog, self.task.keyed);
            }
            let mut rig = warm_peers.remove(&contender).map_or_else(|| self.start(contender), Ok)?;
            rig.enqueue_while_paused(&self.backlog);
            let sample = rig.measure(|rig| rig.work_off_queue().map(|()| self.work))?;
            if contender.is_on_jvm() {
                rig.verify(&self.backlog)?;
                rig.empty_topic()?;
                warm_peers.insert(contender, rig);
            } else {
                rig.stop_and_verify(&self.backlog)?;
            }
            Ok(sample)
        })
    }

    fn start(&self, contender: Contender) -> Result<Rig> {
        let mut rig = Rig::start(contender, self.task, self.s3_fault.clone())?;
        self.warm_up.run(&mut rig)?;
        Ok(rig)
    }
}

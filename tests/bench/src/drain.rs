//! The throughput trial: fill the queue, and measure until it is empty.

use anyhow::Result;
use sluicebox_harness::proxy::Fault;

use crate::contender::Contender;
use crate::dataset::Dataset;
use crate::rig::Rig;
use crate::sample::Sample;
use crate::warm_up::WarmUp;

/// A backlog of objects to work off.
pub struct Drain {
    pub workload: &'static str,
    pub backlog: Dataset,
    /// What the backlog amounts to, in the workload's unit.
    pub work: f64,
    pub warm_up: WarmUp,
    /// What a proxy does to every request to S3.
    pub s3_fault: Option<Fault>,
}

impl Drain {
    pub fn run(&self, contender: Contender) -> Result<Sample> {
        let mut rig = Rig::start(contender, self.workload, self.s3_fault.clone())?;
        self.warm_up.run(&mut rig)?;
        rig.enqueue_while_paused(&self.backlog);
        let sample = rig.measure(self.work, Rig::work_off_queue)?;
        rig.stop_and_verify(&self.backlog)?;
        Ok(sample)
    }
}

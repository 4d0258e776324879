//! Letting a JVM compile its hot code before it is measured.

use std::time::{Duration, Instant};

use anyhow::Result;
use sluicebox_harness::Process;

use crate::cpu::ProcessCpu;
use crate::dataset::Dataset;
use crate::packing::Packing;
use crate::rig::Rig;

/// A round is quiet if the compiler takes no more than this share of its CPU time.
const QUIET_JIT_SHARE: f64 = 0.03;
/// A JVM is warm after this many quiet rounds. One is too few: it compiles in waves.
const QUIET_ROUNDS: u32 = 3;

/// One round of work, to be repeated until the peer is warm.
pub struct WarmUp {
    pub objects: u32,
    pub lines_per_object: u32,
    pub packing: Packing,
    /// No round begins after this long; by then their cost has levelled off.
    pub longest: Duration,
}

impl WarmUp {
    /// Warms up a JVM and leaves the topic empty.
    pub fn run(&self, rig: &mut Rig) -> Result<()> {
        if !rig.contender.is_on_jvm() {
            return Ok(());
        }
        let round = Dataset::new(self.objects, self.lines_per_object, self.packing);
        let work_off = |rig: &mut Rig| {
            rig.enqueue_while_paused(&round);
            rig.work_off_queue()
        };
        repeat(rig, |rig| &rig.process, self.longest, work_off)?;
        rig.empty_topic()
    }
}

/// Repeats `round` until the JIT falls quiet. Shows each round's cost, to see it level off.
pub fn repeat<T>(
    subject: &mut T,
    process: fn(&T) -> &Process,
    longest: Duration,
    mut round: impl FnMut(&mut T) -> Result<()>,
) -> Result<()> {
    let (began, mut costs, mut jit_share) = (Instant::now(), Vec::new(), 1.0);
    let mut quiet_rounds = 0;
    while quiet_rounds < QUIET_ROUNDS && began.elapsed() < longest {
        let before = ProcessCpu::read(process(subject))?;
        round(subject)?;
        let cost = once_compiled(process(subject))?.since(before);
        jit_share = cost.jit.div_duration_f64(cost.jit + cost.work);
        quiet_rounds += u32::from(jit_share <= QUIET_JIT_SHARE);
        costs.push(format!("{:.2}", cost.work.as_secs_f64()));
    }
    let (took, jit, costs) = (began.elapsed(), jit_share * 100.0, costs.join(" "));
    eprintln!("  warmed up in {took:.0?}, JIT now {jit:.0}%; CPU-seconds a round: {costs}");
    Ok(())
}

/// Waits for the compiler to clear its backlog: on few cores the work starves it.
fn once_compiled(process: &Process) -> Result<ProcessCpu> {
    const PAUSE: Duration = Duration::from_millis(100);
    loop {
        let before = ProcessCpu::read(process)?;
        std::thread::sleep(PAUSE);
        let after = ProcessCpu::read(process)?;
        if after.since(before).jit < PAUSE.mul_f64(QUIET_JIT_SHARE) {
            return Ok(after);
        }
    }
}

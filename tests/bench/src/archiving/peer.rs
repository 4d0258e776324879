//! The one JVM that does Pekko's side of every case, and idles between its runs.

use std::cell::RefCell;
use std::io::{self, PipeWriter, Write};
use std::time::Duration;

use anyhow::Result;
use sluicebox_harness::{Process, Scratch, Services};

use super::watch;
use crate::contender::peer_command;
use crate::sample::Sample;
use crate::warm_up;

/// No round of a case's warm-up begins after this long.
const LONGEST_WARM_UP: Duration = Duration::from_secs(10);

thread_local! {
    static WARM: RefCell<Option<Peer>> = const { RefCell::new(None) };
}

/// A process that takes the commands of `peer.Jobs`. It ends with its input.
pub struct Peer {
    pub process: Process,
    input: PipeWriter,
    jobs_done: usize,
    warm_for: Option<&'static str>,
    _dir: Scratch,
}

impl Peer {
    /// Gives the outcome of `run`, which is first repeated as a warm-up if the case is new.
    pub fn warm_run<T>(
        case: &'static str,
        scale: f64,
        mut run: impl FnMut(&mut Self) -> Result<(Sample, T)>,
    ) -> Result<(Sample, T)> {
        let mut peer = WARM.take().map_or_else(Self::start, Ok)?;
        if peer.warm_for.replace(case) != Some(case) {
            let longest = LONGEST_WARM_UP.mul_f64(scale);
            warm_up::repeat(&mut peer, |it| &it.process, longest, |it| run(it).map(drop))?;
        }
        let outcome = run(&mut peer)?;
        WARM.set(Some(peer));
        Ok(outcome)
    }

    fn start() -> Result<Self> {
        let (services, dir, (commands, input)) = (Services::from_env(), Scratch::new("bench"), io::pipe()?);
        let mut command = peer_command("pekko")?;
        services.aws.apply_to(&mut command);
        command.envs([("PEER_MAIN", "peer.Jobs"), ("KAFKA_BROKERS", &services.kafka.brokers)]);
        let process = Process::spawn_reading(&mut command, commands, &dir.path().join("log"));
        Ok(Self { process, input, jobs_done: 0, warm_for: None, _dir: dir })
    }

    pub fn send(&mut self, command: &str) -> Result<()> {
        Ok(writeln!(self.input, "{command}")?)
    }

    /// Sends a command after which a job ends, and waits for that.
    pub fn finish(&mut self, command: &str) -> Result<()> {
        self.send(command)?;
        self.jobs_done += 1;
        watch(&self.process, || self.process.output().matches("job done").count() == self.jobs_done)
    }
}

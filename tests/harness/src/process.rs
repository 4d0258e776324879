//! A child process with a log file, signals and resource figures.

use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::Duration;

use xtask::process::{log_to, signal};

/// Linux reports CPU time in these units on every architecture that we run on.
const CLOCK_TICK: Duration = Duration::from_millis(10);

/// A child process that is killed on drop.
pub struct Process {
    child: Child,
    log: PathBuf,
}

impl Process {
    /// Starts `command` with both its outputs appended to the file `log`.
    pub fn spawn(command: &mut Command, log: &Path) -> Self {
        Self::spawn_reading(command, Stdio::null(), log)
    }

    /// Like [`spawn`](Self::spawn), with `input` as its standard input.
    pub fn spawn_reading(command: &mut Command, input: impl Into<Stdio>, log: &Path) -> Self {
        let spawned = log_to(command, log).expect("open a log file").stdin(input).spawn();
        let child =
            spawned.unwrap_or_else(|error| panic!("cannot start {:?}: {error}", command.get_program()));
        Self { child, log: log.to_owned() }
    }

    pub(crate) fn child(&mut self) -> &mut Child {
        &mut self.child
    }

    /// The process id.
    pub fn id(&self) -> u32 {
        self.child.id()
    }

    /// Sends a signal by name, such as `TERM`, `KILL` or `STOP`, unless the process has ended.
    pub fn signal(&mut self, name: &str) {
        if self.exit_status().is_none() {
            signal(self.id(), name).expect("send a signal");
        }
    }

    /// How the process ended, if it has.
    pub fn exit_status(&mut self) -> Option<ExitStatus> {
        self.child.try_wait().expect("poll a process")
    }

    /// Waits for the process to end.
    #[track_caller]
    pub fn wait(&mut self) -> ExitStatus {
        crate::wait_until("the process ends", || self.exit_status().is_some());
        self.child.wait().expect("wait for a process")
    }

    /// Everything that it has printed so far.
    pub fn output(&self) -> String {
        String::from_utf8_lossy(&std::fs::read(&self.log).unwrap_or_default()).into_owned()
    }

    /// User and system time of all its threads so far. Needs Linux and a running process.
    pub fn cpu_time(&self) -> Option<Duration> {
        cpu_time_of(self.id())
    }

    /// Its highest resident set size so far, in bytes. Needs Linux and a running process.
    ///
    /// The figure that `wait4` gives after the end would include the parent's memory.
    pub fn peak_rss(&self) -> Option<u64> {
        peak_rss_of(self.id())
    }

    /// Demands that its [`peak_rss`](Self::peak_rss) is within `budget`. `--nocapture` shows by how much.
    #[track_caller]
    pub fn expect_peak_within(&self, budget: u64) {
        let peak = self.peak_rss().expect("peak RSS is read from /proc");
        let figures = format!("peak RSS {} KiB of {} KiB", peak / 1024, budget / 1024);
        eprintln!("{}: {figures}", std::thread::current().name().unwrap_or_default());
        assert!(peak <= budget, "{figures}");
    }
}

/// Like [`Process::cpu_time`], for the process with this id.
pub fn cpu_time_of(id: u32) -> Option<Duration> {
    let stat = std::fs::read_to_string(format!("/proc/{id}/stat")).ok()?;
    // Counted from the end of the program's name, which may hold spaces.
    let user_and_system = stat.rsplit_once(") ")?.1.split(' ').skip(11).take(2);
    let ticks: Option<u32> = user_and_system.map(|field| field.parse::<u32>().ok()).sum();
    Some(CLOCK_TICK * ticks?)
}

/// Like [`Process::peak_rss`], for the process with this id.
pub fn peak_rss_of(id: u32) -> Option<u64> {
    let status = std::fs::read_to_string(format!("/proc/{id}/status")).ok()?;
    let kibibytes = status.split_once("VmHWM:")?.1.split_whitespace().next()?;
    Some(kibibytes.parse::<u64>().ok()? * 1024)
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

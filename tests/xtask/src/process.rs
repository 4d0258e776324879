//! Running commands, waiting for servers and signalling processes.

use std::fs::File;
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};

const START_TIMEOUT: Duration = Duration::from_secs(180);

/// Runs a command to its end and fails unless it succeeds.
pub fn run(command: &mut Command) -> Result<()> {
    let program = command.get_program().display().to_string();
    let status = command.status().with_context(|| format!("cannot run {program}"))?;
    ensure!(status.success(), "{program} ended with {status}");
    Ok(())
}

/// Like [`run`], and gives what the command printed on standard output.
pub fn output(command: &mut Command) -> Result<String> {
    let program = command.get_program().display().to_string();
    let output =
        command.stderr(Stdio::inherit()).output().with_context(|| format!("cannot run {program}"))?;
    ensure!(output.status.success(), "{program} ended with {}", output.status);
    Ok(String::from_utf8(output.stdout)?)
}

/// Sends both outputs of a command to the end of a file.
pub fn log_to<'a>(command: &'a mut Command, log: &Path) -> Result<&'a mut Command> {
    let file = File::options().create(true).append(true).open(log)?;
    Ok(command.stdin(Stdio::null()).stdout(file.try_clone()?).stderr(file))
}

/// A loopback port that nothing listens on right now. It lies below those that the system gives out, so no
/// connection or proxy takes it before its server has started.
pub fn free_port() -> Result<u16> {
    static NEXT: AtomicU32 = AtomicU32::new(0);
    let next = || 12_000 + (std::process::id() % 200 * 100 + NEXT.fetch_add(1, Relaxed)) % 20_000;
    let mut ports = std::iter::repeat_with(|| next() as u16).take(20_000);
    ports.find(|&port| TcpListener::bind((Ipv4Addr::LOCALHOST, port)).is_ok()).context("no port is free")
}

/// Waits until a server that is starting accepts connections on `port`.
pub fn wait_for_port(server: &mut Child, port: u16, log: &Path) -> Result<()> {
    let deadline = Instant::now() + START_TIMEOUT;
    while TcpStream::connect((Ipv4Addr::LOCALHOST, port)).is_err() {
        if server.try_wait()?.is_some() || Instant::now() > deadline {
            let output = std::fs::read_to_string(log)?;
            bail!("no server came up on port {port}; its log:\n{output}");
        }
        std::thread::sleep(Duration::from_millis(100));
    }
    Ok(())
}

/// Sends the signal with this name, such as `TERM` or `STOP`, to one process.
pub fn signal(pid: u32, name: &str) -> Result<()> {
    // The shell's builtin exists even where no `kill` program is installed.
    run(Command::new("sh").args(["-c", &format!("kill -{name} {pid}")]))
}

/// The command line of a process; empty once it has ended.
pub fn command_line(pid: u32) -> String {
    let bytes = if cfg!(target_os = "linux") {
        std::fs::read(format!("/proc/{pid}/cmdline"))
    } else {
        let args = ["-ww", "-o", "command=", "-p", &pid.to_string()];
        Command::new("ps").args(args).output().map(|ps| ps.stdout)
    };
    String::from_utf8_lossy(&bytes.unwrap_or_default()).into_owned()
}

//! What a user downloads works away from the repository.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use sluicebox_harness::{Process, Scratch, free_port, unique_name, wait_until};
use xtask::process::run;

use crate::support::Job;

/// A folder outside the repository, which is deleted on drop.
struct Elsewhere(PathBuf);

impl Elsewhere {
    fn new() -> Self {
        let path = env::temp_dir().join(unique_name("sluicebox"));
        fs::create_dir(&path).unwrap();
        Self(path)
    }

    /// Runs `binary` here, with no variables but those for AWS.
    fn expect_main_job(&self, binary: &Path) {
        let job = Job::new();
        let file = job.file().top(&format!("http = '127.0.0.1:{}'", free_port().unwrap()));
        fs::write(self.0.join("pipeline.toml"), file.text()).unwrap();
        job.drop_logs(3, 1000);
        let mut command = Command::new(binary);
        job.aws().apply_to(command.env_clear()).args(["run", "pipeline.toml"]).current_dir(&self.0);
        let mut worker = Process::spawn(&mut command, &self.0.join("log"));
        wait_until("the queue is empty", || worker.exit_status().is_some() || job.queue.is_empty());
        worker.signal("TERM");
        assert!(worker.wait().success(), "{}", worker.output());
        job.expect_clean_delivery();
    }
}

impl Drop for Elsewhere {
    fn drop(&mut self) {
        let _ = fs::remove_dir_all(&self.0);
    }
}

#[test]
fn the_unpacked_tarball_runs_the_main_job_and_has_completions_a_manual_and_licences() {
    let (dist, home) = (Scratch::new("dist"), Elsewhere::new());
    let tarball = xtask::dist::tarball(&xtask::sluicebox(), dist.path()).unwrap();
    run(Command::new("tar").args(["--strip-components=1", "-xzf"]).arg(tarball).current_dir(&home.0))
        .unwrap();

    home.expect_main_job(&home.0.join("bin/sluicebox"));
    for (path, text) in [
        ("bash-completion/completions/sluicebox", "--partition-by"),
        ("zsh/site-functions/_sluicebox", "#compdef sluicebox"),
        ("fish/vendor_completions.d/sluicebox.fish", "complete -c sluicebox"),
        ("man/man1/sluicebox.1", r"sluicebox\-run(1)"),
        ("man/man1/sluicebox-cp.1", r"\-\-partition\-by"),
        ("doc/sluicebox/LICENSE", "Apache License"),
        ("doc/sluicebox/THIRD-PARTY-LICENSES", "librdkafka - Apache Kafka C driver library"),
        ("doc/sluicebox/docs/operations.md", "# Operations"),
        ("doc/sluicebox/deploy/README.md", "# Deploying"),
    ] {
        let content = fs::read_to_string(home.0.join("share").join(path)).unwrap_or_default();
        assert!(content.contains(text), "{path} lacks {text}");
    }
}

#[test]
fn the_binary_alone_runs_the_main_job() {
    let home = Elsewhere::new();
    // Another process copies it: a file that one of our threads has just written may be busy.
    run(Command::new("cp").args([&xtask::sluicebox(), &home.0])).unwrap();
    home.expect_main_job(&home.0.join(xtask::sluicebox().file_name().unwrap()));
}

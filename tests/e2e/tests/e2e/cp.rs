//! `sluicebox cp` into Kafka.

use std::process::Command;

use sluicebox_harness::proxy::Fault;
use sluicebox_harness::{Process, Scratch, Worker, logs, unique_name, wait_until};

use crate::support::{Job, Outcome};

#[test]
fn a_prefix_is_copied_summarised_and_removed() {
    let job = Job::new();
    (0..5).for_each(|number| drop(job.put_log(&format!("in/{number}.gz"), 300)));
    job.bucket.put("other", "not this\n");

    let flags = ["--set", "source.after=delete", "--set", "kafka.properties.linger.ms=1"];
    job.cp(&job.url("in/"), &flags).expect(0, &["1,500 records delivered from 5 objects"]);

    job.expect_clean_delivery();
    assert_eq!(job.bucket.keys(), ["other"]);

    job.cp(&job.url("oth"), &flags).expect(2, &["no object or folder", "`include`"]);
    assert_eq!(job.bucket.keys(), ["other"]);
}

#[test]
fn a_file_with_a_bad_row_gives_a_dead_letter_and_status_3() {
    let (job, scratch) = (Job::new(), Scratch::new("files"));
    let path = scratch.path().join("a.csv").to_str().unwrap().to_owned();
    std::fs::write(&path, "a,b\n1,2\n3\n").unwrap();

    job.cp(&path, &[]).expect(3, &["a.csv, line 3", "1 dead letter"]);

    job.expect_records([r#"{"a":"1","b":"2"}"#]);
    assert_eq!(job.expect_dead_letter(&path, "malformed").bytes().unwrap(), b"3");
}

#[test]
fn a_wrong_destination_is_refused() {
    let job = Job::new();
    job.put_log("a", 1);
    let cp = |to: &str| Outcome::of(Worker::command(&job.aws()).args(["cp", &job.url("a"), to]));
    cp(&format!("kafka://{}/{}", job.brokers, unique_name("absent"))).expect(2, &["create_topic"]);
    cp(&format!("kafka://{}", job.brokers)).expect(2, &["kafka://host:port/topic"]);
    cp(&format!("kafka://{}/a b", job.brokers)).expect(2, &["TO", "topic name"]);
}

#[test]
fn an_interrupted_copy_finishes_what_it_began_and_fails() {
    let (job, scratch) = (Job::new(), Scratch::new("cp"));
    job.put_log("a", 100);
    let hold = job.afflict("a", Fault::Hold);
    let mut command = Worker::command(&job.aws());
    let mut cp =
        Process::spawn(command.args(["cp", &job.url("a"), &job.topic_url()]), &scratch.path().join("log"));
    wait_until("the download has begun", || hold.hits() > 0);

    cp.signal("TERM");
    wait_until("it has heard", || cp.output().contains("finishing what has begun"));
    hold.lift();

    assert_eq!(cp.wait().code(), Some(1));
    assert!(cp.output().contains("100 records delivered") && cp.output().contains("interrupted"));
    job.expect_clean_delivery();
}

#[test]
fn a_terminal_shows_the_rate_and_the_time_left() {
    let job = Job::new();
    job.bucket.put("a", logs::lines(0, 3000));
    job.afflict("a", Fault::RateCap(500_000));
    let binary = Worker::command(&job.aws());
    let mut terminal = Command::new("python3");
    terminal
        .args(["-c", "import pty, sys; pty.spawn(sys.argv[1:])"])
        .arg(binary.get_program())
        .env("TERM", "xterm");

    let shown =
        Outcome::of(job.aws().apply_to(&mut terminal).args(["cp", &job.url("a"), &job.topic_url()])).stdout;

    assert!(
        ["%", "iB/s", " left", "3,000 records delivered"].iter().all(|part| shown.contains(part)),
        "{shown}"
    );
}

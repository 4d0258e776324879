//! Folders that a replay cannot find again.

use sluicebox_harness::Services;
use sluicebox_harness::proxy::{Fault, HttpProxy, Rule};

use super::{Archive, all, is_completion, is_part, is_probe, spawn, through};

const SINK: &str = r#"
file_name = "{folders}{topic}({partition}_{last:012})"
headers = [{ name = "now", time = "wallclock", format = "HH-mm-ss-SSS" }]
partition_by = ["value.text", "header.now"]
flush = { count = 7, interval = "200ms" }
"#;

#[test]
fn wall_clock_folders_hold_each_record_once_after_a_kill_before_or_after_a_commit() {
    let archive = Archive::new(1);
    archive.produce(0, 0..40);
    for (round, step) in [is_part, is_completion].into_iter().enumerate() {
        let proxy = HttpProxy::start(&Services::from_env().aws.s3);
        let stall = proxy.add(Rule::new(Fault::Hold).when(move |it| step(it) && !is_probe(it)));
        // A group of its own, so that nobody waits for the last worker's session to end.
        let file = archive.file("", SINK).replace("group = \"", &format!("group = \"{round}-"));
        let mut worker = spawn(&file, &through(&proxy));
        worker.wait_until("a file is on its way", || stall.hits() > 0);
        worker.signal("KILL");
    }
    let mut worker = archive.worker("", SINK);
    worker.wait_until("all is stored", || archive.has_reached(0, 40));
    worker.stop();
    assert_eq!(archive.stored(), all(0..1, 0..40));
}

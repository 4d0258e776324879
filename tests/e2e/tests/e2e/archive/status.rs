//! What an operator sees of an archive.

use sluicebox_harness::proxy::{Fault, Rule};
use sluicebox_harness::{Scratch, Worker, wait_until};

use super::{Archive, all};
use crate::support::noise;
use crate::support::watch::{blames, expect_all, metrics, page, status_command, wait_for_status};

const SMALL: &str = "memory = \"64MiB\"";

#[test]
fn a_scratch_folder_that_is_full_or_broken_is_named_and_work_goes_on() {
    let folder = Scratch::new("scratch");
    let file = folder.path().join("file");
    std::fs::write(&file, "").unwrap();
    let cases = [
        (format!("scratch = {:?}\nscratch_size = \"1MiB\"", folder.path()), "`scratch_size` is used up"),
        (format!("scratch = {:?}", file.join("below")), "Not a directory"),
    ];
    for (setting, cause) in cases {
        let (archive, text) = (Archive::new(1), noise(100_000));
        archive.produce_with(0, 0..150, |_| text.clone());
        let mut worker = archive.worker(&format!("{SMALL}\n{setting}"), "");
        wait_for_status(&worker, "it is blamed", |it| {
            blames(it, "scratch", cause)
                && it["totals"]["records_read"] == 150
                && it["totals"]["objects"] != 0
        });

        let outcome = status_command(&worker.url());
        outcome.expect(0, &[]);
        expect_all(&outcome.stdout, &["scratch", cause]);
        expect_all(&page(&worker), &["scratch", cause]);
        worker.stop();
        assert_eq!(archive.stored(), all(0..1, 0..150));
    }
}

#[test]
fn lag_grows_while_a_forbidden_bucket_keeps_the_partition_from_being_fetched() {
    let (archive, text) = (Archive::new(1), noise(100_000));
    let mut worker = archive.worker(&format!("{SMALL}\nscratch_size = \"1MiB\""), "flush.count = 10");
    worker.wait_until("the partition is claimed", || archive.has_reached(0, 0));
    let labels = format!(r#"{{pipeline="archive",topic="{}",partition="0"}}"#, archive.topic.name);
    let behind = |worker: &Worker| {
        let metrics = metrics(worker);
        ["lag", "uncommitted"].map(|what| metrics.get(&format!("sluicebox_{what}_records{labels}")).copied())
    };

    let denial = archive.s3.add(Rule::new(Fault::s3_error(403, "AccessDenied")));
    archive.produce_with(0, 0..150, |_| text.clone());
    wait_for_status(&worker, "the store is blamed", |it| {
        let is_stalled = it["seconds_since_progress"].as_f64() > Some(2.0);
        blames(it, "store", "AccessDenied") && it["activity"]["waiting_for"] == "archive" && is_stalled
    });
    archive.produce(0, 150..200);
    wait_until(
        "every offset is owed",
        || matches!(behind(&worker), [Some(lag), Some(open)] if lag > 50.0 && lag + open == 200.0),
    );
    expect_all(&status_command(&worker.url()).stdout, &["store failing for", "AccessDenied", "-0: lag "]);

    denial.lift();
    wait_until("nothing is owed", || behind(&worker)[0] == Some(0.0));
    worker.stop();
    assert_eq!(archive.stored(), all(0..1, 0..200));
}

use std::fs;

use sluicebox_harness::{Worker, wait_until};

use super::Site;
use crate::support::Outcome;

const ONCE: [&str; 4] = ["--delivery", "exactly-once", "--set", "kafka.properties.session.timeout.ms=6000"];

#[test]
fn a_copy_from_s3_survives_ctrl_c_and_kill() {
    let site = Site::new();
    (0..3).for_each(|number| drop(site.put_log(&format!("in/{number}"), 10)));
    let long = site.lines(6000);
    site.bucket.put("in/long", long.clone());
    site.put_log("other/a", 10);
    let interrupt = |signal, bytes, records| {
        let (stall, mut command) = (site.stall("in/long", bytes), Worker::command(&site.aws()));
        let mut cp = site.spawn(command.args(["cp", &site.url("in/"), &site.topic_url()]).args(ONCE));
        wait_until("part of it is committed", || site.tally().arrived_from(3) > records);
        cp.signal(signal);
        let status = cp.wait().code();
        stall.lift();
        (status, cp.output())
    };

    let (status, said) = interrupt("INT", long.len() / 3, 0);
    assert!(status == Some(1) && said.contains("run the same command again"), "{said}");
    // Another job into the topic leaves that work alone.
    site.cp(&site.url("other/"), &ONCE).expect(0, &["10 records delivered from 1 object"]);
    interrupt("KILL", 2 * long.len() / 3, site.tally().arrived_from(3));

    site.cp(&site.url("in"), &ONCE).expect(0, &[".ledger`", "delete both"]);
    site.cp(&site.url("in/"), &ONCE).expect(0, &["0 records delivered", "4 objects done by an earlier run"]);
    site.expect_clean_delivery();
}

#[test]
fn a_file_is_copied_again_only_once_it_has_changed() {
    let site = Site::new();
    let folder = site.folder.path().join("in");
    fs::create_dir_all(folder.join("sub")).unwrap();
    fs::write(folder.join("sub/a.csv"), "a,b\n1,2\n3\n").unwrap();
    fs::write(folder.join("sub/b"), "first\n").unwrap();
    fs::write(folder.join("c"), "not this\n").unwrap();
    let cp = |from: &str| {
        let mut command = Worker::command(&site.aws());
        command.current_dir(site.folder.path()).args(["cp", from, &site.topic_url(), "--include", "sub/*"]);
        Outcome::of(command.args(ONCE))
    };

    cp("in").expect(3, &["2 records delivered", "1 dead letter"]);
    fs::write(folder.join("sub/b"), "second\n").unwrap();
    cp(folder.to_str().unwrap()).expect(3, &["1 record delivered", "1 object done by", "1 dead letter"]);

    site.wait_for_markers();
    site.expect_records([r#"{"a":"1","b":"2"}"#, "first", "second"]);
    assert_eq!(site.dead_letters().len(), 1);
    cp("-").expect(2, &["a pipe cannot be read again"]);
}

#[test]
fn other_choices_are_refused_until_a_ledger_is_named() {
    let site = Site::new();
    for key in ["in/a", "in/b"] {
        site.put_log(key, 10);
    }
    let cp = |flags: &[&str]| site.cp(&site.url("in/"), &[&ONCE, flags].concat());
    cp(&["--include", "in/a"]).expect(0, &["10 records delivered"]);

    let refusal = cp(&[]);
    refusal.expect(2, &["another `include`", "start afresh"]);
    let earlier = refusal.stderr.split("`--set ").nth(1).unwrap().split('`').next().unwrap();
    // Every later release has to find the ledger under this name.
    let [place, choices] = [&*site.url("in"), "include=in/a"].map(|text| crc32fast::hash(text.as_bytes()));
    assert_eq!(earlier, format!("ledger.name={}.cp-{place:08x}-{choices:08x}", site.topic.name));

    cp(&["--set", earlier]).expect(0, &["10 records delivered", "1 object done by an earlier run"]);
    site.expect_clean_delivery();
}

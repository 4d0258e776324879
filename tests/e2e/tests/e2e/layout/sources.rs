//! Partitions from keys, moves that replace a folder, and lines without a header.

use super::run;
use crate::restore::site::{Site, Target, contents, topic, url};
use crate::support::Job;

#[test]
fn an_objects_key_names_its_partition() {
    let site = Site::new();
    for (key, line) in [("p1/2/a.txt", "a"), ("p2/0/b.txt", "b"), ("p7/x/c.txt", "c")] {
        site.0.put(key, line);
    }
    // The last object has no number in the one case, and that of no partition in the other.
    for (from, expected) in [("folder", [(0, "b"), (2, "a")]), (r"regex:^p(\d+)/", [(1, "a"), (2, "b")])] {
        let target = Target::from(topic(3));
        run(&["cp", &site.url(""), &url(&target.0.name)], &[&format!("source.partition_from={from}")])
            .expect(3, &[]);
        let placed = contents(&target.0).into_iter().map(|record| (record.partition, record.value.unwrap()));
        assert_eq!(Vec::from_iter(placed), expected.map(|(partition, line)| (partition, line.into())));
        assert_eq!(target.1.count(), 1);
    }
}

#[test]
fn a_move_replaces_the_folder_that_a_table_was_read_from() {
    let job = Job::new();
    job.bucket.put("in/2027/a.csv", "name,age\r\n\"ann\",7\r\n");
    let to = format!("source.move_to={}", job.url("done/"));
    let settings = ["source.skip_lines=1", "source.after=move", &to, "source.move_strip=in"];
    job.cp(&job.url("in/"), &Vec::from_iter(settings.into_iter().flat_map(|it| ["--set", it])))
        .expect(0, &[]);
    job.expect_records(["\"ann\",7"]);
    assert_eq!(job.bucket.keys(), ["done/2027/a.csv"]);
}

#[test]
fn an_empty_object_is_no_record() {
    let job = Job::new();
    job.bucket.put_all([("a.bytes".to_owned(), ""), ("b.bytes".to_owned(), "b\n")]);
    job.cp(&job.url(""), &["--format", "bytes"]).expect(0, &[]);
    job.expect_records(["b\n"]);
}

use std::fs;
use std::time::Duration;

use sluicebox_harness::proxy::{Fault, Rule};
use sluicebox_harness::wait_until;

use super::Site;

#[test]
fn under_exactly_once_it_repeats_neither_live_traffic_nor_itself() {
    let site = Site::new();
    // A listing gives no version, and a notification does.
    site.bucket.keep_versions();
    let file = site.exactly_once().source("exclude = ['*.tmp']");
    site.call(&file, "backfill FILE URL").expect(2, &["no worker has run this pipeline"]);
    let [_, late] = ["a", "b"].map(|key| site.put_log(key, 50));
    site.drop_log("live", 50);
    site.bucket.put("c.tmp", "not this\n");
    let mut worker = site.start(&file);
    site.wait_for(&mut worker, 50, 0);

    let rehearsal = site.call(&file, "backfill FILE URL --dry-run --since 2020-01-01");
    assert_eq!(rehearsal.expect(0, &["1 delivered or begun", "1 excluded"]), [site.url("a"), site.url("b")]);
    site.call(&file, "backfill FILE URL --until 2020-01-01").expect(0, &["0 objects"]);
    site.call(&file.clone().source("buckets = ['other']"), "backfill FILE URL").expect(0, &["4 excluded"]);
    site.call(&file, "backfill FILE URL --rate 100").expect(0, &["2 objects"]);
    site.queue.announce([&late]);
    site.wait_for(&mut worker, 150, 0);
    site.call(&file, "backfill FILE URL").expect(0, &["0 objects", "3 delivered or begun"]);

    site.finish(worker);
    site.expect_clean_delivery();
}

#[test]
fn under_at_least_once_it_keeps_the_queue_shallow_and_goes_on_after_an_interruption() {
    let site = Site::new();
    let file = site.at_least_once();
    site.bucket.put_all((0..160).map(|number| (format!("in/{number} +%é"), site.lines(2))));
    let looks = site.sqs.add(Rule::new(Fault::Delay(Duration::ZERO)).when(|it| it.is("GetQueueAttributes")));

    let mut first = site.spawn(&mut site.command(&file, "backfill FILE URLin/"));
    wait_until("it waits for the queue to empty", || looks.hits() > 12);
    first.signal("INT");
    assert_eq!(first.wait().code(), Some(1), "{}", first.output());
    let queued = site.queue.depth().total();
    assert!((1..=100).contains(&queued), "{queued}");
    let bookmark = fs::read_dir(site.folder.path().join("sluicebox")).unwrap().next().unwrap().unwrap();
    let golden = (include_str!("../../../../../graphs/golden/backfill-v1.json").trim_end())
        .replace("QUEUE", &site.queue.url)
        .replace("BUCKET", &site.bucket.name)
        .replace("KEY", &site.bucket.keys()[queued as usize - 1]);
    assert_eq!(fs::read_to_string(bookmark.path()).unwrap(), golden);

    let worker = site.start(&file);
    site.call(&file, "backfill FILE URLin/").expect(0, &[&format!("{queued} queued by an earlier run")]);
    site.finish(worker);
    site.expect_clean_delivery();

    site.call(&file, "backfill FILE URLin/ --dry-run").expect(0, &["160 objects"]);
    site.sqs.add(Rule::new(Fault::sqs_error(403, "AccessDenied")).when(|it| it.is("SendMessageBatch")));
    site.call(&file, "backfill FILE URLin/").expect(1, &["sqs:SendMessage"]);
}

//! Workers that come, go and are killed, and objects that change under them.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use sluicebox_harness::proxy::{Fault, HttpProxy, Request, Rule};
use sluicebox_harness::{AwsEndpoints, Services, Worker};

use super::{Polled, is_listing};

#[test]
fn a_snapshot_that_is_killed_twice_delivers_each_object_once() {
    let count = std::env::var("SLUICEBOX_SNAPSHOT_OBJECTS").map_or(1200, |count| count.parse().unwrap());
    let (job, keys) = (Polled::new(), (0..count).map(|number| format!("in/{}/{number}", number % 10)));
    let keys = Vec::from_iter(keys);
    job.put_named(&keys);
    // The first worker dies with some folders listed and others not.
    let is_late =
        |it: &Request| (6..10).any(|folder| it.query.contains(&format!("start-after=in%2F{folder}")));
    let listings = job.s3.add(Rule::new(Fault::Hold).when(is_late));

    for _ in 0..2 {
        let (downloads, before) = (AtomicUsize::new(0), job.topic.values().len());
        let is_beyond = move |it: &Request| !is_listing(it) && downloads.fetch_add(1, Relaxed) >= count / 4;
        let rest = job.s3.add(Rule::new(Fault::Hold).when(is_beyond));
        let mut worker = job.start(&job.file());
        worker.wait_until("it has had its quarter", || rest.hits() > 0);
        job.wait_for_records(&mut worker, before + 1);
        worker.signal("KILL");
        worker.wait();
        assert!(listings.hits() > 0 && job.topic.values().len() < count);
        [&listings, &rest].iter().for_each(|rule| rule.lift());
    }

    job.expect_in_the_end(job.start(&job.file()), &keys);
}

#[test]
fn two_workers_share_the_objects_and_the_listing_is_handed_over() {
    let job = Polled::new();
    let mut keys = Vec::new();
    let mut put_more = || {
        let more = Vec::from_iter((keys.len()..keys.len() + 20).map(|number| format!("in/{number}")));
        job.put_named(&more);
        keys.extend(more);
        keys.len()
    };
    let mut first = job.start_listing(&job.file());
    let own_proxy = HttpProxy::start(&Services::from_env().aws.s3);
    let mut second = Worker::start(&job.file(), &AwsEndpoints { s3: own_proxy.url(), ..job.aws() });

    while own_proxy.requests(|it| !is_listing(it)).is_empty() {
        job.wait_for_records(&mut second, put_more());
    }
    let listings = own_proxy.requests(is_listing).len();
    job.wait_for_records(&mut second, put_more());
    if own_proxy.requests(is_listing).len() > listings {
        std::mem::swap(&mut first, &mut second);
    }
    put_more();
    assert!(first.stop().objects > 0);
    job.wait_for_records(&mut second, put_more());

    assert!(second.stop().objects > 0);
    job.expect_records(&keys);
}

#[test]
fn an_object_that_changes_after_it_is_listed_is_no_dead_letter() {
    let job = Polled::new();
    job.put_named(["in/deleted", "in/overwritten"]);
    let downloads = job.s3.add(Rule::new(Fault::Hold).when(|it| !is_listing(it)));
    let mut worker = job.start(&job.file());

    worker.wait_until("both are asked for", || downloads.hits() >= 2);
    job.bucket.delete("in/deleted");
    job.bucket.put("in/overwritten", "new");
    downloads.lift();

    job.expect_in_the_end(worker, &["new"]);
}

#[test]
fn an_object_that_stays_listed_is_asked_for_again_and_then_reported() {
    let job = Polled::new();
    job.put_named(["in/back", "in/phantom"]);
    job.s3.add(Rule::new(Fault::s3_error(404, "NoSuchKey")).when(|it| it.is_get_of("in/back")).times(1));
    let phantom = job.afflict("in/phantom", Fault::s3_error(404, "NoSuchKey"));
    let mut worker = job.start(&job.file());

    job.wait_for_records(&mut worker, 1);
    worker.wait_for_log("dead letter");
    job.settle(&mut worker);

    job.expect_records(["in/back"]);
    job.expect_dead_letter("in/phantom", "object-missing");
    assert_eq!(phantom.hits(), 2);
}

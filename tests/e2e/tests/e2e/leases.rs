//! Holding messages while they are worked on, and a queue that misbehaves.

use serde_json::{Value, json};
use sluicebox_harness::notification::direct;
use sluicebox_harness::proxy::{Fault, Request, Rule};
use sluicebox_harness::{Queue, Services, Worker, block_on, unique_name};

use crate::support::{Job, leave_alone};

// A lease is renewed after a third of the visibility timeout. Where a test fails if it lapses, the other two
// thirds are the pause that a busy machine may take: at least four seconds.

#[test]
fn work_that_outlasts_the_visibility_timeout_is_delivered_once() {
    let job = Job::new().with_visibility(6);
    let objects = job.drop_logs(10, 1000);
    job.s3.add(Rule::new(Fault::RateCap(objects[0].size / 13)));
    let mut first = job.start(&job.file());
    first.wait_until("one worker holds them all", || job.queue.depth().in_flight == 10);
    let second = job.start(&job.file());

    let messages = job.finish(first).messages + job.finish(second).messages;

    job.expect_clean_delivery();
    assert_eq!(messages, 10);
}

#[test]
fn messages_that_wait_their_turn_keep_their_leases() {
    let job = Job::new().with_visibility(6);
    job.drop_logs(300, 2);
    let hold = job.s3.add(Rule::new(Fault::Hold));
    let worker = job.start(&job.file());

    leave_alone(10);
    hold.lift();

    assert_eq!(job.finish(worker).messages, 300);
    job.expect_clean_delivery();
}

/// Watches a worker that cannot use its queue, and gives it back still running.
#[track_caller]
fn expect_patient_retries(job: &Job) -> Worker {
    let mut worker = Worker::spawn(&job.file(), &job.aws());
    worker.wait_until("it has tried the queue", || !job.sqs.requests(|_| true).is_empty());
    let started = std::time::Instant::now();
    leave_alone(6);

    let requests = job.sqs.requests(|_| true).len() as u64;
    assert!(requests <= 10 * started.elapsed().as_secs(), "{requests} requests");
    let name = job.queue.url.rsplit('/').next().unwrap();
    worker.wait_for_problem(name);
    assert_eq!(worker.get("/healthz").unwrap().0, 200);
    let complaints = worker.complaints();
    assert!(matches!(&complaints[..], [only] if only.to_string().contains(name)), "{complaints:#?}");
    worker
}

#[test]
fn a_missing_queue_is_reported_once_and_awaited() {
    let job = Job::new();
    let sqs = &Services::from_env().sqs;
    block_on(sqs.delete_queue().queue_url(&job.queue.url).send()).unwrap();

    let mut worker = expect_patient_retries(&job);

    let _created = Queue::create(sqs, job.queue.url.rsplit('/').next().unwrap(), 30);
    job.drop_log("late", 10);
    worker.wait_for_readyz(200);
    job.finish(worker);
    job.expect_clean_delivery();
}

#[test]
fn a_forbidden_queue_is_reported_once_and_awaited() {
    let job = Job::new();
    job.drop_log("waiting", 10);
    let forbidden = job.sqs.add(Rule::new(Fault::sqs_error(403, "AccessDenied")));

    let mut worker = expect_patient_retries(&job);

    forbidden.lift();
    worker.wait_for_readyz(200);
    job.finish(worker);
    job.expect_clean_delivery();
}

#[test]
fn a_message_whose_receive_reply_was_lost_is_read_when_it_returns() {
    let job = Job::new().with_visibility(3);
    job.drop_logs(5, 10);
    job.sqs.add(Rule::new(Fault::LoseReply).when(|it| it.is("ReceiveMessage")).times(1));

    job.run();

    job.expect_clean_delivery();
}

/// A 200 that lists every entry of a batch as failed.
fn fail_each_entry(request: &Request) -> Option<Fault> {
    let batch: Value = serde_json::from_str(&request.body).ok()?;
    let failure = |entry: &Value| json!({"Id": entry["Id"], "SenderFault": false, "Code": "InternalError"});
    let failed: Vec<_> = batch["Entries"].as_array()?.iter().map(failure).collect();
    Some(Fault::sqs_reply(200, json!({"Successful": [], "Failed": failed}).to_string()))
}

#[test]
fn a_delete_that_fails_in_any_way_is_tried_again() {
    let job = Job::new();
    let mut worker = job.start(&job.file());
    for rule in [
        Rule::from_fn(fail_each_entry).times(2),
        Rule::new(Fault::sqs_error(503, "ServiceUnavailable")).times(4),
        Rule::new(Fault::Reset).times(4),
        Rule::new(Fault::LoseReply).times(1),
    ] {
        let fault = job.sqs.add(rule.when(|it| it.is("DeleteMessage")));
        job.drop_logs(3, 10);
        job.wait_until_empty(&mut worker);
        assert!(fault.hits() > 0);
        fault.lift();
    }

    worker.stop();

    job.expect_clean_delivery();
}

#[test]
fn a_heartbeat_that_fails_is_tried_again_before_the_lease_ends() {
    let job = Job::new().with_visibility(6);
    let object = job.drop_log("slow", 1000);
    job.afflict("slow", Fault::RateCap(object.size / 9));
    let failed =
        job.sqs.add(Rule::from_fn(fail_each_entry).when(|it| it.is("ChangeMessageVisibility")).times(1));

    let counters = job.run();

    job.expect_clean_delivery();
    assert_eq!((failed.hits(), counters.messages), (1, 1));
}

#[test]
fn a_heartbeat_that_is_never_answered_does_not_cost_the_lease() {
    let job = Job::new().with_visibility(12);
    let object = job.drop_log("slow", 1000);
    job.afflict("slow", Fault::RateCap(object.size / 15));
    job.sqs.add(Rule::new(Fault::Hold).when(|it| it.is("ChangeMessageVisibility")).times(1));
    let workers = [job.start(&job.file()), job.start(&job.file())];

    let messages: u64 = workers.map(|worker| job.finish(worker).messages).iter().sum();

    assert_eq!(messages, 1);
}

#[test]
fn a_receive_whose_reply_goes_silent_is_made_again() {
    let job = Job::new().with_visibility(3);
    job.drop_log("log", 10);
    job.sqs.add(Rule::new(Fault::SilentAfter(10)).when(|it| it.is("ReceiveMessage")).times(1));

    job.run();

    job.expect_clean_delivery();
}

#[test]
fn a_message_that_is_received_again_during_its_deletion_is_deleted_by_its_new_handle() {
    let job = Job::new();
    job.drop_log("log", 10);
    let is_deletion = |it: &Request| it.is("DeleteMessage");
    let late = job.sqs.add(Rule::new(Fault::Hold).when(is_deletion));
    // What SQS may answer to a stale handle. The test server would refuse it.
    job.sqs.add(Rule::new(Fault::sqs_reply(200, "{}".into())).when(is_deletion).times(1));
    let mut worker = job.start(&job.file());
    worker.wait_until("it deletes", || late.hits() > 0 && !job.sqs.requests(is_deletion).is_empty());

    let deletion: Value = serde_json::from_str(&job.sqs.requests(is_deletion)[0].body).unwrap();
    let lapse = Services::from_env().sqs.change_message_visibility().queue_url(&job.queue.url);
    let lapse = lapse.receipt_handle(deletion["Entries"][0]["ReceiptHandle"].as_str().unwrap());
    block_on(lapse.visibility_timeout(0).send()).unwrap();
    worker.wait_until("the message is received again", || job.queue.depth().in_flight == 1);
    let polls = || job.sqs.requests(|it| it.is("ReceiveMessage")).len();
    let before = polls();
    worker.wait_until("the worker has seen that", || polls() > before);
    late.lift();

    assert_eq!(job.finish(worker).messages, 1);
    job.expect_clean_delivery();
}

#[test]
fn a_group_of_a_fifo_queue_is_read_in_order_and_holds_up_no_other() {
    let (mut job, sqs) = (Job::new(), &Services::from_env().sqs);
    job.queue = Queue::create(sqs, &format!("{}.fifo", unique_name("queue")), 600);
    for (group, key) in [("a", "first"), ("a", "second"), ("b", "other")] {
        let message = sqs.send_message().queue_url(&job.queue.url).message_group_id(group);
        let message = message.message_deduplication_id(key).message_body(direct([&job.bucket.put(key, key)]));
        block_on(message.send()).unwrap();
    }
    let slow = job.afflict("first", Fault::Hold);
    let mut worker = job.start(&job.file().sink("key = 'bucket'"));
    worker.wait_until("the other group is done", || job.topic.count() > 0);

    leave_alone(1);
    slow.lift();
    job.finish(worker);

    assert_eq!(job.topic.values(), ["other", "first", "second"].map(str::as_bytes));
}

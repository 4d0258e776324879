//! While Kafka or S3 is away nothing is deleted or dead-lettered, and work resumes unaided.

use rdkafka::mocking::MockCluster;
use rdkafka::types::{RDKafkaApiKey, RDKafkaRespErr};
use sluicebox_harness::proxy::{Fault, Rule};
use sluicebox_harness::{Kafka, PrivateBroker, Services, Worker};

use crate::support::{Job, leave_alone};

const SHORT_DELIVERY_TIMEOUT: &str = r#"properties = { "message.timeout.ms" = "2000" }"#;

/// Demands that a worker which holds `held` messages keeps their leases and takes no more.
#[track_caller]
fn expect_holding_pattern(job: &Job, worker: &mut Worker, cause: &str, held: u64) {
    worker.wait_for_problem(cause);
    // Long polls that began before the outage was noticed run out meanwhile.
    leave_alone(5);
    job.drop_logs(5, 10);
    leave_alone(4);
    let depth = job.queue.depth();
    assert_eq!((depth.in_flight, depth.visible), (held, 5));
    assert_eq!(worker.get("/healthz").unwrap().0, 200);
}

#[test]
fn a_broker_down_for_longer_than_the_delivery_timeout_costs_nothing() {
    let mut broker = PrivateBroker::start();
    let job = Job::on(&broker).with_visibility(6);
    let mut worker = job.start(&job.file().kafka(SHORT_DELIVERY_TIMEOUT).source(r#"after = "delete""#));
    let hold = job.s3.add(Rule::new(Fault::Hold));
    job.drop_logs(3, 1000);
    job.queue.send(&sluicebox_harness::notification::direct([&job.bucket.put("bad.csv", "a,b\n1,2,3\n")]));
    worker.wait_until("it holds them all", || job.queue.depth().in_flight == 4);

    broker.kill();
    hold.lift();
    expect_holding_pattern(&job, &mut worker, "kafka", 4);
    assert_eq!(job.bucket.keys().len(), 9, "nothing is removed before it is delivered");

    broker.restart();
    worker.wait_for_readyz(200);
    assert_eq!(job.finish(worker).messages, 9);
    // What times out on its way to a broker that has just started may be written, and is sent again.
    let letters = job.dead_letters();
    assert!(!letters.is_empty() && letters.iter().all(|it| it.key() == "bad.csv" && it.cause == "malformed"));
    job.tally().assert_at_least_once();
}

#[test]
fn a_worker_that_starts_without_a_broker_waits_for_it() {
    let broker = PrivateBroker::start();
    let job = Job::on(&broker);
    broker.proxy.cut();

    let mut worker = Worker::spawn(&job.file(), &job.aws());
    expect_holding_pattern(&job, &mut worker, "kafka", 0);

    broker.proxy.restore();
    job.finish(worker);
    job.expect_clean_delivery();
}

#[test]
fn records_that_are_written_but_not_acknowledged_do_not_count() {
    let broker = PrivateBroker::start();
    let job = Job::on(&broker).with_visibility(6);
    let mut worker = job.start(&job.file());
    job.drop_log("warm-up", 10);
    job.wait_until_empty(&mut worker);

    job.once_taken(&mut worker, 1, || drop(job.drop_log("log", 10)), || broker.proxy.stall_replies());
    worker.wait_until("the broker has written some", || job.topic.count() > 10);
    leave_alone(7);
    assert_eq!(job.queue.depth().total(), 1);
    broker.proxy.cut();
    leave_alone(1);
    broker.proxy.restore();

    assert_eq!(job.finish(worker).messages, 2);
    job.expect_clean_delivery();
}

#[test]
fn a_download_that_s3_drops_while_kafka_stalls_resumes() {
    let broker = PrivateBroker::start();
    let job = Job::on(&broker);
    let mut worker = job.start(&job.file().top(r#"memory = "64MiB""#));
    let object = job.bucket.put("large", job.lines(300_000));
    job.once_taken(&mut worker, 1, || job.queue.announce([&object]), || broker.proxy.stall());

    // Longer than a body may be silent: backpressure must not be taken for that.
    leave_alone(11);
    job.s3.close_connections();
    broker.proxy.restore();

    job.finish(worker);
    job.expect_clean_delivery();
}

#[test]
fn errors_that_are_no_fault_of_the_record_are_outlasted() {
    // A real broker cannot be told to fail like this.
    let mock = MockCluster::new(1).unwrap();
    let topic = Kafka::new(&mock.bootstrap_servers()).adopt("logs").kept();
    let job = Job::into_topic(topic, &mock.bootstrap_servers());
    for name in [&job.topic.name, &job.dead_letter_topic.name] {
        mock.create_topic(name, 1, 1).unwrap();
    }
    let mut worker = job.start(&job.file().source(r#"max_record_size = "100KiB""#));

    for error in [
        RDKafkaRespErr::RD_KAFKA_RESP_ERR_UNKNOWN,
        RDKafkaRespErr::RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED,
        RDKafkaRespErr::RD_KAFKA_RESP_ERR_NOT_ENOUGH_REPLICAS,
        // These two are fatal to an idempotent producer, which has to be built anew.
        RDKafkaRespErr::RD_KAFKA_RESP_ERR_OUT_OF_ORDER_SEQUENCE_NUMBER,
        RDKafkaRespErr::RD_KAFKA_RESP_ERR_CLUSTER_AUTHORIZATION_FAILED,
    ] {
        mock.request_errors(RDKafkaApiKey::Produce, &[error; 2]);
        job.drop_logs(2, 100);
        worker.wait_until(&format!("it recovers from {error:?}"), || job.queue.is_empty());
    }

    job.expect_dead_letters(&[]);
    job.tally().assert_at_least_once();
}

#[test]
fn an_s3_outage_costs_nothing() {
    let job = Job::new().with_visibility(6);
    job.drop_logs(3, 100);
    let outage = job.s3.add(Rule::new(Fault::s3_error(503, "ServiceUnavailable")));
    let mut worker = job.start(&job.file());
    worker.wait_until("it meets the outage", || outage.hits() > 0);

    expect_holding_pattern(&job, &mut worker, "ServiceUnavailable", 3);

    outage.lift();
    worker.wait_for_readyz(200);
    assert_eq!(job.finish(worker).messages, 8);
    job.expect_clean_delivery();
}

#[test]
fn an_sqs_outage_in_the_middle_of_work_costs_nothing() {
    let job = Job::new();
    job.drop_logs(5, 100);
    let hold = job.s3.add(Rule::new(Fault::Hold));
    let mut worker = job.start(&job.file());
    worker.wait_until("work has begun", || hold.hits() >= 5);

    let outage = job.sqs.add(Rule::new(Fault::Reset));
    hold.lift();
    worker.wait_for_readyz(503);
    leave_alone(2);
    outage.lift();

    job.drop_logs(5, 100);
    job.finish(worker);
    job.expect_clean_delivery();
}

#[test]
fn one_object_that_s3_keeps_failing_on_does_not_stop_the_others() {
    let job = Job::new();
    job.drop_log("broken", 10);
    let failure = job.afflict("broken", Fault::s3_error(500, "InternalError"));
    let mut worker = job.start(&job.file());
    worker.wait_until("it has failed for a while", || failure.hits() >= 7);

    job.drop_logs(20, 10);
    worker.wait_until("the others are done", || job.queue.depth().total() == 1);

    failure.lift();
    job.finish(worker);
    job.expect_clean_delivery();
}

#[test]
fn a_topic_that_is_deleted_and_made_again_with_fewer_partitions_is_awaited() {
    let kafka = &Services::from_env().kafka;
    let job = Job::into_topic(kafka.topic(8), &kafka.brokers);
    let mut worker = job.start(&job.file());
    job.drop_object("before", "goes with the topic\n");
    job.wait_until_empty(&mut worker);

    drop(kafka.adopt(&job.topic.name));
    worker.wait_until("the topic is gone", || !job.topic.exists());
    job.drop_logs(10, 5000);
    worker.wait_for_readyz(503);
    assert_eq!(job.queue.depth().total(), 10);
    let _again = kafka.create(&job.topic.name, 1);

    job.finish(worker);
    job.expect_clean_delivery();
}

//! The clients work against the real servers, so that a failing end-to-end test blames the product.

use std::time::Duration;

use rdkafka::ClientConfig;
use rdkafka::producer::{BaseProducer, BaseRecord, Producer};
use sluicebox_harness::proxy::HttpProxy;
use sluicebox_harness::{AwsEndpoints, PrivateBroker, Services};

#[test]
fn objects_and_messages_pass_through_proxies() {
    let direct = Services::from_env();
    let (s3, sqs) = (HttpProxy::start(&direct.aws.s3), HttpProxy::start(&direct.aws.sqs));
    let aws = AwsEndpoints { s3: s3.url(), sqs: sqs.url(), ..direct.aws.clone() };
    let services = Services::new(aws, &direct.kafka.brokers);
    let (bucket, queue) = (services.bucket(), services.queue(30));

    queue.announce([&bucket.put("a b+c", "bytes")]);

    assert_eq!(bucket.get("a b+c"), "bytes");
    assert_eq!(bucket.keys(), ["a b+c"]);
    assert_eq!(s3.requests(|it| it.is_get_of("a b+c")).len(), 1);
    assert!(queue.receive()[0].contains("a+b%2Bc"));
    assert_eq!(queue.depth().in_flight, 1);
    assert_eq!(sqs.requests(|it| it.is("ReceiveMessage")).len(), 1);
}

#[test]
fn a_private_broker_keeps_its_records_across_a_kill() {
    let mut broker = PrivateBroker::start();
    let topic = broker.topic(3);
    topic.configure("max.message.bytes", "5000");
    let mut config = ClientConfig::new();
    config.set("bootstrap.servers", broker.proxy.address().to_string());
    let producer: BaseProducer = config.create().unwrap();
    producer.send(BaseRecord::<(), _>::to(&topic.name).payload("kept")).unwrap();
    producer.flush(Duration::from_secs(60)).unwrap();

    broker.restart();

    assert_eq!(topic.count(), 1);
    assert_eq!(topic.values(), [b"kept"]);
    assert!(!topic.dead_letter_topic().exists());
}

//! What services' reports add up to.

use std::time::Duration;

use sluicebox_record::{Health, Impact};

#[test]
fn an_outage_counts_once_however_often_it_is_reported() {
    let health = Health::new("logs");
    let kafka = health.service("kafka", Impact::Halt);
    kafka.failing("first");
    kafka.failing("second");
    assert_eq!(health.problems(), ["logs: kafka: second"]);
    kafka.working();
    kafka.failing("third");
    assert_eq!(health.reports()[0].outages, 2);
}

#[test]
fn an_optional_service_leaves_the_pipeline_ready_and_its_report_lapses() {
    let health = Health::new("logs");
    let scratch = health.optional_service("scratch");
    scratch.failing_for(Duration::from_secs(3600), "full");
    assert!(health.reports()[0].problem.is_some());
    assert_eq!((health.impact(), health.problems()), (None, Vec::new()));
    scratch.failing_for(Duration::ZERO, "full");
    assert_eq!(health.reports()[0].problem, None);
}

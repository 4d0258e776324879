//! AWS's logs of one line for each event.

use proptest::prelude::*;
use serde_json::{Value, json};
use sluicebox_formats::{Format, LogFormat};
use sluicebox_record::Cause;

use crate::support::{read, seeded};

const ALB: &str = r#"h2 2027-01-02T03:04:05.000006Z app/shop/1f 203.0.113.9:4711 - -1 0.010 -1 503 - 40 312 "GET https://shop.test:443/?q=\"a\" HTTP/2.0" "Bot "x" 1" ECDHE TLSv1.3 arn:group"#;
const ALB_LATER: &str = r#""Root=1-2" "shop.test" "-" 0 2027-01-02T03:04:05Z "waf,forward" "-" "-" "10.0.0.1:80 10.0.0.2:80" "502 200" "-" "-" TID_1 "-" "-" "-" 198.51.100.1"#;
const S3: &str = r#"0abc drops [02/Jan/2027:03:04:05 +0000] 203.0.113.9 - R1 REST.GET.OBJECT a%20b "GET /a" b HTTP/1.1" 200 - 12 12 7 - "-" ""Bot" "x" 1" - aG9zdA== SigV4 ECDHE AuthHeader drops.test TLSv1.3 - Yes"#;
const FLOW: &str = "2 012345678901 eni-1 10.0.0.1 10.0.0.2 443 50000 6 3 180 1798858800 1798858860 ACCEPT OK";

fn events(format: LogFormat, log: &str) -> Vec<Value> {
    let read = read(&Format::Log(format), log);
    assert_eq!(read.rejections, []);
    read.records.iter().map(|record| serde_json::from_slice(record).unwrap()).collect()
}

fn pick(event: &Value, names: &str) -> Value {
    names.split(' ').map(|name| event.get(name).expect(name).clone()).collect()
}

#[test]
fn load_balancer_lines_of_any_age_are_read() {
    let events = events(LogFormat::Alb, &format!("{ALB}\n{ALB} {ALB_LATER} \"a b\" -\n"));
    let names = "client_port target_port request_processing_time elb_status_code user_agent target_group_arn";
    assert_eq!(
        pick(&events[0], names),
        json!(["203.0.113.9:4711", null, -1, 503, "Bot \"x\" 1", "arn:group"])
    );
    assert_eq!(events[0].get("trace_id"), None);
    let names = "chosen_cert_arn target_status_code_list conn_trace_id extra";
    assert_eq!(pick(&events[1], names), json!([null, "502 200", "TID_1", ["a b", null]]));
}

#[test]
fn s3_lines_may_hold_bare_quotes() {
    let event = &events(LogFormat::S3Access, S3)[0];
    let expected =
        json!(["02/Jan/2027:03:04:05 +0000", "GET /a\" b HTTP/1.1", 200, null, "\"Bot\" \"x\" 1", "Yes"]);
    assert_eq!(pick(event, "time request_uri http_status referer user_agent acl_required"), expected);
}

#[test]
fn a_flow_logs_header_names_its_fields() {
    let events = events(LogFormat::VpcFlow, &format!("{FLOW}\nvpc-id tcp-flags novel\nvpc-1 19 7\n- - -\n"));
    assert_eq!(pick(&events[0], "account_id dstport log_status"), json!(["012345678901", 50000, "OK"]));
    assert_eq!(events[1], json!({"vpc_id": "vpc-1", "tcp_flags": 19, "novel": "7"}));
    assert_eq!(events[2], json!({"vpc_id": null, "tcp_flags": null, "novel": null}));
}

#[test]
fn cloudfront_values_stay_as_logged() {
    let log =
        "#Version: 1.0\n#Fields: date cs(User-Agent) sc-status time-taken\n2027-01-02\t\"A%20b\t000\t0.100\n";
    let read = read(&Format::Log(LogFormat::CloudFront), log);
    let expected = r#"{"date":"2027-01-02","cs_user_agent":"\"A%20b","sc_status":0,"time_taken":0.100}"#;
    assert_eq!((read.texts(), read.skipped), (vec![expected], 2));
}

#[test]
fn any_character_at_any_place_in_a_value_reads_back() {
    let characters = ('\0'..'\u{100}').filter(|it| !"\t\n\r".contains(*it));
    let values =
        Vec::from_iter(characters.flat_map(|it| [0, 7, 8, 33].map(|at| format!("{}{it}z", "a".repeat(at)))));
    let lines = String::from_iter(values.iter().map(|value| format!("x\t{value}\t{value}\n")));
    let events = events(LogFormat::CloudFront, &format!("#Fields: a b c\n{lines}"));
    assert_eq!(events, Vec::from_iter(values.iter().map(|value| json!({"a": "x", "b": value, "c": value}))));
}

#[test]
fn a_line_that_does_not_fit_harms_only_itself() {
    for (format, line) in [(LogFormat::Alb, ALB), (LogFormat::S3Access, S3), (LogFormat::VpcFlow, FLOW)] {
        let log = format!("{}\n{line}\n{}\n", &line[..line.len() * 5 / 9], line.replacen(' ', " x y ", 1));
        let read = read(&Format::Log(format), log);
        assert_eq!((read.records.len(), read.causes()), (1, vec![Cause::Malformed; 2]), "{format:?}");
        assert!(read.rejections.iter().all(|rejection| rejection.is_record()));
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 32, ..seeded() })]

    #[test]
    fn a_damaged_line_gives_json_or_a_rejection(at in 0..80usize, damage in "[-\"\\[\\] .0\\\\\té]{1,4}") {
        for (format, line) in [(LogFormat::Alb, ALB), (LogFormat::S3Access, S3), (LogFormat::VpcFlow, FLOW)] {
            let (before, after) = line.split_at(at * line.len() / 80);
            let read = read(&Format::Log(format), format!("{before}{damage}{after}"));
            prop_assert_eq!(read.records.len() + read.rejections.len(), 1);
            prop_assert!(read.records.iter().all(|record| serde_json::from_slice::<Value>(record).is_ok()));
        }
    }
}

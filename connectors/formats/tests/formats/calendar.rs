//! Java's patterns for times.

use jiff::Timestamp;
use jiff::tz::TimeZone;
use proptest::prelude::*;
use sluicebox_formats::TimePattern;

fn written(pattern: &str, time: Timestamp, zone: &str) -> String {
    let mut text = String::new();
    pattern.parse::<TimePattern>().unwrap().write(time, &TimeZone::get(zone).unwrap(), &mut text);
    text
}

fn read(pattern: &str, text: &str) -> Option<String> {
    pattern.parse::<TimePattern>().unwrap().read(text).map(|time| time.to_string())
}

#[test]
fn each_letter_is_written_as_java_defines_it() {
    let time = "2027-02-03T00:04:05.067089Z".parse().unwrap();
    for (pattern, zone, expected) in [
        ("yyyy-MM-dd-HH", "UTC", "2027-02-03-00"),
        (
            "y yy uuuuu Q M MMM LLLL d D DDD E EEEE",
            "UTC",
            "2027 27 02027 1 2 Feb February 3 34 034 Wed Wednesday",
        ),
        ("H k K h a m ss S SSS SSSSSS n", "UTC", "0 24 0 12 AM 4 05 0 067 067089 67089000"),
        ("X XX XXX x xxx Z ZZZZZ VV", "UTC", "Z Z Z +00 +00:00 +0000 Z UTC"),
        ("dd hh a X XX XXX VV", "America/St_Johns", "02 08 PM -0330 -0330 -03:30 America/St_Johns"),
        ("'year='yyyy/'o''clock'''[ X]", "Europe/Oslo", "year=2027/o'clock' +01"),
    ] {
        assert_eq!(written(pattern, time, zone), expected);
    }
}

#[test]
fn only_a_whole_and_real_time_is_read() {
    for (pattern, text, expected) in [
        ("yyyyMMddHHmmssSSS", "20270203140506250", Some("2027-02-03T14:05:06.25Z")),
        ("d MMM yy h:mm a", "3 feb 27 12:05 AM", Some("2027-02-03T00:05:00Z")),
        ("yyyy-DDD[ HH][XXX]", "2027-034+01:00", Some("2027-02-02T23:00:00Z")),
        ("yyyy-MM-dd HH VV", "2027-07-01 12 Europe/Oslo", Some("2027-07-01T10:00:00Z")),
        ("yyyy-MM-dd", "2027-02-30", None),
        ("yyyy-MM-dd", "2027-2-03", None),
        ("yyyy-MM-dd", "2027-02-03 ", None),
    ] {
        assert_eq!(read(pattern, text).as_deref(), expected, "{text}");
    }
}

#[test]
fn what_is_not_supported_is_refused_by_name() {
    for (pattern, hint) in [("YYYY-ww", "`YYYY`"), ("HH z", "`z`"), ("ddd", "`ddd`"), ("'T", "not closed")] {
        let error = pattern.parse::<TimePattern>().unwrap_err().to_string();
        assert!(error.contains(hint), "{error}");
    }
}

proptest! {
    #![proptest_config(crate::support::seeded())]

    #[test]
    fn a_written_time_reads_back(millisecond in 200_000_000_000..200_000_000_000_000i64) {
        let time = Timestamp::from_millisecond(millisecond).unwrap();
        for pattern in ["yyyy-MM-dd'T'HH:mm:ss.SSSXXX", "EEE, d MMMM u h:m:s a n Z", "yyyyDDDkkmmssSSSX"] {
            prop_assert_eq!(read(pattern, &written(pattern, time, "Australia/Adelaide")), Some(time.to_string()));
        }
    }

    #[test]
    fn no_pattern_or_text_panics(pattern in "[yuQMdDEaHkKhmsSnXxZV'\\[\\]é:-]{1,8}", text in "[0-9Zé:+a-c-]{0,14}") {
        if let Ok(pattern) = pattern.parse::<TimePattern>() {
            pattern.write(pattern.read(&text).unwrap_or(Timestamp::MIN), &TimeZone::UTC, &mut String::new());
        }
    }
}

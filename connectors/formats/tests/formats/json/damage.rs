//! Bad lines and bad documents.

use sluicebox_record::{Cause, MIB};

use super::{JSON, at, letters, read_limited};
use crate::support::read;

const GOOD: &str = r#"{"good":[1]}"#;
const BAD_LINES: &[&str] = &[
    "{",
    "[",
    "}",
    r#"{"a":"#,
    r#"{"a":["#,
    r#"{"a":1,"#,
    r#"{"a":"b"#,
    r#"{"a":"b\"#,
    r#"{"a":{"b":1}"#,
    r#"{"a":NaN,"b":-Infinity}"#,
    r#"{"a":1,}"#,
    r#"{"a":1},"#,
    r#"{"a":1},"b":2}"#,
    r#"{"a":1} and more"#,
    r#"{"a":"\x"}"#,
    "{'a':1}",
    "[1,2,",
    r#"[{"a":1},{"a":"#,
    "NaN",
    "01",
    "plain text",
    "200 OK",
    "2027-01-02 started",
    "[1] started",
    "[12][main] started",
    "[INFO] [main] started",
    r#""quoted" text"#,
];

#[test]
fn a_bad_line_is_one_rejection_wherever_it_is() {
    for (bad, end) in BAD_LINES.iter().flat_map(|bad| [(*bad, "\n"), (bad, "\r\n")]) {
        let read = read(&JSON, [bad, GOOD, bad, "", GOOD, GOOD, bad, GOOD, bad].join(end));
        assert_eq!(read.texts(), [GOOD; 4], "{bad}");
        assert_eq!(letters(&read), [1, 3, 7, 9].map(|line| (line, bad)));
        assert!(read.rejections.iter().all(|it| it.cause == Cause::Malformed && it.is_record()));
    }
}

#[test]
fn any_two_cut_lines_in_a_row_are_two_rejections() {
    let line = r#"{"a":[{"b":"c"},2],"d":{"e":null}}"#;
    let cuts = || (2..line.len()).map(|length| &line[..length]);
    for first in cuts() {
        // What ends like an item of an array, after a line that may open one, is taken for that.
        let seconds = || cuts().filter(|second| !second.ends_with("},") && !second.ends_with("],"));
        let object: String = seconds().map(|second| format!("{first}\n{second}\n{GOOD}\n")).collect();
        let read = read_limited(JSON, MIB, &object);
        assert!(
            letters(&read).iter().map(|letter| letter.1).eq(seconds().flat_map(|second| [first, second]))
        );
        assert_eq!(read.records.len(), seconds().count());
    }
}

#[test]
fn a_cut_line_that_is_too_long_to_hold_spares_its_neighbours() {
    let long = format!("{{\"a\":\"{}\",\"b\":", "x".repeat(200_000));
    let read = read_limited(JSON, 100, &format!("{long}\n{GOOD}\n{GOOD}\n"));
    assert_eq!((read.texts(), letters(&read)), (vec![GOOD; 2], vec![(1, "")]));
    assert_eq!(read.rejections[0].size, Some(long.len() as u64));
}

#[test]
fn a_cut_line_with_a_path_is_one_rejection() {
    let read = read(&at("a"), "{\"a\":[1]}\n{\"a\":[2,\n{\"a\":[3]}\n{\"b\":NaN}\n{\"a\":[4]}");
    assert_eq!(read.texts(), ["1", "3", "4"]);
    assert_eq!(letters(&read), [(2, "{\"a\":[2,"), (4, "{\"b\":NaN}")]);
}

#[test]
fn bytes_that_are_not_utf_8_name_the_setting() {
    let read = read(&JSON, b"{\"a\":\"\xE9\"}\n\xFF\n[\"\xFF\",1]\n{\"a\":\"\xC3\n2");
    assert_eq!(read.texts(), ["1", "2"]);
    assert_eq!(read.causes(), [&[Cause::InvalidEncoding; 3][..], &[Cause::Malformed]].concat());
    assert!(read.rejections[0].message.contains("`encoding`"));
}

#[test]
fn an_item_whose_end_is_certain_harms_only_itself() {
    let read = read(&JSON, "[1,{\"a\":NaN},2,\n{\n\"b\":[True,]},3,\"\t\",4]");
    assert_eq!(read.texts(), ["1", "2", "3", "4"]);
    assert_eq!(letters(&read), [(1, "{\"a\":NaN}"), (2, "{\n\"b\":[True,]}"), (3, "\"\t\"")]);
}

#[test]
fn an_array_that_is_cut_short_gives_its_whole_items() {
    for (object, records, rest) in [
        (r#"[{"a":1},{"a":2},{"a":"#, 2, r#"{"a":"#),
        ("[\n  {\"a\":1},\n  {\"a\":2}\n", 2, ""),
        ("[\n{\"a\":1},\n{\"a\":2},\n{\"a\":[\n{}", 2, "{\"a\":[\n{}"),
        ("[1,2,3", 2, "3"),
    ] {
        let read = read(&JSON, object);
        assert_eq!((read.records.len(), read.causes()), (records, vec![Cause::Malformed]), "{object}");
        assert_eq!(letters(&read)[0].1, rest);
    }
}

#[test]
fn the_insides_of_a_damaged_document_are_never_records() {
    for document in [
        "{\n  \"a\": \"b,\n  \"c\": [\n    {\"d\":1},\n    2\n  ]\n}",
        "{ oops\n  \"c\": [\n    {\"d\":1}\n  ]\n}",
        "var x = {\n  \"c\":\n    {\"d\":1}\n}",
        "{\n  \"a\": 1\n},",
        "{\n\"a\": [\n{\"b\" 1},\n{\"b\":2},\n{\"b\":3}\n]\n}",
        "{\"a\": [\n{\"b\" 1},\n{\"b\":2},\n{\"b\":3}\n]}",
        "{\"a\": [\n{\"b\":1}\n,{\"b\" 2}\n,\n{\"b\":3}\n]}",
    ] {
        let read = read(&JSON, format!("{GOOD}\n{document}\n{GOOD}\n"));
        assert_eq!(letters(&read)[0].0, 2);
        assert!(letters(&read).len() == 1 && letters(&read)[0].1.starts_with(document), "{document}");
        assert!(read.texts().iter().all(|text| *text == GOOD), "{document}");
    }
}

#[test]
fn reading_goes_on_at_the_next_indented_document() {
    let pretty = "{\n  \"good\": [\n    1\n  ]\n}";
    for cut in 3..pretty.len() - 1 {
        let bad = pretty[..cut].trim_end();
        let read = read(&JSON, format!("{pretty}{bad}\n{pretty}{pretty}"));
        assert_eq!((read.texts(), letters(&read)), (vec![GOOD; 3], vec![(5, bad)]));
    }
    let read = read(&JSON, format!("{}{pretty}", pretty.replace('1', "1 1")));
    assert_eq!((read.texts(), read.causes()), (vec![GOOD], vec![Cause::Malformed]));
}

//! Encodings, and records that are picked out of text.

use proptest::prelude::*;
use sluicebox_formats::{CsvOptions, Encoding, Format, LinePattern, ReadSettings, TextMode};
use sluicebox_record::{Cause, Position};

use crate::support::{read, read_as, read_with, seeded};

fn encoded(format: Format, label: &str) -> ReadSettings {
    ReadSettings { encoding: Some(label.parse().unwrap()), ..format.into() }
}

fn utf16(text: &str, order: fn(u16) -> [u8; 2]) -> Vec<u8> {
    text.encode_utf16().flat_map(order).collect()
}

fn tags(start: &str, end: &str) -> Format {
    Format::Text(TextMode::StartEndTag { start: start.into(), end: end.into() })
}

fn markers(start: &str, end: &str, trim: bool, last_end_missing: bool) -> Format {
    Format::Text(TextMode::StartEndLine { start: start.into(), end: end.into(), trim, last_end_missing })
}

#[test]
fn a_byte_order_mark_wins_over_the_setting() {
    let text = format!("\u{FEFF}a\tb\r\n{}", "é\t😀\r\n".repeat(40));
    for object in [utf16(&text, u16::to_le_bytes), utf16(&text, u16::to_be_bytes), text.clone().into()] {
        let csv = Format::Csv(CsvOptions::default());
        assert_eq!(read(&csv, &object).texts(), [r#"{"a":"é","b":"😀"}"#; 40]);
        assert_eq!(read_as(&encoded(csv, "latin1"), &object).texts(), [r#"{"a":"é","b":"😀"}"#; 40]);
    }
}

#[test]
fn the_setting_decodes_text_without_a_mark() {
    assert_eq!(read_as(&encoded(Format::Lines, "windows-1252"), b"\x80 \xE9\n").texts(), ["€ é"]);
    let delimited = encoded(Format::Delimited("¦".into()), "UTF-16BE");
    assert_eq!(read_as(&delimited, utf16("a¦b", u16::to_be_bytes)).texts(), ["a", "b"]);
    assert!("utf-7".parse::<Encoding>().is_err());
}

#[test]
fn invalid_text_harms_only_its_record() {
    let objects: [(_, &[u8]); 3] = [
        ("UTF-16LE", b"a\0\n\0\0\xD8\n\0b\0\n\0c"),
        ("Shift_JIS", b"a\n\x81\nb\n\x81"),
        ("UTF-8", b"a\n\xE9\nb\n\xC3"),
    ];
    for (name, object) in objects {
        let read = read_as(&encoded(Format::Lines, name), object);
        assert_eq!((read.texts(), read.causes()), (vec!["a", "b"], vec![Cause::InvalidEncoding; 2]));
        assert!(read.rejections[0].message.contains(name));
        assert_eq!(read.rejections[0].position.unwrap().line, 2);
    }
    assert_eq!(read(&Format::Lines, b"\xEF\xBB\xBF\xE9\n").records, [b"\xE9"]);
}

#[test]
fn wide_text_that_cannot_be_decoded_is_refused() {
    assert!(read(&Format::Lines, b"\xFF\xFE\0\0a\0\0\0").rejections[0].message.contains("UTF-32"));
    assert_eq!(
        read(&tags("<a>", "</a>"), utf16("<a></a>", u16::to_le_bytes)).causes(),
        [Cause::InvalidEncoding]
    );
}

#[test]
fn a_pattern_has_to_match_a_whole_line() {
    let format = Format::Text(TextMode::Regex("E|ERROR .*".parse().unwrap()));
    let read = read(&format, b"ERROR a\r\nan ERROR b\n\nEE\rERROR \xE9\nE");
    assert_eq!((read.records, read.skipped), (vec![b"ERROR a".into(), b"ERROR \xE9".into(), b"E".into()], 3));
    assert!("a)(b".parse::<LinePattern>().is_err());
}

#[test]
fn a_pattern_with_gaps_picks_the_lines_that_it_picks_as_one_of_two_choices() {
    let text = b"WARN\na WARN\nWARN b\na warn b\nWAR\na.*\n\xE9 WARN \xE9\n\xC3\xA9\na\xC3\xA9b\nb\n";
    let picked = |pattern: &str| read(&Format::Text(TextMode::Regex(pattern.parse().unwrap())), text).records;
    for pattern in [
        ".*WARN.*",
        "WARN.*",
        ".*WARN",
        ".*?WARN.*?",
        "(?i).*warn.*",
        ".*a|b.*",
        r"a\.*.*",
        ".+WARN.*",
        ".*.*",
        r".*\bWARN\b.*",
        ".*^WARN.*",
        ".*WARN$.*",
        ".*(?:a|é)+b?.*",
        r".*(?-u:\B).*",
        r".*(?-u:\xA9).*",
        ".*. W.*",
        r".*WAR(?:\w+)?",
        ".*WA(?:x{2})?RN.*",
    ] {
        assert_eq!(picked(pattern), picked(&format!(r"(?:{pattern})|\n")), "{pattern}");
    }
    assert_eq!(picked(".*WARN.*").len(), 4);
}

#[test]
fn random_patterns_with_gaps_agree_with_the_library() {
    let parts =
        [".*", ".*", "(.*)", ".+", "a", "ab", "é", "b+", "(a|ab)", "(b)?", "^", "$", "(?-u:\\b)", "."];
    let mut rng = fastrand::Rng::with_seed(1);
    let mut some = |choices: &[&str], most| -> String {
        (0..rng.usize(1..=most)).map(|_| choices[rng.usize(..choices.len())]).collect()
    };
    let lines = Vec::from_iter((0..150).map(|_| some(&["a", "b", "é", " "], 6)));
    for pattern in (0..300).map(|_| some(&parts, 5)) {
        let whole = regex::Regex::new(&format!("^(?:{pattern})$")).unwrap();
        let settings = Format::Text(TextMode::Regex(pattern.parse().unwrap())).into();
        let read = read_with("object", &settings, lines.join("\n").as_bytes(), usize::MAX);
        let expected = Vec::from_iter(lines.iter().map(String::as_str).filter(|line| whole.is_match(line)));
        assert_eq!(read.texts(), expected, "{pattern}");
    }
}

#[test]
fn marker_lines_ignore_case_and_an_unfinished_record_is_rejected() {
    let read =
        read(&markers("MSG", "SLUTTÉ", false, false), "x\nmsg\r\n a\r\n\r\nMsg\r\nslutté\r\nMSG \nMSG\nb\n");
    assert_eq!((read.texts(), read.skipped), (vec!["MSG\n a\n\nMsg\nSLUTTÉ"], 2));
    assert_eq!((read.causes(), read.positions[0]), (vec![Cause::Malformed], Position { line: 2, offset: 2 }));
    assert_eq!(read.rejections[0].data.as_deref(), Some(&b"MSG\nb"[..]));
}

#[test]
fn an_empty_line_or_the_objects_end_may_close_a_record() {
    assert_eq!(read(&markers("MSG", "", false, true), "MSG\na\n\nMSG\nb").texts(), ["MSG\na\n", "MSG\nb\n"]);
    assert_eq!(read(&markers(" MSG", "", true, true), " MSG\na\n\n MSG\nb \n").texts(), ["MSG\na", "MSG\nb"]);
}

#[test]
fn tags_are_found_across_lines_and_an_unfinished_record_is_rejected() {
    let read = read(&tags("<r>", "</r>"), "\u{FEFF}<all>\n <r>1\r\n</r><r></r> x </r>\n<r>3</");
    assert_eq!((read.texts(), read.skipped), (vec!["<r>1\r\n</r>", "<r></r>"], 2));
    assert_eq!(read.positions, [Position { line: 2, offset: 10 }, Position { line: 3, offset: 20 }]);
    assert_eq!((read.causes(), read.rejections[0].size), (vec![Cause::Malformed], Some(6)));
}

#[test]
fn equal_tags_pair_up() {
    assert_eq!(read(&tags("$$", "$$"), "$$a$$ b $$$c$$").texts(), ["$$a$$", "$$$c$$"]);
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 24, ..seeded() })]

    #[test]
    fn each_record_between_markers_is_kept_or_rejected(text in "((<<\n[x\n]{0,50}\n>>\n)|y{0,50}\n){0,30}") {
        for format in [tags("<<", ">>"), markers("<<", ">>", false, false)] {
            let read = read_as(&ReadSettings { max_record_size: 30, ..format.into() }, &text);
            let all = text.split_inclusive(">>").filter_map(|piece| Some(&piece[piece.find("<<")?..]));
            let (short, long): (Vec<_>, Vec<_>) = all.partition(|record| record.len() <= 30);
            prop_assert_eq!(read.texts(), short);
            prop_assert!(read.rejections.iter().map(|it| it.size).eq(long.iter().map(|it| Some(it.len() as u64))));
        }
    }
}

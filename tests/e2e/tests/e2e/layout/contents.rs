//! Text, tables, bytes and JSON.

use super::{Lake, tombstone, value};

#[test]
fn text_has_its_line_breaks_escaped_and_its_strings_unquoted() {
    let lake = Lake::of(&[value("a\r\nb"), value(r#""c\nd""#), tombstone(), value("7")]);
    let settings = ["sink.format=text", "sink.line_breaks=escape", "sink.unquote=true"];
    assert_eq!(lake.texts(&settings), ["a\\r\\nb\nc\\nd\n7\n"]);
    lake.write_to("no", &["sink.line_breaks=escape"]).expect(2, &["format = \"text\""]);
}

#[test]
fn every_cell_but_null_is_quoted() {
    let lake = Lake::of(&[value(r#"{"name":"ann","age":null,"score":2.5}"#)]);
    assert_eq!(
        lake.texts(&["sink.format=csv", "sink.quote=all"]),
        ["\"name\",\"age\",\"score\"\n\"ann\",,\"2.5\"\n"]
    );
}

#[test]
fn a_tombstone_is_kept_or_skipped_as_asked() {
    let lake = Lake::of(&[value("a"), tombstone()]);
    assert_eq!(lake.texts(&["sink.format=bytes", "sink.tombstones=keep"]), ["a", ""]);
    assert_eq!(lake.texts(&["sink.tombstones=keep"]), ["\"a\"\nnull\n"]);
    let keys_and_values = ["sink.envelope=true", "sink.envelope_fields=key,value", "sink.tombstones=skip"];
    assert_eq!(lake.texts(&keys_and_values), ["{\"key\":null,\"value\":\"a\"}\n"]);
}

#[test]
fn the_payload_is_taken_out_of_connects_json() {
    let lake = Lake::of(&[value(r#"{"schema":{"type":"struct"},"payload":{"n":1}}"#), value(r#"{"n":2}"#)]);
    let files = lake.files(3, &["source.decode=connect-json", "sink.partition_by=value.n"]);
    assert!(
        matches!(&files[..], [(key, text)] if key.starts_with("T/n=1/") && text == "{\"n\":1}\n"),
        "{files:?}"
    );
}

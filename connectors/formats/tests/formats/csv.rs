//! Rows, and what becomes of bad ones.

use proptest::prelude::*;
use serde_json::{Value, json};
use sluicebox_formats::{CsvOptions, Format, ReadSettings};
use sluicebox_record::{Cause, MIB, Position};

use crate::support::{Read, read, read_with, sample, seeded};

fn csv(table: impl AsRef<[u8]>) -> Read {
    read(&Format::Csv(CsvOptions::default()), table)
}

fn limited(table: &str, max_record_size: usize) -> Read {
    let settings = ReadSettings { max_record_size, ..Format::Auto.into() };
    let whole = read_with("a.csv", &settings, table.as_bytes(), usize::MAX);
    assert_eq!(read_with("a.csv", &settings, table.as_bytes(), 4099), whole);
    whole
}

fn values(read: &Read) -> Vec<Value> {
    read.records.iter().map(|record| serde_json::from_slice(record).unwrap()).collect()
}

/// The line and the bytes of each malformed row.
fn malformed(read: &Read) -> Vec<(u64, &str)> {
    assert!(read.rejections.iter().all(|it| it.cause == Cause::Malformed && it.is_record()), "{read:?}");
    let rejections = read.rejections.iter();
    rejections
        .map(|it| (it.position.unwrap().line, str::from_utf8(it.data.as_ref().unwrap()).unwrap()))
        .collect()
}

#[test]
fn public_samples_give_their_json() {
    for name in ["comma_in_quotes", "empty_crlf", "escaped_quotes", "newlines", "utf8"] {
        let Some(table) = sample(&format!("csv/{name}.csv")) else { return };
        let expected = sample(&format!("csv/{name}.json")).unwrap();
        assert_eq!(values(&csv(table)), serde_json::from_slice::<Vec<Value>>(&expected).unwrap());
    }
}

#[test]
fn rows_keep_their_text_order_and_position() {
    let read = csv("z,a\r\n007, x\\ \r\n\r\n\"1\r\n2\",\"say \"\"hi\"\"\"\n,\n  \n5\" pipe,\r\"\",\"\" ");
    let expected = [
        r#"{"z":"007","a":" x\\ "}"#,
        r#"{"z":"1\r\n2","a":"say \"hi\""}"#,
        r#"{"z":"5\" pipe","a":""}"#,
        r#"{"z":"","a":""}"#,
    ];
    assert_eq!((read.texts(), read.skipped, read.causes()), (expected.into(), 3, vec![]));
    let positions = [(2, 5), (4, 17), (8, 42), (9, 51)].map(|(line, offset)| Position { line, offset });
    assert_eq!(read.positions, positions);
}

#[test]
fn a_row_of_the_wrong_width_harms_only_itself() {
    let read = csv("a,b,c\nr,s,t\nu,v\nw,x,y,\n\"one\ntwo\",z\nk,l,m\n");
    assert_eq!(values(&read), [json!({"a":"r","b":"s","c":"t"}), json!({"a":"k","b":"l","c":"m"})]);
    assert_eq!(malformed(&read), [(3, "u,v"), (4, "w,x,y,"), (5, "\"one\ntwo\",z")]);
}

#[test]
fn rows_after_a_bad_quote_are_recovered() {
    for (bad, later) in [("1,\"x", "3,z"), ("1,\"x", "3,\"z\""), ("1,\"x\"y", "3,z"), ("\"1,x", "3,\"z\"")] {
        let read = csv(format!("a,b\n{bad}\n2,y\n{later}\n"));
        assert_eq!(values(&read), [json!({"a":"2","b":"y"}), json!({"a":"3","b":"z"})], "{bad}");
        assert_eq!(malformed(&read), [(2, bad)]);
    }
}

#[test]
fn two_stray_quotes_do_not_merge_rows() {
    let read = csv("a,b\n1,\"x\n2,5\" pipe\n3,z\n");
    assert_eq!(values(&read), [json!({"a":"2","b":"5\" pipe"}), json!({"a":"3","b":"z"})]);
    assert_eq!(malformed(&read), [(2, "1,\"x")]);
}

#[test]
fn the_lines_of_a_cell_that_is_cut_short_are_no_rows() {
    let read = csv("a,b\n1,x\n2,\"Dear all\nas agreed, we\nmeet");
    assert_eq!(values(&read), [json!({"a":"1","b":"x"})]);
    assert_eq!(malformed(&read), [(3, "2,\"Dear all\nas agreed, we\nmeet")]);
}

#[test]
fn tab_separated_cells_may_be_quoted_or_hold_bare_quotes() {
    let table = "a\tb\n\"Big\" Al\t1\n\"open\t2\nshut\"\t3\n\"x\ny\"\t\"4\"\n5\t\"\n";
    let read = read(&Format::Csv(CsvOptions::tsv()), table);
    let cells = [["\"Big\" Al", "1"], ["\"open", "2"], ["shut\"", "3"], ["x\ny", "4"], ["5", "\""]];
    assert_eq!(values(&read), cells.map(|[a, b]| json!({"a": a, "b": b})));
    assert_eq!(read.causes(), []);
}

#[test]
fn a_row_that_is_not_utf8_names_the_setting() {
    let read = csv(b"a,b\n1,Troms\xF8\n2,Oslo\n");
    assert_eq!(
        (read.texts(), read.causes()),
        (vec![r#"{"a":"2","b":"Oslo"}"#], vec![Cause::InvalidEncoding])
    );
    assert!(read.rejections[0].message.contains("`encoding`"));
}

#[test]
fn the_limit_is_on_the_size_as_json() {
    let read = limited("a,b\n1,\"\"\"\"\n2,xyz\n", 18);
    assert_eq!(read.texts(), [r#"{"a":"1","b":"\""}"#]);
    assert_eq!((read.causes(), read.rejections[0].size), (vec![Cause::RecordTooLarge], Some(19)));
}

#[test]
fn a_huge_cell_is_skipped_whole() {
    let cell = format!("{} \"\"quoted\"\"\n", "x".repeat(988)).repeat(1100);
    let read = limited(&format!("a,b\n{}1,\"{cell}\"\n2,y\n", "0,x\n".repeat(20)), 1000);
    assert_eq!((read.records.len(), read.positions[20].line), (21, 1123));
    assert_eq!(read.causes(), [Cause::RecordTooLarge]);
    assert_eq!(read.rejections[0].size, Some(cell.len() as u64 + 4));
}

#[test]
fn a_quote_that_stays_open_beyond_the_limit_costs_one_row() {
    let rows = format!("2,{}\n", "y".repeat(1021)).repeat(1100);
    let read = limited(&format!("a,b\n{}1,\"x\n{rows}", "0,x\n".repeat(20)), MIB);
    assert_eq!((read.records.len(), malformed(&read)), (1120, vec![(22, "1,\"x")]));
}

fn rows_by_csv_core(mut table: &[u8]) -> Vec<Vec<String>> {
    let (mut reader, mut rows, mut row) = (csv_core::Reader::new(), Vec::new(), Vec::new());
    let (mut cell, mut length) = ([0; 256], 0);
    loop {
        let (result, read, written) = reader.read_field(table, &mut cell[length..]);
        (table, length) = (&table[read..], length + written);
        match result {
            csv_core::ReadFieldResult::End => return rows,
            csv_core::ReadFieldResult::Field { record_end } => {
                row.push(String::from_utf8(cell[..std::mem::take(&mut length)].to_vec()).unwrap());
                rows.extend(record_end.then(|| std::mem::take(&mut row)));
            }
            _ => {}
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 48, ..seeded() })]

    #[test]
    fn sound_tables_are_read_as_csv_core_reads_them(
        rows in "((\"([xé,;\t\r\n\\\\]|\"\"){0,40}\"|x[x\" ]{0,70}),(\"\"|y)(\n|\r\n|\r)){0,8}",
    ) {
        let expected = rows_by_csv_core(rows.as_bytes()).into_iter().map(|row| json!({"a": row[0], "b": row[1]}));
        let read = csv(format!("a,b\n{rows}"));
        prop_assert_eq!((values(&read), read.causes()), (expected.collect(), vec![]));
    }

    #[test]
    fn no_text_is_lost_or_repeated_in_any_table(rows in "[x,\"\n\r\t ]{0,400}", is_tsv: bool) {
        let options = CsvOptions { header_line: Some(1), ..CsvOptions::default() };
        let table = format!("a{}b\n{rows}", if is_tsv { '\t' } else { ',' });
        let read = read(&Format::Csv(options), &table);
        let rejected = read.rejections.iter().flat_map(|rejection| rejection.data.as_deref().unwrap());
        let kept = read.records.iter().flatten().chain(rejected).filter(|&&byte| byte == b'x').count();
        prop_assert_eq!(kept, rows.matches('x').count());
        prop_assert!(values(&read).iter().all(Value::is_object));
    }

    #[test]
    fn any_start_gives_one_result(table in "[ab1#,;|\t\"\n\r ]{0,40}") {
        prop_assert!(values(&csv(table)).iter().all(Value::is_object));
    }
}

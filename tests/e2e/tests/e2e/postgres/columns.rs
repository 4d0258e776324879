//! From fields to columns: types, names, defaults, and tables that are made for the records.

use super::Load;

const COLUMNS: &str = "SELECT column_name, data_type FROM information_schema.columns WHERE table_name = 't' ORDER BY ordinal_position";

#[test]
fn values_reach_columns_of_any_type() {
    let cases = [
        ("bigint", "9223372036854775807", "9223372036854775807"),
        ("int", "7.0", "7"),
        ("int", r#""42""#, "42"),
        (
            "numeric",
            "123456789012345678901234567890.000000000000000000001",
            "123456789012345678901234567890.000000000000000000001",
        ),
        ("float8", r#""NaN""#, "NaN"),
        ("boolean", "true", "t"),
        ("text", r#""'); DROP TABLE t; --\n\u00e9\\""#, "'); DROP TABLE t; --\né\\"),
        ("text", r#"{"a": [1]}"#, r#"{"a": [1]}"#),
        ("text", r#""""#, ""),
        ("text", "null", "NULL"),
        ("char(3)", r#""abc""#, "abc"),
        ("bit(3)", r#""101""#, "101"),
        ("uuid", r#""A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11""#, "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"),
        ("timestamptz", r#""2027-01-02T14:00:00.123456+02:00""#, "2027-01-02 12:00:00.123456+00"),
        ("timestamptz", r#""2027-01-02 14:00""#, "2027-01-02 14:00:00+00"),
        ("timestamp", r#""2027-01-02T14:00:00+02:00""#, "2027-01-02 12:00:00"),
        ("timestamptz", "1700000000123", "2023-11-14 22:13:20.123+00"),
        ("timestamp", "1700000000.25", "2023-11-14 22:13:20.25"),
        ("date", "20270102", "2027-01-02"),
        ("interval", r#""P1DT2H""#, "1 day 02:00:00"),
        ("jsonb", r#"{"n": 1.000000000000000000001}"#, r#"{"n": 1.000000000000000000001}"#),
        ("jsonb", r#""text""#, r#""text""#),
        ("bytea", r#""AP9h""#, r"\x00ff61"),
        ("bytea", r#""\\x00ff""#, r"\x00ff"),
        ("int[]", "[[1, null], [3, 4]]", "{{1,NULL},{3,4}}"),
        ("text[]", r#"["a,\"b\\", "NULL", ""]"#, r#"{"a,\"b\\","NULL",""}"#),
        ("text[]", "[]", "{}"),
        ("jsonb[]", r#"[[1], "a"]"#, r#"{[1],"\"a\""}"#),
        ("bytea[]", r#"["AP8="]"#, r#"{"\\x00ff"}"#),
        ("\"Mood\"", r#""ok""#, "ok"),
        ("\"Mood\"[]", r#"["ok"]"#, "{ok}"),
        ("short", r#""abc""#, "abc"),
        ("inet", r#""10.0.0.1""#, "10.0.0.1"),
    ];
    let columns = Vec::from_iter(cases.iter().zip(0..).map(|(case, index)| format!("c{index} {}", case.0)));
    let fields =
        Vec::from_iter(cases.iter().zip(0..).map(|(case, index)| format!("\"c{index}\": {}", case.1)));
    let types = "CREATE TYPE \"Mood\" AS ENUM ('ok'); CREATE DOMAIN short AS varchar(3)";
    let load =
        Load::new(1, &format!("{types}; CREATE TABLE t ({}); SET TimeZone = 'UTC'", columns.join(", ")));
    load.database.execute(&format!("ALTER DATABASE {} SET TimeZone = 'Asia/Tokyo'", load.database.name));
    load.send_values([format!("{{{}}}", fields.join(", "))]);
    load.cp(&[]).expect(0, &[]);
    load.expect("SELECT * FROM t", &[&cases.map(|case| case.2).join("|")]);
}

#[test]
fn what_does_not_fit_is_a_dead_letter_and_is_never_cut_or_dropped() {
    let load = Load::new(
        1,
        "CREATE DOMAIN short AS varchar(3); CREATE TABLE parents (id int PRIMARY KEY);
         CREATE TABLE t (n int NOT NULL CHECK (n < 5000), v varchar(3), d short, s text, at timestamptz, b bytea, q tsquery,
             parent int REFERENCES parents DEFERRABLE INITIALLY DEFERRED);
         CREATE FUNCTION veto() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE 'vetoed' USING ERRCODE = 'U0001'; END $$;
         CREATE TRIGGER veto BEFORE INSERT ON t FOR EACH ROW WHEN (new.s = 'veto') EXECUTE FUNCTION veto()",
    );
    let bad: [(&[u8], &str); 16] = [
        (br#"{"n": "secret"}"#, "record-refused|invalid input syntax for type integer"),
        (br#"{"n": 1.5}"#, "22P02"),
        (br#"{"n": 5000}"#, "23514"),
        (br#"{"s": "no n"}"#, "23502"),
        (br#"{"n": 1, "v": "abcd"}"#, "22001"),
        (br#"{"n": 1, "d": "abcd"}"#, "22001"),
        (br#"{"n": 1, "s": "\u0000"}"#, "22021"),
        (b"{\"n\": 1, \"s\": \"\xff\"}", "22021"),
        (br#"{"n": 1, "q": "a & & b"}"#, "42601"),
        (br#"{"n": 1, "parent": 1}"#, "23503"),
        (br#"{"n": 1, "s": "veto"}"#, "vetoed"),
        (br#"{"n": 1, "at": 170101}"#, "bad-field|field `at` is neither a time"),
        (br#"{"n": 1, "b": "!"}"#, "bad-field|field `b` is neither base64"),
        (br#"{"n": 1, "N": 2}"#, "bad-field|field `n` is in the record twice"),
        (br#"{"n": 1, "new\u0000": null}"#, "schema-mismatch|field `new\\u{0}` has no column"),
        (b"[1]", "malformed|the value is not a JSON object"),
    ];
    for (round, (value, _)) in bad.iter().enumerate() {
        load.send(0, [("k", value)]);
        load.send_values((0..99).map(|n| format!(r#"{{"n": {}}}"#, round * 99 + n)));
    }
    let outcome = load.cp(&[]);
    outcome.expect(3, &["sluicebox_dead_letters", "offset 0 [record-refused]"]);
    assert!(!outcome.stderr.contains("secret"), "{}", outcome.stderr);
    load.expect("SELECT count(*), count(DISTINCT n) FROM t", &["1584|1584"]);
    load.expect_letters(&Vec::from_iter(bad.iter().zip(0..).map(|((_, hint), round)| (round * 100, *hint))));
    load.expect(
        "SELECT version, pipeline, target, topic, partition, encode(key, 'escape'), encode(value, 'escape')
         FROM sluicebox_dead_letters WHERE record_offset = 0",
        &[&format!(r#"1|cp|t|{}|0|k|{{"n": "secret"}}"#, load.topic.name)],
    );
}

#[test]
fn names_are_quoted_and_defaults_apply() {
    let long = "é".repeat(40);
    let load = Load::new(
        1,
        &format!(
            r#"CREATE SCHEMA shop; CREATE TABLE shop."Or""der.s" (
                 id int GENERATED ALWAYS AS IDENTITY, "select" int, userid int, "a""); --" int, "{long}" int,
                 "X" int, x int, kind text DEFAULT 'plain', twice int GENERATED ALWAYS AS (2 * "select") STORED)"#
        ),
    );
    load.send_values([
        &format!(r#"{{"select": 1, "userId": 2, "a\"); --": 3, "{long}": 4, "x": 6, "X": 5, "twice": 0}}"#),
        r#"{"id": 70, "kind": null}"#,
        "{}",
    ]);
    load.send(0, [("tombstone", "")]);
    load.cp(&["--table", r#"SHOP."Or""der.s""#]).expect(0, &[]);
    load.expect(
        r#"SELECT * FROM shop."Or""der.s" ORDER BY id"#,
        &[
            "1|1|2|3|4|5|6|plain|2",
            "2|NULL|NULL|NULL|NULL|NULL|NULL|plain|NULL",
            "70|NULL|NULL|NULL|NULL|NULL|NULL|NULL|NULL",
        ],
    );
    load.expect("SELECT target, next_offset FROM shop.sluicebox_offsets", &["Or\"der.s|4"]);
}

#[test]
fn a_table_is_created_and_widened_with_types_that_later_records_fit() {
    let load = Load::new(1, "");
    let flags = ["--table", "T", "--primary-key", "id", "--newer-by", "at", "--create-table"];
    load.send(0, [(r#"{"id": 0}"#, ""), ("", "no JSON")]);
    load.cp(&flags).expect(3, &[]);
    load.expect(COLUMNS, &[]);

    let first =
        r#"{"at": "2027-01-02T14:00:00Z", "n": 1, "Name": "a", "ok": true, "tags": [1], "later": null}"#;
    load.send(0, [(r#"{"id": 1}"#, first)]);
    load.cp(&flags).expect(0, &[]);
    load.send_values([
        r#"{"id": 18446744073709551616, "at": "2027-01-02T14:00:00.5Z", "n": 0.1234567890123456789, "name": 5, "tags": {}, "later": 2}"#,
        r#"{"id": 3, "at": "2027-01-02", "xmin": 1}"#,
        r#"{"id": 4, "at": "2027-01-02", "x\" int; --": "y"}"#,
    ]);
    load.cp(&flags).expect(3, &[]);
    load.expect(
        COLUMNS,
        &[
            "id|numeric",
            "at|timestamp with time zone",
            "n|numeric",
            "Name|text",
            "ok|boolean",
            "tags|jsonb",
            "later|numeric",
            "x\" int; --|text",
        ],
    );
    load.expect(
        "SELECT id, n, \"Name\", later FROM t ORDER BY id",
        &["1|1|a|NULL", "4|NULL|NULL|NULL", "18446744073709551616|0.1234567890123456789|5|2"],
    );
    load.expect_letters(&[(1, "malformed"), (4, "field `xmin` has no column")]);
}

#[test]
fn odd_values_do_not_make_a_new_version_column_text() {
    let load = Load::new(1, "");
    load.send(0, ["9", "", "10", "n/a"].map(|version| ("k", format!(r#"{{"v": "{version}"}}"#))));
    load.cp(&["--primary-key", "id", "--newer-by", "v", "--create-table"]).expect(3, &[]);
    load.expect("SELECT * FROM t", &["k|10"]);
    load.expect_letters(&[(1, "22P02"), (3, "22P02")]);
}

#[test]
fn a_dropped_field_reaches_no_dead_letter() {
    let load = Load::new(1, "CREATE TABLE t (n int)");
    load.send_values([
        r#"{"n": 1, "card": "secret"}"#,
        r#"{"n": "x", "card": "secret"}"#,
        r#"{"other": 1, "card": "secret"}"#,
        r#"{"n": 1, "card": "secret""#,
    ]);
    load.cp(&["--drop", "value.card"]).expect(3, &[]);
    load.expect("SELECT * FROM t", &["1"]);
    load.expect_letters(&[(1, "record-refused"), (2, "schema-mismatch"), (3, "")]);
    load.expect(
        "SELECT value IS NOT NULL, concat(message, encode(value, 'escape')) ~ 'secret'
         FROM sluicebox_dead_letters ORDER BY record_offset",
        &["t|f", "t|f", "f|f"],
    );
}

#[test]
fn partitions_that_create_a_table_together_all_get_their_columns() {
    let load = Load::new(8, "");
    (0..8).for_each(|partition| load.send(partition, [("", format!(r#"{{"c{partition}": 1}}"#))]));
    load.cp(&["--create-table"]).expect(0, &[]);
    load.expect("SELECT count(*), sum(coalesce(c0, c1, c2, c3, c4, c5, c6, c7)) FROM t", &["8|8"]);
}

#[test]
fn many_unreadable_values_cost_their_neighbours_few_attempts() {
    let load = Load::new(1, "CREATE TABLE t (attempt serial, n int)");
    load.send_values(
        (0..2000).map(|n| if n % 200 == 199 { r#"{"n": "x"}"#.into() } else { format!(r#"{{"n": {n}}}"#) }),
    );
    load.cp(&[]).expect(3, &["1,990 records", "10 dead letters"]);
    // The sequence counts every row that was tried.
    load.expect("SELECT count(DISTINCT n), max(attempt) <= 4000 FROM t", &["1990|t"]);
    load.expect("SELECT DISTINCT record_offset % 200 FROM sluicebox_dead_letters", &["199"]);
}

//! Upserts and deletes, in order for each key.

use std::collections::BTreeMap;

use super::Load;

/// Sends random changes to a few keys, spelled in several ways, and compares the table with a model.
fn follows_the_model(seed: u64, flags: &[&str]) {
    let [by_version, nulls] = ["--newer-by", "missing_fields=null"].map(|flag| flags.contains(&flag));
    let load =
        Load::new(1, "CREATE TABLE t (id int PRIMARY KEY, v int, a int CHECK (a >= 0), b int DEFAULT 7)");
    let (mut random, mut model) = (fastrand::Rng::with_seed(seed), BTreeMap::<u32, [Option<i32>; 3]>::new());
    // The second half meets stored rows.
    for half in [0..1500, 1500..3000] {
        let records = half.map(|n| {
            let id = random.u32(..200);
            let key = [format!("{id}"), format!("0{id}"), format!("\"{id}\""), format!(r#"{{"ID":{id}}}"#)];
            let key = key[random.usize(..4)].clone();
            if random.u8(..8) == 0 {
                model.remove(&id);
                return (key, String::new());
            }
            let version = random.i32(0..20);
            let [a, b] = [(); 2].map(|()| [None, Some(None), Some(Some(n))][random.usize(..3)]);
            let is_refused = random.u8(..200) == 0;
            let a = if is_refused { Some(Some(-1)) } else { a };
            if !is_refused && model.get(&id).is_none_or(|row| !by_version || row[0] <= Some(version)) {
                let row = model.entry(id).or_insert([None, None, Some(7)]);
                *row = [Some(version), a.unwrap_or(row[1].filter(|_| !nulls)), b.unwrap_or(row[2])];
            }
            let fields = [("a", a), ("b", b), ("id", random.bool().then_some(Some(id as i32)))];
            let fields = fields
                .iter()
                .filter_map(|(name, value)| Some(format!(",\"{name}\":{}", text((*value)?, "null"))));
            (key, format!("{{\"v\":{version}{}}}", String::from_iter(fields)))
        });
        load.send(0, Vec::from_iter(records));
        let outcome = load.cp(&[&["--primary-key", "id"], flags].concat());
        assert!(matches!(outcome.status, Some(0 | 3)), "{}", outcome.stderr);
        let rows = model.iter().map(|(id, row)| format!("{id}|{}", row.map(|it| text(it, "NULL")).join("|")));
        assert_eq!(load.database.lines("SELECT * FROM t ORDER BY id"), Vec::from_iter(rows));
    }
    load.expect("SELECT DISTINCT message ~ '23514' FROM sluicebox_dead_letters", &["t"]);
}

fn text(number: Option<i32>, null: &str) -> String {
    number.map_or(null.into(), |number| number.to_string())
}

#[test]
fn random_changes_end_as_in_a_model() {
    follows_the_model(1, &[]);
}

#[test]
fn random_changes_by_version_end_as_in_a_model() {
    follows_the_model(2, &["--newer-by", "v"]);
}

#[test]
fn random_changes_that_clear_missing_fields_end_as_in_a_model() {
    follows_the_model(3, &["--set", "missing_fields=null"]);
}

#[test]
fn older_records_are_counted_as_filtered() {
    let load = Load::new(
        1,
        "CREATE TABLE t (shop text, id int, at timestamptz, n int, PRIMARY KEY (shop, id));
         INSERT INTO t VALUES ('a', 1, '2027-01-01 12:00Z', 0), ('a', 2, NULL, 0), ('b', 1, NULL, 0)",
    );
    let change =
        |id, at, n| (r#"{"shop": "a"}"#, format!(r#"{{"id": {id}, "at": "2027-01-01T{at}", "n": {n}}}"#));
    load.send(
        0,
        [
            change(1, "13:00+02:00", 1),
            change(2, "10:00Z", 2),
            change(2, "12:00Z", 3),
            change(2, "11:00Z", 4),
            change(2, "13:00+01:00", 5),
            (r#"{"shop": "a"}"#, r#"{"id": 2, "n": 6}"#.into()),
            ("a", r#"{"id": 2, "at": "2028-01-01"}"#.into()),
            (r#"{"shop": "b"}"#, String::new()),
            (r#"{"id": 1, "shop": "b"}"#, String::new()),
        ],
    );
    let mut worker = load.worker("primary_key = [\"shop\", \"value.id\"]\nnewer_by = \"at\"");
    worker.wait_until("all is written", || {
        load.database.number("SELECT next_offset FROM sluicebox_offsets") == 9
    });
    let counters = worker.stop();
    load.expect("SELECT shop, id, n FROM t ORDER BY id", &["a|1|0", "a|2|5"]);
    load.expect_letters(&[
        (5, "`newer_by` needs it"),
        (6, "field `shop` is in neither"),
        (7, "field `id` is in neither"),
    ]);
    assert_eq!(
        (counters.records_read, counters.records_delivered, counters.records_dead_lettered),
        (9, 4, 3)
    );
    assert!(worker.logs().iter().any(|line| line["records_filtered"] == 2));
}

#[test]
fn a_delete_does_not_cascade_to_rows_that_were_moved_before_it() {
    let load = Load::new(
        1,
        "CREATE TABLE t (id int PRIMARY KEY, parent int REFERENCES t ON DELETE CASCADE);
         INSERT INTO t VALUES (1, NULL), (2, 1), (3, 2), (4, NULL), (5, 1)",
    );
    load.send(0, [("2", r#"{"parent": 4}"#), ("1", "")]);
    load.cp(&["--primary-key", "id"]).expect(0, &[]);
    load.expect("SELECT * FROM t ORDER BY id", &["2|4", "3|2", "4|NULL"]);
}

#[test]
fn nor_does_it_through_a_second_table() {
    let load = Load::new(
        1,
        "CREATE TABLE t (id int PRIMARY KEY, team int);
         CREATE TABLE teams (id int PRIMARY KEY, head int REFERENCES t ON DELETE CASCADE);
         INSERT INTO t VALUES (1, NULL), (2, 10); INSERT INTO teams VALUES (10, 1), (20, NULL);
         ALTER TABLE t ADD FOREIGN KEY (team) REFERENCES teams ON DELETE CASCADE;
         ALTER TABLE t ADD name text; UPDATE t SET name = 'kept'",
    );
    load.send(0, [("2", r#"{"team": 20}"#), ("1", "")]);
    load.cp(&["--primary-key", "id"]).expect(0, &[]);
    load.expect("SELECT * FROM t", &["2|20|kept"]);
}

#[test]
fn a_trigger_sees_every_change_in_order() {
    for flags in [&["--primary-key", "id"][..], &["--primary-key", "id", "--newer-by", "v"]] {
        let load = Load::new(
            1,
            "CREATE TABLE t (id int PRIMARY KEY, v int); CREATE TABLE seen (n serial, change text);
             CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS
                 $$ BEGIN INSERT INTO seen (change) VALUES (concat(tg_op, coalesce(new, old))); RETURN NULL; END $$;
             CREATE TRIGGER note AFTER INSERT OR UPDATE OR DELETE ON t FOR EACH ROW EXECUTE FUNCTION note()",
        );
        load.send(
            0,
            [("3", r#"{"v":1}"#), ("1", r#"{"v":2}"#), ("3", r#"{"v":3}"#), ("1", ""), ("1", r#"{"v":4}"#)],
        );
        load.cp(flags).expect(0, &[]);
        let expected = ["INSERT(3,1)", "INSERT(1,2)", "UPDATE(3,3)", "DELETE(1,2)", "INSERT(1,4)"];
        load.expect("SELECT change FROM seen ORDER BY n", &expected);
    }
}

#[test]
fn letters_are_not_replayed_but_the_manuals_statement_moves_them() {
    let load =
        Load::new(1, "CREATE SCHEMA sales; CREATE TABLE sales.orders (n int CONSTRAINT small CHECK (n < 2))");
    load.send_values([r#"{"n": 1}"#, r#"{"n": 2}"#, "{"]);
    load.cp(&["--table", "sales.orders"]).expect(3, &[]);
    let (status, output) = load.call(&["dead-letters", "replay"], "");
    assert!(status == Some(2) && output.contains("table `sluicebox_dead_letters`"), "{output}");

    let mut blocks = include_str!("../../../../../docs/postgres.md").split("```");
    let statement =
        blocks.find_map(|it| it.strip_prefix("sql\n").filter(|sql| sql.starts_with("WITH letters"))).unwrap();
    load.database
        .execute(&format!("ALTER TABLE sales.orders DROP CONSTRAINT small; {statement} {statement}"));
    load.expect("SELECT n FROM sales.orders ORDER BY n", &["1", "2"]);
}

#[test]
fn a_partitioned_table_refuses_only_the_rows_that_have_no_place() {
    let load = Load::new(
        1,
        "CREATE TABLE t (id int PRIMARY KEY, name text) PARTITION BY RANGE (id);
         CREATE TABLE low PARTITION OF t (UNIQUE (name)) FOR VALUES FROM (0) TO (10);
         CREATE TABLE high PARTITION OF t FOR VALUES FROM (10) TO (20)",
    );
    // Row 1 can have its name only after row 2 has given it up.
    let changes = [("2", "a"), ("11", "x"), ("12", "y"), ("20", "z"), ("2", "b"), ("1", "a"), ("1", "b")];
    load.send(0, changes.map(|(id, name)| (id, format!(r#"{{"name": "{name}"}}"#))));
    load.send(0, [("12", "")]);
    load.cp(&["--primary-key", "id"]).expect(3, &[]);
    load.expect("SELECT * FROM t ORDER BY id", &["1|a", "2|b", "11|x"]);
    load.expect_letters(&[(3, "no partition"), (6, "23505")]);
}

#[test]
fn a_table_of_keys_alone_takes_bare_keys() {
    let load = Load::new(1, "CREATE TABLE t (name text PRIMARY KEY)");
    load.send(0, [("a b", "{}"), ("\"c\"", "{}"), (" 1.0", "{}"), ("d", "{}"), ("a b", "{}"), ("\"d\"", "")]);
    load.cp(&["--primary-key", "name"]).expect(0, &[]);
    load.expect("SELECT * FROM t ORDER BY 1", &[" 1.0", "a b", "c"]);
}

#[test]
fn a_changelog_becomes_a_table_of_history() {
    let load = Load::new(1, "CREATE TABLE t (id serial, _op text, _key text, n int)");
    for value in [r#"{"n": 1}"#, r#"{"n": 2}"#, ""] {
        load.send(0, [("k", value)]);
        load.cp(&["--set", "source.changelog=true"]).expect(0, &[]);
    }
    load.expect(
        "SELECT _op, n FROM t ORDER BY id",
        &["insert|1", "update-before|1", "update-after|2", "delete|2"],
    );
    load.cp(&["--set", "source.changelog=true", "--primary-key", "id"]).expect(2, &["remove `changelog`"]);
}

//! TLS, passwords, privileges, and settings that do not fit the database.

use sluicebox_harness::Scratch;

use super::{Load, NUMBERED};
use crate::support::Outcome;
use crate::support::watch::expect_all;

const PASSWORD: &str = "sluicebox-test-secret";

#[test]
fn sslmode_decides_what_is_encrypted_and_verified() {
    let mut load = Load::new(
        1,
        "CREATE FUNCTION ssl() RETURNS bool RETURN (SELECT ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid());
         CREATE TABLE t (ssl bool DEFAULT ssl())",
    );
    let folder = Scratch::new("certificates");
    let [root, own] = ["root", "own"].map(|name| folder.path().join(name).display().to_string());
    std::fs::write(&root, load.database.root_certificate()).unwrap();
    std::fs::write(&own, load.database.lines("SELECT pg_read_file('server.crt')").concat()).unwrap();
    let address = load.url.clone();
    // Another name for the same server: with `hostaddr`, it is never looked up.
    let name = address.replace("127.0.0.1", "database.invalid") + "?hostaddr=127.0.0.1";
    for (url, expected) in [
        (address.clone(), Ok("t")),
        (format!("{address}?sslmode=disable"), Ok("f")),
        (format!("{address}?sslmode=require"), Ok("t")),
        (format!("{address}?sslrootcert={root}"), Ok("t")),
        (format!("{address}?sslrootcert={own}"), Ok("t")),
        (format!("{name}&sslmode=verify-ca&sslrootcert={root}"), Ok("t")),
        (format!("{name}&sslrootcert={root}"), Err((1, "not valid for name"))),
        (format!("{address}?sslmode=verify-full"), Err((1, "UnknownIssuer"))),
        // The default for a host that is not this machine.
        (name.clone(), Err((1, "UnknownIssuer"))),
        (format!("{address}?sslmode=verify-ca"), Err((2, "name a file in `sslrootcert`"))),
        (format!("{address}?sslrootcert={root}.missing"), Err((2, "cannot read the file in `sslrootcert`"))),
    ] {
        load.url = url;
        match expected {
            Ok(ssl) => {
                load.send_values(["{}"]);
                load.cp(&[]).expect(0, &[]);
                load.expect("DELETE FROM t RETURNING ssl", &[ssl]);
            }
            Err((status, hint)) => _ = load.cp(&[]).expect(status, &[hint]),
        }
    }
}

#[test]
fn a_password_is_never_shown() {
    let mut load = Load::new(1, NUMBERED);
    let url = load.url.clone();
    for (wrong, status, hint) in [
        (url.replace(PASSWORD, "hunter2"), 1, "password authentication failed"),
        (url.replace(PASSWORD, "a@hunter2"), 2, "write `@` as `%40`"),
        (url.replace(PASSWORD, "a?hunter2"), 2, "`?` as `%3F`"),
        (format!("{url}?password=a&hunter2"), 2, "a parameter that is unknown"),
        (format!("{url}?sslmode=hunter2"), 2, "`sslmode` is unknown"),
        ("postgres://user:hunter2".into(), 2, "invalid value"),
    ] {
        load.url = wrong;
        let outcome = load.cp(&[]);
        outcome.expect(status, &[hint]);
        let (_, checked) = load.check("");
        assert!(
            checked.contains(hint) && !(checked.clone() + &outcome.stderr).contains("hunter2"),
            "{checked}"
        );
    }
    load.url = url.replace(&format!(":{PASSWORD}"), "");
    Outcome::of(load.cp_command(&[]).env("PGPASSWORD", PASSWORD)).expect(0, &[]);
    assert_eq!(load.check(&format!("password = {PASSWORD:?}")).0, Some(0));
}

#[test]
fn check_names_each_missing_privilege_and_the_least_ones_suffice() {
    let mut load = Load::new(1, "CREATE TABLE t (id int PRIMARY KEY, n int)");
    let user = load.database.name.clone();
    load.database.execute(&format!("CREATE ROLE {user} LOGIN PASSWORD '{PASSWORD}'"));
    load.url = load.url.replace("//postgres:", &format!("//{user}:"));
    let sink = "primary_key = \"id\"\nadd_columns = true";
    for (problem, grant) in [
        ("lacks SELECT on table \"public\".\"t\"", "SELECT, INSERT, UPDATE ON t"),
        ("cannot create table \"public\".\"sluicebox_offsets\"", "CREATE ON SCHEMA public"),
    ] {
        let (status, output) = load.check(sink);
        assert!(status == Some(1) && output.contains(problem), "{output}");
        load.cp(&["--primary-key", "id"]).expect(1, &[problem]);
        load.database.execute(&format!("GRANT {grant} TO {user}"));
    }
    let (status, output) = load.check(sink);
    expect_all(&output, &["can be written", "lacks DELETE", "cannot add columns"]);
    assert_eq!(status, Some(0));
    load.expect("SELECT to_regclass('sluicebox_offsets')", &["NULL"]);
    load.send_values([r#"{"id": 1, "n": 2}"#]);
    load.cp(&["--primary-key", "id"]).expect(0, &[]);
    load.expect("SELECT * FROM t", &["1|2"]);
}

#[test]
fn a_row_that_a_policy_refuses_is_a_dead_letter_and_a_missing_policy_or_grant_an_outage() {
    let mut load = Load::new(
        1,
        "CREATE TABLE t (id int PRIMARY KEY, n int); INSERT INTO t VALUES (1, 1), (2, -1);
         ALTER TABLE t ENABLE ROW LEVEL SECURITY",
    );
    let (user, sink) = (load.database.name.clone(), "primary_key = 'id'");
    load.database.execute(&format!(
        "CREATE ROLE {user} LOGIN PASSWORD '{PASSWORD}'; GRANT ALL ON t TO {user}; GRANT CREATE ON SCHEMA public TO {user}"
    ));
    load.url = load.url.replace("//postgres:", &format!("//{user}:"));
    assert!(load.check(sink).1.contains("no policy gives the user SELECT"));
    load.send(0, [("3", r#"{"n": 3}"#), ("4", r#"{"n": -4}"#), ("2", r#"{"n": 2}"#), ("5", r#"{"n": 5}"#)]);

    let mut worker = load.worker(sink);
    let mut mend = |problem: &str, sql: &str, rows: u64| {
        worker.wait_for_problem(problem);
        load.database.execute(sql);
        worker.wait_until("the rows are written", || load.count() == rows);
    };
    mend(
        "no policy gives the user SELECT",
        &format!(
            "CREATE POLICY r ON t FOR SELECT USING (true); CREATE POLICY a ON t FOR INSERT TO {user} WITH CHECK (n > 0);
             CREATE POLICY w ON t FOR UPDATE USING (n > 0)"
        ),
        4,
    );
    load.send(0, [("1", "")]);
    mend("no policy gives the user DELETE", "CREATE POLICY d ON t FOR DELETE USING (true)", 3);
    load.database.execute(&format!("REVOKE INSERT ON t FROM {user}"));
    load.send(0, [("6", r#"{"n": 6}"#)]);
    mend("permission denied", &format!("GRANT INSERT ON t TO {user}"), 4);
    load.database.execute(&format!(
        "CREATE TABLE audit (id int); ALTER TABLE audit ENABLE ROW LEVEL SECURITY; GRANT ALL ON audit TO {user};
         CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS
             $$ BEGIN INSERT INTO audit VALUES (new.id); RETURN NULL; END $$;
         CREATE TRIGGER note AFTER INSERT ON t FOR EACH ROW EXECUTE FUNCTION note()"
    ));
    load.send(0, [("7", r#"{"n": 7}"#)]);
    mend("row-level security policy for table", "CREATE POLICY a ON audit FOR INSERT WITH CHECK (true)", 5);

    load.expect("SELECT * FROM t ORDER BY id", &["2|-1", "3|3", "5|5", "6|6", "7|7"]);
    load.expect_letters(&[(1, "row-level security"), (2, "row-level security")]);
}

#[test]
fn settings_that_do_not_fit_are_refused_at_the_start() {
    let load = Load::new(
        1,
        &format!(
            "{NUMBERED}; CREATE VIEW v AS SELECT * FROM t; CREATE TABLE d (p int UNIQUE, n int UNIQUE DEFERRABLE)"
        ),
    );
    let long = "x".repeat(64);
    for (flags, hint) in [
        (&["--table", "typo"][..], "set `create_table = true`"),
        (&["--table", "typo.t", "--create-table"], "schema does not exist"),
        (&["--table", "v"], "is not a table"),
        (&["--table", "a.b.c"], "no table's name"),
        (&["--table", &long], "at most 63 bytes"),
        (&["--primary-key", "n"], "no primary key or unique index on (\"n\")"),
        (&["--primary-key", "typo"], "has no column `typo`"),
        (&["--table", "d", "--primary-key", "n"], "\"d_n_key\" of table \"public\".\"d\" is deferrable"),
        (&["--table", "new", "--create-table", "--primary-key", "key.n"], "such as `id`"),
        (&["--primary-key", "n", "--newer-by", "value.a.b"], "at the top of the value"),
        (&["--primary-key", "n,n"], "each once"),
        (&["--primary-key", "n", "--newer-by", "n"], "outside `primary_key`"),
        (&["--newer-by", "n"], "needs `primary_key`"),
        (&["--dead-letter", "topic"], "kept in the database"),
    ] {
        load.cp(flags).expect(2, &[hint]);
    }
    load.cp(&["--table", "d", "--primary-key", "p"]).expect(0, &[]);
}

//! `sluicebox cat`: what it finds, in which order, and how it ends.

use std::fs;
use std::io::{BufRead, BufReader};
use std::process::Stdio;
use std::time::Duration;

use serde_json::{Value, json};
use sluicebox_harness::proxy::{Fault, Rule};
use sluicebox_harness::{Scratch, Worker, logs};

use crate::support::codecs::gzip;
use crate::support::{Job, Outcome};

fn folder(files: &[(&str, &[u8])]) -> (Scratch, String) {
    let scratch = Scratch::new("files");
    for (name, bytes) in files {
        let path = scratch.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, bytes).unwrap();
    }
    let path = scratch.path().to_str().unwrap().to_owned();
    (scratch, path)
}

#[test]
fn a_folder_is_printed_in_name_order_without_its_hidden_files() {
    let job = Job::new();
    let table = gzip(b"n;v\n1;x\n");
    let (_files, path) =
        folder(&[("b/2.json", b"[1, {\"a\":\n2}]"), ("a.CSV.gz", &table), (".a.crc", b"no"), ("c", b"")]);

    let all = job.cat(&path, &[]);
    assert_eq!((all.expect(0, &[]), &*all.stderr), (vec![r#"{"n":"1","v":"x"}"#, "1", r#"{"a":2}"#], ""));
    assert_eq!(
        job.cat(&path, &["--include", "b/*,*.gz", "--exclude", "a*"]).expect(0, &[]),
        ["1", r#"{"a":2}"#]
    );
}

#[test]
fn standard_input_is_read_but_cannot_be_validated() {
    let job = Job::new();
    let (_files, path) = folder(&[("in", &gzip(b"a|b\n1|2\n"))]);
    let piped = |flags: &[&str]| {
        let input = fs::File::open(format!("{path}/in")).unwrap();
        Outcome::of(Worker::command(&job.aws()).args(["cat", "-"]).args(flags).stdin(input))
    };
    assert_eq!(piped(&["--format", "csv"]).expect(0, &[]), [r#"{"a":"1","b":"2"}"#]);
    piped(&["--validate", "object"]).expect(2, &["twice"]);
}

#[test]
fn a_url_names_its_object_or_else_its_folder_or_else_a_prefix() {
    let job = Job::new();
    for key in ["logs/a b+c", "logs/a b+c.old", "logs/z", "logs-old/a"] {
        job.bucket.put(key, format!("{key}\n"));
    }
    assert_eq!(job.cat(&job.url("logs/a b+c"), &[]).expect(0, &[]), ["logs/a b+c"]);
    assert_eq!(job.cat(&job.url("logs"), &[]).expect(0, &[]), ["logs/a b+c", "logs/a b+c.old", "logs/z"]);
    assert_eq!(job.cat(&job.url("logs/a"), &[]).expect(0, &[]), ["logs/a b+c", "logs/a b+c.old"]);
    assert!(job.cat(&job.url("empty/"), &[]).expect(0, &[]).is_empty());
    job.cat(&job.url("lgos"), &[]).expect(2, &["no object", "lgos"]);
    job.cat("s3://no-such-bucket-here/", &[]).expect(1, &["NoSuchBucket"]);
}

#[test]
fn many_objects_come_in_key_order_though_the_first_is_slow() {
    let job = Job::new();
    let body = |number| if number % 7 == 1 { String::new() } else { format!("{number}\n") };
    job.bucket.put_all((0..1100).map(|number| (format!("{number:04}"), body(number))));
    job.afflict("0000", Fault::Delay(Duration::from_millis(300)));
    job.s3.add(Rule::new(Fault::s3_error(503, "SlowDown")).times(2));

    assert_eq!(job.cat(&job.url(""), &[]).stdout, String::from_iter((0..1100).map(body)));
}

#[test]
fn bad_input_is_named_on_standard_error_and_gives_status_3() {
    let job = Job::new();
    job.bucket.put("a.csv", "a,b\n1,2\n3\n4,5\n");
    job.bucket.put("forbidden", "x\n");
    job.afflict("forbidden", Fault::s3_error(403, "AccessDenied"));

    let outcome = job.cat(&job.url(""), &[]);

    let hints =
        [&*format!("{}, line 3", job.url("a.csv")), "[malformed]", "[access-denied]", "2 dead letters"];
    assert_eq!(outcome.expect(3, &hints), [r#"{"a":"1","b":"2"}"#, r#"{"a":"4","b":"5"}"#]);
}

#[test]
fn a_closed_pipe_ends_it_quietly() {
    let job = Job::new();
    let (_files, path) = folder(&[("a", &logs::lines(0, 50_000)), ("b", b"more\n")]);
    let mut command = Worker::command(&job.aws());
    let mut cat = command.args(["cat", &path]).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();

    BufReader::new(cat.stdout.take().unwrap()).read_line(&mut String::new()).unwrap();

    let output = cat.wait_with_output().unwrap();
    assert_eq!((output.status.code(), &*output.stderr), (Some(0), &b""[..]));
}

#[test]
fn the_envelope_shows_key_headers_and_position() {
    let job = Job::new();
    job.bucket.put("a.json", "{\"id\":\"x\",\"n\":1}\n{\"id\":\"y\",\"n\":2,\"pin\":7}\n");
    let flags = [
        "--envelope",
        "--key",
        "value.id",
        "--headers",
        "a.b=object",
        "--where",
        "value.n > 1",
        "--drop",
        "value.pin",
    ];

    let printed: Value = serde_json::from_str(&job.cat(&job.url("a.json"), &flags).stdout).unwrap();

    assert_eq!([&printed["key"], &printed["value"]], [&json!("y"), &json!({"id": "y", "n": 2})]);
    assert_eq!(printed["headers"], json!({"a.b": "a.json"}));
    assert_eq!(printed["metadata"]["position"], json!({"line": 2, "offset": 17}));
}

#[test]
fn any_option_can_be_set_and_a_wrong_one_is_named() {
    let job = Job::new();
    let (_files, path) = folder(&[("a.txt", b"1\x1e\"2\"\x1e"), ("b.txt", b"<a>3</a>")]);
    let routes = r#"source.routes=[{ key = "a*", format = "delimited", delimiter = '\x1e' }, { start_tag = "<a>", end_tag = "</a>" }]"#;
    assert_eq!(job.cat(&path, &["--set", routes]).expect(0, &[]), ["1", "\"2\"", "<a>3</a>"]);

    for (flags, hints) in [
        (&["--set", "source.fromat=csv"][..], &["--set source.fromat", "did you mean `format`"][..]),
        (&["--format", "csv", "--path", "a"], &["--path", "\"json\""]),
        (&["--format", "regex"], &["--format", "`regex`"]),
        (&["--delimiter", ";"], &["\"csv\" or \"delimited\""]),
        (&["--where", "value.a ="], &["--where"]),
        (&["--max-bad-records", "many"], &["--max-bad-records"]),
        (&["--set", "source.after=delete"], &["`after`"]),
    ] {
        job.cat(&path, flags).expect(2, hints);
    }
    job.cat("no-such-file", &[]).expect(2, &["no-such-file"]);
}

#[test]
fn help_has_examples_and_completions_know_the_flags() {
    let job = Job::new();
    let output = |args: &[&str]| Outcome::of(Worker::command(&job.aws()).args(args)).stdout;
    assert!(["run", "cp", "cat"].iter().all(|command| output(&[command, "--help"]).contains("Examples:")));
    assert!(
        ["bash", "zsh", "fish"]
            .iter()
            .all(|shell| output(&["completions", shell]).contains("max-bad-records"))
    );
    assert!(
        serde_json::from_str::<Value>(&output(&["schema"])).unwrap()["properties"]["pipelines"].is_object()
    );
}

#[test]
fn a_dangling_link_harms_only_itself() {
    let job = Job::new();
    let (_files, path) = folder(&[("a", b"1\n"), ("c", b"2\n")]);
    ["b", ".#a"]
        .iter()
        .for_each(|name| std::os::unix::fs::symlink("nowhere", format!("{path}/{name}")).unwrap());

    assert_eq!(job.cat(&path, &[]).expect(3, &["/b, line 1", "1 dead letter"]), ["1", "2"]);
}

#[test]
fn an_object_that_fails_for_a_while_keeps_its_place_ahead_of_those_that_fill_the_budget() {
    let job = Job::new();
    job.bucket.put_all((0..4).map(|number| (number.to_string(), logs::lines(number, 8000))));
    job.s3.add(Rule::new(Fault::s3_error(503, "SlowDown")).when(|request| request.is_get_of("0")).times(4));

    assert_eq!(job.cat(&job.url(""), &["--memory", "64MiB"]).expect(0, &[]).len(), 32_000);
}

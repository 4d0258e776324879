//! The examples, run as a user runs them.

use std::env;
use std::process::{Command, Stdio};

/// `cargo test` builds the examples beside the tests, unless it is told to build one test alone.
fn example(name: &str) -> Command {
    let test = env::current_exe().unwrap();
    let path = test
        .ancestors()
        .nth(2)
        .unwrap()
        .join("examples")
        .join(name)
        .with_extension(env::consts::EXE_EXTENSION);
    assert!(path.exists(), "run `cargo build -p sluicebox-engine --examples` first");
    Command::new(path)
}

fn lines_of(name: &str) -> Vec<String> {
    let output = example(name).output().unwrap();
    assert!(output.status.success() && output.stderr.is_empty(), "{output:?}");
    String::from_utf8(output.stdout).unwrap().lines().map(String::from).collect()
}

#[test]
fn fibonacci_prints_every_number_that_fits_and_ends() {
    let lines = lines_of("fibonacci");
    assert_eq!(lines[..8].join(" "), "0 1 1 2 3 5 8 13");
    assert_eq!((lines.len(), lines[93].as_str()), (94, "12200160415121876738"));
}

#[test]
fn fibonacci_is_quiet_on_a_closed_pipe() {
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let output = example("fibonacci").stdout(writer).stderr(Stdio::piped()).output().unwrap();
    assert!(output.status.success() && output.stderr.is_empty(), "{output:?}");
}

#[test]
fn broadcast_merge_prints_each_key_in_each_bucket() {
    let expected = ["s3://bucketA/key1", "s3://bucketB/key1", "s3://bucketA/key2", "s3://bucketB/key2"];
    assert_eq!(lines_of("broadcast_merge"), expected);
}

#[test]
fn two_buffer_reads_two_ahead_of_the_element_being_written() {
    let expected = "read 1,read 2,read 3,wrote 1,read 4,wrote 2,read 5,wrote 3,wrote 4,wrote 5";
    assert_eq!(lines_of("two_buffer").join(","), expected);
}

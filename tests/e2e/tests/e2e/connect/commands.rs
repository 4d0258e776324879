//! `convert`, and mistakes.

use xtask::services::{ACCESS_KEY, SECRET_KEY};

use super::*;
use crate::support::Outcome;

#[test]
fn the_converted_file_has_no_secret_and_writes_the_same_objects() {
    let (folder, aws) = (Scratch::new("convert"), &Services::from_env().aws);
    let (topic, [original, twin]) = (topic_of(1, &[text(0, "{}", now())]), [bucket(), bucket()]);
    let credentials = folder.path().join("credentials.properties");
    std::fs::write(&credentials, format!("id={ACCESS_KEY}\n")).unwrap();
    let kcql = format!(
        "INSERT INTO ${{env:BUCKET}} SELECT * FROM {} PROPERTIES('flush.count'=1, 'key.suffix'='-${{HOME}}')",
        topic.name
    );
    let connector = Connector::new("sink.S3SinkConnector", &kcql).with(&format!(
        "topics={}\nconnect.s3.aws.auth.mode=Credentials\nconnect.s3.aws.access.key=${{file:{}:id}}\n\
         connect.s3.aws.secret.key={SECRET_KEY}\nconnect.s3.compression.codec=GZIP",
        topic.name,
        credentials.display(),
    ));
    let wrong_keys = ("AWS_SECRET_ACCESS_KEY", "wrong");

    let mut command = connector.command(&["run"], &folder);
    let mut worker =
        Worker::spawn_in(Scratch::new("log"), command.envs([wrong_keys, ("BUCKET", &original.name)]));
    worker.wait_until("the file is there", || !data_keys(&original).is_empty());
    worker.stop();
    let converted = Outcome::of(&mut connector.command(&["convert"], &folder));
    converted.expect(0, &["`tasks.max`", "set SLUICEBOX_S3_SECRET_KEY"]);
    let environment = [wrong_keys, ("BUCKET", &twin.name), ("SLUICEBOX_S3_SECRET_KEY", SECRET_KEY)];
    let mut second = Worker::spawn_text(&converted.stdout, aws, &environment);
    second.wait_until("the file is there", || !data_keys(&twin).is_empty());
    second.stop();

    assert!(data_keys(&twin)[0].ends_with("-${HOME}.gz"), "{:?}", data_keys(&twin));
    assert_eq!(objects(&twin), objects(&original));
    assert!(
        worker.logs().iter().any(|line| line["level"] == "WARN" && line.to_string().contains("tasks.max"))
    );
    assert!([converted.stdout, converted.stderr, worker.output()].iter().all(|it| !it.contains(SECRET_KEY)));
}

#[test]
fn a_mistake_gives_status_2_with_its_key_and_column() {
    let folder = Scratch::new("mistake");
    let connector = Connector::new("sink.S3SinkConnector", "INSERT INTO lake SELECT * FROM t STOREAS XML");
    for command in ["run", "check", "convert"] {
        let outcome = Outcome::of(&mut connector.command(&[command], &folder));
        let printed = outcome.expect(2, &["s3.properties: line 4, `connect.s3.kcql`, column 42", "  ^^^\n"]);
        assert!(printed.is_empty());
    }
}

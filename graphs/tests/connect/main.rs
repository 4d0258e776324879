//! Connector files, translated: what each setting becomes, and what is refused or named.

mod client;
mod files;
mod kcql;
mod sink;
mod source;
mod transforms;

use sluicebox_graphs::{Connector, ConnectorFiles, Remark};
use toml::{Table, Value};

const SINK: &str = "name=s\nconnector.class=io.lenses.streamreactor.connect.aws.s3.sink.S3SinkConnector\n";
const SOURCE: &str =
    "name=s\nconnector.class=io.lenses.streamreactor.connect.aws.s3.source.S3SourceConnector\n";
const WORKER: &str =
    "bootstrap.servers=k:9092\nkey.converter=StringConverter\nvalue.converter=ByteArrayConverter\n";

/// A connector's file, and its worker's.
struct File(String, String);

/// A translation that the pipeline file's own checks have passed.
struct Translated {
    toml: Table,
    notices: Vec<String>,
}

fn variable(name: &str) -> Option<String> {
    let value = match name {
        "BUCKET" => "lake",
        "TOPICS" => "t,u",
        "COUNT" => "7",
        "KEY" | "properties:/run/s.properties:key" => "hunter2",
        "JAAS" => r#"Module required username="ann" password="hunter2";"#,
        "KCQL" => "INSERT INTO lake SELECT * FROM t",
        _ => return None,
    };
    Some(value.into())
}

fn sink(clauses: &str) -> File {
    File(
        format!("{SINK}topics=t\nconnect.s3.kcql=INSERT INTO lake:raw SELECT * FROM t {clauses}\n"),
        WORKER.into(),
    )
}

fn source(clauses: &str) -> File {
    File(format!("{SOURCE}connect.s3.kcql=INSERT INTO t SELECT * FROM lake:raw {clauses}\n"), WORKER.into())
}

impl File {
    fn of(connector: &str) -> Self {
        Self(connector.into(), WORKER.into())
    }

    fn with(self, lines: &str) -> Self {
        Self(format!("{}{lines}\n", self.0), self.1)
    }

    fn worker(self, lines: &str) -> Self {
        Self(self.0, format!("{lines}\n"))
    }

    fn translate(&self) -> Result<Connector, Remark> {
        Connector::translate(ConnectorFiles { connector: &self.0, worker: Some(&self.1) }, variable)
    }

    #[track_caller]
    fn accepted(&self) -> Translated {
        let connector = self.translate().unwrap_or_else(|error| panic!("{error:#}"));
        connector.config(variable).unwrap_or_else(|error| panic!("{error:#}\nin:\n{}", connector.toml()));
        Translated::of(&connector)
    }

    #[track_caller]
    fn refused(&self, hints: &[&str]) -> Remark {
        let Err(error) = self.translate().and_then(|connector| connector.config(variable)) else {
            panic!("accepted:\n{}", self.0)
        };
        let shown = format!("{error:#}");
        assert!(
            hints.iter().all(|hint| shown.contains(hint)) && !shown.contains("hunter2"),
            "{hints:?} in: {shown}"
        );
        error
    }
}

impl Translated {
    fn of(connector: &Connector) -> Self {
        let notices = Vec::from_iter(connector.notices().iter().map(|notice| format!("{notice:#}")));
        let shown = format!("{}{notices:?}", connector.toml());
        assert!(!shown.contains("hunter2"), "a secret in: {shown}");
        Self { toml: connector.toml().parse().unwrap(), notices }
    }

    /// A path from the top of the file, or else from its first pipeline.
    fn get(&self, path: &str) -> Option<&Value> {
        let (first, mut rest) = (path.split('.').next()?, path.split('.').skip(1));
        let pipeline = self.toml["pipelines"].as_table()?.values().next()?;
        rest.try_fold(self.toml.get(first).or(pipeline.get(first))?, |value, name| value.get(name))
    }

    /// Demands each line of `expected`: `path = value` in TOML, or `no path`.
    #[track_caller]
    fn has(&self, expected: &str) -> &Self {
        for line in expected.lines().map(str::trim).filter(|line| !line.is_empty()) {
            let (path, value) = match line.split_once(" = ") {
                Some((path, value)) => (path, Some(value.parse::<Value>().unwrap())),
                None => (line.strip_prefix("no ").unwrap(), None),
            };
            assert_eq!(self.get(path), value.as_ref(), "{path} in:\n{}", self.toml);
        }
        self
    }

    /// Demands exactly one notice for each hint.
    #[track_caller]
    fn notes(&self, hints: &[&str]) -> &Self {
        let is_noted = |hint: &&str| self.notices.iter().any(|notice| notice.contains(hint));
        assert!(
            hints.iter().all(is_noted) && hints.len() == self.notices.len(),
            "{hints:?} in {:#?}",
            self.notices
        );
        self
    }
}

//! KCQL, and the connector files around it.

use anyhow::Result;
use serde_json::json;
use sluicebox_graphs::{Connector, ConnectorFiles};

use crate::Target;

const STATEMENTS: [&str; 5] = [
    "INSERT INTO lake:a/b SELECT * FROM `*` STOREAS AVRO PROPERTIES(‘store.envelope’=true, 'flush.count'=5,)",
    "insert into ${env:SET} select a from t PARTITIONBY _key.y, _value.`a.b`, _date.uuuu STOREAS `JSON` \
     WITHPARTITIONER=Values WITH_FLUSH_SIZE = 1; INSERT INTO b SELECT * FROM u NOPARTITION",
    "INSERT INTO b SELECT * FROM t PROPERTIES('padding.type'=RightPad, 'padding.char'='#', 'key.suffix'='{$}')",
    "INSERT INTO t SELECT * FROM b:${env:UNSET} BATCH=5 STOREAS text LIMIT 9 \
     PROPERTIES('read.text.mode'='regex', 'read.text.regex'='^[1-9].*')",
    "INSERT INTO t SELECT * FROM b:p PROPERTIES('post.process.action'=move, \
     'post.process.action.bucket'=c, 'post.process.action.prefix'='d/')",
];

const PROPERTIES: &str = "# comment\nconnector.class = S3Sink\nname: a\\u00e9\ntopics.regex t.*\n\
    connect.s3.kcql=INSERT INTO b \\\n  SELECT * FROM t PARTITIONBY _header.h\ntransforms=a\n\
    transforms.a.type=io.lenses.connect.smt.header.InsertRollingFieldTimestampHeaders\n\
    security.protocol=SASL_SSL\nsasl.mechanism=PLAIN\nsasl.jaas.config=M username=\"${file:/a:SET}\" password='p';\n\
    ssl.truststore.certificates=-----BEGIN X----- a -----END X-----\nvalue.converter=io.confluent.AvroConverter\n\
    value.converter.schema.registry.url=http://r\nvalue.converter.basic.auth.user.info=${env:UNSET}\n";

pub fn kcql() -> Result<Target> {
    Ok(Target::new(STATEMENTS, |input| {
        let kcql = String::from_utf8_lossy(input);
        for class in ["S3Sink", "S3Source"] {
            let file =
                json!({"name": "a", "connector.class": class, "topics": "t,u", "connect.s3.kcql": kcql});
            let column = check(&file.to_string());
            assert!(column.is_none_or(|column| (1..=kcql.chars().count() + 1).contains(&column)));
        }
    }))
}

pub fn files() -> Result<Target> {
    let rest =
        json!({"name": "a", "config": {"connector.class": "S3Source", "connect.s3.kcql": STATEMENTS[4]}});
    Ok(Target::new([PROPERTIES.to_owned(), rest.to_string()], |input| {
        check(&String::from_utf8_lossy(input));
    }))
}

/// Whatever is translated is TOML. Gives the column of an error.
fn check(connector: &str) -> Option<usize> {
    let files = ConnectorFiles { connector, worker: None };
    match Connector::translate(files, |name| (!name.contains("UNSET")).then(|| "é:${v}".into())) {
        Ok(translated) => {
            let toml = translated.toml();
            toml.parse::<toml::Table>().unwrap_or_else(|error| panic!("{error} in:\n{toml}"));
            None
        }
        Err(error) => {
            assert!(!format!("{error:#}").is_empty());
            error.column()
        }
    }
}

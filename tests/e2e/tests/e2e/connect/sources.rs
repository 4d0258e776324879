//! A source's read modes, partitions and actions.

use serde_json::json;

use super::*;

#[test]
fn text_is_cut_by_a_pattern_by_lines_and_by_tags() {
    let (bucket, targets) = (bucket(), [(); 3].map(|()| target(1)));
    bucket.put("regex/a.txt", "0 no\n1 yes\nheader\n9;\n");
    bucket.put("lines/a.txt", "outside\nssm\nUTC\n 25MAY \n\nbetween\nSSM\nLT\n\n");
    bucket.put("tags/a.xml", "<all><SSM>a\n<b/></SSM> between <SSM></SSM></all>");
    let modes = [
        ("regex", "'read.text.mode'='regex', 'read.text.regex'='^[1-9].*', 'post.process.action'=DELETE"),
        (
            "lines",
            "'read.text.mode'='startEndLine', 'read.text.start.line'='SSM', 'read.text.end.line'='', \
             'read.text.trim'='true'",
        ),
        (
            "tags",
            &format!(
                "'read.text.mode'='startEndTag', 'read.text.start.tag'='<SSM>', 'read.text.end.tag'='</SSM>', \
                 'post.process.action'=move, 'post.process.action.bucket'={}, 'post.process.action.prefix'=done",
                bucket.name
            ),
        ),
    ];
    let kcql = String::from_iter(modes.iter().zip(&targets).map(|((prefix, properties), to)| {
        let (topic, bucket) = (&to.0.name, &bucket.name);
        format!(
            "insert into {topic} select * from {bucket}:{prefix} STOREAS `text` PROPERTIES({properties});\n"
        )
    }));
    let name = unique_name("connector");
    let config = json!({
        "connector.class": "io.lenses.streamreactor.connect.aws.s3.source.S3SourceConnector",
        "tasks.max": 1,
        "value.converter": STRING,
        "connect.s3.kcql": kcql,
    });

    let mut worker = Connector { text: json!({"name": name, "config": config}).to_string(), name }.spawn();
    worker.wait_until("all is read", || targets.iter().all(|to| contents(&to.0).len() >= 2));
    worker.wait_until("two objects are put away", || bucket.keys() == ["done/a.xml", "lines/a.txt"]);
    worker.stop();

    let [regex, lines, tags] = targets.each_ref().map(|to| contents(&to.0));
    assert_eq!(values(&regex), ["1 yes", "9;"]);
    assert_eq!(values(&lines), ["SSM\nUTC\n 25MAY", "SSM\nLT"]);
    assert_eq!(values(&tags), ["<SSM>a\n<b/></SSM>", "<SSM></SSM>"]);
}

#[test]
fn csv_lines_go_to_their_folders_partitions_from_a_given_key() {
    let (bucket, to) = (bucket(), target(3));
    let file = |row: &str| format!("name,n\n\"{row}\",1\n");
    bucket.put_all(
        [("0/1.csv", "old"), ("1/1.CSV", "a"), ("1/2.tmp", "other"), ("2/1.csv", "b")]
            .map(|(key, row)| (format!("lake/sales/{key}"), file(row))),
    );

    let records = Connector::source(&bucket, &to.0, "BATCH=10 STOREAS CSV_WITHHEADERS LIMIT 1")
        .with("connect.s3.source.partition.extractor.type=hierarchical\nconnect.s3.source.extension.includes=csv")
        .with("sluicebox.start_after=lake/sales/0/1.csv")
        .read(&to.0, 2);

    assert_eq!(values(&records), ["\"a\",1", "\"b\",1"]);
    assert_eq!(
        Vec::from_iter(records.iter().map(|it| (it.partition, it.key.clone()))),
        [(1, None), (2, None)]
    );
}

//! A sink's topics, keys and contents.

use super::*;

#[test]
fn the_defaults_are_those_of_lenses() {
    sink("").accepted().notes(&[]).has(
        "source.topics = ['t']
        sink.url = 's3://lake/raw/'
        sink.format = 'json'
        sink.compression = 'none'
        sink.tombstones = 'keep'
        sink.flush = { count = 50000, size = 500000000, interval = '3600s' }
        sink.file_name = '{topic}/{partition}/{last:012}_{min_time}_{max_time}'
        sink.take_over = { group = 'connect-s', index = 's3://lake/.indexes/s' }
        no delivery",
    );
    sink("").with("connect.s3.indexes.name=.i").accepted().has("sink.take_over.index = 's3://lake/.i/s'");
    let direct = sink("").with("connect.s3.exactly.once.enable=false").accepted();
    direct.has("delivery = 'at-least-once'\nsink.take_over = { group = 'connect-s' }");
}

#[test]
fn each_topic_goes_to_its_own_statement_or_else_to_the_star() {
    let file = |topics: &str, from: &[&str]| {
        let statements =
            Vec::from_iter(from.iter().map(|from| format!("INSERT INTO b SELECT * FROM {from};")));
        File::of(SINK).with(&format!("{topics}\nconnect.s3.kcql={}", statements.concat()))
    };
    let both = file("topics=a, b,c", &["`*`", "b"]).accepted();
    both.has("pipelines.s.source.topics = ['a', 'c']\npipelines.s-b.source.topics = ['b']").notes(&[]);
    file("topics.regex=a.*", &["*", "b"])
        .accepted()
        .has("source.topic_pattern = 'a.*'")
        .notes(&["left for `b`"]);
    file("topics.regex=a.*", &["ab"])
        .accepted()
        .has("source.topics = ['ab']")
        .notes(&["only those with a statement"]);
    file("topics=a", &["a", "*"]).accepted().notes(&["left for `*`"]);

    file("topics=a,b", &["a"]).refused(&["`topics`", "no statement is for `b`"]);
    file("topics=a", &["a", "a"]).refused(&["column 59", "an earlier statement"]);
    file("topics.regex=a.*", &["*", "ab"]).refused(&["would take `ab` too"]);
    file("topics.regex=(?!a).*", &["b"]).refused(&["`topics.regex`", "look-around"]);
    file("topics=a\ntopics.regex=a", &["a"]).refused(&["not both"]);
    file("", &["*"]).refused(&["needs `topics`"]);
}

#[test]
fn names_follow_the_clauses_and_the_padding() {
    for (clauses, name) in [
        ("WITH_FLUSH_COUNT = 1", "{topic}/{partition}/{last:012}"),
        ("NOPARTITION", "{topic}({partition}_{last:012})"),
        ("PARTITIONBY a", "{folders}{topic}({partition}_{last:012})"),
        ("NOPARTITION PROPERTIES('key.suffix'='-{x}')", "{topic}({partition}_{last:012})-{{x}}"),
        ("NOPARTITION PROPERTIES('padding.type'=noop)", "{topic}({partition}_{last})"),
        ("NOPARTITION PROPERTIES('padding.length.partition'=3)", "{topic}({partition:03}_{last})"),
        (
            "NOPARTITION PROPERTIES('padding.char'='0', 'padding.length.offset'=5)",
            "{topic}({partition}_{last:05})",
        ),
        (
            "NOPARTITION PROPERTIES('padding.type'='RightPad', 'padding.char'='x')",
            "{topic}({partition}_{last:x<12})",
        ),
        (
            "PROPERTIES('partition.include.keys'=true)",
            "topic={topic}/partition={partition}/{last:012}_{min_time}_{max_time}",
        ),
    ] {
        sink(clauses).accepted().has(&format!("sink.file_name = '{name}'")).notes(&[]);
    }
    let by_key =
        |clauses| sink(clauses).with("connect.s3.padding.strategy=LeftPad\nconnect.s3.padding.length=8");
    by_key("NOPARTITION").accepted().has("sink.file_name = '{topic}({partition}_{last:08})'");
    by_key("PROPERTIES('padding.char'=x)").refused(&["not both"]);
    sink("PROPERTIES('padding.type'=Centre)").accepted().notes(&["ignored, as by Lenses"]);
    sink("PROPERTIES('padding.type'=RightPad)").refused(&["two offsets one name"]);
    sink("PROPERTIES('padding.char'=xy)").refused(&["one character"]);
    sink("PROPERTIES('store.file.namer'='a.B')").refused(&["`store.file.namer` is not supported"]);
    sink("PARTITIONBY _partition PROPERTIES('padding.length.partition'=3)")
        .accepted()
        .has(r#"sink.partition_by = ['"partition"=partition:03']"#);
}

#[test]
fn terms_keep_their_labels() {
    for (term, translated) in [
        ("a.b", r#""a.b"=value.a.b"#),
        ("_value.a.b", r#""a.b"=value.a.b"#),
        ("_value.`a.b`.c", r#""a.b.c"=value."a.b".c"#),
        ("_key.a", r#""a"=key.a"#),
        ("_header.a.b", r#""a.b"=header.a.b"#),
        ("_header.`x-id`", r#""x-id"=header."x-id""#),
        ("_key", r#""key"=key"#),
        ("_topic", r#""topic"=topic"#),
        ("_partition", r#""partition"=partition"#),
        ("_date.uuuu.MM", r#""date"=time:java:uuuu.MM"#),
        ("limit", r#""limit"=value.limit"#),
    ] {
        let file = sink(&format!("PARTITIONBY {term}")).accepted();
        file.has(&format!(
            "sink.partition_by = ['{translated}']\nsink.hive = true\nsink.missing = '[missing]'"
        ));
    }
    sink("PARTITIONBY a WITHPARTITIONER=KeysAndValues").accepted().has("sink.hive = true").notes(&[]);
    sink("PARTITIONBY a WITHPARTITIONER=Values").accepted().has("sink.hive = false");
    sink("PARTITIONBY a PROPERTIES('partition.include.keys'=false)").accepted().has("sink.hive = false");
}

#[test]
fn a_date_asks_for_its_zone() {
    let dated = || sink("PARTITIONBY _date.uuuu");
    dated().accepted().has("no sink.time_zone").notes(&["`sluicebox.sink.time_zone`"]);
    dated().with("sluicebox.sink.time_zone=UTC").accepted().has("sink.time_zone = 'UTC'").notes(&[]);
    let vouched = dated().with("sluicebox.sink.take_over.trust_time_zone=true");
    vouched.accepted().has("sink.take_over.trust_time_zone = true");
}

#[test]
fn each_format_is_spelled_as_lenses_spells_it() {
    for (format, expected) in [
        ("TEXT", "sink.extension = '.text'\nsink.line_breaks = 'escape'\nno sink.tombstones"),
        ("CSV", "sink.quote = 'all'\nsink.header = false"),
        ("CSV_WITHHEADERS", "sink.quote = 'all'\nsink.header = true"),
        ("BYTES", "sink.extension = '.bytes'\nsink.tombstones = 'keep'"),
        ("PARQUET", "sink.format = 'parquet'\nno sink.envelope"),
    ] {
        sink(&format!("STOREAS {format}")).accepted().has(expected).notes(&[]);
    }
    sink("").with("connect.s3.http.retry.interval=50").accepted().notes(&["no effect"]);
}

#[test]
fn flush_limits_come_from_either_form() {
    let expected = "sink.flush = { count = 3, size = 1, interval = '2s' }";
    sink("WITH_FLUSH_SIZE=1 WITH_FLUSH_INTERVAL=2 WITH_FLUSH_COUNT=3").accepted().has(expected).notes(&[]);
    sink("PROPERTIES('flush.count'=3, 'flush.size'=1, 'flush.interval'=2)").accepted().has(expected);
    let wrong = sink("PROPERTIES('flush.count'=-1, 'flush.interval'=1h)").accepted();
    wrong.has("sink.flush.count = 50000").notes(&["is 50000", "is 3600"]);
    sink("").with("connect.s3.disable.flush.count=true").accepted().has("no sink.flush.count");
    sink("WITH_FLUSH_COUNT=1 PROPERTIES('flush.count'=2)").refused(&["remove one"]);
}

#[test]
fn an_envelope_has_all_its_fields_or_those_that_are_chosen() {
    let fields = |values: &[bool]| {
        let names = ["key", "value", "headers", "metadata"].iter().zip(values);
        let fields =
            String::from_iter(names.map(|(name, value)| format!(", 'store.envelope.fields.{name}'={value}")));
        sink(&format!("STOREAS PARQUET PROPERTIES('store.envelope'=true{fields})"))
    };
    fields(&[]).accepted().has("sink.envelope = true\nsink.envelope_typed = true\nno sink.envelope_fields");
    fields(&[true, true, false, false]).accepted().has("sink.envelope_fields = ['key', 'value']");
    fields(&[true]).refused(&["all four"]);
    fields(&[false; 4]).refused(&["at least one"]);
    fields(&[]).with("connect.s3.skip.null.values=true").accepted().has("sink.tombstones = 'skip'");
    for format in ["CSV", "TEXT", "BYTES"] {
        sink(&format!("STOREAS {format} PROPERTIES('store.envelope'=true)"))
            .refused(&["can hold an envelope"]);
    }
}

#[test]
fn each_format_has_its_codecs() {
    let file = |format: &str, codec: &str| {
        sink(&format!("STOREAS {format}")).with(&format!("connect.s3.compression.codec={codec}"))
    };
    for (format, codecs) in
        [("AVRO", "snappy bzip2 deflate xz zstd"), ("PARQUET", "snappy gzip brotli lz4 zstd")]
    {
        for codec in codecs.split(' ') {
            file(format, &codec.to_uppercase()).accepted().has(&format!("sink.compression = '{codec}'"));
        }
        file(format, "UNCOMPRESSED").accepted().has("sink.compression = 'none'");
    }
    file("JSON", "GZIP").accepted().has("sink.compression_level = 6\nsink.extension = '.gz'");
    file("AVRO", "XZ\nconnect.s3.compression.level=2").accepted().has("sink.compression_level = 2");
    file("AVRO", "SNAPPY\nconnect.s3.compression.level=2").accepted().notes(&["compression.level"]);
    file("AVRO", "SNAPY").accepted().has("sink.compression = 'none'").notes(&["did you mean `snappy`"]);
    file("PARQUET", "LZO").refused(&["`connect.s3.compression.codec`", "`LZO` is not supported"]);
    file("CSV", "GZIP").refused(&["`GZIP` is not supported"]);
    file("AVRO", "XZ\nconnect.s3.compression.level=99").refused(&["levels from 0 to 9"]);
}

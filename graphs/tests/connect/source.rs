//! A source's objects, formats and actions.

use super::*;

#[test]
fn each_format_is_read_as_lenses_reads_it() {
    source("").accepted().notes(&[]).has(
        "source.url = 's3://lake/raw/'\nsource.order = 'folder'\nsource.format = 'lines'\nsink.topic = 't'",
    );
    for (format, expected) in [
        ("CSV", "source.format = 'lines'\nno source.skip_lines"),
        ("CSV_WithHeaders", "source.format = 'lines'\nsource.skip_lines = 1"),
        ("BYTES", "source.format = 'bytes'\nsource.compression = 'none'"),
        ("PARQUET", "source.format = 'parquet'"),
        ("AVRO PROPERTIES('store.envelope'=true)", "source.format = 'avro'\nsource.envelope = true"),
    ] {
        source(&format!("STOREAS {format}")).accepted().has(expected).notes(&[]);
    }
    source("BATCH=10 STOREAS JSON LIMIT 5").accepted().notes(&["`BATCH`, `LIMIT`"]);
    source("LIMIT 0").refused(&["above zero"]);
    source("").with("transforms=a").refused(&["`transforms` is not supported"]);
}

#[test]
fn a_pipeline_is_named_for_its_location_whatever_its_neighbours() {
    let two = source("; INSERT INTO t SELECT * FROM lake:a/b/").accepted();
    two.has("pipelines.s-lake-raw.source.url = 's3://lake/raw/'\npipelines.s-lake-a-b.source.url = 's3://lake/a/b/'");
    source("; INSERT INTO u SELECT * FROM lake:raw").refused(&["an earlier statement"]);
}

#[test]
fn a_text_mode_needs_its_properties() {
    let text = |properties: &str| source(&format!("STOREAS TEXT PROPERTIES('read.text.mode'={properties})"));
    text(
        "STARTENDLINE, 'read.text.start.line'=' a;', 'read.text.end.line'='', 'read.text.trim'=true, \
         'read.text.last.end.line.missing'=true",
    )
    .accepted()
    .has("source.start_line = ' a;'\nsource.end_line = ''\nsource.trim = true\nsource.last_end_line_missing = true");
    text("startEndTag, 'read.text.start.tag'=a, 'read.text.end.tag'=b, 'read.text.trim'=true, 'read.text.buffer.size'=9")
        .accepted()
        .has("source.format = 'start-end-tag'\nno source.trim")
        .notes(&["only with `startEndLine`", "`read.text.buffer.size`"]);
    text("regex").accepted().has("source.format = 'lines'").notes(&["needs `read.text.regex`"]);
    text("regexp").accepted().has("source.format = 'lines'").notes(&["did you mean `regex`"]);
    source("PROPERTIES('read.text.mode'=regex, 'read.text.regex'=a)")
        .accepted()
        .notes(&["needs `STOREAS TEXT`"]);
    text("regex, 'read.text.regex'='(?=a)'").refused(&["line 3, `connect.s3.kcql`, column 105", "^^^^^"]);
}

#[test]
fn objects_are_deleted_or_moved_afterwards() {
    let action = |rest: &str| source(&format!("PROPERTIES('post.process.action'={rest})"));
    action("DELETE, 'post.process.action.retain.dirs'=true")
        .accepted()
        .has("source.after = 'delete'")
        .notes(&["retain"]);
    action("move, 'post.process.action.bucket'=old, 'post.process.action.prefix'='done/'")
        .accepted()
        .has("source.after = 'move'\nsource.move_to = 's3://old/done/'\nsource.move_strip = 'raw/'");
    action("move, 'post.process.action.bucket'=old").refused(&["`post.process.action.prefix`"]);
    action("delete, 'post.process.action.watermark.process.late.arrival'=true")
        .accepted()
        .notes(&["no effect"]);
    action("archive").accepted().has("no source.after").notes(&["ignored, as by Lenses"]);
}

#[test]
fn connector_keys_choose_objects_and_partitions() {
    let with = |lines: &str| source("").with(&lines.replace('~', "connect.s3.source."));
    with("~partition.extractor.type=hierarchical").accepted().has("source.partition_from = 'folder'");
    let by_pattern = with("~partition.extractor.type=regex\n~partition.extractor.regex=p([0-9]+)");
    by_pattern.accepted().has("source.partition_from = 'regex:p([0-9]+)'");
    with("~partition.extractor.type=regex").refused(&["extractor.regex"]);
    with("~extension.includes=gz, .Z\n~extension.excludes=*\n~partition.search.excludes=tmp")
        .accepted()
        .has("source.include = ['*.[gG][zZ]', '*.[zZ]']\nsource.exclude = ['*.[*]', 'tmp/*', '*/tmp/*']");
    with("~partition.search.recurse.levels=2\n~partition.search.interval=5\nconnect.s3.ordering.type=LastModified")
        .accepted()
        .notes(&["no effect"]);
    with("~partition.search.continuous=false\nconnect.s3.compression.codec=GZIP")
        .accepted()
        .has("no source.compression")
        .notes(&["no effect"]);
    with("~write.watermark.header=true").refused(&["provenance"]);
    with("topic.creation.default.partitions=3").accepted().has("sink.create_topic = true");
    with("sluicebox.since=2027-01-02\nsluicebox.start_after=raw/a")
        .accepted()
        .has("source.since = '2027-01-02'\nsource.start_after = 'raw/a'");
}

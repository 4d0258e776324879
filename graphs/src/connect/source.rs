//! A source connector: each statement is a pipeline from a polled bucket to a topic.

use super::converters::{Converter, Encoding};
use super::document::{Pipeline, Table};
use super::kcql::{Format, Statement};
use super::options::{Notes, Options};
use super::remark::Remark;
use super::text::Text;
use super::translate::{Location, Translation};

/// Every object under the prefix is found, however late it comes, and `memory` sizes the batches.
const IDLE: &[&str] = &[
    "connect.s3.ordering.type",
    "connect.s3.source.partition.search.recurse.levels",
    "connect.s3.source.partition.search.interval",
    "connect.s3.source.partition.search.continuous",
    "connect.s3.partition.search.",
    "connect.s3.source.empty.results.backoff.",
    "connect.s3.compression.codec",
    "connect.s3.compression.level",
    "topic.creation.",
    "offsets.storage.topic",
    "exactly.once.support",
    "transaction.boundary",
];

const IDLE_PROPERTIES: &[&str] = &[
    "read.text.buffer.size",
    "post.process.action.retain.dirs",
    "post.process.action.watermark.process.late.arrival",
];

/// A way to read text: its name here, and each property that it needs with the option for it.
type Mode = (&'static str, &'static [(&'static str, &'static str)]);

const MODES: &[(&str, Mode)] = &[
    ("regex", ("regex", &[("read.text.regex", "regex")])),
    (
        "startEndLine",
        ("start-end-line", &[("read.text.start.line", "start_line"), ("read.text.end.line", "end_line")]),
    ),
    (
        "startEndTag",
        ("start-end-tag", &[("read.text.start.tag", "start_tag"), ("read.text.end.tag", "end_tag")]),
    ),
];

pub(super) fn translate(translation: &mut Translation<'_>, statements: Vec<Statement>) -> Result<(), Remark> {
    translation.client("producer", [])?;
    let mut common = translation.aws()?;
    objects(&mut translation.connector, &mut common, &mut translation.notes)?;
    let value = translation.converter("value", true)?;
    let connector = &mut translation.connector;
    connector.refuse("transforms", "a source adds no headers and changes no records")?;
    if let Some(watermarks) = connector.take_if("connect.s3.source.write.watermark.header", true)? {
        return Err(
            watermarks.remark("this is not supported; `sluicebox.sink.provenance=true` adds such headers")
        );
    }
    let creation = connector.take("topic.creation.default.partitions");
    connector.pass_over(IDLE, &mut translation.notes);

    let mut has_envelopes = false;
    for mut statement in statements {
        // Lenses, too, keeps a position for each location.
        let name = format!("{}-{}", translation.name.plain()?, statement.source.template());
        let mut pipeline = Pipeline::new(&name, ["s3", "kafka"], &statement.source);
        has_envelopes |= read(&mut statement, value.as_ref(), &mut pipeline, &mut translation.notes)?;
        pipeline.source.include(&common);
        if let Some(creation) = &creation {
            pipeline.sink.set("create_topic", true, creation);
        }
        translation.document.pipelines.push(pipeline);
    }
    if let Some(creation) = &creation {
        translation
            .notes
            .add(creation, "a missing topic is created with the broker's defaults, not with these");
    }
    keys_and_headers(translation, has_envelopes)
}

/// Only an envelope has any.
fn keys_and_headers(translation: &mut Translation<'_>, has_envelopes: bool) -> Result<(), Remark> {
    if !has_envelopes {
        ["key", "header"].into_iter().for_each(|part| translation.skip_converter(part));
        return Ok(());
    }
    let is_encoded =
        |key: &Converter| !matches!(key.encoding, Encoding::String | Encoding::Bytes | Encoding::Json);
    if let Some(Converter { class, .. }) = translation.converter("key", true)?.filter(is_encoded) {
        return Err(class.remark(format!(
            "a source cannot write keys with `{class}` and schemas; with `ByteArrayConverter` they are as stored"
        )));
    }
    translation.header_converter()
}

/// Which objects are read, and into which partitions.
fn objects(connector: &mut Options, source: &mut Table, notes: &mut Notes) -> Result<(), Remark> {
    let mut take = |name: &str| connector.take(&format!("connect.s3.source.{name}"));
    let (kind, pattern) = (take("partition.extractor.type"), take("partition.extractor.regex"));
    let kinds = [("hierarchical", Some(false)), ("regex", Some(true)), ("none", None)];
    match (notes.lenient(kind.as_ref(), &kinds)?.flatten().zip(kind), pattern) {
        (Some((true, _)), Some(pattern)) => {
            source.set_template("partition_from", format!("regex:{}", pattern.template()), &pattern);
        }
        (Some((true, kind)), None) => {
            return Err(kind.remark("this needs `connect.s3.source.partition.extractor.regex`"));
        }
        (kind, pattern) => {
            kind.inspect(|(_, kind)| source.set("partition_from", "folder", kind));
            pattern.inspect(|pattern| {
                notes.add(pattern, "this is ignored unless the extractor's type is `regex`")
            });
        }
    }
    if let Some(extensions) = take("extension.includes") {
        source.set("include", endings(&extensions)?, &extensions);
    }
    let (extensions, folders) = (take("extension.excludes"), take("partition.search.excludes"));
    let mut patterns = extensions.as_ref().map(endings).transpose()?.unwrap_or_default();
    for folder in folders.iter().flat_map(Text::items) {
        let name = globset::escape(folder.plain()?.trim_matches('/'));
        patterns.extend([format!("{name}/*"), format!("*/{name}/*")]);
    }
    extensions.or(folders).inspect(|origin| source.set("exclude", patterns, origin));
    Ok(())
}

/// Patterns for the keys that have these extensions, in any letter case.
fn endings(extensions: &Text) -> Result<Vec<String>, Remark> {
    let any_case = |character: char| match character {
        'a'..='z' | 'A'..='Z' => {
            format!("[{}{}]", character.to_ascii_lowercase(), character.to_ascii_uppercase())
        }
        _ => globset::escape(&character.to_string()),
    };
    let ending = |extension: &Text| {
        Ok(format!(
            "*.{}",
            String::from_iter(extension.plain()?.trim_start_matches('.').chars().map(any_case))
        ))
    };
    extensions.items().iter().map(ending).collect()
}

/// Tells whether the statement reads envelopes.
fn read(
    statement: &mut Statement,
    value: Option<&Converter>,
    pipeline: &mut Pipeline,
    notes: &mut Notes,
) -> Result<bool, Remark> {
    let (location, source) = (Location::parse(&statement.source)?, &mut pipeline.source);
    let mut properties = Options::of_properties(&statement.properties, notes)?;
    source.set_template("url", location.url(), &statement.source);
    source.set("order", "folder", &statement.source);
    pipeline.sink.copy("topic", &statement.target);

    let (format, origin) = statement.format()?;
    let envelope = properties.take_if("store.envelope", true)?;
    let name = match format {
        Format::Avro => "avro",
        Format::Parquet => "parquet",
        Format::Bytes => "bytes",
        Format::Json | Format::Text | Format::Csv { .. } => "lines",
    };
    source.set("format", name, &origin);
    match format {
        Format::Bytes => source.set("compression", "none", &origin),
        Format::Csv { header: true } => source.set("skip_lines", 1, &origin),
        _ => {}
    }
    text_mode(format, &mut properties, source, notes)?;
    match &envelope {
        Some(envelope) if format.has_envelope() => source.set("envelope", true, envelope),
        Some(envelope) => {
            notes.add(envelope, "only JSON, AVRO and PARQUET hold envelopes, so this is ignored")
        }
        None => {}
    }
    value.map(|value| encode(format, value, &mut pipeline.sink, notes)).transpose()?;
    post_process(&location, &mut properties, source, notes)?;

    for (keyword, size) in ["BATCH", "LIMIT"].into_iter().filter_map(|it| Some((it, statement.take(it)?))) {
        if size.number()? <= 0 {
            return Err(size.remark("expected a number above zero"));
        }
        notes.idle.insert(keyword.into());
    }
    properties.pass_over(IDLE_PROPERTIES, notes);
    properties.finish("this source", notes);
    statement.unused().for_each(|it| notes.add(it, format!("`{it}` is a sink's clause, and is ignored")));
    Ok(envelope.is_some() && format.has_envelope())
}

fn text_mode(
    format: Format,
    properties: &mut Options,
    source: &mut Table,
    notes: &mut Notes,
) -> Result<(), Remark> {
    let chosen = properties.take("read.text.mode");
    let Some(((name, needs), chosen)) = notes.lenient(chosen.as_ref(), MODES)?.zip(chosen) else {
        return Ok(());
    };
    let values = Vec::from_iter(needs.iter().map(|(property, _)| properties.take_verbatim(property)));
    let lacking =
        needs.iter().zip(&values).find(|(_, value)| value.is_none()).map(|((property, _), _)| *property);
    if let Some(needed) = if format == Format::Text { lacking } else { Some("STOREAS TEXT") } {
        notes.add(
            &chosen,
            format!("this mode needs `{needed}`; without it the mode is ignored, as by Lenses"),
        );
        return Ok(());
    }
    source.set("format", name, &chosen);
    needs.iter().zip(values.iter().flatten()).for_each(|((_, option), value)| source.copy(option, value));
    let switches = [("read.text.trim", "trim"), ("read.text.last.end.line.missing", "last_end_line_missing")];
    for (property, option) in switches {
        match properties.take_if(property, true)? {
            Some(switch) if name == "start-end-line" => source.set(option, true, &switch),
            Some(switch) => {
                notes.add(&switch, format!("`{property}` has an effect only with `startEndLine`"))
            }
            None => {}
        }
    }
    Ok(())
}

fn encode(format: Format, value: &Converter, sink: &mut Table, notes: &mut Notes) -> Result<(), Remark> {
    let (Converter { encoding, class }, has_rows) = (value, matches!(format, Format::Avro | Format::Parquet));
    match encoding {
        Encoding::Avro if has_rows => sink.set("encode", "avro", class),
        Encoding::Json if format == Format::Json => {
            notes.add(class, "each line is written as the JSON that it is; Lenses wraps it in a JSON string");
        }
        Encoding::Json if has_rows => {}
        Encoding::String | Encoding::Bytes => {}
        Encoding::JsonWithSchema => {
            let key = class.key();
            return Err(class.remark(format!(
                "a source cannot write JSON with schemas; set `{key}.schemas.enable=false`"
            )));
        }
        _ => {
            return Err(class.remark(format!(
                "a source cannot write this format with `{class}`; with `ByteArrayConverter` records are as stored"
            )));
        }
    }
    Ok(())
}

fn post_process(
    from: &Location,
    properties: &mut Options,
    source: &mut Table,
    notes: &mut Notes,
) -> Result<(), Remark> {
    let action = properties.take("post.process.action");
    let choices = [("delete", "delete"), ("move", "move")];
    let Some((after, action)) = notes.lenient(action.as_ref(), &choices)?.zip(action) else { return Ok(()) };
    source.set("after", after, &action);
    if after == "move" {
        let place =
            properties.take("post.process.action.bucket").zip(properties.take("post.process.action.prefix"));
        let lacking =
            || action.remark("a move needs `post.process.action.bucket` and `post.process.action.prefix`");
        let (bucket, prefix) = place.ok_or_else(lacking)?;
        source.set_template("move_to", Location::new(bucket.clone(), Some(prefix.clone())).url(), &bucket);
        if !from.folder().is_empty() {
            source.set_template("move_strip", from.folder(), &prefix);
        }
    }
    Ok(())
}

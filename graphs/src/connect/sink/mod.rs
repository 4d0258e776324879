//! A sink connector: each statement is a pipeline from its topics to files.

mod contents;
mod keys;
mod topics;
mod transforms;

use contents::Contents;
use keys::Padding;

use super::converters::{Converter, Encoding};
use super::document::{Pipeline, Table};
use super::kcql::Statement;
use super::options::Options;
use super::remark::Remark;
use super::text::Text;
use super::translate::{Location, Translation};

/// Each schema has a file of its own, and `scratch` takes the place of a staging folder.
const IDLE: &[&str] = &[
    "connect.s3.schema.change.detector",
    "connect.s3.schema.change.rollover",
    "connect.s3.latest.schema.optimization.enabled",
    "connect.s3.local.tmp.directory",
    "predicates",
    "predicates.",
];

/// Where Lenses kept its position, and whether it promised exactly once.
struct Cutover {
    /// A TOML string.
    group: String,
    /// A TOML string for the folder of all indexes.
    indexes: String,
    at_least_once: Option<Text>,
}

pub(super) fn translate(translation: &mut Translation<'_>, statements: Vec<Statement>) -> Result<(), Remark> {
    let [group, reset] = translation.client("consumer", ["group.id", "auto.offset.reset"])?;
    let mut source = Table::default();
    if let Some(reset) = &reset {
        source.set("start", reset.choice(&[("earliest", "earliest"), ("latest", "latest")])?, reset);
    }
    let value = translation.converter("value", false)?;
    if value.is_none() {
        let message = "no file has a `value.converter`, so each value is taken for what it looks like";
        translation.notes.notices.push(Remark::whole(message));
    }
    value.as_ref().inspect(|value| source.set("decode", decoding(value), &value.class));

    let aws = translation.aws()?;
    let cutover = Cutover::of(translation, group)?;
    let Translation { connector, notes, .. } = translation;
    let (contents, padding) = (Contents::of(connector, value, notes)?, Padding::of_connector(connector));
    let headers = transforms::headers(connector, notes)?;
    connector.pass_over(IDLE, notes);

    let mut pipelines = Vec::new();
    for (mut statement, topics) in topics::assign(connector, statements, notes)? {
        let location = Location::parse(&statement.target)?;
        let topic = if statement.source.is("*") { String::new() } else { statement.source.template() };
        let name = format!("{} {topic}", translation.name.plain()?);
        let mut pipeline = Pipeline::new(&name, ["kafka", "s3"], &statement.source);
        let (sink, mut properties) =
            (&mut pipeline.sink, Options::of_properties(&statement.properties, notes)?);
        sink.set_template("url", location.url(), &statement.target);
        keys::translate(&mut statement, &mut properties, &padding, sink, notes)?;
        contents.translate(&mut statement, &mut properties, sink, notes)?;
        properties.finish("a sink", notes);
        statement
            .unused()
            .for_each(|it| notes.add(it, format!("`{it}` is a source's clause, and is ignored")));

        sink.include(&aws);
        sink.headers.clone_from(&headers);
        cutover.translate(&translation.name, &location, &mut pipeline);
        pipeline.source.include(&topics);
        pipeline.source.include(&source);
        pipelines.push(pipeline);
    }
    keys_and_headers(translation, &mut pipelines)?;
    translation.document.pipelines = pipelines;
    Ok(())
}

/// Lenses writes `_date` in its JVM's zone, which no file tells.
pub(super) fn note_unstated_zone(Translation { document, notes, .. }: &mut Translation<'_>) {
    let mut zoneless =
        document.pipelines.iter().map(|it| &it.sink).filter(|it| it.get("time_zone").is_none());
    let dated = zoneless.find(|sink| names(sink, "partition_by", "=time:java:"));
    if let Some(clause) = dated.and_then(|sink| sink.origin("partition_by")) {
        notes.add(
            clause,
            "`_date` is in UTC here, and in the JVM's zone in Lenses; set `sluicebox.sink.time_zone` to that \
             zone, or records may go to other folders than before",
        );
    }
}

fn names(table: &Table, option: &str, text: &str) -> bool {
    table.get(option).is_some_and(|it| it.to_string().contains(text))
}

/// Their converters matter only if something looks at them.
fn keys_and_headers(translation: &mut Translation<'_>, pipelines: &mut [Pipeline]) -> Result<(), Remark> {
    let key = if pipelines.iter().any(|pipeline| uses(&pipeline.sink, "key")) {
        translation.converter("key", false)?
    } else {
        translation.skip_converter("key");
        None
    };
    for Pipeline { source, sink, origin, .. } in &mut *pipelines {
        match &key {
            _ if !uses(sink, "key") => source.set("decode_key", "bytes", origin),
            Some(key) => source.set("decode_key", decoding(key), &key.class),
            None => {}
        }
    }
    if pipelines.iter().any(|pipeline| uses(&pipeline.sink, "header")) {
        return translation.header_converter();
    }
    translation.skip_converter("header");
    Ok(())
}

/// Whether a sink may look at the `key` or a `header`.
fn uses(sink: &Table, part: &str) -> bool {
    sink.get("envelope").is_some()
        || names(sink, "partition_by", &format!("={part}"))
        || sink
            .headers
            .iter()
            .any(|it| it.get("time").and_then(|it| it.as_str()).is_some_and(|it| it.starts_with(part)))
}

fn decoding(converter: &Converter) -> &'static str {
    match converter.encoding {
        Encoding::String => "string",
        Encoding::Bytes => "bytes",
        Encoding::Json | Encoding::JsonSchema => "json",
        Encoding::JsonWithSchema => "connect-json",
        Encoding::Avro => "avro",
        Encoding::Protobuf => "protobuf",
    }
}

impl Cutover {
    fn of(translation: &mut Translation<'_>, group: Option<Text>) -> Result<Self, Remark> {
        let Translation { name, connector, .. } = translation;
        Ok(Self {
            group: group.map_or_else(|| format!("connect-{}", name.template()), |group| group.template()),
            indexes: connector.take("connect.s3.indexes.name").map_or(".indexes".into(), |it| it.template()),
            at_least_once: connector.take_if("connect.s3.exactly.once.enable", false)?,
        })
    }

    fn translate(&self, name: &Text, location: &Location, pipeline: &mut Pipeline) {
        pipeline.sink.set_template("take_over.group", self.group.as_str(), name);
        match &self.at_least_once {
            Some(setting) => pipeline.options.set("delivery", "at-least-once", setting),
            None => {
                let index =
                    format!("s3://{}/{}/{}", location.bucket.template(), self.indexes, name.template());
                pipeline.sink.set_template("take_over.index", index, &location.bucket);
            }
        }
    }
}

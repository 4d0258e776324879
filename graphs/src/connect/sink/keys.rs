//! The keys of a sink's objects: folders, names and padding.

use std::collections::BTreeSet;

use crate::connect::document::Table;
use crate::connect::kcql::{Statement, Term};
use crate::connect::options::{Notes, Options};
use crate::connect::remark::Remark;
use crate::connect::text::Text;

const OFFSET_WIDTH: i64 = 12;

/// The settings for padding, from the connector's keys or from a statement.
#[derive(Clone, Default)]
pub(super) struct Padding {
    side: Option<Text>,
    fill: Option<Text>,
    offset: Option<Text>,
    partition: Option<Text>,
}

pub(super) fn translate(
    statement: &mut Statement,
    properties: &mut Options,
    padding: &Padding,
    sink: &mut Table,
    notes: &mut Notes,
) -> Result<(), Remark> {
    properties.refuse("store.file.namer", "Java classes cannot run here; set `sluicebox.sink.file_name`")?;
    let padding = padding.or_own(properties)?;
    let [partition, offset] = padding.placeholders(notes)?;
    let partitioner = statement.take("WITHPARTITIONER");
    let named = partitioner.map(|it| it.choice(&[("KeysAndValues", true), ("Values", false)])).transpose()?;
    let named = properties.flag("partition.include.keys")?.or(named);
    // The releases that took `WITH_FLUSH_..` put no times in a name.
    let times = if statement.has_flush_clause() { "" } else { "_{min_time}_{max_time}" };
    let name = match (statement.take("PARTITIONBY"), statement.take("NOPARTITION")) {
        (Some(_), Some(none)) => return Err(none.remark("give PARTITIONBY or NOPARTITION, not both")),
        (Some(clause), None) => {
            sink.set("partition_by", terms(&statement.partition_by, &partition, notes)?, &clause);
            sink.set("hive", named != Some(false), &clause);
            sink.set("missing", "[missing]", &clause);
            sink.set("escape", "minimal", &clause);
            format!("{{folders}}{{topic}}({partition}_{offset})")
        }
        (None, Some(_)) => format!("{{topic}}({partition}_{offset})"),
        (None, None) if named == Some(true) => {
            format!("topic={{topic}}/partition={partition}/{offset}{times}")
        }
        (None, None) => format!("{{topic}}/{partition}/{offset}{times}"),
    };
    let suffix = properties.take("key.suffix");
    let ending = suffix
        .as_ref()
        .map(Text::plain)
        .transpose()?
        .unwrap_or_default()
        .replace('{', "{{")
        .replace('}', "}}");
    let origin = suffix.as_ref().or(padding.first()).unwrap_or(&statement.target);
    sink.set("file_name", name + &ending, origin);
    Ok(())
}

/// `partition` is its placeholder in `file_name`, whose padding `_partition` shares.
fn terms(terms: &[Term], partition: &str, notes: &mut Notes) -> Result<Vec<String>, Remark> {
    let (mut translated, mut seen) = (Vec::new(), BTreeSet::new());
    for Term { text, names } in terms {
        let names = names.iter().map(Text::plain).collect::<Result<Vec<_>, _>>()?;
        let root = names[0].to_ascii_lowercase();
        let inside = |root, path: &[&str]| (path.join("."), field(root, path));
        let (label, subject) = match (root.as_str(), &names[1..]) {
            ("_partition", []) => ("partition".to_owned(), partition[1..partition.len() - 1].to_owned()),
            ("_key" | "_topic", []) => (root[1..].to_owned(), root[1..].to_owned()),
            ("_value" | "_header" | "_headers" | "_date", []) => {
                return Err(text.remark(format!("expected a dot and a name or pattern after `{text}`")));
            }
            ("_date", pattern) => ("date".to_owned(), format!("time:java:{}", pattern.join("."))),
            ("_key" | "_value" | "_header", path) => inside(&root[1..], path),
            ("_headers", path) => {
                notes.add(
                    text,
                    "`_headers.` is read as `_header.`; Lenses looks in the value, and writes `[missing]`",
                );
                inside("header", path)
            }
            _ => inside("value", &names),
        };
        if !seen.insert(subject.clone()) {
            return Err(text.remark("this term is given twice"));
        }
        translated.push(format!("{}={subject}", quoted(&label)));
    }
    Ok(translated)
}

/// A field's name in the pipeline file.
pub(super) fn field(root: &str, path: &[&str]) -> String {
    let is_plain =
        |name: &str| !name.is_empty() && name.chars().all(|it| it.is_ascii_alphanumeric() || it == '_');
    let step = |name: &&str| format!(".{}", if is_plain(name) { name.to_string() } else { quoted(name) });
    String::from(root) + &String::from_iter(path.iter().map(step))
}

fn quoted(name: &str) -> String {
    format!("\"{}\"", name.replace('\\', "\\\\").replace('"', "\\\""))
}

impl Padding {
    pub(super) fn of_connector(connector: &mut Options) -> Self {
        let (side, offset) =
            (connector.take("connect.s3.padding.strategy"), connector.take("connect.s3.padding.length"));
        Self { side, offset, ..Self::default() }
    }

    fn or_own(&self, properties: &mut Options) -> Result<Self, Remark> {
        let own = Self {
            side: properties.take("padding.type"),
            fill: properties.take_verbatim("padding.char"),
            offset: properties.take("padding.length.offset"),
            partition: properties.take("padding.length.partition"),
        };
        match (self.first(), own.first()) {
            (Some(key), Some(property)) => {
                Err(property.remark(format!("set padding here or with `{}`, not both", key.key())))
            }
            (Some(_), None) => Ok(self.clone()),
            (None, _) => Ok(own),
        }
    }

    fn first(&self) -> Option<&Text> {
        [&self.fill, &self.offset, &self.partition, &self.side].into_iter().flatten().next()
    }

    /// What stands for the partition and for the offset in `file_name`.
    fn placeholders(&self, notes: &mut Notes) -> Result<[String; 2], Remark> {
        let sides = [("LeftPad", Some('>')), ("RightPad", Some('<')), ("NoOp", None)];
        let side = notes.lenient(self.side.as_ref(), &sides)?.unwrap_or(Some('>'));
        let fill = match &self.fill {
            Some(fill) => fill.plain()?.parse().map_err(|_| fill.remark("expected one character"))?,
            None => '0',
        };
        let is_ambiguous = side.is_some() && fill.is_ascii_digit() && (fill, side) != ('0', Some('>'));
        if let Some(setting) = self.fill.as_ref().or(self.side.as_ref()).filter(|_| is_ambiguous) {
            return Err(setting.remark(format!(
                "padding with `{fill}` on this side gives two offsets one name; choose another `padding.char`"
            )));
        }
        let [partition, offset] =
            [&self.partition, &self.offset].map(|it| it.as_ref().map(Text::number).transpose());
        let (partition, offset) = (partition?, offset?);
        let offset = offset.or(partition.is_none().then_some(OFFSET_WIDTH));
        Ok([("partition", partition), ("last", offset)].map(|(name, width)| match (side, width) {
            (Some(_), Some(width @ 1..)) if fill == '0' => format!("{{{name}:0{width}}}"),
            (Some(side), Some(width @ 1..)) => format!("{{{name}:{fill}{side}{width}}}"),
            _ => format!("{{{name}}}"),
        }))
    }
}
